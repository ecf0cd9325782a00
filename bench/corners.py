"""The solver's other work, each beside what it should be level with: `python bench/corners.py [SECTION ...]`."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import linalg, optimize
from side_by_side import arrays_of, heading, normal_equations, race, row

import scaleup
from scaleup.records.problem import Problem
from scaleup.text import seconds

ROWS, FEATURES = 5_000_000, 8


def beside(what, ours, name, theirs):
    ours()
    theirs()
    times = race({"ours": ours, "theirs": theirs})
    row(what, seconds(times["ours"]), f"{name} {seconds(times['theirs'])}", f"{times['ours'] / times['theirs']:.2f}x")


def typical(n=ROWS, features=FEATURES):
    return arrays_of(Problem(n, features, pattern="typical"))


def missing():
    X, y = typical()
    plain = partial(scaleup.fit, X, y)
    for share in (0, 0.01, 0.5, 0.99):
        gappy = X.copy()
        gappy[np.random.default_rng(0).random(ROWS) < share, 3] = np.nan
        beside(f"`missing='drop'`, {share:.0%} of rows", partial(scaleup.fit, gappy, y, missing="drop"), "plain", plain)


def frames():
    X, y = typical()
    plain = partial(scaleup.fit, X, y)
    columns = {f"x{j}": X[:, j].copy() for j in range(FEATURES)}
    whole = pl.DataFrame(columns)
    kinds = {
        "pandas": pd.DataFrame(columns),
        "nullable pandas": pd.DataFrame(columns).astype("Float64"),
        "Arrow-backed pandas": pd.DataFrame(columns).astype("float64[pyarrow]"),
        "polars": whole,
        "polars in 500 chunks": pl.concat([part.clone() for part in whole.iter_slices(ROWS // 500)], rechunk=False),
    }
    for name, frame in kinds.items():
        beside(name, partial(scaleup.fit, frame, y), "plain", plain)


def dummies():
    X, y = typical()
    dependent = X.copy()
    dependent[:, 4:] = np.random.default_rng(0).integers(4, size=(ROWS, 1)) == np.arange(4)
    beside("every dummy beside an intercept", partial(scaleup.fit, dependent, y), "plain", partial(scaleup.fit, X, y))


def predictions():
    X, y = typical()
    fit = scaleup.fit(X, y)
    beside("`predict`", partial(fit.predict, X), "`X @ coef`", lambda: X @ fit.coef)
    beside("with an interval", partial(fit.predict, X, "prediction"), "`X @ coef`", lambda: X @ fit.coef)


def responses():
    for n, count in ((500_000, 100), (10_000, 2000)):
        X, y = typical(n)
        Y = y[:, None] + np.random.default_rng(0).normal(size=(n, count))
        theirs = partial(normal_equations, X, Y)
        beside(f"{count} responses, {n:,} rows", partial(scaleup.fit, X, Y), "normal equations", theirs)


def wide():
    X, y = arrays_of(Problem(5000, 2000))
    beside("5000 x 2000", partial(scaleup.fit, X, y), "normal equations", partial(normal_equations, X, y[:, None]))


def bounds():
    X, y = typical(10_000, 600)

    def by_nnls():
        centred = X - X.mean(0)
        triangle = linalg.cholesky(centred.T @ centred)
        return optimize.nnls(triangle, linalg.solve_triangular(triangle, y @ centred, trans="T"))

    bounded = partial(scaleup.fit, X, y, bounds=dict.fromkeys(range(600), (0, None)))
    beside("bounds on 600 features, 10,000 rows", bounded, "Cholesky and `nnls`", by_nnls)
    beside("the same", bounded, "the free fit", partial(scaleup.fit, X, y))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {
        section.__name__: section for section in (missing, frames, dummies, predictions, responses, wide, bounds)
    }
    heading("work", "scaleup", "beside", "ratio")
    for name in sys.argv[1:] or sections:
        sections[name]()
