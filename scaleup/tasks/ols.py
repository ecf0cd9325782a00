"""Ordinary least squares: `f(X, y) -> (coef, intercept)`. A network's answer is a function, judged on unseen rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from scaleup.errors import InputError
from scaleup.records.problem import Problem
from scaleup.tasks.data import Data
from scaleup.tasks.protocol import Task
from scaleup.tasks.scoring import Score, correct_digits
from scaleup_kernels.block import Array, Floats, HostArray, to_host

if TYPE_CHECKING:
    from scaleup.tasks.exact import Line

#: A network whose held-out error is more times the exact line's has not converged.
WORST_ERROR_RATIO = 1.5
_FEWEST_HELD_OUT = 10


def exact_line(data: Data) -> "Line | None":
    from scaleup.tasks.exact import solve_exactly  # a backend's worker has no use for numba

    return solve_exactly(data.map)


def _finish(answer: object) -> object:
    if not isinstance(answer, (tuple, list)) or len(answer) != 2:
        raise InputError(f"returned {type(answer).__name__}, not (coef, intercept)")
    return to_host(answer[0]), to_host(answer[1])


def coefficients(answer: tuple[HostArray, HostArray], data: Data) -> Floats:
    """The intercept, then the slopes."""
    coef, intercept = (np.array(part, np.float64).ravel() for part in answer)
    features = data.problem.features
    if (len(coef), len(intercept)) != (features, 1):
        raise InputError(f"returned {len(coef)} slopes and {len(intercept)} intercepts for {features} features")
    return np.concatenate([intercept, coef])


def digits(answer: Floats, exact: "Line", _data: Data) -> float:
    """Each coefficient is weighted by its column's norm, so that units do not matter."""
    error = (answer - exact.high) - exact.low
    return correct_digits(error * exact.norms, exact.high * exact.norms)


def _obstacle(data: Data) -> str:
    return "fewer rows than coefficients" if data.problem.n <= data.problem.features else ""


def _operations(problem: Problem) -> float:
    """The distinct products of the features with each other and with y."""
    return problem.n * problem.features * (problem.features + 3) / 2


def _predictions(predict: Callable[[HostArray], Array], data: Data) -> Floats:
    X, _ = data.held_out()
    return np.array(to_host(predict(X)), np.float64).reshape(len(X))


def _held_out_error(predicted: Floats, exact: "Line", data: Data) -> Score:
    """Where the line is exact, a hundredth of y's spread stands in for its error."""
    X, y = data.held_out()
    line_error = _root_mean_square(X @ exact.high[1:] + exact.high[0] - y)
    ratio = _root_mean_square(predicted - y) / max(line_error, 0.01 * float(np.std(y)), 1e-300)
    if ratio <= WORST_ERROR_RATIO:
        return Score(error_ratio=round(ratio, 4))
    fault = f"its held-out error is {ratio:.3g} times the line's"
    return Score(error_ratio=round(min(ratio, 1e300), 4), fault=fault)


def _root_mean_square(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _network_obstacle(data: Data) -> str:
    return "no rows are left to hold out" if data.spare_rows < _FEWEST_HELD_OUT else _obstacle(data)


LINEAR = Task(
    "ols",
    exact=exact_line,
    finish=_finish,
    decode=coefficients,
    score=digits,
    obstacle=_obstacle,
    operations=_operations,
    usage="coef, intercept = {}(X, y)",
)
_NETWORK = replace(
    LINEAR,
    usage="predict = {}(X, y)",
    finish=lambda predict: predict,
    decode=_predictions,
    score=_held_out_error,
    obstacle=_network_obstacle,
)
OLS = replace(LINEAR, models={"network": _NETWORK})
