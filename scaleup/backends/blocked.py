"""NumPy's normal equations by blocks that stay in cache, in a pool of threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from scaleup.backends.arrays import Answer, solve_normal
from scaleup.host import default_threads
from scaleup_kernels.block import HostArray

BLOCK_VALUES = 1 << 17
POOL, LIBRARIES = ThreadPoolExecutor(default_threads()), ThreadpoolController()


def blocked(X: HostArray, y: HostArray) -> Answer:
    """Each thread takes a share of the rows, so BLAS itself is held to one."""
    threads = min(default_threads(), X.size // BLOCK_VALUES)
    if threads < 2:
        totals = sums(X, y)
    else:
        with LIBRARIES.limit(limits=1, user_api="blas"):
            shares = POOL.map(sums, np.array_split(X, threads), np.array_split(y, threads))
            totals = [np.sum(parts, axis=0) for parts in zip(*shares, strict=True)]
    xx, xy, x_sum, y_sum = totals
    return solve_normal(xx, xy, x_sum, y_sum, len(X), np)


def sums(X: HostArray, y: HostArray) -> list[HostArray]:
    step = min(len(X), max(BLOCK_VALUES // X.shape[1], 1024))
    ones = np.ones(step, X.dtype)
    features = X.shape[1]
    xx, xy, x_sum, y_sum = np.zeros((features, features)), np.zeros(features), np.zeros(features), np.zeros(())
    for start in range(0, len(X), step):
        rows, targets = X[start : start + step], y[start : start + step]
        xx += np.dot(rows.T, rows)
        xy += np.dot(targets, rows)
        x_sum += np.dot(ones[: len(rows)], rows)
        y_sum += np.dot(ones[: len(rows)], targets)
    return [xx, xy, x_sum, y_sum]
