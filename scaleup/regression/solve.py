"""From a source to coefficients, by the cheapest pass that is accurate enough.

That is the fast pass; or the same about a plane near the fit, from a preview or a first pass; or the precise one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from math import inf, isfinite
from typing import Protocol, TypeVar

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.elimination import Elimination, eliminate, eliminate_by_lapack
from scaleup.regression.sources.source import Preview, Schema, Tally
from scaleup_kernels.block import Floats
from scaleup_kernels.passes import Pass
from scaleup_kernels.plane import Plane
from scaleup_kernels.sums import PRECISE_ERROR, Sums
from scaleup_kernels.threads import interruptibly

#: The estimated relative errors at which the pass is repeated. The first leaves a tenfold margin on 12 digits.
_COEFFICIENT_TOLERANCE, RESIDUAL_TOLERANCE = 1e-13, 1e-9
#: Up to this many products, the precise pass is over before a plane has been set up.
_FEW_PRODUCTS = 400_000
_FORECAST_MARGIN, _WORTHWHILE_GAIN = 1.5, 20
_NOISE_OF_MANY_BLOCKS = 0.25
#: Below this many columns, importing LAPACK takes longer than many eliminations in double-double.
_LAPACK_FROM = 400
#: With so few products for each value, moving the values is most of a pass, and the precise one costs little more.
_FEW_FEATURES, _MANY_RESPONSES = 12, 500
_LARGE_MATRIX = 500
T = TypeVar("T")
_FAST = Pass()


class Summable(Protocol):
    """A source, or an objective."""

    schema: Schema
    costly: bool

    def reduce(self, measure: Pass, /) -> Tally[Sums]: ...
    def preview(self) -> Preview | None: ...


@dataclass(slots=True)
class Solution:
    #: The pass, the sums as it gave them, and the rows that it left out.
    measure: Pass
    sums: Sums
    dropped: int
    #: The argument of `eliminate` that this model needs.
    precision: Floats
    elimination: Elimination


def solve(source: Summable, intercept: bool, underdetermined: bool = False) -> Solution:
    schema = source.schema
    precision = precision_for(intercept, schema.responses, *schema.precision)
    unknowns = schema.features + intercept

    def attempt(measure: Pass, sums: Sums, dropped: int) -> tuple[Solution, Pass | None]:
        if sums.rows < unknowns and not underdetermined:
            after = f" after dropping {dropped:,}" if dropped else ""
            raise InputError(f"too few rows: {sums.rows:,}{after} cannot fix {unknowns} coefficients")
        result = eliminate_by_lapack(sums, precision, schema.responses) if sums.size >= _LAPACK_FROM else None
        result = result or eliminate(sums if intercept else sums.unshifted(), precision, schema.responses)
        solution = Solution(measure, sums, dropped, precision, result)
        if result.rank < unknowns and not (_is_dithered_throughout(sums) and result.has_only_exact_dependences):
            return solution, _made_precise(first)
        if _is_accurate(result):
            return solution, None
        is_refinable = measure is first and sums.rows * sums.size**2 > _FEW_PRODUCTS
        if is_refinable and result.refined_error < _COEFFICIENT_TOLERANCE:
            return solution, _about_the_fit(first, sums, result) or _made_precise(first)
        return solution, _made_precise(first)

    first = _FAST
    if schema.responses > 1 or schema.extras.is_weighted:
        first = Pass(head=1 + schema.features if schema.responses > 1 else 0, is_weighted=schema.extras.is_weighted)
    if schema.features <= _FEW_FEATURES and schema.responses >= _MANY_RESPONSES:
        first = _made_precise(first)
    elif preview := source.preview():
        result = eliminate(preview.sums if intercept else preview.sums.unshifted(), precision, schema.responses)
        if _would_be_refined(result, preview.share):
            first = _about_the_fit(first, preview.sums, result) or first
    return accurately(source, attempt, first)


@lru_cache
def precision_for(intercept: bool, responses: int, *of_features: float) -> Floats:
    return np.array([0.0 if intercept else inf, *of_features] + [inf] * responses)


def _is_accurate(result: Elimination) -> bool:
    return result.coefficient_error < _COEFFICIENT_TOLERANCE and result.residual_error < RESIDUAL_TOLERANCE


def _made_precise(measure: Pass) -> Pass:
    return Pass(True, measure.head, measure.is_weighted)


def _is_dithered_throughout(sums: Sums) -> bool:
    """In enough blocks that their errors cannot all cancel by chance."""
    return bool(sums.noise[0] < _NOISE_OF_MANY_BLOCKS * sums.mass[0])


def _would_be_refined(preview: Elimination, share: float) -> bool:
    """Whether a plain pass over all rows is likely to fall short, in a way that a plane would mend."""
    averaging = _FORECAST_MARGIN * share**0.5
    is_too_close = preview.residual_error * averaging > RESIDUAL_TOLERANCE
    is_too_rough = preview.coefficient_error * averaging > _COEFFICIENT_TOLERANCE
    return is_too_close or (is_too_rough and preview.refined_error < preview.coefficient_error / _WORTHWHILE_GAIN)


def _about_the_fit(measure: Pass, sums: Sums, result: Elimination) -> Pass | None:
    if len(result.answers) > 1 or sums.exponent is not None or not isfinite(result.refined_error):
        return None
    return Pass(measure.is_precise, measure.head, measure.is_weighted, Plane.through(result.answers[0, :-1], sums))


def accurately(
    source: Summable,
    attempt: Callable[[Pass, Sums, int], tuple[T, Pass | None]],
    first: Pass = _FAST,
) -> T:
    """What `attempt` makes of a pass, its sums and its dropped rows. It also names a better pass, if it needs one."""
    measure = _made_precise(first) if source.costly else first
    while True:
        total = source.reduce(measure)
        if total.value is None:
            raise InputError(
                "too few rows: " + ("every row has a missing value" if total.dropped else "there are none")
            )
        result, better = attempt(measure, total.value, total.dropped)
        if better is None or total.value.error <= PRECISE_ERROR:
            return result
        measure = better


def lapack(function: Callable[[Floats], T], matrix: Floats) -> T:
    """On a large matrix a call takes seconds, in which its own thread does not hear Ctrl-C."""
    return function(matrix) if len(matrix) < _LARGE_MATRIX else interruptibly(partial(function, matrix))
