"""The least-squares solution of the stored numbers, by a method that shares no arithmetic with any contestant.

Householder QR by blocks gives a first answer and a preconditioner. Each refinement then takes the gradient
A.T @ (y - A @ b) to about 32 digits, with Dekker's products, and corrects b through R.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from scaleup.tasks.dekker import exact_product, exact_sum
from scaleup_kernels.block import Floats, HostArray
from scaleup_kernels.jit import Kernel, compiled

#: Applies a function of X, y and perhaps the weights to every block of rows, wherever they are.
OverBlocks = Callable[[Callable[..., Floats]], list[Floats]]

_WORST_CONDITION, _MOST_REFINEMENTS, _LANES = 1e14, 12, 128


@dataclass(frozen=True)
class Line:
    """The intercept and the slopes, as high + low; and the norms of their columns."""

    high: Floats
    low: Floats
    norms: Floats
    #: R of the columns, the ones first.
    triangle: Floats


def solve_exactly(over_blocks: OverBlocks, penalty: float = 0.0) -> Line | None:
    """With a ridge penalty on the slopes. None if the columns are dependent, so that there is no one answer."""
    stacked = np.vstack(over_blocks(_triangle))
    count = stacked.shape[1] - 1
    data_norms = np.hypot.reduce(stacked[:, :-1], axis=0)
    penalties = np.append(0, np.full(count - 1, penalty))
    if penalty:
        stacked = np.vstack([stacked, np.sqrt(penalty) * np.eye(count + 1)[1:-1]])
    if not np.isfinite(stacked).all() or len(stacked) < count:
        return None
    r = np.asarray(np.linalg.qr(stacked, mode="r"))[:count]
    norms = np.hypot.reduce(r[:, :-1], axis=0)
    if not norms.all():
        return None
    scaled = r[:, :-1] / norms
    condition = np.linalg.cond(scaled)
    if not condition < _WORST_CONDITION:
        return None
    high, low = np.linalg.solve(scaled, r[:, -1]) / norms, np.zeros(count)
    contraction = min(1.0, 1e-14 * condition**2)
    for _ in range(_MOST_REFINEMENTS):
        terms = np.vstack(over_blocks(partial(_gradient, high=high, low=low)))
        terms = np.vstack([terms, *exact_product(-penalties, high), -penalties * low])
        gradient = np.array([math.fsum(column) for column in terms.T.tolist()])
        if not np.isfinite(gradient).all():
            return None
        step = np.linalg.solve(scaled, np.linalg.solve(scaled.T, gradient / norms))
        high, low = exact_sum(high, low + step / norms)
        if np.linalg.norm(step) * contraction <= 1e-19 * np.linalg.norm(high * norms):
            break
    return Line(high, low, data_norms, r[:, :-1])


def robust_errors(over_blocks: OverBlocks, line: Line, rows: int) -> Floats:
    """The slopes' HC1 errors. Rows are first made orthonormal by R, so that no condition number is squared."""
    gram, meat = np.sum(over_blocks(partial(_orthonormal_sums, line=line)), axis=0)
    bread = np.linalg.solve(line.triangle, np.linalg.inv(gram))
    return np.asarray(np.sqrt(np.einsum("ij,jk,ik->i", bread, meat, bread) * rows / (rows - len(gram)))[1:])


def _orthonormal_sums(X: HostArray, y: HostArray, line: Line) -> Floats:
    from scipy.linalg import solve_triangular

    columns, r = _columns(X, y), line.triangle
    _kernel()(
        columns, line.high, line.low, np.ones(len(X)), np.zeros(len(X)), np.empty((2, _LANES)), np.zeros((2, len(r)))
    )
    centred = columns[1:-1] - (r[0, 1:] / r[0, 0])[:, None]
    rows = np.vstack([columns[0] / r[0, 0], solve_triangular(r[1:, 1:], centred, trans="T", check_finite=False)])
    scores = rows * columns[-1]
    return np.array([rows @ rows.T, scores @ scores.T])


def _columns(X: HostArray, y: HostArray) -> Floats:
    """Ones, X and y, a column to a row."""
    columns = np.empty((X.shape[1] + 2, len(X)))
    columns[0] = 1
    columns[1:-1] = X.T
    columns[-1] = y
    return columns


def _triangle(X: HostArray, y: HostArray, weights: HostArray | None = None) -> Floats:
    columns = _columns(X, y)
    if weights is not None:
        columns *= np.sqrt(weights, dtype=np.float64)
    return np.asarray(np.linalg.qr(columns.T, mode="r"))


def _gradient(X: HostArray, y: HostArray, weights: HostArray | None = None, *, high: Floats, low: Floats) -> Floats:
    """Two rows whose sum is the block's gradient."""
    result = np.zeros((2, len(high)))
    weights = np.ones(len(X)) if weights is None else np.array(weights, np.float64)
    _kernel()(_columns(X, y), high, low, weights, np.zeros(len(X)), np.empty((2, _LANES)), result)
    return result


def _accumulate(
    columns: Floats, high: Floats, low: Floats, weights: Floats, tail: Floats, lanes: Floats, result: Floats
) -> None:
    """The weighted residual is built in place of y, with `tail` as its low part. Lanes let the sums vectorise."""
    residual, rows = columns[-1], columns.shape[1]
    for j in range(len(high)):
        x, b, b_low = columns[j], -high[j], -low[j]
        for i in range(rows):
            term, lost = exact_product(x[i], b)
            residual[i], dropped = exact_sum(residual[i], term)
            tail[i] += dropped + (lost + x[i] * b_low)
    for i in range(rows):
        rounded, rest = exact_sum(residual[i], tail[i])
        residual[i], lost = exact_product(rounded, weights[i])
        tail[i] = lost + rest * weights[i]
    sums, errors = lanes[0], lanes[1]
    for j in range(len(high)):
        for i in range(_LANES):
            sums[i] = errors[i] = 0.0
        for start in range(0, rows, _LANES):
            x, r, r_low = columns[j, start:], residual[start:], tail[start:]
            for i in range(min(_LANES, rows - start)):
                term, lost = exact_product(x[i], r[i])
                total, dropped = exact_sum(sums[i], term)
                sums[i], errors[i] = exact_sum(total, errors[i] + (dropped + (lost + x[i] * r_low[i])))
        for i in range(_LANES):
            result[0, j], dropped = exact_sum(result[0, j], sums[i])
            result[1, j] += dropped + errors[i]


@cache
def _kernel() -> Kernel:
    return compiled(_accumulate, "(f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[:, ::1], f8[:, ::1])")
