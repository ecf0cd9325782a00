"""CuPy: the methods of `arrays` on a GPU. `asarray` moves host data, and costs nothing otherwise."""

from typing import Any

import cupy
import cupyx

from scaleup.backends import arrays
from scaleup.backends.arrays import Answer


def lstsq(X: Any, y: Any) -> Answer:
    """Outside this error state, an SVD that does not converge is ignored."""
    with cupyx.errstate(linalg="raise"):
        return arrays.lstsq(cupy.asarray(X), cupy.asarray(y), cupy)


def normal(X: Any, y: Any) -> Answer:
    return arrays.normal(cupy.asarray(X), cupy.asarray(y), cupy)


def tsqr(X: Any, y: Any) -> Answer:
    return arrays.tsqr(cupy.asarray(X), cupy.asarray(y), cupy)
