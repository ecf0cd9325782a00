"""The one way in for data that a caller holds. Fits, predictions, correlations and the estimator all take it."""

from collections.abc import Sequence

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources import frames
from scaleup.regression.sources.columns import Columns, array_columns
from scaleup.regression.sources.source import Data
from scaleup_kernels.block import to_host
from scaleup_kernels.libraries import library_of


def converted(data: Data, role: str) -> Columns:
    """`role` is the argument's name, for messages."""
    match library_of(data):
        case "pandas":
            return frames.pandas_columns(data, role)
        case "polars":
            return frames.polars_columns(data, role)
        case "pyarrow":
            return frames.arrow_columns(data, role)
        case "torch":
            return array_columns(data.detach() if data.is_cuda else to_host(data), role, data.dtype)
        case "cupy":
            return array_columns(data, role, data.dtype)
        case "scipy":
            raise InputError(f"{role} is sparse, which is not supported: pass {role}.toarray()")
    has_masks = isinstance(data, list | tuple) and any(issubclass(k, np.ma.MaskedArray) for k in set(map(type, data)))
    try:
        array = np.ma.stack(data) if has_masks else np.asanyarray(data)
    except ValueError:
        raise InputError(f"the rows of {role} differ in length") from None
    return array_columns(array, role, array.dtype, names_of(data))


def paired(X: Data, y: Data | None) -> list[Columns]:
    """X, and y if there is one."""
    return lined_up(
        [(role, data, converted(data, role)) for role, data in (("X", X), ("y", y)) if role == "X" or y is not None]
    )


def lined_up(sides: Sequence[tuple[str, Data, Columns]], where: str = "") -> list[Columns]:
    """From each one's role, data and columns, provided that their rows match. `where` starts a message."""
    rows = sides[0][2].rows
    indexed = [(role, data.index) for role, data, _ in sides if library_of(data) == "pandas" and hasattr(data, "iloc")]
    for role, _, columns in sides[1:]:
        if columns.rows != rows:
            raise InputError(f"{where}X has {rows:,} rows and {role} has {columns.rows:,}: they must match")
    for role, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            remedy = f"align them, or pass {role}.values to pair rows by position"
            raise InputError(f"{where}{indexed[0][0]} and {role} have different indexes: {remedy}")
    return [columns for _, _, columns in sides]


def names_of(table: Data) -> list[str] | None:
    """The names of the columns of a frame, or of a model matrix from patsy or formulaic."""
    library = library_of(table)
    if library == "numpy":
        design = getattr(table, "design_info", None) or getattr(table, "model_spec", None)
        names = getattr(design, "column_names", None)
    else:
        names = getattr(table, "column_names" if library == "pyarrow" else "columns", None)
    return None if names is None or getattr(table, "ndim", 2) != 2 else [str(name) for name in names]


def selected(table: Data, wanted: Sequence[str], role: str) -> Data:
    """The columns with these names, in this order."""
    names = names_of(table) or []
    if names == list(wanted):
        return table
    if absent := [name for name in wanted if name not in names]:
        raise InputError(f"{role} lacks the column {text.listed(absent)}")
    if doubled := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{role} has the column {text.listed(doubled)} twice: rename one")
    return at(table, [names.index(name) for name in wanted])


def numeric_part(table: Data) -> tuple[Data, list[str]]:
    """A frame without its columns of text, dates and the like, and those columns' names."""
    names, library = names_of(table), library_of(table)
    if names is None or library == "numpy":
        return table, []
    if library == "pandas":
        numeric = frames.numeric_in_pandas(table, table.dtypes.tolist())
    else:
        numeric = list(map(frames.is_numeric, dtypes_of(table)))
    others = [name for name, is_numeric in zip(names, numeric, strict=True) if not is_numeric]
    return at(table, np.flatnonzero(numeric).tolist()) if others else table, others


def at(table: Data, positions: list[int]) -> Data:
    match library_of(table):
        case "pandas" | "dask":
            return table.iloc[:, positions] if hasattr(table, "iloc") else table[:, positions]
        case "pyarrow":
            return table.select(positions)
        case "polars":
            return table[:, positions]
    return np.asanyarray(table)[:, positions]


def column_at(table: Data, position: int) -> Data:
    if len(getattr(table, "shape", ())) < 2:
        return table
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    return table.column(position) if library_of(table) == "pyarrow" else table[:, position]


def dtypes_of(table: Data) -> list[object]:
    """Of a frame's columns, or a series' one."""
    if library_of(table) == "pyarrow":
        return list(table.schema.types) if hasattr(table, "schema") else [table.type]
    return list(table.dtypes) if hasattr(table, "columns") else [getattr(table, "dtype", None)]
