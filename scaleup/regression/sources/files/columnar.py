"""A Parquet or Feather file, or a folder of them, as one table."""

import json
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import precision_of
from scaleup.regression.sources.files.notation import Notation, kind_of
from scaleup.regression.sources.files.stored import ARROW_FILE, PARQUET, Stored
from scaleup.regression.sources.files.table import REMEDY, ROW_LABELS
from scaleup.regression.sources.frames import arrow_numbers, is_numeric
from scaleup.regression.sources.levels import from_arrow
from scaleup.regression.sources.progress import Progress
from scaleup.regression.sources.source import Chunk
from scaleup_kernels import forks

_BATCH_VALUES = 1 << 21
_READ_BYTES = 1 << 16


@dataclass(frozen=True)
class _Part:
    file: Stored
    format: str
    schema: pa.Schema
    #: The number of rows that its footer states, if it has one.
    rows: int | None

    @staticmethod
    def of(file: Stored) -> "_Part":
        kind = file.format() or PARQUET
        with file.naming_damage(kind), pa.OSFile(str(file.path)) as content:
            if kind == PARQUET:
                parquet = pq.ParquetFile(content)
                return _Part(file, kind, parquet.schema_arrow, parquet.metadata.num_rows)
            reader = pa.ipc.open_file(content) if kind == ARROW_FILE else pa.ipc.open_stream(content)
            return _Part(file, kind, reader.schema, None)

    def batches(self, names: list[str], step: int, threads: int) -> Iterator[pa.RecordBatch]:
        if self.rows == 0:
            return
        with self.file.naming_damage(self.format), pa.OSFile(str(self.file.path)) as content:
            if self.format == PARQUET:
                options = {"pre_buffer": False, "buffer_size": _READ_BYTES, "page_checksum_verification": True}
                yield from pq.ParquetFile(content, **options).iter_batches(step, columns=names, use_threads=threads > 1)
                return
            fields = pa.ipc.IpcReadOptions(included_fields=list(map(self.schema.get_field_index, names)))
            if self.format == ARROW_FILE:
                reader = pa.ipc.open_file(content, options=fields)
                yield from map(reader.get_batch, range(reader.num_record_batches))
            else:
                yield from pa.ipc.open_stream(content, options=fields)


class ColumnarTable:
    costly = False

    def __init__(self, file: Stored) -> None:
        self.label = file.label
        found: list[tuple[Stored, dict[str, str | None]]] = [(file, {})]
        if file.path.is_dir():
            with forks.postponed:
                from scaleup.regression.sources.files.folders import parts_of

            found = parts_of(file.path)
        self._parts = [_Part.of(part) for part, _ in found]
        self._folder_keys = [keys for _, keys in found]
        schema = self._parts[0].schema
        partitioned = dict.fromkeys(name for _, keys in found for name in keys if name not in schema.names)
        self._pandas = json.loads((schema.metadata or {}).get(b"pandas", b"{}"))
        self.names = [*schema.names, *partitioned]
        as_saved = [column.get("field_name") for column in self._pandas.get("columns", ())]
        if partitioned and set(as_saved) == set(self.names):
            self.names = as_saved
        #: For each numeric column that is kept in folders' names, its value in each part.
        self._constants = {name: _numbers([keys.get(name) for _, keys in found]) for name in partitioned}
        self._numeric = {name: values is not None for name, values in self._constants.items()} | self._agreed_kinds()
        precision = dict.fromkeys(self.names, precision_of("float64"))
        for field in (field for part in self._parts for field in part.schema):
            precision[field.name] = max(precision[field.name], precision_of(field.type))
        self.precision = [precision[name] for name in self.names]
        self._check_row_count(file)

    def objections(self, columns: Sequence[int]) -> dict[int, str]:
        labels = self._pandas.get("index_columns", ())
        found = {index: "not numeric" for index in columns if not self._numeric[self.names[index]]}
        return found | {index: ROW_LABELS for index in columns if self.names[index] in labels}

    def chunks(
        self, columns: Sequence[int], drop: bool, threads: int, keys: Sequence[int] = (), keeps_cells: bool = False
    ) -> Generator[Chunk]:
        names, key_names = ([self.names[index] for index in indexes] for indexes in (columns, keys))
        if words := [name for name in names if not self._numeric[name]]:
            raise InputError(
                f"{self.label}: column {text.listed(words)} is not numeric, but text or the like: {REMEDY}"
            )
        wanted = self.names if keeps_cells else list(dict.fromkeys(names + key_names))
        stored = [name for name in wanted if name not in self._constants] or self._parts[0].schema.names[:1]
        step = max(4096, _BATCH_VALUES // len(wanted))
        with Progress(len(self._parts)) as progress:
            for number, part in enumerate(self._parts):
                constants = {name: values[number] for name, values in self._constants.items() if values is not None}
                seen = 0
                for batch in part.batches(stored, step, threads):
                    block = [
                        np.broadcast_to(constants[name], len(batch))
                        if name in constants
                        else arrow_numbers(batch[name])
                        for name in names
                    ]
                    block += [from_arrow(self._cells(name, number, batch)) for name in key_names]
                    cells = [self._cells(name, number, batch) for name in wanted if keeps_cells]
                    yield Chunk(block, seen + 1, part.file.label, cells=cells)
                    seen += len(batch)
                    progress.reach(number + seen / (part.rows or np.inf))
                if part.rows not in (None, seen):
                    raise InputError(f"{part.file.label} is damaged: it states {part.rows:,} rows and holds {seen:,}")

    def _cells(self, name: str, part: int, batch: pa.RecordBatch) -> pa.Array:
        if name not in self._constants:
            return batch[name]
        return pa.repeat(pa.scalar(self._folder_keys[part].get(name), pa.string()), len(batch))

    def _agreed_kinds(self) -> dict[str, bool]:
        """Whether each stored column is numeric. A part in which a column has only nulls has no say."""
        first = self._parts[0]
        kinds: dict[str, bool] = {}
        for part in self._parts:
            differing = set(part.schema.names) ^ set(first.schema.names)
            for field in part.schema:
                numeric = is_numeric(field.type)
                if not pa.types.is_null(field.type) and kinds.setdefault(field.name, numeric) != numeric:
                    differing.add(field.name)
            if differing:
                files = f"{part.file.label} and {first.file.path.name}"
                raise InputError(f"{files} disagree on the column {text.listed(sorted(differing))}")
        return dict.fromkeys(first.schema.names, False) | kinds

    def _check_row_count(self, folder: Stored) -> None:
        """Dask and Spark may leave a summary of all the parts beside them."""
        summary = folder.path / "_metadata"
        if summary.is_file():
            stated = _Part.of(Stored(summary, str(summary))).rows or 0
            if (held := sum(part.rows or 0 for part in self._parts)) < stated:
                raise InputError(f"{summary} states {stated:,} rows and the files hold {held:,}: a part is missing")


def _numbers(cells: list[str | None]) -> list[float] | None:
    """Folders' names are text, and are read as a column of a CSV would be. None if they are not numbers."""
    present = [cell for cell in cells if cell]
    numbers = Notation(".", is_known=False).read(pa.chunked_array([cells], pa.string()), kind_of(present))
    return arrow_numbers(numbers).tolist() if present and numbers.null_count == len(cells) - len(present) else None
