"""polars-ds, whose solvers are written in Rust.

Its Cholesky solver, which it spells "choleskey", is as fast as its default and keeps three more digits.
"""

import numpy as np
import polars as pl
import polars_ds as pds
from polars_ds.linear_models import LR

from scaleup.backends.arrays import Answer
from scaleup.backends.frames import feature_names, polars_table
from scaleup_kernels.block import Array, HostArray


def polars_ds(X: HostArray, y: HostArray, penalty: float = 0) -> Answer:
    """On arrays, its estimator is faster than building a frame for its expressions."""
    model = LR(has_bias=True, lambda_=penalty, solver="choleskey").fit(X, y)
    return model.coeffs(), model.bias()


def regression(*features: str | pl.Expr, target: str | pl.Expr, add_bias: bool, penalty: float = 0) -> pl.Expr:
    """A tolerance of zero keeps correlated features from being taken for singular ones."""
    options = {"l2_reg": penalty, "solver": "choleskey", "null_policy": "ignore", "singular_x_tol": 0.0}
    expression: pl.Expr = pds.lin_reg(*features, target=target, add_bias=add_bias, **options)
    return expression.alias("solution")


def of_frames(X: Array, y: Array, penalty: float = 0) -> Answer:
    fit = regression(*feature_names(X), target="y", add_bias=True, penalty=penalty)
    solution = polars_table(X, y=y).select(fit).collect().item().to_numpy()
    return solution[:-1], solution[-1]


def weighted(X: Array, y: Array, weights: Array) -> Answer:
    """By scaling the rows: its own `weights` fail under polars 2."""
    root = pl.col("w").sqrt()
    fit = regression(*(pl.col(x) * root for x in feature_names(X)), root, target=pl.col("y") * root, add_bias=False)
    solution = polars_table(X, y=y, w=weights).select(fit).collect().item().to_numpy()
    return solution[:-1], solution[-1]


def robust(X: Array, y: Array) -> tuple[Array, Array, Array]:
    fit = pds.lin_reg_report(*feature_names(X), target="y", add_bias=True, null_policy="ignore", std_err="hc1")
    report = polars_table(X, y=y).select(fit.alias("report")).unnest("report").collect()
    return report["beta"][:-1].to_numpy(), report["beta"][-1], report["hc1_se"][:-1].to_numpy()


def grouped(X: Array, y: Array, groups: Array) -> Answer:
    names = feature_names(X)
    fits = polars_table(X, y=y, g=groups).group_by("g").agg(regression(*names, target="y", add_bias=True))
    solutions = np.asarray(fits.sort("g").collect()["solution"].list.to_array(len(names) + 1).to_numpy())
    return solutions[:, :-1], solutions[:, -1]


def absorbed(X: Array, y: Array, groups: Array) -> Array:
    demeaned = polars_table(X, y=y, g=groups).select(pl.exclude("g") - pl.exclude("g").mean().over("g"))
    return demeaned.select(regression(*feature_names(X), target="y", add_bias=False)).collect().item().to_numpy()
