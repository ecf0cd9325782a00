"""DuckDB: the normal equations from one query, which scans the arrays where they lie."""

from itertools import combinations_with_replacement

import duckdb
import numpy as np

from scaleup.backends.arrays import Answer, solve_normal
from scaleup.host import default_threads
from scaleup_kernels.block import HostArray

DATABASE = duckdb.connect(config={"threads": default_threads()})


def sums(X: HostArray, y: HostArray) -> Answer:
    """Plain sums are several times faster than `covar_pop` and `regr_slope`."""
    features = X.shape[1]
    columns = {f"c{j}": column for j, column in enumerate([*X.T, y])}
    pairs = [(j, k) for j, k in combinations_with_replacement(range(features + 1), 2) if j < features]
    terms = [f"sum({name})" for name in columns] + [f"sum(c{j} * c{k})" for j, k in pairs]
    DATABASE.register("data", columns)
    (row,) = DATABASE.execute(f"select {', '.join(terms)} from data").fetchall()
    DATABASE.unregister("data")
    totals, gram = np.array(row[: features + 1]), np.zeros((features + 1, features + 1))
    for (j, k), product in zip(pairs, row[features + 1 :], strict=True):
        gram[j, k] = gram[k, j] = product
    return solve_normal(gram[:-1, :-1], gram[:-1, -1], totals[:-1], totals[-1], len(X), np)
