"""CuPy: the methods of `arrays` on a GPU."""

import cupy
import cupyx

from scaleup.backends import arrays
from scaleup.backends.arrays import Answer
from scaleup_kernels.block import Array


def sent(array: Array) -> Array:
    """`cupy.asarray` would first make a pinned copy of all of a host array."""
    if isinstance(array, cupy.ndarray):
        return array
    on_device = cupy.empty(array.shape, array.dtype, order="C" if array.flags.c_contiguous else "F")
    on_device.set(array)
    return on_device


def lstsq(X: Array, y: Array) -> Answer:
    """Outside this error state, an SVD that does not converge is ignored."""
    with cupyx.errstate(linalg="raise"):
        return arrays.lstsq(sent(X), sent(y), cupy)


def normal(X: Array, y: Array) -> Answer:
    return arrays.normal(sent(X), sent(y), cupy)


def tsqr(X: Array, y: Array) -> Answer:
    return arrays.tsqr(sent(X), sent(y), cupy)
