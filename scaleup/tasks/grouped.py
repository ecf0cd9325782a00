"""A fit for each group: `f(X, y, groups) -> (coef, intercept)`, with a row a group. Groups are codes from 0."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scaleup.errors import InputError
from scaleup.tasks import traits
from scaleup.tasks.data import Data, Draw, Rows, groups_of
from scaleup.tasks.ols import LINEAR
from scaleup.tasks.scoring import correct_digits
from scaleup_kernels.block import Floats, HostArray

if TYPE_CHECKING:
    from scaleup.tasks.exact_groups import Coefficients

#: The smallest group has half the average.
_ROWS_A_COEFFICIENT = 2.5


def _rows(draw: Draw) -> Rows:
    """Each group has a first slope and an intercept of its own."""
    X, y = draw.table()
    codes = traits.group_codes(draw)
    return X, y + traits.spread(y) * traits.group_effects(codes) * (1 + traits.standardised(X[:, 0])), codes


def _exact(data: Data) -> "Coefficients | None":
    from scaleup.tasks.exact_groups import each_group

    return each_group(data, groups_of(data.problem))


def _decode(answer: tuple[HostArray, HostArray], data: Data) -> Floats:
    coef, intercept = (np.array(part, np.float64) for part in answer)
    shape = groups_of(data.problem), data.problem.features
    if coef.shape != shape or intercept.size != shape[0]:
        raise InputError(f"returned slopes of shape {coef.shape} and {intercept.size} intercepts, not {shape}")
    return np.column_stack([intercept.ravel(), coef]).ravel()


def digits(answer: Floats, exact: "Coefficients", _data: Data) -> float:
    """Over the coefficients that have one answer, each weighted by its column's norm."""
    values, norms = exact.values.ravel(), exact.norms.ravel()
    known = ~np.isnan(values)
    return correct_digits(((answer - values) * norms)[known], (values * norms)[known])


def _obstacle(data: Data) -> str:
    problem = data.problem
    is_enough = problem.n >= _ROWS_A_COEFFICIENT * (problem.features + 1) * groups_of(problem)
    return "" if is_enough else f"too few rows for a fit in each of {groups_of(problem):,} groups"


GROUPED = replace(
    LINEAR,
    name="grouped",
    rows=_rows,
    exact=_exact,
    decode=_decode,
    score=digits,
    obstacle=_obstacle,
    usage="coef, intercept = {}(X, y, groups)",
)
