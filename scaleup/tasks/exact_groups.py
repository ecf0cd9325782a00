"""The exact answers for data in groups: normal equations to about 32 digits, with Dekker's products.

Least squares by QR would need each group's rows together. These need only a record for each group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from scaleup.tasks.data import Data
from scaleup.tasks.dekker import exact_product, exact_sum, less_product, quotient
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.jit import Kernel, compiled

#: A column that keeps less than this share of its squares after the earlier ones counts as dependent on them.
_LEAST_PIVOT = 1e-22


@dataclass(frozen=True)
class Coefficients:
    """NaN where there is no one answer; and the norms of their columns."""

    values: Floats
    norms: Floats


def each_group(data: Data, groups: int) -> Coefficients | None:
    """A row for each group: its intercept and its slopes."""
    size = data.problem.features + 2
    sums = _sums(data, groups, np.array(np.triu_indices(size)))
    norms = np.sqrt(sums[:, 0, np.flatnonzero(np.equal(*np.triu_indices(size)))[:-1]])
    values = _solved(sums, size)
    return None if np.isnan(values).all() else Coefficients(values, norms)


def within_groups(data: Data, groups: int) -> Coefficients | None:
    """The slopes, with an intercept for each group."""
    size = data.problem.features + 2
    pairs = np.array(np.triu_indices(size))
    of_values = np.ascontiguousarray(pairs[:, size:])
    sums = _sums(data, 1, of_values)
    _kernel(_take_out_means, "(f8[:, ::1], f8[:, :, ::1], i8[:, ::1])")(
        sums[0], _sums(data, groups, pairs[:, :size].copy()), of_values
    )
    norms = np.sqrt(sums[0, 0, np.flatnonzero(np.equal(*of_values))[:-1]].clip(0))
    (values,) = _solved(sums, size - 1)
    return None if np.isnan(values).any() else Coefficients(values, norms)


def _sums(data: Data, groups: int, pairs: Integers) -> Floats:
    """Of the products of these pairs of the columns 1, X and y, as (groups, 2, pairs). One group takes every row."""
    sums = np.zeros((groups, 2, pairs.shape[1]))
    add = _kernel(_add_products, "(f8[:, ::1], i8[::1], i8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
    for start in data.block_starts:
        X, y, codes = data.block(start)
        rows = np.ascontiguousarray(np.column_stack([np.ones(len(y)), X, y]))
        add(rows, codes.astype(np.int64).clip(0, groups - 1), pairs, np.empty(pairs.shape), sums)
    return sums


def _solved(sums: Floats, size: int) -> Floats:
    values = np.full((len(sums), size - 1), np.nan)
    _kernel(_solve, "(f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1])")(
        sums, np.empty((size, size, 2)), np.empty(size), values
    )
    return values


def _add_products(rows: Floats, codes: Integers, pairs: Integers, factors: Floats, sums: Floats) -> None:
    left, right = factors[0], factors[1]
    for i in range(len(rows)):
        for k in range(len(left)):
            left[k], right[k] = rows[i, pairs[0, k]], rows[i, pairs[1, k]]
        high, low = sums[codes[i], 0], sums[codes[i], 1]
        for k in range(len(left)):
            term, lost = exact_product(left[k], right[k])
            total, dropped = exact_sum(high[k], term)
            high[k], low[k] = exact_sum(total, low[k] + (dropped + lost))


def _take_out_means(sums: Floats, by_group: Floats, pairs: Integers) -> None:
    for group in range(len(by_group)):
        high, low = by_group[group, 0], by_group[group, 1]
        for k in range(pairs.shape[1] if high[0] else 0):
            i, j = pairs[0, k], pairs[1, k]
            mean = quotient((high[i], low[i]), (high[0], low[0]))
            sums[0, k], sums[1, k] = less_product((sums[0, k], sums[1, k]), mean, (high[j], low[j]))


def _solve(sums: Floats, matrix: Floats, squares: Floats, values: Floats) -> None:
    """Gauss and Jordan's elimination of each packed triangle, whose last column is the response."""
    size = len(matrix)
    for group in range(len(sums)):
        k = 0
        for i in range(size):
            squares[i] = sums[group, 0, k]
            for j in range(i, size):
                for half in range(2):
                    matrix[i, j, half] = matrix[j, i, half] = sums[group, half, k]
                k += 1
        pivot = 0
        while pivot < size - 1 and matrix[pivot, pivot, 0] > _LEAST_PIVOT * squares[pivot]:
            top = matrix[pivot]
            for i in range(size - 1):
                row = matrix[i]
                share = quotient((row[pivot, 0], row[pivot, 1]), (top[pivot, 0], top[pivot, 1]))
                for j in range(pivot + 1, size if i != pivot else 0):
                    row[j, 0], row[j, 1] = less_product((row[j, 0], row[j, 1]), share, (top[j, 0], top[j, 1]))
            pivot += 1
        for i in range(pivot if pivot == size - 1 else 0):
            values[group, i] = quotient((matrix[i, -1, 0], matrix[i, -1, 1]), (matrix[i, i, 0], matrix[i, i, 1]))[0]


@cache
def _kernel(function: Callable[..., None], signature: str) -> Kernel:
    return compiled(function, signature)
