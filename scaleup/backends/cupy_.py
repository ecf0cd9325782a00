"""CuPy: the methods of `arrays` on a GPU. `asarray` moves host data, and costs nothing otherwise."""

import cupy
import cupyx

from scaleup.backends import arrays
from scaleup.backends.arrays import Answer
from scaleup_kernels.block import Array


def lstsq(X: Array, y: Array) -> Answer:
    """Outside this error state, an SVD that does not converge is ignored."""
    with cupyx.errstate(linalg="raise"):
        return arrays.lstsq(cupy.asarray(X), cupy.asarray(y), cupy)


def normal(X: Array, y: Array) -> Answer:
    return arrays.normal(cupy.asarray(X), cupy.asarray(y), cupy)


def tsqr(X: Array, y: Array) -> Answer:
    return arrays.tsqr(cupy.asarray(X), cupy.asarray(y), cupy)
