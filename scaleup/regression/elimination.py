"""The one solver: pivoted symmetric elimination of the sums, in double-double.

The columns that may be regressed on are eliminated best first, until each one left is only noise. Back substitution
then expresses every other column by those pivots: for a response that gives its coefficients, and for a dependent
feature its dependence. What remains of the matrix is the residuals' sums of products.

A few probe columns, filled with random errors of the size that the sums may have, go through the same steps. What comes
out estimates the error of the coefficients.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scaleup_kernels import doubledouble, passes
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.jit import Kernel, compiled, inline
from scaleup_kernels.simd import Code, Memory, Value
from scaleup_kernels.sums import PairMatrix, Sums, subtract_rows

#: The fraction of a column's sum of squares that is within the noise of double-double elimination.
RESOLUTION = 1e-28
_PROBES = 6
#: Pivots applied together to the rest of the matrix, so that their rows stay in cache.
_PANEL = 32
_TINY, _HUGE = passes.SMALLEST**2, passes.LARGEST**2


def _swap_columns(code: Code, memory: Memory, i: Value, j: Value, end: Value) -> None:
    """Exchange rows and columns i < j of a symmetric matrix of which only the upper triangle is kept."""
    matrix = PairMatrix(memory)
    matrix[i, i], matrix[j, j] = matrix[j, j], matrix[i, i]
    with code.loop(0, i) as k:
        matrix[k, i], matrix[k, j] = matrix[k, j], matrix[k, i]
    with code.loop(i + 1, j) as k:
        matrix[i, k], matrix[k, j] = matrix[k, j], matrix[i, k]
    with code.loop(j + 1, end) as k:
        matrix[i, k], matrix[j, k] = matrix[j, k], matrix[i, k]


_swap = inline(_swap_columns)
_add = inline(doubledouble.add, returns_pair=True)
_multiply = inline(doubledouble.multiply, returns_pair=True)
_divide = inline(doubledouble.divide, returns_pair=True)
_subtract_rows = inline(subtract_rows)


@dataclass(slots=True)
class Elimination:
    """Everything is in the scaled units of `sums`, and `matrix` and `tolerance` are in the order of `order`."""

    sums: Sums
    #: The columns, pivots first.
    order: Integers
    rank: int
    #: Upper triangle, high halves. Pivot rows hold D @ U among the pivots, and the other columns' coefficients after.
    matrix: Floats
    #: The residual sum of squares under which a column counts as dependent.
    tolerance: Floats
    #: A row for each response: the intercept and the slopes (zero if not a pivot), then the residual sum of squares.
    answers: Floats
    #: The estimated relative error of the coefficients, and of the residual sums.
    coefficient_error: float
    residual_error: float


def eliminate(sums: Sums, precision: Floats, responses: int) -> Elimination:
    """`precision` is each column's relative rounding error, or infinity where the column is not to be regressed on.

    Unless the column of ones may be regressed on, the shifts must be zero.
    """
    size = sums.size
    matrix, work = sums.gram.copy(), np.empty((3, 2, len(sums.shift)))
    order, answers = np.empty(size, np.int64), np.zeros((responses, size - responses + 1))
    rank, coefficients, residuals = _kernel()(matrix, sums.shift, sums.mass, precision, work, order, answers)
    error = sums.error
    return Elimination(sums, order, rank, matrix[0], work[2, 0], answers, coefficients * error, residuals * error)


@cache
def _kernel() -> Kernel:
    return compiled(_eliminate, "(f8[:, :, ::1], f8[::1], f8[::1], f8[::1], f8[:, :, ::1], i8[::1], f8[:, ::1])")


def _eliminate(
    a: Floats, shift: Floats, mass: Floats, precision: Floats, work: Floats, order: Integers, answers: Floats
) -> tuple[int, float, float]:
    size, responses = len(order), len(answers)
    end, first_response, rows = size + _PROBES, size - responses, a[0, 0, 0]
    weights, diagonal, tolerance, raw = work[0], work[1], work[2, 0], work[2, 1]

    trusted, state = True, 1
    for j in range(size):
        order[j] = j
        diagonal[0, j], diagonal[1, j] = a[0, j, j], a[1, j, j]
        raw[j] = abs(a[0, j, j] + shift[j] * (2 * a[0, 0, j] + rows * shift[j]))
        # Rounding the stored numbers leaves this much of a column that truly depends on the others.
        # Each of those adds under a quarter of its own share, and the best columns are taken first.
        rounding = precision[j] ** 2 * (raw[j] + 1e-280) * (first_response + 2) / 4
        tolerance[j] = rounding + RESOLUTION * first_response * a[0, j, j]
        trusted &= _TINY < mass[j] < _HUGE
        for probe in range(size, end):
            state = state * 48271 % 2147483647
            a[0, j, probe] = np.sqrt(12 * mass[j]) * (state / 2147483647 - 0.5)

    rank, applied = 0, 0
    while rank < size:
        best, best_score = -1, 1.0
        for j in range(rank, size):
            score = diagonal[0, j] / tolerance[j]
            if score > best_score:
                best, best_score = j, score
        if rank == 0 and precision[0] == 0:
            best = 0
        if best > rank:
            order[rank], order[best] = order[best], order[rank]
            tolerance[rank], tolerance[best] = tolerance[best], tolerance[rank]
            diagonal[0, best], diagonal[1, best] = diagonal[0, rank], diagonal[1, rank]
            _swap(a, rank, best, end)
        # Bring the new pivot's row up to date; and all the rows, when a panel is full or the pivots have run out.
        catch_up = best < 0 or rank - applied == _PANEL
        for target in range(rank, size if catch_up else rank + 1):
            for i in range(applied, rank):
                pair = _multiply((a[0, i, target], a[1, i, target]), (diagonal[0, i], diagonal[1, i]))
                weights[0, i], weights[1, i] = pair
            _subtract_rows(a, weights, target, (applied, rank), (target, end))
        if catch_up:
            applied = rank
        if best < 0:
            break
        inverse = _divide((1.0, 0.0), (a[0, rank, rank], a[1, rank, rank]))
        diagonal[0, rank], diagonal[1, rank] = inverse
        for j in range(rank + 1, size):
            entry = a[0, rank, j], a[1, rank, j]
            loss = _multiply(_multiply(entry, inverse), (-entry[0], -entry[1]))
            diagonal[0, j], diagonal[1, j] = _add((diagonal[0, j], diagonal[1, j]), loss)
        rank += 1

    for i in range(rank - 1, -1, -1):
        for j in range(i + 1, rank):
            weights[0, j], weights[1, j] = a[0, i, j], a[1, i, j]
        _subtract_rows(a, weights, i, (i + 1, rank), (rank, end))
        for j in range(rank, end):
            a[0, i, j], a[1, i, j] = _multiply((a[0, i, j], a[1, i, j]), (diagonal[0, i], diagonal[1, i]))
    if precision[0] == 0:  # move the intercepts from the shifted origin to the true one
        for j in range(size):
            weights[0, j], weights[1, j] = shift[order[j]], 0.0
        for j in range(rank, size):
            a[0, 0, j], a[1, 0, j] = _add((a[0, 0, j], a[1, 0, j]), (weights[0, j], 0.0))
        _subtract_rows(a, weights, 0, (1, rank), (rank, end))

    # Errors are judged in two norms: with the columns scaled as stored, and the slopes alone, scaled about the shift.
    raw_gain = slope_gain = coefficient_error = residual_error = 0.0
    for column in range(end - 1, size - responses - 1, -1):
        raw_norm = slope_norm = 0.0
        for i in range(rank):
            j, value = order[i], a[0, i, column]
            raw_norm += value * raw[j] * value
            slope_norm += value * mass[j] * value if j else 0.0
            if column < size:
                answers[column - first_response, j] = value
        if column >= size:
            raw_gain += raw_norm / _PROBES
            slope_gain += slope_norm / _PROBES
            continue
        rss = a[0, column, column] if a[0, column, column] > RESOLUTION * (mass[column] + slope_norm) else 0.0
        answers[column - first_response, first_response] = rss
        # Sums of products that cancel stay small, and so do their rounding errors: the response counts for an eighth.
        load = slope_norm + mass[column] / 64
        coefficient_error += load * (raw_gain / raw_norm + slope_gain / slope_norm) / responses
        residual_error = max(residual_error, (mass[column] + slope_norm) / rss)
    return rank, np.sqrt(coefficient_error) if trusted else np.inf, residual_error
