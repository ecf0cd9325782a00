"""The other tasks by NumPy's normal equations. What needs a copy of X takes it by blocks that stay in cache."""

import numpy as np

from scaleup.backends.arrays import Answer, column_sums, sandwich, solve_each, solve_normal, solve_within
from scaleup_kernels.block import HostArray

BLOCK_VALUES = 1 << 16
#: With fewer rows in a group, a call to BLAS for each costs more than a `bincount` for each pair of columns.
ROWS_FOR_A_LOOP = 30


def blocks(X: HostArray) -> list[slice]:
    step = max(BLOCK_VALUES // X.shape[1], 1024)
    return [slice(start, start + step) for start in range(0, len(X), step)]


def weighted(X: HostArray, y: HostArray, weights: HostArray) -> Answer:
    xx = xy = np.zeros((), X.dtype)
    for rows in blocks(X):
        scaled = X[rows].T * weights[rows]
        xx, xy = xx + scaled @ X[rows], xy + scaled @ y[rows]
    return solve_normal(xx, xy, weights @ X, weights @ y, weights.sum(), np)


def ridge(X: HostArray, y: HostArray, penalty: float) -> Answer:
    return solve_normal(X.T @ X + penalty * np.eye(X.shape[1]), y @ X, *column_sums(X, y), len(X), np)


def robust(X: HostArray, y: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    xx, (x_sum, y_sum) = X.T @ X, column_sums(X, y)
    coef, intercept = solve_normal(xx, y @ X, x_sum, y_sum, len(X), np)
    mean, meat = x_sum / len(X), np.zeros_like(xx)
    for rows in blocks(X):
        scores = np.subtract(X[rows].T, mean[:, None], order="C")
        scores *= y[rows] - y_sum / len(X) - coef @ scores
        meat += scores @ scores.T
    return coef, intercept, sandwich(xx - np.outer(x_sum, mean), meat, len(X))


def grouped(X: HostArray, y: HostArray, groups: HostArray) -> Answer:
    """Keys of up to 16 bits get NumPy's radix sort."""
    counts, size = np.bincount(groups), X.shape[1] + 2
    grams = np.empty((len(counts), size, size))
    if len(X) < ROWS_FOR_A_LOOP * len(counts) or size < 5:
        columns = [np.ones(len(X)), *np.ascontiguousarray(X.T), y]
        for i, j in zip(*np.triu_indices(size), strict=True):
            grams[:, i, j] = grams[:, j, i] = np.bincount(groups, columns[i] * columns[j] if i else columns[j])
        return solve_each(grams)
    order = np.argsort(groups.astype(np.min_scalar_type(len(counts))), kind="stable")
    table = np.empty((len(X), size), X.dtype)
    table[:, 0], table[:, 1:-1], table[:, -1] = 1, X, y
    for gram, members in zip(grams, np.split(order, np.cumsum(counts)[:-1]), strict=True):
        rows = table.take(members, axis=0)
        gram[:] = rows.T @ rows
    return solve_each(grams)


def absorbed(X: HostArray, y: HostArray, groups: HostArray) -> HostArray:
    """The groups' means are taken out of the sums, and not out of the rows."""
    sums = np.column_stack([np.bincount(groups, column) for column in (*X.T, y)])
    xy = y @ X
    return solve_within(np.block([[X.T @ X, xy[:, None]], [xy, y @ y]]), sums, np.bincount(groups))
