"""The normal equations from a parallel numba loop."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from scaleup.backends.arrays import Answer, solve_each, solve_normal, solve_within
from scaleup_kernels.block import Floats, HostArray

TILE_ROWS = 256


def loop(X: HostArray, y: HostArray) -> Answer:
    n, features = X.shape
    if features == 1:
        xx, xy, x_sum, y_sum = line_sums(X.reshape(n), y)
        slope = (xy - x_sum * y_sum / n) / (xx - x_sum * x_sum / n)
        return np.array([slope]), (y_sum - slope * x_sum) / n
    totals = np.zeros((numba.get_num_threads(), features + 10, features + 2))  # padded, so no two share a cache line
    gram_of(features)(X, y, totals)
    gram = totals.sum(0)[: features + 2]
    return solve_normal(gram[2:, 2:], gram[1, 2:], gram[0, 2:], gram[0, 1], n, np)


@numba.njit(parallel=True, fastmath=True)  # type: ignore[untyped-decorator]
def line_sums(x: HostArray, y: HostArray) -> tuple[float, float, float, float]:
    xx = xy = x_sum = y_sum = 0.0
    for i in numba.prange(len(x)):
        a, b = float(x[i]), float(y[i])
        xx += a * a
        xy += a * b
        x_sum += a
        y_sum += b
    return xx, xy, x_sum, y_sum


@cache
def gram_of(features: int) -> Callable[[HostArray, HostArray, Floats], None]:
    """The products of the columns (1, y, X), compiled for one width. Tiles are transposed, so that sums vectorise."""
    columns = features + 2

    def shares(X: HostArray, y: HostArray, totals: Floats) -> None:
        threads = len(totals)
        for thread in numba.prange(threads):
            tile = np.empty((columns, TILE_ROWS))
            stop = (thread + 1) * len(y) // threads
            for start in range(thread * len(y) // threads, stop, TILE_ROWS):
                count = min(TILE_ROWS, stop - start)
                rows, targets = X[start : start + count], y[start : start + count]
                for i in range(count):
                    tile[0, i], tile[1, i] = 1, targets[i]
                    for j in range(features):
                        tile[2 + j, i] = rows[i, j]
                for j in range(columns):
                    for k in range(j, columns):
                        product = 0.0
                        for i in range(count):
                            product += tile[j, i] * tile[k, i]
                        totals[thread, j, k] += product
                        totals[thread, k, j] = totals[thread, j, k]

    compiled: Callable[[HostArray, HostArray, Floats], None] = numba.njit(parallel=True, fastmath=True)(shares)
    return compiled


def grouped(X: HostArray, y: HostArray, groups: HostArray) -> Answer:
    return solve_each(by_group(X, y, groups, X.shape[1] + 2))


def absorbed(X: HostArray, y: HostArray, groups: HostArray) -> HostArray:
    (sums,) = by_group(X, y, groups, 1).swapaxes(0, 1)
    totals = np.zeros((numba.get_num_threads(), X.shape[1] + 10, X.shape[1] + 2))
    gram_of(X.shape[1])(X, y, totals)
    y_last = [*range(2, X.shape[1] + 2), 1]
    return solve_within(totals.sum(0)[np.ix_(y_last, y_last)], sums[:, 1:], sums[:, 0])


def by_group(X: HostArray, y: HostArray, groups: HostArray, height: int) -> Floats:
    """For each group, the products of the first `height` of the columns (1, X, y) with all of them."""
    totals = np.zeros((numba.get_num_threads(), groups.max() + 1, height, X.shape[1] + 2))
    scatter_of(X.shape[1], height)(X, y, groups, totals)
    return np.asarray(totals.sum(0))


@cache
def scatter_of(features: int, height: int) -> Callable[[HostArray, HostArray, HostArray, Floats], None]:
    def shares(X: HostArray, y: HostArray, groups: HostArray, totals: Floats) -> None:
        threads = len(totals)
        for thread in numba.prange(threads):
            row = np.ones(features + 2)
            for i in range(thread * len(y) // threads, (thread + 1) * len(y) // threads):
                for j in range(features):
                    row[1 + j] = X[i, j]
                row[features + 1] = y[i]
                gram = totals[thread, groups[i]]
                for j in range(height):
                    for k in range(features + 2):
                        gram[j, k] += row[j] * row[k]

    compiled: Callable[[HostArray, HostArray, HostArray, Floats], None] = numba.njit(parallel=True, fastmath=True)(
        shares
    )
    return compiled
