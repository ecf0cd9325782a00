"""A key as a caller holds it, in any library, as labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.levels import Labels, from_arrow
from scaleup.regression.sources.source import Data
from scaleup_kernels import forks
from scaleup_kernels.block import to_host
from scaleup_kernels.libraries import library_of

if TYPE_CHECKING:
    import pyarrow as pa


def is_categorical(dtype: object) -> bool:
    """Of pandas, polars or Arrow."""
    return type(getattr(dtype, "pyarrow_dtype", dtype)).__name__ in (
        "CategoricalDtype",
        "Categorical",
        "Enum",
        "DictionaryType",
    )


def labels_of(data: Data, name: str) -> Labels:
    library = library_of(data)
    if len(getattr(data, "shape", [0])) != 1 or isinstance(data, str | bytes) or not hasattr(data, "__len__"):
        raise InputError(f"{text.listed([name])} must be one column, with a key for each row")
    if library == "torch" or (library == "pandas" and isinstance(data.dtype, np.dtype) and data.dtype.kind in "iu"):
        data = to_host(data)
    if type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "iu" and np.can_cast(data.dtype, np.int64):
        return np.asarray(data, data.dtype.newbyteorder("="))
    with forks.postponed:
        import pyarrow as pa

    try:
        labels = from_arrow(_in_arrow(data))
    except (pa.ArrowException, OverflowError) as error:
        cause = text.printable(str(error), 100)
        raise InputError(
            f"the keys of {text.listed([name])} are not all of one kind ({cause}): make them text"
        ) from None
    if not isinstance(labels, np.ndarray) and pa.types.is_nested(labels.type):
        raise InputError(f"the keys of {text.listed([name])} have several parts: join those into one text")
    return labels


def declared_order(data: Data) -> pa.Array | None:
    """The levels that a pandas Categorical or a polars Enum lists."""
    dtype = getattr(data, "dtype", None)
    if dtype is None or type(dtype).__name__ not in ("CategoricalDtype", "Enum"):
        return None
    return _categories(dtype) if library_of(dtype) == "pandas" else dtype.categories.to_arrow()


def _in_arrow(data: Data) -> pa.Array | pa.ChunkedArray:
    import pyarrow as pa

    library = library_of(data)
    if library == "pandas" and type(data.dtype).__name__ == "CategoricalDtype":
        codes = data.cat.codes.to_numpy() if hasattr(data, "cat") else data.codes
        return pa.DictionaryArray.from_arrays(codes, _categories(data.dtype), mask=codes < 0)
    if library == "polars":
        return data.to_arrow()
    return data if library == "pyarrow" else pa.array(data, from_pandas=True)


def _categories(dtype: Data) -> pa.Array:
    """Intervals, periods and mixed kinds go by their text."""
    import pyarrow as pa

    categories = dtype.categories
    is_simple = categories.dtype.kind in "iufbM"
    return pa.array(categories.to_numpy() if is_simple else [str(level) for level in categories])
