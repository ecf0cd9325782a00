"""The source for a file or a folder: which of its columns are the features."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.files.opening import open_table
from scaleup.regression.sources.files.table import EMPTY, ROW_LABELS, Table, plain, spelled
from scaleup.regression.sources.source import LocalSource, Schema
from scaleup_kernels.threads import ahead

#: What pandas, Dask, R and spreadsheets call the rows' labels, as `plain` spells it.
_LABELS = re.compile(r"|unnamed:\d+(level\d+)?|indexlevel\d+|nulldaskindex|row\.?(names?|labels?)|\.\.\.1")
#: These may be a quantity too, such as a price index.
_PERHAPS_LABELS = re.compile(r"index|idx|level0|id|obs|row(id|no|nr|num|number)?")
#: On so few, the precise pass takes less time than the reading of any file.
_FEW_COLUMNS = 12


def file_source(
    path: str | os.PathLike[str],
    y: str | Sequence[str],
    x: Sequence[str] | None,
    drop: bool,
    threads: int,
    decimal: str | None = None,
    sheet: str | None = None,
) -> LocalSource:
    responses, asked = ([names] if isinstance(names, str) else list(names) for names in (y, x or ()))
    table = open_table(path, [*responses, *asked], decimal, sheet)
    y_columns = [_find(table, name) for name in responses]
    x_columns = [_find(table, name) for name in asked]
    named = {*x_columns, *y_columns}
    others = [index for index in range(len(table.names)) if index not in named]
    if asked:
        reasons = {index: "not asked for" for index in others if table.names[index]}
    else:
        x_columns, reasons = _default_features(table, others)
    left_out = {table.names[index] or f"column {index + 1}": reason for index, reason in reasons.items()}
    if not x_columns:
        raise InputError(
            f"{table.label} has no numeric column to use as a feature: name one of {text.listed(table.names)} with --x"
        )
    columns = x_columns + y_columns
    if twice := [table.names[index] for index, count in Counter(columns).items() if count > 1]:
        raise InputError(f"column {text.listed(twice)} is named twice: give each feature and response once")
    schema = Schema(
        features=len(x_columns),
        responses=len(y_columns),
        precision=[table.precision[index] for index in x_columns],
        single=isinstance(y, str),
        feature_names=[table.names[index] for index in x_columns],
        response_names=[table.names[index] for index in y_columns],
        left_out=left_out,
    )
    costly = table.costly or len(columns) <= _FEW_COLUMNS
    return LocalSource(schema, lambda: ahead(table.chunks(columns, drop, threads)), drop, threads, costly)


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
