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


def paired(X: Data, y: Data | None, where: str = "") -> list[Columns]:
    """X, and y if there is one, provided that their rows line up. `where` starts a message about a part of them."""
    if y is None:
        return [converted(X, "X")]
    x_side, y_side = converted(X, "X"), converted(y, "y")
    if x_side.rows != y_side.rows:
        raise InputError(f"{where}X has {x_side.rows:,} rows and y has {y_side.rows:,}: they must match")
    if library_of(X) == library_of(y) == "pandas" and not X.index.equals(y.index):
        raise InputError(
            f"{where}X and y have different indexes: align them, or pass y.values to pair rows by position"
        )
    return [x_side, y_side]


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
    return _at(table, [names.index(name) for name in wanted])


def numeric_part(table: Data) -> tuple[Data, list[str]]:
    """A frame without its columns of text, dates and the like, and those columns' names."""
    names, library = names_of(table), library_of(table)
    if names is None or library == "numpy":
        return table, []
    if library == "pandas":
        numeric = frames.numeric_in_pandas(table, table.dtypes.tolist())
    else:
        numeric = list(map(frames.is_numeric, table.schema.types if library == "pyarrow" else table.dtypes))
    others = [name for name, is_numeric in zip(names, numeric, strict=True) if not is_numeric]
    return _at(table, np.flatnonzero(numeric).tolist()) if others else table, others


def _at(table: Data, positions: list[int]) -> Data:
    match library_of(table):
        case "pandas" | "dask":
            return table.iloc[:, positions]
        case "pyarrow":
            return table.select(positions)
        case "polars":
            return table[:, positions]
    return np.asarray(table)[:, positions]
