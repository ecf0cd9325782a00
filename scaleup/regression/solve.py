"""From a source to coefficients: the fast pass, and the precise one when the fast one is not accurate enough."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import TypeVar

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.elimination import Elimination, eliminate
from scaleup.regression.sources.source import Source
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.passes import summed
from scaleup_kernels.sums import PRECISE_ERROR, Sums
from scaleup_kernels.threads import interruptibly

#: The estimated relative errors at which the pass is repeated. The first leaves a tenfold margin on 12 digits.
_COEFFICIENT_TOLERANCE, _RESIDUAL_TOLERANCE = 1e-13, 1e-9
_LARGE_MATRIX = 500
T = TypeVar("T")
_PRECISE = partial(summed, precise=True)


@dataclass(slots=True)
class Solution:
    #: The sums as the pass gave them, and the rows that it left out.
    sums: Sums
    dropped: int
    #: The argument of `eliminate` that this model needs.
    precision: Floats
    elimination: Elimination


def solve(source: Source, intercept: bool, underdetermined: bool = False) -> Solution:
    schema = source.schema
    precision = np.array([0.0 if intercept else inf, *schema.precision] + [inf] * schema.responses)
    unknowns = schema.features + intercept

    def attempt(sums: Sums, dropped: int) -> tuple[Solution, bool]:
        if sums.rows < unknowns and not underdetermined:
            after = f" after dropping {dropped:,}" if dropped else ""
            raise InputError(f"too few rows: {sums.rows:,}{after} cannot fix {unknowns} coefficients")
        result = eliminate(sums if intercept else unshifted(sums), precision, schema.responses)
        is_accurate = (
            result.rank == unknowns
            and result.coefficient_error < _COEFFICIENT_TOLERANCE
            and result.residual_error < _RESIDUAL_TOLERANCE
        )
        return Solution(sums, dropped, precision, result), is_accurate

    return accurately(source, attempt)


def accurately(source: Source, attempt: Callable[[Sums, int], tuple[T, bool]]) -> T:
    """What `attempt` makes of the sums and the count of dropped rows. It also says if they were accurate enough."""
    measure = _PRECISE if source.costly else summed
    while True:
        total = source.reduce(measure)
        if total.value is None:
            raise InputError(
                "too few rows: " + ("every row has a missing value" if total.dropped else "there are none")
            )
        result, is_accurate = attempt(total.value, total.dropped)
        if is_accurate or total.value.error <= PRECISE_ERROR:
            return result
        measure = _PRECISE


def lapack(function: Callable[[Floats], T], matrix: Floats) -> T:
    """On a large matrix a call takes seconds, in which its own thread does not hear Ctrl-C."""
    return function(matrix) if len(matrix) < _LARGE_MATRIX else interruptibly(partial(function, matrix))


def unshifted(sums: Sums) -> Sums:
    """The sums about the true origin, for a model that has no intercept to absorb a shift."""
    moved = sums.shifted(np.zeros(len(sums.shift)))
    moved.mass = np.maximum(sums.mass, moved.gram[0].diagonal())
    return moved


def null_space(result: Elimination, features: int) -> Floats:
    """A column for each dependent feature: a change to the intercept and slopes that leaves the fit as it is."""
    places = result.dependent_places
    basis = np.zeros((features + 1, len(places)))
    for index, place in enumerate(places):
        pivots = result.explaining(place)
        basis[result.order[pivots], index] = -result.matrix[pivots, place]
        basis[result.order[place], index] = 1
    return basis


def minimum_norm(coefficients: Floats, basis: Floats, exponent: Integers) -> Floats:
    """Of all the best fits, the one whose slopes are shortest in the user's units. The intercept does not count."""
    involved = np.flatnonzero(basis[1:].any(1)) + 1
    units = np.ldexp(1.0, exponent[involved].min() - exponent[involved])[:, None]
    directions = basis[involved] * units
    lengths = np.abs(directions).max(0).clip(1e-300)
    steps = lapack(partial(np.linalg.lstsq, b=coefficients[:, involved].T * units), directions / lengths)[0]
    return np.asarray(coefficients - (basis @ (steps / lengths[:, None])).T)
