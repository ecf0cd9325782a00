"""The source for a file or a folder: which of its columns are the features."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.extras import Extras, Key, Roles, Use, finder_for
from scaleup.regression.sources.files.opening import open_table
from scaleup.regression.sources.files.table import EMPTY, ROW_LABELS, Table, plain, spelled
from scaleup.regression.sources.source import Chunk, LocalSource, Schema
from scaleup_kernels.threads import ahead

#: What pandas, Dask, R and spreadsheets call the rows' labels, as `plain` spells it.
_LABELS = re.compile(r"|unnamed:\d+(level\d+)?|indexlevel\d+|nulldaskindex|row\.?(names?|labels?)|\.\.\.1")
#: These may be a quantity too, such as a price index.
_PERHAPS_LABELS = re.compile(r"index|idx|level0|id|obs|row(id|no|nr|num|number)?")
#: On so few, the precise pass takes less time than the reading of any file.
_FEW_COLUMNS = 12


@dataclass(frozen=True)
class Selection:
    table: Table
    schema: Schema
    #: The table's columns for X, y and the weights, and those for the keys.
    columns: list[int]
    keys: list[int]
    drop: bool
    threads: int

    def chunks(self, keeps_cells: bool = False) -> Iterator[Chunk]:
        return ahead(self.table.chunks(self.columns, self.drop, self.threads, self.keys, keeps_cells))

    def source(self) -> LocalSource:
        costly = self.table.costly or len(self.columns) <= _FEW_COLUMNS
        return LocalSource(self.schema, self.chunks, self.drop, self.threads, costly)


def file_source(
    path: str | os.PathLike[str],
    y: str | Sequence[str],
    x: Sequence[str] | None,
    drop: bool,
    threads: int,
    decimal: str | None = None,
    sheet: str | None = None,
) -> LocalSource:
    return select(path, y, x, drop, threads, decimal, sheet, Roles()).source()


def select(
    path: str | os.PathLike[str],
    y: str | Sequence[str],
    x: Sequence[str] | None,
    drop: bool,
    threads: int,
    decimal: str | None,
    sheet: str | None,
    roles: Roles[str],
) -> Selection:
    responses, asked = ([names] if isinstance(names, str) else list(names) for names in (y, x or ()))
    weights, categorical = [] if roles.weights is None else [roles.weights], list(map(str, roles.categorical))
    key_names = [name for _, name in roles.given_keys()]
    table = open_table(path, [*responses, *asked, *weights, *categorical, *key_names], decimal, sheet)
    y_columns, x_columns, weight_columns, categories, key_columns = (
        [_find(table, name) for name in names] for names in (responses, asked, weights, categorical, key_names)
    )
    named = {*x_columns, *y_columns, *weight_columns, *categories, *key_columns}
    others = [index for index in range(len(table.names)) if index not in named]
    if asked:
        reasons = {index: "not asked for" for index in others if table.names[index]}
        x_columns += [index for index in dict.fromkeys(categories) if index not in x_columns]
    else:
        x_columns, reasons = _default_features(table, others)
        x_columns = sorted({*x_columns, *categories})
    left_out = {table.names[index] or f"column {index + 1}": reason for index, reason in reasons.items()}
    if not x_columns:
        raise InputError(
            f"{table.label} has no numeric column to use as a feature: name one of {text.listed(table.names)} with --x"
        )
    if twice := [
        table.names[index] for index, count in Counter(x_columns + y_columns + weight_columns).items() if count > 1
    ]:
        raise InputError(f"column {text.listed(twice)} is named twice: give each feature, response and weight once")

    numeric = [index for index in x_columns if index not in categories]
    coded = [index for index in x_columns if index in categories]
    uses: list[tuple[Use, int]] = [("category", x_columns.index(index) - seen) for seen, index in enumerate(coded)]
    uses += [(use, 0) for use, _ in roles.given_keys()]
    keys = _keys(table, [*coded, *key_columns], uses, threads)
    schema = Schema(
        features=len(numeric),
        responses=len(y_columns),
        precision=[table.precision[index] for index in numeric],
        single=isinstance(y, str),
        feature_names=[table.names[index] for index in numeric],
        response_names=[table.names[index] for index in y_columns],
        left_out=left_out,
        extras=Extras(table.names[weight_columns[0]] if weights else None, keys),
    )
    return Selection(table, schema, numeric + y_columns + weight_columns, [*coded, *key_columns], drop, threads)


def _keys(table: Table, columns: list[int], uses: list[tuple[Use, int]], threads: int) -> tuple[Key, ...]:
    """Their levels take a reading of those columns. `uses` has each one's use and place."""
    if not columns:
        return ()
    names = [table.names[index] for index in columns]
    finders = [finder_for(use, name) for (use, _), name in zip(uses, names, strict=True)]
    for chunk in ahead(table.chunks([], True, threads, columns)):
        for finder, labels in zip(finders, chunk.block, strict=True):
            finder.add(labels)
    found = zip(uses, names, finders, strict=True)
    return tuple(Key(use, name, finder.levels().read_as_numbers(), place) for (use, place), name, finder in found)


def _default_features(table: Table, candidates: list[int]) -> tuple[list[int], dict[int, str]]:
    """The numeric columns that are not the rows' labels; and why each of the others is left out."""
    objections, repeats = table.objections(range(len(table.names))), Counter(table.names)
    features, reasons = [], {}
    for index in candidates:
        name = table.names[index]
        if index in objections:
            if name or objections[index] != EMPTY:  # a separator at the end of each line makes no column
                reasons[index] = objections[index]
        elif _LABELS.fullmatch(plain(name)) or (_PERHAPS_LABELS.fullmatch(plain(name)) and _counts(table, index)):
            reasons[index] = ROW_LABELS if name or index == 0 else "no name"
        else:
            features.append(index if repeats[name] == 1 else _find(table, name))
    return features, reasons


def _counts(table: Table, column: int) -> bool:
    """Whether a column begins with whole numbers that are all different."""
    with closing(table.chunks([column], drop=True, threads=1)) as chunks:
        values = next((chunk.block[0][:1000] for chunk in chunks if len(chunk.block[0])), np.empty(0))
    return len(np.unique(values)) == len(values) and bool((values == np.round(values)).all())


def _find(table: Table, name: str) -> int:
    found = spelled(name, table.names)
    if found is None:
        raise InputError(f"there is no column {text.listed([name])}: choose from {text.listed(table.names, 30)}")
    return table.names.index(found)
