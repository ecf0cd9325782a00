"""CuPy: the methods of `arrays` on a GPU."""

import cupy
import cupyx

from scaleup.backends.arrays import Answer
from scaleup.backends.arrays import lstsq as by_svd
from scaleup.backends.arrays import normal as by_normal_equations
from scaleup.backends.arrays import tsqr as by_blocks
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
        return by_svd(sent(X), sent(y), cupy)


def normal(X: Array, y: Array) -> Answer:
    return by_normal_equations(sent(X), sent(y), cupy)


def tsqr(X: Array, y: Array) -> Answer:
    return by_blocks(sent(X), sent(y), cupy)
