"""Least squares with the slopes' HC1 standard errors: `f(X, y) -> (coef, intercept, stderr)`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scaleup.errors import InputError
from scaleup.tasks import ols, traits
from scaleup.tasks.data import Data, Draw, Rows
from scaleup.tasks.scoring import correct_digits
from scaleup_kernels.block import Floats, HostArray, to_host

if TYPE_CHECKING:
    from scaleup.tasks.exact import Line


def _rows(draw: Draw) -> Rows:
    """The noise is largest in the rows that say most about the first slope."""
    X, y = draw.table()
    return X, y + 4 * traits.spread(y) * (draw.rng.random(draw.count) - 0.5) * traits.own_part(X) ** 2


def _exact(data: Data) -> "tuple[Line, Floats] | None":
    from scaleup.tasks.exact import robust_errors

    line = ols.exact_line(data)
    return (line, robust_errors(data.map, line, data.problem.n)) if line else None


def _finish(answer: object) -> object:
    if not isinstance(answer, (tuple, list)) or len(answer) != 3:
        raise InputError(f"returned {type(answer).__name__}, not (coef, intercept, stderr)")
    return tuple(map(to_host, answer))


def _decode(answer: tuple[HostArray, HostArray, HostArray], data: Data) -> Floats:
    stderr = np.array(answer[2], np.float64).ravel()
    if len(stderr) != data.problem.features:
        raise InputError(f"returned {len(stderr)} standard errors for {data.problem.features} slopes")
    return np.concatenate([ols.coefficients(answer[:2], data), stderr])


def _digits(answer: Floats, exact: "tuple[Line, Floats]", data: Data) -> float:
    """Of the coefficients or of the worst standard error, whichever has fewer."""
    line, stderr = exact
    coefficients, found = np.split(answer, [len(line.high)])
    worst = np.abs(found / stderr - 1).max(keepdims=True)
    return float(np.min([ols.digits(coefficients, line, data), correct_digits(worst, np.ones(1))]))


ROBUST = replace(
    ols.LINEAR,
    name="robust",
    rows=_rows,
    exact=_exact,
    finish=_finish,
    decode=_decode,
    score=_digits,
    obstacle=lambda data: "no rows beyond the coefficients" if data.problem.n < data.problem.features + 2 else "",
    operations=lambda problem: 2 * ols.LINEAR.operations(problem),
    usage="coef, intercept, stderr = {}(X, y)",
)
