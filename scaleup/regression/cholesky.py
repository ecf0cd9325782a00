"""LAPACK's Cholesky in the place of the elimination's own solving stage. See `pivoting.py` for the layout.

The factor is only float64. One step of refinement against the double-double sums takes its error out of the
coefficients and the residual sums, so it remains in the standard errors alone.
"""

import numpy as np

from scaleup.regression import pivoting
from scaleup_kernels import forks
from scaleup_kernels.block import Floats
from scaleup_kernels.doubledouble import two_sum
from scaleup_kernels.sums import FAST_ERROR, Sums

#: What rounding the sums to float64, and factoring them there, adds to their error if all columns are alike.
_WORST_ERROR = 2 * FAST_ERROR
#: For a few columns that are far more alike than the rest.
_MARGIN = 4
_HUGE = 1e290
#: The relative error that the factor may leave in the standard errors. Refinement leaves its square in the rest.
_TOLERANCE = 1e-11
_PROBES = 6


def _added_error(sums: Sums) -> float:
    """As a fraction of sqrt(mass_i * mass_j). Rounding is in proportion to the sums themselves, often far less."""
    gram = sums.gram[0, : sums.size, : sums.size]
    with np.errstate(all="ignore"):
        weights = 1 / sums.mass[: sums.size]
        typical_cosine = np.sqrt(np.einsum("ij,ij,j->i", gram, gram, weights) @ weights) / sums.size
    return float(_WORST_ERROR * min(1, _MARGIN * typical_cosine))


def solve(sums: Sums, pairs: Floats, vectors: Floats, rank: int) -> None:
    """Take the first `rank` columns as pivots, in order, or else none.

    The other columns ride along, under a diagonal so large that they cannot make it fail.
    """
    with forks.postponed:
        from scipy.linalg.lapack import dpotrf

    (matrix, low_halves), size = pairs, sums.size
    riders = np.arange(rank, len(matrix))
    matrix[riders, riders] = _HUGE
    _, failed_at = dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    roots = matrix.diagonal()[:rank].copy()
    if failed_at or not ((roots**2 > vectors[pivoting.TOLERANCE, :rank]).all() and _is_enough(sums, matrix, rank)):
        vectors[pivoting.OUTCOME, 0] = 0
        return
    solutions = _divided(matrix[:rank, rank:], matrix)
    coefficients = solutions[:, : size - rank]
    products = sums.products_with(np.hstack([-coefficients.T, np.eye(size - rank)]))
    gradient = products[:, :rank].T
    correction = _solved(gradient, matrix)
    residual_sums = products[:, rank:].diagonal() - ((coefficients + correction) * gradient).sum(0)

    matrix[:rank] *= roots[:, None]
    matrix[:rank, rank:] = solutions
    matrix[:rank, rank:size], low_halves[:rank, rank:size] = two_sum(coefficients, correction)
    vectors[pivoting.REMAINING, rank:size] = residual_sums
    vectors[pivoting.OUTCOME, 0] = rank


def _is_enough(sums: Sums, factor: Floats, rank: int) -> bool:
    """Random errors of the size that the factor has show how much they grow in the inverse."""
    spread = np.sqrt(sums.mass[:rank, None])
    probes = spread * np.random.default_rng(0).standard_normal((rank, _PROBES))
    growth = np.linalg.norm(spread * _solved(probes, factor)) / np.sqrt(_PROBES)
    return bool(growth * _added_error(sums) < _TOLERANCE)


def _solved(columns: Floats, factor: Floats) -> Floats:
    return _divided(_divided(columns, factor, by_transpose=True), factor)


def _divided(columns: Floats, factor: Floats, by_transpose: bool = False) -> Floats:
    """By the pivots' triangle. With zeros under the columns, LAPACK can read that where it lies."""
    from scipy.linalg.lapack import dtrtrs

    whole = np.pad(columns, ((0, len(factor) - len(columns)), (0, 0)))
    return np.asarray(dtrtrs(factor.T, whole, lower=True, trans=not by_transpose)[0][: len(columns)])
