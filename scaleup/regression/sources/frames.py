"""The frames and series of pandas, polars and Arrow as columns of numbers, read in place wherever they can be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import READABLE, Columns, precision_of, small_copies
from scaleup_kernels.block import Array
from scaleup_kernels.libraries import library_of

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

_SMALL_VALUES = 1 << 14
#: What pandas infers of a column of Python objects that are numbers, such as the decimals of a Parquet file.
_NUMBER_OBJECTS = ("decimal", "floating", "integer", "mixed-integer-float", "boolean", "empty")
_PLAIN_NAMES = {readable.name for readable in READABLE if readable.kind != "b"} | {"float", "double"}


class NotNumericError(InputError):
    """A column may still do as a category."""


@cache
def is_numeric(dtype: pl.DataType | pa.DataType | np.dtype[np.generic]) -> bool:
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    if library_of(dtype) == "pyarrow":
        from pyarrow import types

        return any(test(dtype) for test in (types.is_floating, types.is_integer, types.is_decimal, types.is_boolean))
    if hasattr(dtype, "is_numeric"):
        return bool(dtype.is_numeric()) or str(dtype) == "Boolean"
    return dtype.kind in "fiub"


def numeric_in_pandas(data: pd.DataFrame | pd.Series, dtypes: Sequence[np.dtype[np.generic]]) -> list[bool]:
    """Whether each column holds numbers."""
    numeric = list(map(is_numeric, dtypes))
    if not all(numeric):
        from pandas.api.types import infer_dtype

        for position, dtype in enumerate(dtypes):
            if dtype == np.dtype(object):
                numeric[position] = infer_dtype(data if data.ndim == 1 else data.iloc[:, position]) in _NUMBER_OBJECTS
    return numeric


def pandas_columns(data: pd.DataFrame | pd.Series, role: str) -> Columns:
    single = data.ndim == 1
    labels = [data.name] if single else data.columns.tolist()
    dtypes = [data.dtype] if single else data.dtypes.tolist()
    names = None if single and data.name is None else [str(label) for label in labels]
    _refuse_text(names, numeric_in_pandas(data, dtypes), role)
    precision, distinct = list(map(precision_of, dtypes)), set(dtypes)
    if not all(isinstance(dtype, np.dtype) and dtype in READABLE for dtype in distinct):
        parts = [_pandas_column(column) for column in ([data] if single else _series_of(data))]
        cuts = _cuts([[]] * len(parts), all(part.is_in_place for part in parts), len(data))

        def take(start: int, stop: int) -> list[Array]:
            return [part.take(start, stop) for part in parts]

        return Columns(len(data), precision, names, single, take, sorted({*cuts}.union(*(part.cuts for part in parts))))
    # A frame that is one block hands out that block; any other would copy, so unless it is small it is read by column.
    one_block = single or (len(distinct) == 1 and (data.size < _SMALL_VALUES or _gives_views(data.iloc[:1])))
    arrays = [data.to_numpy()] if one_block else [column.to_numpy() for column in _series_of(data)]
    return Columns(len(data), precision, names, single, lambda start, stop: [array[start:stop] for array in arrays])


class _Column(NamedTuple):
    take: Callable[[int, int], Array]
    is_in_place: bool
    cuts: Sequence[int] = ()


def _series_of(frame: pd.DataFrame) -> list[pd.Series]:
    return [column for _, column in frame.items()]


def _pandas_column(column: pd.Series) -> _Column:
    """A nullable or Arrow-backed column that misses no value is a plain array underneath."""
    values, dtype = column.array, getattr(column.dtype, "numpy_dtype", column.dtype)
    if hasattr(column.dtype, "pyarrow_dtype"):
        chunks = values.__arrow_array__()
        is_in_place = _is_plain(chunks.type) and not chunks.null_count
        cuts = list(accumulate(map(len, chunks.chunks)))
        return _Column(lambda start, stop: arrow_numbers(chunks[start:stop]), is_in_place, cuts)
    with suppress(ValueError):  # it has missing values
        if dtype in READABLE and (plain := np.asarray(values, copy=False)).dtype in READABLE:
            return _Column(lambda start, stop: plain[start:stop], True)
    return _Column(lambda start, stop: values[start:stop].to_numpy(np.float64, na_value=np.nan), False)


def polars_columns(data: pl.DataFrame | pl.Series, role: str) -> Columns:
    if hasattr(data, "collect"):
        raise InputError(f"{role} is a LazyFrame: collect it, or use scaleup.fit_file to stream a file")
    series = data.get_columns() if hasattr(data, "get_columns") else [data]
    names = [column.name for column in series]
    dtypes = [column.dtype for column in series]
    _refuse_text(names, list(map(is_numeric, dtypes)), role)
    in_place = [_is_plain(column.dtype) and not column.null_count() for column in series]

    def take(start: int, stop: int) -> list[Array]:
        pieces = series if stop - start == len(data) else [column.slice(start, stop - start) for column in series]
        return [
            (piece if plain else piece.cast(float)).to_numpy() for piece, plain in zip(pieces, in_place, strict=True)
        ]

    cuts = _cuts([column.chunk_lengths() for column in series], all(in_place), len(data))
    precision = list(map(precision_of, dtypes))
    return Columns(len(data), precision, names if all(names) else None, len(data.shape) == 1, take, cuts)


def arrow_columns(data: pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray, role: str) -> Columns:
    single = not hasattr(data, "columns")
    arrays = [data] if single else data.columns
    names = None if single else data.column_names
    _refuse_text(names, [is_numeric(array.type) for array in arrays], role)
    lengths = [list(map(len, getattr(array, "chunks", ()))) for array in arrays]
    in_place = all(_is_plain(array.type) and not array.null_count for array in arrays)

    def take(start: int, stop: int) -> list[Array]:
        return [arrow_numbers(array[start:stop]) for array in arrays]

    precision = [precision_of(array.type) for array in arrays]
    return Columns(len(data), precision, names, single, take, _cuts(lengths, in_place, len(data)))


def arrow_numbers(array: pa.Array | pa.ChunkedArray) -> Array:
    """With NaN for null. A view, unless it has nulls, several chunks or a type that the kernels do not read."""
    if not len(array):  # Arrow would import pandas
        return np.empty(0)
    if hasattr(array, "chunks"):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if array.null_count or not _is_plain(array.type):
        return array.cast("float64", safe=False).to_numpy(zero_copy_only=False)
    return np.from_dlpack(array)  # `to_numpy` would import pandas


def _refuse_text(names: Sequence[str] | None, numeric: Sequence[bool], role: str) -> None:
    if not all(numeric):
        culprits = [name for name, holds_numbers in zip(names or [role], numeric, strict=True) if not holds_numbers]
        remedy = "convert it, name it in categorical= or leave it out" if role == "X" else "convert it"
        raise NotNumericError(f"in {role}, column {text.listed(culprits)} is not numeric: {remedy}")


def _cuts(chunk_lengths: Sequence[Sequence[int]], in_place: bool, rows: int) -> list[int]:
    cuts = {cut for lengths in chunk_lengths for cut in accumulate(lengths)}
    if not in_place:
        cuts.update(small_copies(rows, len(chunk_lengths)))
    return sorted(cuts)


def _gives_views(frame: pd.DataFrame) -> bool:
    return bool(np.may_share_memory(frame.to_numpy(), frame.to_numpy()))


@cache
def _is_plain(dtype: object) -> bool:
    return str(dtype).lower() in _PLAIN_NAMES
