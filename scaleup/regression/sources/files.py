"""The source for a file, or a folder of files: which columns are meant, and their rows in batches."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.source import Chunk, LocalSource, Schema
from scaleup_kernels.threads import ahead

#: What pandas calls the index when it saves a frame, or reads back one that it saved.
_INDEX_NAME = re.compile(r"|unnamed: ?\d+|__index_level_\d+__", re.IGNORECASE)


class Table(Protocol):
    names: list[str]
    #: For each column, why it does not hold numbers, or None if it does.
    objections: list[str | None]
    precision: list[float]
    costly: bool

    def chunks(self, columns: Sequence[int], drop: bool) -> Iterator[Chunk]: ...


def file_source(
    path: str | os.PathLike[str],
    y: str | Sequence[str],
    x: Sequence[str] | None,
    drop: bool,
    threads: int,
    decimal: str | None = None,
) -> LocalSource:
    responses, asked = ([names] if isinstance(names, str) else list(names) for names in (y, x or ()))
    table = _open(Path(path), [*responses, *asked], decimal)
    y_columns = [_find(table, name) for name in responses]
    x_columns, left_out = [_find(table, name) for name in asked], {}
    repeats, named = Counter(table.names), {*y_columns, *x_columns}
    for index, name in enumerate(table.names):
        if index in named:
            continue
        why = table.objections[index] or ("an unnamed index" if _INDEX_NAME.fullmatch(name) else None)
        if not asked and not why:
            x_columns.append(index if repeats[name] == 1 else _find(table, name))
        elif name or not (why or "").startswith("empty"):
            left_out[name or f"column {index + 1}"] = why or "not asked for"
    if not x_columns:
        raise InputError(f"{path} has no numeric column to use as a feature; it has {text.listed(table.names)}")
    columns = x_columns + y_columns
    if len(set(columns)) < len(columns):
        twice = [table.names[index] for index in dict.fromkeys(columns) if columns.count(index) > 1]
        raise InputError(f"column {text.listed(twice)} is named twice: give each feature and response once")
    names = [table.names[index] for index in columns]
    count, precision = len(x_columns), [table.precision[index] for index in x_columns]
    schema = Schema(count, len(y_columns), precision, isinstance(y, str), names[:count], names[count:], left_out)
    return LocalSource(schema, lambda: ahead(table.chunks(columns, drop)), drop, threads, table.costly)


def plain(name: str) -> str:
    """A name without the differences that people do not mean: case, spaces and underscores, Unicode forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", "").split())


def spelled(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that `name` means: itself, or the only one that differs from it in no way that matters."""
    matches = [other for other in names if other == name] or [other for other in names if plain(other) == plain(name)]
    if len(matches) > 1:
        raise InputError(f"{text.listed([name])} could be any of the columns {text.listed(matches)}: rename one")
    return matches[0] if matches else None


def _find(table: Table, name: str) -> int:
    found = spelled(name, table.names)
    if found is None:
        raise InputError(f"there is no column {text.listed([name])}: choose from {text.listed(table.names, 30)}")
    return table.names.index(found)


def _open(path: Path, wanted: list[str], decimal: str | None) -> Table:
    from scaleup.regression.sources import delimited, parquet

    if not path.exists():
        raise InputError(f"{path} does not exist: check the path")
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice: save the data to a file")
    return parquet.ParquetTable(path) if parquet.claims(path) else delimited.DelimitedTable(path, wanted, decimal)
