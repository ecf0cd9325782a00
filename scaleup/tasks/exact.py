"""The least-squares solution of the stored numbers, by a method that shares no arithmetic with any contestant.

Householder QR by blocks gives a first answer and a preconditioner. Each refinement then takes the gradient
A.T @ (y - A @ b) to about 32 digits, with Dekker's products, and corrects b through R.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar

import numpy as np
from numba.extending import register_jitable

from scaleup_kernels.block import Floats, HostArray
from scaleup_kernels.jit import Kernel, compiled

#: Applies a function of (X, y) to every block of rows, wherever they are.
OverBlocks = Callable[[Callable[[HostArray, HostArray], Floats]], list[Floats]]
Numbers = TypeVar("Numbers", float, Floats)

_WORST_CONDITION, _MOST_REFINEMENTS, _LANES = 1e14, 12, 128


@dataclass(frozen=True)
class Line:
    """The intercept and the slopes, as high + low; and the norms of their columns."""

    high: Floats
    low: Floats
    norms: Floats


def solve_exactly(over_blocks: OverBlocks) -> Line | None:
    """None if the columns are dependent, so that there is no one answer."""
    stacked = np.vstack(over_blocks(_triangle))
    count = stacked.shape[1] - 1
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
        gradient = np.array([math.fsum(column) for column in terms.T.tolist()])
        if not np.isfinite(gradient).all():
            return None
        step = np.linalg.solve(scaled, np.linalg.solve(scaled.T, gradient / norms))
        high, low = _sum(high, low + step / norms)
        if np.linalg.norm(step) * contraction <= 1e-19 * np.linalg.norm(high * norms):
            break
    return Line(high, low, norms)


def _columns(X: HostArray, y: HostArray) -> Floats:
    """Ones, X and y, a column to a row."""
    columns = np.empty((X.shape[1] + 2, len(X)))
    columns[0] = 1
    columns[1:-1] = X.T
    columns[-1] = y
    return columns


def _triangle(X: HostArray, y: HostArray) -> Floats:
    return np.asarray(np.linalg.qr(_columns(X, y).T, mode="r"))


def _gradient(X: HostArray, y: HostArray, high: Floats, low: Floats) -> Floats:
    """Two rows whose sum is the block's gradient."""
    result = np.zeros((2, len(high)))
    _kernel()(_columns(X, y), high, low, np.zeros(len(X)), np.empty((2, _LANES)), result)
    return result


@register_jitable  # type: ignore[untyped-decorator]
def _sum(a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    rounded = a + b
    from_b = rounded - a
    return rounded, (a - (rounded - from_b)) + (b - from_b)


@register_jitable  # type: ignore[untyped-decorator]
def _product(a: float, b: float) -> tuple[float, float]:
    """Each factor is split into halves of 26 bits, whose products are exact."""
    a_wide, b_wide = a * 134217729.0, b * 134217729.0
    a_top, b_top = a_wide - (a_wide - a), b_wide - (b_wide - b)
    a_rest, b_rest = a - a_top, b - b_top
    rounded = a * b
    return rounded, ((a_top * b_top - rounded) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest


def _accumulate(columns: Floats, high: Floats, low: Floats, tail: Floats, lanes: Floats, result: Floats) -> None:
    """The residual is built in place of y, with `tail` as its low part. Independent lanes let the sums vectorise."""
    residual, rows = columns[-1], columns.shape[1]
    for j in range(len(high)):
        x, b, b_low = columns[j], -high[j], -low[j]
        for i in range(rows):
            term, lost = _product(x[i], b)
            residual[i], dropped = _sum(residual[i], term)
            tail[i] += dropped + (lost + x[i] * b_low)
    for i in range(rows):
        residual[i], tail[i] = _sum(residual[i], tail[i])
    sums, errors = lanes[0], lanes[1]
    for j in range(len(high)):
        for i in range(_LANES):
            sums[i] = errors[i] = 0.0
        for start in range(0, rows, _LANES):
            x, r, r_low = columns[j, start:], residual[start:], tail[start:]
            for i in range(min(_LANES, rows - start)):
                term, lost = _product(x[i], r[i])
                total, dropped = _sum(sums[i], term)
                sums[i], errors[i] = _sum(total, errors[i] + (dropped + (lost + x[i] * r_low[i])))
        for i in range(_LANES):
            result[0, j], dropped = _sum(result[0, j], sums[i])
            result[1, j] += dropped + errors[i]


@cache
def _kernel() -> Kernel:
    return compiled(_accumulate, "(f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[:, ::1], f8[:, ::1])")
