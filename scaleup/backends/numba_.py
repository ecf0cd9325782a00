"""The normal equations from a parallel numba loop."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from scaleup.backends.arrays import Answer, solve_normal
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
