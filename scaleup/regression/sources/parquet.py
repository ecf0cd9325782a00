"""A Parquet file, or a folder of them, as one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import columns as frame_columns
from scaleup.regression.sources.columns import precision_of
from scaleup.regression.sources.memory import chunks_of
from scaleup.regression.sources.progress import Progress
from scaleup.regression.sources.source import Chunk

_SUFFIXES = (".parquet", ".parq", ".pq")
_BATCH_VALUES = 1 << 22


def claims(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in _SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


class ParquetTable:
    costly = False

    def __init__(self, path: Path) -> None:
        self._files = _files_under(path) if path.is_dir() else [path]
        schemas = []
        for file in self._files:
            with _naming(file):
                schemas.append(_scan(file).collect_schema())
        kinds = [{name: dtype.is_numeric() or dtype == pl.Boolean for name, dtype in s.items()} for s in schemas]
        for file, other in zip(self._files, kinds, strict=True):
            if differing := sorted({name for name, _ in other.items() ^ kinds[0].items()}):
                raise InputError(f"{file} and {self._files[0].name} disagree on the column {text.listed(differing)}")
        self.names = list(kinds[0])
        self._orders = [{name: index for index, name in enumerate(kind)} for kind in kinds]
        self.objections = [None if numeric else "not numeric" for numeric in kinds[0].values()]
        self.precision = [max(precision_of(schema[name]) for schema in schemas) for name in self.names]

    def chunks(self, columns: Sequence[int], drop: bool) -> Iterator[Chunk]:
        sizes, step = [file.stat().st_size for file in self._files], max(8192, _BATCH_VALUES // len(columns))
        with Progress(sum(sizes)) as progress:
            for file, order, size in zip(self._files, self._orders, sizes, strict=True):
                with _naming(file):
                    # By position, because polars reads some names as patterns.
                    scan, seen = _scan(file), 0
                    rows = scan.select(pl.len()).collect().item()
                    chosen = scan.select(pl.nth([order[self.names[index]] for index in columns]))
                    for batch in chosen.collect_batches(chunk_size=step) if rows > step else [chosen.collect()]:
                        yield from chunks_of([frame_columns(batch, str(file))], seen + 1, str(file))
                        seen += len(batch)
                        progress.advance(size * len(batch) // max(rows, 1))


def _files_under(folder: Path) -> list[Path]:
    """Names that begin with a dot or an underscore are the writer's own bookkeeping."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} holds no .parquet file: name a file, or a folder of Parquet files")
    return files


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = text.printable(str(error), 120)
        raise InputError(f"{file} is cut short or is not Parquet ({cause}): write it again") from None
