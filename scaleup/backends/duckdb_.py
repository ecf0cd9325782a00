"""DuckDB: the normal equations from a query, which scans arrays, frames or a file where they lie.

Plain sums are several times faster than `covar_pop` and `regr_slope`.
"""

import duckdb
import numpy as np

from scaleup.backends.arrays import Answer, sandwich, solve_each, solve_normal, solve_within
from scaleup.backends.frames import feature_names
from scaleup.backends.protocol import Held
from scaleup.host import default_threads
from scaleup_kernels.block import Floats

DATABASE = duckdb.connect(config={"threads": default_threads()})


def table(X: Held, **others: Held) -> duckdb.DuckDBPyRelation:
    if hasattr(X, "path"):
        renamed = [f"{column.name} as {name}" for name, column in others.items()]
        return DATABASE.read_parquet(X.path).select(", ".join([*X.columns, *renamed]))
    features = X.T if isinstance(X, np.ndarray) else [X[name].to_numpy() for name in X.columns]
    arrays = dict(zip(feature_names(X), features, strict=True)) | {name: np.asarray(a) for name, a in others.items()}
    DATABASE.register("data", arrays)
    return DATABASE.table("data")


def products(data: duckdb.DuckDBPyRelation, columns: list[str], weight: str = "", by: str = "") -> Floats:
    """The sums of products of 1 and the columns: one matrix, or one for each group."""
    factors = [[], *([column] for column in columns)]
    rows, others = np.triu_indices(len(factors))
    terms = [" * ".join(factors[i] + factors[j] + [weight] * bool(weight)) for i, j in zip(rows, others, strict=True)]
    sums = aggregated(data, terms, by)
    grams = np.empty((len(sums), len(factors), len(factors)))
    grams[:, rows, others] = grams[:, others, rows] = sums
    return grams if by else grams[0]


def aggregated(data: duckdb.DuckDBPyRelation, terms: list[str], by: str) -> Floats:
    """An empty term counts the rows."""
    sums = [f"sum({term}) as s{k}" if term else f"count(*) as s{k}" for k, term in enumerate(terms)]
    found = data.aggregate(", ".join([by or "0", *sums]), by).fetchnumpy()
    keys, *columns = found.values()
    return np.column_stack(columns).astype(np.float64)[np.argsort(keys)]


def solved(gram: Floats, penalty: float = 0) -> Answer:
    xx = gram[1:-1, 1:-1] + penalty * np.eye(len(gram) - 2)
    return solve_normal(xx, gram[1:-1, -1], gram[0, 1:-1], gram[0, -1], gram[0, 0], np)


def sums(X: Held, y: Held, penalty: float = 0) -> Answer:
    return solved(products(table(X, y=y), [*feature_names(X), "y"]), penalty)


def weighted(X: Held, y: Held, weights: Held) -> Answer:
    return solved(products(table(X, y=y, w=weights), [*feature_names(X), "y"], "w"))


def robust(X: Held, y: Held) -> tuple[Held, Held, Held]:
    data, names = table(X, y=y), feature_names(X)
    gram = products(data, [*names, "y"])
    (coef, intercept), n, mean = solved(gram), gram[0, 0], gram[0, 1:-1] / gram[0, 0]
    residual = " - ".join([f"y - {intercept:.17e}", *(f"{b:.17e} * {x}" for b, x in zip(coef, names, strict=True))])
    centred = [f"{x} - {centre:.17e} as {x}" for x, centre in zip(names, mean, strict=True)]
    scores = data.select(", ".join([*centred, f"{residual} as r"])).select(", ".join(f"{x} * r as {x}" for x in names))
    bread = gram[1:-1, 1:-1] - n * np.outer(mean, mean)
    return coef, intercept, sandwich(bread, products(scores, names)[1:, 1:], n)


def grouped(X: Held, y: Held, groups: Held) -> Answer:
    return solve_each(products(table(X, y=y, g=groups), [*feature_names(X), "y"], by="g"))


def absorbed(X: Held, y: Held, groups: Held) -> Held:
    data, columns = table(X, y=y, g=groups), [*feature_names(X), "y"]
    by_group = aggregated(data, ["", *columns], "g")
    return solve_within(products(data, columns)[1:, 1:], by_group[:, 1:], by_group[:, 0])
