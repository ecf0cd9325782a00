"""The one solver: pivoted symmetric elimination of the sums, in double-double.

The columns that may be regressed on are eliminated best first, until each one left is only noise. Back substitution
then expresses every other column by those pivots: for a response that gives its coefficients, and for a dependent
feature its dependence. What remains of the matrix is the residuals' sums of products.

A few probe columns, filled with random errors of the size that the sums may have, go through the same steps. What comes
out estimates the error of the coefficients.
"""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from scaleup.regression import cholesky, pivoting
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.cpu import parts
from scaleup_kernels.sums import PRECISE_ERROR, Sums
from scaleup_kernels.threads import interruptibly

#: Up to this many columns an elimination takes milliseconds, and nobody needs to stop it.
_BRIEF_SIZE = 256
#: The error of a dependent column's coefficients is under this many times the estimate for the response's.
_BLUR = 1000
_NEVER_STOPPED = parts.new_shared()


@dataclass(slots=True)
class Elimination:
    """Everything is in the scaled units of `sums`, and `matrix` and `tolerance` are in the order of `order`."""

    sums: Sums
    #: The columns, pivots first.
    order: Integers
    rank: int
    #: The kernel's working arrays, as it left them.
    _pairs: Floats
    _vectors: Floats
    #: A row for each response: the intercept and the slopes (zero if not a pivot), then the residual sum of squares.
    answers: Floats
    #: The estimated relative error of the coefficients, and of the residual sums.
    coefficient_error: float
    residual_error: float
    #: What the coefficients' would be after a pass about this fit.
    refined_error: float

    @property
    def matrix(self) -> Floats:
        """Upper triangle, high halves. Pivot rows hold D @ U among the pivots, then the other columns' coefficients."""
        return np.asarray(self._pairs[0])

    @property
    def tolerance(self) -> Floats:
        """The residual sum of squares under which a column counts as dependent."""
        return np.asarray(self._vectors[pivoting.TOLERANCE])

    def triangle(self) -> Floats:
        """R, where R.T @ R is the matrix of the pivots' sums."""
        pivots = self.matrix[: self.rank, : self.rank]
        return np.asarray(np.triu(pivots) / np.sqrt(pivots.diagonal()[:, None]))

    @property
    def dependent_places(self) -> list[int]:
        """Where in `order` the features stand that are no pivots."""
        first_response = self.sums.size - len(self.answers)
        return [place for place in range(self.rank, first_response) if self.order[place] > 0]

    def explaining(self, place: int) -> Integers:
        """The places of the pivots that explain more of a dependent column than rounding could."""
        spread = np.sqrt(self.sums.mass[self.order[: self.rank]])
        explained = np.abs(self.matrix[: self.rank, place]) * spread
        blur = 0.0
        if self.sums.error > PRECISE_ERROR and np.isfinite(self.coefficient_error):
            blur = _BLUR * self.coefficient_error * np.sqrt(self.sums.mass[self.order[place]])
        return np.flatnonzero(explained > max(np.sqrt(self.tolerance[place]), blur))

    @property
    def has_only_exact_dependences(self) -> bool:
        """Dithered sums leave a column within its tolerance of zero only if they were exact, as those of dummies are.

        Otherwise their errors leave far more, of either sign.
        """
        places = self.dependent_places
        return bool((np.abs(self.matrix[places, places]) <= self.tolerance[places]).all())


def eliminate(sums: Sums, precision: Floats, responses: int) -> Elimination:
    """`precision` is each column's relative rounding error, or infinity where the column is not to be regressed on.

    Unless the column of ones may be regressed on, the shifts must be zero.

    The more columns take part in a dependence, the more rounding it can hide in. At first all of them are assumed to.
    A column that is dependent only on that assumption is tried again, with the count of those that it does rest on.
    """
    candidates = sums.size - responses
    related = _all_related(sums.size, candidates)
    result = _eliminated(sums, precision, related, responses)
    while result.rank < candidates and (fewer := _fewer_related(result, related)) is not None:
        related = fewer
        result = _eliminated(sums, precision, related, responses)
    return result


@lru_cache
def _all_related(size: int, candidates: int) -> Floats:
    return np.full(size, float(candidates))


def _fewer_related(result: Elimination, related: Floats) -> Floats | None:
    """Each column's count of related ones, or None if no column would be kept under those counts."""
    largest_dependence = np.zeros(len(related))
    keeps_one = False
    for place in result.dependent_places:
        tolerance = result.tolerance[place]
        if np.isinf(tolerance):
            continue
        members = np.union1d([0], result.order[[place, *result.explaining(place)]])
        largest_dependence[members] = largest_dependence[members].clip(min=len(members))
        share = len(members) / related[result.order[place]]
        keeps_one |= share < 1 and result.matrix[place, place] > share * tolerance
    fewer = np.where(largest_dependence > 0, np.minimum(largest_dependence, related), related)
    return fewer if keeps_one and (fewer < related).any() else None


def eliminate_by_lapack(sums: Sums, precision: Floats, responses: int) -> Elimination | None:
    """By Cholesky's method in float64, which is far faster on a large matrix.

    None unless the ones and every feature are pivots, and the method is accurate enough.
    """
    rank = sums.size - responses
    if sums.head or not np.isfinite(precision[:rank]).all():
        return None
    result = _eliminated(sums, precision, _all_related(sums.size, rank), responses, by_lapack=True)
    return result if result.rank == rank else None


def _eliminated(sums: Sums, precision: Floats, related: Floats, responses: int, by_lapack: bool = False) -> Elimination:
    size = sums.size
    pairs = _high_halves(sums.gram) if by_lapack else sums.gram.copy()
    vectors = np.empty((pivoting.VECTORS, len(sums.shift)))
    order = np.empty(size, np.int64)
    answers = np.zeros((responses, size - responses + 1))
    shared = _NEVER_STOPPED if size <= _BRIEF_SIZE else parts.new_shared()
    arrays = pairs, sums.shift, sums.scales, precision, related, vectors, order, answers, shared
    arguments = (*arrays, sums.error, float(sums.rows), sums.head or size)
    stages = pivoting.EVERY_STAGE
    if by_lapack:
        pivoting.kernel()((*arguments, pivoting.PREPARE))
        interruptibly(partial(cholesky.solve, sums, pairs, vectors, size - responses))
        stages = pivoting.FINISH
    if size <= _BRIEF_SIZE:
        pivoting.kernel()((*arguments, stages))
    else:
        parts.run_stoppably(partial(pivoting.kernel(), (*arguments, stages)), shared)
    rank, *errors = vectors[pivoting.OUTCOME, :4].tolist()
    return Elimination(sums, order, int(rank), pairs, vectors, answers, *errors)


def _high_halves(gram: Floats) -> Floats:
    pairs = np.zeros(gram.shape)
    pairs[0] = gram[0]
    return pairs
