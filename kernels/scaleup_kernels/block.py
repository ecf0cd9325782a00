"""The input of a pass: rows of a table, held as arrays that stand side by side and are never copied."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from scaleup_kernels.libraries import library_of

if TYPE_CHECKING:
    import cupy
    import torch

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
#: Of any dtype.
HostArray: TypeAlias = NDArray[Any]
DeviceArray: TypeAlias = "torch.Tensor | cupy.ndarray"
Array: TypeAlias = "HostArray | DeviceArray"
#: One- or two-dimensional arrays of equal length: all NumPy, all CuPy or all torch. The responses come last.
Block: TypeAlias = Sequence[Array]
_ON_THE_HOST = np.ndarray, float


class BadValueError(ValueError):
    """The block has a NaN, an infinity, or a weight that is negative or too large."""


class Mergeable(Protocol):
    def merged(self, later: Self) -> Self: ...


#: What a pass yields for a block.
Result = TypeVar("Result", bound=Mergeable)


def columns_of(array: Array) -> int:
    return 1 if getattr(array, "ndim", 1) == 1 else int(array.shape[1])


def as_matrix(array: Array) -> Array:
    return array[:, None] if array.ndim == 1 else array


def to_host(array: DeviceArray) -> HostArray:
    """Any library's array as a NumPy array. Waits for the work queued on the current stream."""
    if isinstance(array, _ON_THE_HOST):
        return np.asarray(array)
    library = library_of(array)
    if library == "torch":
        tensor = array.detach().cpu()
        return np.asarray(tensor.float() if "bfloat" in str(tensor.dtype) else tensor)
    return np.asarray(array.get() if library == "cupy" else array)


def slices(block: Block, values: int) -> list[tuple[int, Block]]:
    """Views of about `values` numbers each, with the row at which each starts."""
    step = max(1, values // sum(map(columns_of, block)))
    return [(start, [array[start : start + step] for array in block]) for start in range(0, len(block[0]), step)]


def columns_between(block: Block, start: int, stop: int) -> list[Array]:
    """Views of these of the block's columns."""
    views = []
    for array in block:
        width = columns_of(array)
        if max(start, 0) < min(stop, width):
            views.append(array if array.ndim == 1 else array[:, max(start, 0) : stop])
        start, stop = start - width, stop - width
    return views
