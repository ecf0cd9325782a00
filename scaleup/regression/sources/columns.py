"""Arrays, lists and frames as columns of numbers that a kernel can read where they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup_kernels.block import columns_of, to_host
from scaleup_kernels.cpu.layout import DTYPES

READABLE = frozenset(DTYPES)
_CONVERTED_VALUES, _SMALL_VALUES = 1 << 21, 1 << 14


@dataclass(frozen=True)
class Columns:
    rows: int
    precision: list[float]
    names: list[str] | None
    one_dimensional: bool
    #: The arrays for a range of rows: views, or a converted copy of that range alone.
    take: Callable[[int, int], list[Any]]
    #: Rows at which a range has to end, to stay a view or to keep a copy small.
    cuts: Sequence[int] = ()


def library_of(data: Any) -> str:
    """The package that defines the data's type, or the type that it derives from."""
    return _library(type(data))  # type: ignore[arg-type]


@lru_cache
def _library(own: type) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in own.__mro__]
    return next((name for name in ("dask", "pandas", "polars", "torch", "cupy", "scipy") if name in packages), "numpy")


@cache
def precision_of(dtype: Any) -> float:
    """The relative rounding error of a dtype of any library. Other numbers are read as float64."""
    name = str(dtype).lower()
    bits = 7 if "bfloat16" in name else 10 if "float16" in name else 23 if "float32" in name or "f4" in name else 52
    return 2.0**-bits


def columns(data: Any, role: str) -> Columns:
    """`role` is the argument's name, for messages."""
    library = library_of(data)
    if library == "pandas":
        return _pandas(data, role)
    if library == "polars":
        return _polars(data, role)
    if library == "scipy":
        raise InputError(f"{role} is sparse, which is not supported: pass {role}.toarray()")
    if library == "torch":
        data = data.detach()
        if not data.is_cuda:
            return _array(to_host(data), role, data.dtype)
    if library in ("torch", "cupy"):
        return _whole(data, role, data.dtype, lambda start, stop: [data[start:stop]])
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError(f"the rows of {role} differ in length") from None
    return _array(array, role, array.dtype)


def numeric_part(frame: Any) -> tuple[Any, dict[str, str]]:
    """A frame without its columns of text, dates and the like, and those columns' names."""
    library = library_of(frame)
    if library not in ("pandas", "polars", "dask") or not hasattr(frame, "columns"):
        return frame, {}
    kept = {name: _is_numeric(dtype) for name, dtype in zip(frame.columns, frame.dtypes, strict=True)}
    left_out = {str(name): "not numeric" for name, numeric in kept.items() if not numeric}
    return frame[[name for name, numeric in kept.items() if numeric]] if left_out else frame, left_out


def _whole(
    array: Any, role: str, dtype: Any, take: Callable[[int, int], list[Any]], cuts: Sequence[int] = ()
) -> Columns:
    if array.ndim not in (1, 2):
        raise InputError(f"{role} has {array.ndim} dimensions: give one column, or rows by columns")
    if "complex" in str(dtype):
        raise InputError(f"{role} is complex: only real numbers can be fitted")
    return Columns(len(array), [precision_of(dtype)] * columns_of(array), None, array.ndim == 1, take, cuts)


def _array(array: Any, role: str, dtype: Any) -> Columns:
    if array.dtype in READABLE and not isinstance(array, np.ma.MaskedArray):
        plain = np.asarray(array)
        return _whole(plain, role, dtype, lambda start, stop: [plain[start:stop]])
    if array.dtype.kind not in "fiubcO":
        raise InputError(f"{role} holds {array.dtype} values, not numbers: convert it first")

    def take(start: int, stop: int) -> list[Any]:
        try:
            return [np.asarray(np.ma.filled(array[start:stop].astype(np.float64), np.nan))]
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{role} holds something that is not a number: {error}") from None

    return _whole(array, role, dtype, take, _every(len(array), columns_of(array)) if array.ndim in (1, 2) else ())


def _every(rows: int, width: int) -> range:
    return range(0, rows, max(8192, _CONVERTED_VALUES // max(1, width)))


def _is_numeric(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):  # polars
        return bool(dtype.is_numeric()) or str(dtype) == "Boolean"
    return dtype.kind in "fiub"


def _precisions(names: Sequence[Any], dtypes: Sequence[Any], role: str) -> list[float]:
    if bad := {dtype for dtype in set(dtypes) if not _is_numeric(dtype)}:
        culprits = [name for name, dtype in zip(names, dtypes, strict=True) if dtype in bad]
        raise InputError(f"in {role}, column {text.listed(culprits)} is not numeric: convert it or leave it out")
    return [precision_of(dtype) for dtype in dtypes]


def _pandas(data: Any, role: str) -> Columns:
    single = data.ndim == 1
    labels, dtypes = ([data.name], [data.dtype]) if single else (data.columns.tolist(), data.dtypes.tolist())
    precision = _precisions([role if label is None else label for label in labels], dtypes, role)
    names = None if single and data.name is None else [str(label) for label in labels]
    if not all(isinstance(dtype, np.dtype) and dtype in READABLE for dtype in set(dtypes)):

        def convert(start: int, stop: int) -> list[Any]:
            return [data.iloc[start:stop].to_numpy(np.float64, na_value=np.nan)]

        return Columns(len(data), precision, names, single, convert, _every(len(data), len(labels)))
    # A frame that is one block hands out that block; any other would copy, so unless it is small it is read by column.
    one_block = single or (len(set(dtypes)) == 1 and (data.size < _SMALL_VALUES or _gives_views(data.iloc[:1])))
    arrays = [data.to_numpy()] if one_block else [column.to_numpy() for _, column in data.items()]
    return Columns(len(data), precision, names, single, lambda start, stop: [array[start:stop] for array in arrays])


def _gives_views(frame: Any) -> bool:
    return bool(np.may_share_memory(frame.to_numpy(), frame.to_numpy()))


def _polars(data: Any, role: str) -> Columns:
    if hasattr(data, "collect"):
        raise InputError(f"{role} is a LazyFrame: collect it, or use scaleup.fit_file to stream a file")
    single = not hasattr(data, "columns")
    series = [data] if single else data.get_columns()
    names = [column.name for column in series]
    precision = _precisions(names, [column.dtype for column in series], role)
    cuts = {cut for column in series for cut in accumulate(column.chunk_lengths())}
    if any(column.null_count() or not _is_plain(column.dtype) for column in series):
        cuts.update(_every(len(data), len(series)))

    def take(start: int, stop: int) -> list[Any]:
        whole = stop - start == len(data)
        return [polars_array(column if whole else column.slice(start, stop - start)) for column in series]

    return Columns(len(data), precision, names if all(names) else None, single, take, sorted(cuts))


@cache
def _is_plain(dtype: Any) -> bool:
    return str(dtype).lower() in {readable.name for readable in READABLE}


def polars_array(column: Any) -> Any:
    """A numeric Series as an array, with NaN for null: a view wherever that is possible."""
    return (column if _is_plain(column.dtype) and not column.null_count() else column.cast(float)).to_numpy()
