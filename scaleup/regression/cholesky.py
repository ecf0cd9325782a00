"""LAPACK's Cholesky in the place of the elimination's own factoring stage. See `pivoting.py` for the layout."""

import numpy as np

from scaleup.regression import pivoting
from scaleup_kernels import forks
from scaleup_kernels.block import Floats
from scaleup_kernels.sums import FAST_ERROR, Sums

#: What rounding the sums to float64, and factoring them there, adds to their error if all columns are alike.
_WORST_ERROR = 2 * FAST_ERROR
#: For a few columns that are far more alike than the rest.
_MARGIN = 4
_HUGE = 1e290


def added_error(sums: Sums) -> float:
    """As a fraction of sqrt(mass_i * mass_j). Rounding is in proportion to the sums themselves, often far less."""
    gram = sums.gram[0, : sums.size, : sums.size]
    with np.errstate(all="ignore"):
        weights = 1 / sums.mass[: sums.size]
        typical_cosine = np.sqrt(np.einsum("ij,ij,j->i", gram, gram, weights) @ weights) / sums.size
    return float(_WORST_ERROR * min(1, _MARGIN * typical_cosine))


def factor(matrix: Floats, vectors: Floats, size: int, rank: int) -> None:
    """Take the first `rank` columns as pivots, in order, or else none.

    The other columns ride along, under a diagonal so large that they cannot make it fail.
    """
    with forks.postponed:
        from scipy.linalg.lapack import dpotrf

    riders = np.arange(rank, len(matrix))
    matrix[riders, riders] = _HUGE
    _, failed_at = dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    roots = matrix.diagonal()[:rank].copy()
    if failed_at or not (roots**2 > vectors[pivoting.TOLERANCE, :rank]).all():
        vectors[pivoting.OUTCOME, 0] = 0
        return
    remaining = vectors[pivoting.REMAINING]
    remaining[rank:size] -= np.square(matrix[:rank, rank:size]).sum(0)
    remaining[:rank] = roots**-2
    matrix[:rank] *= roots[:, None]
    vectors[pivoting.OUTCOME, 0] = rank
