"""pyfixest."""

from pyfixest import feols

from scaleup.backends.arrays import Answer
from scaleup.backends.fixest import absorbed_by, robust_by, weighted_by
from scaleup_kernels.block import Array


def weighted(X: Array, y: Array, weights: Array) -> Answer:
    return weighted_by(feols, X, y, weights)


def robust(X: Array, y: Array) -> tuple[Array, Array, Array]:
    return robust_by(feols, X, y)


def absorbed(X: Array, y: Array, groups: Array) -> Array:
    return absorbed_by(feols, X, y, groups)
