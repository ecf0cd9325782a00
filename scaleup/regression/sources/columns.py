"""Columns of numbers that a kernel can read, and arrays and lists as such."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from scaleup.errors import InputError
from scaleup_kernels.block import Array, columns_of
from scaleup_kernels.cpu.layout import DTYPES

READABLE = frozenset(DTYPES)
_CONVERTED_VALUES = 1 << 21
#: The bits after the point, by what the libraries call each type. Arrow's float32 is plain "float".
_SHORT_FLOATS = {r"bfloat16": 7, r"float16|halffloat|f2$": 10, r"float32|f4$|^float(\[|$)": 23}


@dataclass(frozen=True)
class Columns:
    rows: int
    precision: list[float]
    names: list[str] | None
    one_dimensional: bool
    #: The arrays for a range of rows, with NaN for what is missing: views, or a converted copy of that range alone.
    take: Callable[[int, int], list[Array]]
    #: Rows at which a range has to end, to stay a view or to keep a copy small.
    cuts: Sequence[int] = ()


@cache
def precision_of(dtype: object) -> float:
    """The relative rounding error of a dtype of any library. Other numbers are read as float64."""
    name = str(dtype).lower()
    return 2.0 ** -next((bits for pattern, bits in _SHORT_FLOATS.items() if re.search(pattern, name)), 52)


@cache
def _is_complex(dtype: object) -> bool:
    return "complex" in str(dtype)


def small_copies(rows: int, width: int) -> range:
    """Cuts for data that has to be converted."""
    return range(0, rows, max(8192, _CONVERTED_VALUES // max(1, width)))


def array_columns(array: Array, role: str, dtype: object, names: list[str] | None = None) -> Columns:
    """`dtype` is the one that the caller stored the numbers in."""
    if array.ndim not in (1, 2):
        raise InputError(f"{role} has {array.ndim} dimensions: give one column, or rows by columns")
    if _is_complex(dtype):
        raise InputError(f"{role} is complex: only real numbers can be fitted")
    rows, width = len(array), columns_of(array)
    precision = [precision_of(dtype)] * width
    masked = isinstance(array, np.ma.MaskedArray)
    if not isinstance(array, np.ndarray) or (array.dtype in READABLE and not masked):
        plain = np.asarray(array) if isinstance(array, np.ndarray) else array
        return Columns(rows, precision, names, array.ndim == 1, lambda start, stop: [plain[start:stop]])
    if array.dtype.kind not in "fiubO":
        raise InputError(f"{role} holds {array.dtype} values, not numbers: convert it first")

    def convert(start: int, stop: int) -> list[Array]:
        try:
            return [np.asarray(np.ma.filled(array[start:stop].astype(np.float64), np.nan))]
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{role} holds something that is not a number: {error}") from None

    return Columns(rows, precision, names, array.ndim == 1, convert, small_copies(rows, width))
