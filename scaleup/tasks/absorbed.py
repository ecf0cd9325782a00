"""Common slopes, with an intercept for each group: `f(X, y, groups) -> coef`. Groups are codes from 0."""

from typing import TYPE_CHECKING

import numpy as np

from scaleup.errors import InputError
from scaleup.tasks import grouped, traits
from scaleup.tasks.data import Data, Draw, Rows, groups_of
from scaleup.tasks.ols import LINEAR
from scaleup.tasks.protocol import Task
from scaleup_kernels.block import Floats, HostArray, to_host

if TYPE_CHECKING:
    from scaleup.tasks.exact_groups import Coefficients


def _rows(draw: Draw) -> Rows:
    """A group's intercept goes with its mean of the first two features, which biases the plain fit."""
    X, y = draw.table()
    codes = traits.group_codes(draw)
    effects, X = traits.group_effects(codes), X.copy(order="K")
    y = y + traits.spread(y) * (3 * effects + traits.standardised(X[:, 0]))
    for column in X.T[:2]:
        column += traits.spread(column) * effects
    return X, y, codes


def _exact(data: Data) -> "Coefficients | None":
    from scaleup.tasks.exact_groups import within_groups

    return within_groups(data, groups_of(data.problem))


def _finish(answer: object) -> object:
    if isinstance(answer, tuple):
        raise InputError("returned a tuple, not the slopes alone")
    return to_host(answer)


def _decode(answer: HostArray, data: Data) -> Floats:
    coef = np.array(answer, np.float64).ravel()
    if len(coef) != data.problem.features:
        raise InputError(f"returned {len(coef)} slopes for {data.problem.features} features")
    return coef


def _obstacle(data: Data) -> str:
    groups = groups_of(data.problem)
    return "" if data.problem.n >= 2 * groups + data.problem.features else f"too few rows for {groups:,} groups"


ABSORBED = Task(
    "absorbed",
    rows=_rows,
    exact=_exact,
    finish=_finish,
    decode=_decode,
    score=grouped.digits,
    obstacle=_obstacle,
    operations=LINEAR.operations,
    usage="coef = {}(X, y, groups)",
)
