"""The input of a pass: rows of a table, held as arrays that stand side by side and are never copied."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
#: One- or two-dimensional arrays of equal length: all NumPy, all CuPy or all torch. The responses come last.
Block: TypeAlias = Sequence[Any]


def columns_of(array: Any) -> int:
    return 1 if array.ndim == 1 else int(array.shape[1])


def as_matrix(array: Any) -> Any:
    return array[:, None] if array.ndim == 1 else array


def to_host(array: Any) -> NDArray[Any]:
    """A NumPy, CuPy or torch array as a NumPy array. Waits for the work queued on the current stream."""
    if hasattr(array, "cpu"):
        array = array.detach().cpu()
        return np.asarray(array.float() if "bfloat" in str(array.dtype) else array)
    return np.asarray(array.get() if hasattr(array, "__cuda_array_interface__") else array)


def slices(block: Block, values: int) -> list[tuple[int, Block]]:
    """Views of about `values` numbers each, with the row at which each starts."""
    step = max(1, values // sum(map(columns_of, block)))
    return [(start, [array[start : start + step] for array in block]) for start in range(0, len(block[0]), step)]
