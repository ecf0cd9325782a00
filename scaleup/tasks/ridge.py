"""Ridge regression, as scikit-learn's, with a free intercept: `f(X, y, penalty) -> (coef, intercept)`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from scaleup.records.problem import Problem
from scaleup.tasks import traits
from scaleup.tasks.data import Data, Draw, Rows
from scaleup.tasks.ols import LINEAR

if TYPE_CHECKING:
    from scaleup.tasks.exact import Line


def penalty_of(problem: Problem) -> float:
    """It grows with the rows, as the sums of squares do."""
    return problem.n / 16


def _rows(draw: Draw) -> Rows:
    """There is a slope to shrink, even where the table has none."""
    X, y = draw.table()
    return X, y + traits.spread(y) * traits.standardised(X[:, 0])


def _exact(data: Data) -> "Line | None":
    from scaleup.tasks.exact import solve_exactly

    return solve_exactly(data.map, penalty_of(data.problem))


RIDGE = replace(
    LINEAR,
    name="ridge",
    rows=_rows,
    exact=_exact,
    arguments=lambda arrays, problem: (*arrays, penalty_of(problem)),
    usage="coef, intercept = {}(X, y, penalty)",
)
