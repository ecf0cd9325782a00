"""Weights, ridge, robust errors, categories and absorbed keys, against statsmodels, scikit-learn and exact answers."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import exact_weighted_fit, noisy
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from statsmodels.stats.stattools import durbin_watson, jarque_bera

import scaleup

REGIONS = np.array(["east", "north", "south", "west"])


def survey(n=3000, p=3, seed=0):
    rng = np.random.default_rng(seed)
    X, y = noisy(n, p, seed)
    table = pd.DataFrame(X, columns=[f"x{j}" for j in range(p)])
    table["region"], table["firm"] = REGIONS[rng.integers(4, size=n)], rng.integers(40, size=n) * 3 + 100
    table["year"], table["w"] = rng.integers(2001, 2006, size=n), rng.exponential(size=n)
    table["x0"] += table.firm / 50
    table["y"] = y + np.sin(table.firm) + (table.region == "south") + X[:, 1] * rng.normal(size=n)
    return table


def dummies(column):
    return pd.get_dummies(column, drop_first=True, dtype=float).rename(columns=lambda level: f"{column.name}[{level}]")


def agrees(fit, theirs, wholly=True):
    """`theirs` has the intercept, then the fit's features, and then perhaps absorbed dummies."""
    ours, slopes = fit.statistics, slice(1, len(fit.coef) + 1)
    pairs = [
        (fit.coef, np.asarray(theirs.params)[slopes]),
        (fit.stderr, np.asarray(theirs.bse)[slopes]),
        (ours.p, np.asarray(theirs.pvalues)[slopes]),
        (ours.interval, np.asarray(theirs.conf_int())[slopes]),
        ([fit.n, fit.rss, fit.r2, ours.adjusted_r2], [theirs.nobs, theirs.ssr, theirs.rsquared, theirs.rsquared_adj]),
        ([ours.log_likelihood, ours.aic, ours.bic], [theirs.llf, theirs.aic, theirs.bic]),
        ([ours.df_model, ours.df_residual], [theirs.df_model, theirs.df_resid]),
        (fit.residual_statistics.durbin_watson, durbin_watson(theirs.wresid)),
        (fit.residual_statistics.jarque_bera, jarque_bera(theirs.wresid)[0]),
    ]
    if wholly:
        pairs.append(([fit.intercept, fit.intercept_stderr], [np.asarray(theirs.params)[0], np.asarray(theirs.bse)[0]]))
        pairs.append(
            ([ours.f, ours.f_p, ours.condition_number], [theirs.fvalue, theirs.f_pvalue, theirs.condition_number])
        )
    for found, expected in pairs:
        assert_allclose(found, expected, rtol=1e-7, atol=1e-200)


@pytest.mark.parametrize(("n", "p"), [(50, 2), (5003, 3), (9001, 8), (3000, 40)])
@pytest.mark.parametrize("order", "CF")
def test_weights(n, p, order):
    X, y = noisy(n, p)
    weights = np.random.default_rng(1).exponential(size=n) * 1e6 * (np.arange(n) % 5 > 0)
    kept = weights > 0
    theirs = sm.WLS(y[kept], sm.add_constant(X[kept]), weights[kept]).fit()
    agrees(scaleup.fit(np.asarray(X, order=order), y, weights=weights), theirs)
    X[0], y[5] = np.nan, np.inf  # in rows of weight zero
    agrees(scaleup.fit(X, y, weights=weights), theirs)


@pytest.mark.parametrize("n", [100, 1001, 20_003])
def test_weights_with_missing_values_and_several_responses(n):
    X, y = noisy(n, 3)
    Y, weights = np.column_stack([y, np.sin(y)]), np.arange(n) % 4 * 1.0
    X[5, 1], weights[6] = np.nan, np.nan
    kept = ~np.isnan(X).any(1) & (weights > 0)
    fit = scaleup.fit(X, Y, intercept=False, missing="drop", weights=weights)
    theirs = sm.WLS(Y[kept, 1], X[kept], weights[kept]).fit()
    assert (fit.n, fit.dropped) == (kept.sum(), 2)
    assert_allclose(
        [*fit.coef[1], *fit.stderr[1], fit.r2[1]], [*theirs.params, *theirs.bse, theirs.rsquared], rtol=1e-9
    )
    assert_allclose(fit.statistics.log_likelihood[1], theirs.llf)


@pytest.mark.parametrize("condition", [1, 150, 1e4, 1e8])
@pytest.mark.parametrize("option", ["weights", "ridge", "absorb", "categorical", "groups"])
def test_twelve_digits(option, condition):
    rng = np.random.default_rng(2)
    X, y = noisy(1500, 3, condition=condition)
    weights, key, ones = np.exp(3 * rng.normal(size=len(y))), rng.integers(3, size=len(y)), np.ones(len(y))
    if condition == 1:  # each group far from the others
        X, y = X + 1e8 * key[:, None], y - 1e8 * key
    levels = key[:, None] == np.arange(3)
    if option == "weights":
        found, exact = scaleup.fit(X, y, weights=weights).coef, exact_weighted_fit(np.c_[X, ones], y, weights)
    elif option == "ridge":
        found = scaleup.fit(X, y, ridge=1e-12).coef
        exact = exact_weighted_fit(np.c_[X, ones], y, penalties=[1e-12] * 3 + [0])
    elif option == "absorb":
        found = scaleup.fit(X, y, absorb=key, weights=weights).coef
        exact = exact_weighted_fit(np.c_[X, levels], y, weights)
    elif option == "categorical":
        found, exact = scaleup.fit(np.c_[X, key], y, categorical=[3]).coef[:3], exact_weighted_fit(np.c_[X, levels], y)
    else:
        found = scaleup.fit_groups(X, y, key, weights=weights).coef[2]
        exact = exact_weighted_fit(np.c_[X, ones], y, weights * (key == 2))
    assert np.linalg.norm(found - exact[:3]) < 1e-12 * np.linalg.norm(exact[:3])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_ridge(intercept, is_weighted):
    X, y = noisy(1003, 12, condition=100, noise=3)
    X = X * np.geomspace(0.1, 100, 12) + 1
    weights = np.random.default_rng(0).random(len(y)) if is_weighted else None
    penalties = np.geomspace(1e-4, 1e4, 25).tolist()
    with config_context(enable_metadata_routing=True):  # or else scikit-learn 1.6 scores without the weights
        model = Ridge(fit_intercept=intercept).set_fit_request(sample_weight=True)
        scoring = get_scorer("neg_mean_squared_error").set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"alpha": penalties}, scoring=scoring)
        theirs = search.fit(X, y, sample_weight=weights).best_estimator_
    fit = scaleup.fit(X, y, intercept, weights=weights, ridge=penalties)
    assert fit.ridge == theirs.alpha and penalties[0] < fit.ridge < penalties[-1]
    assert_allclose([*fit.coef, fit.intercept], [*theirs.coef_, theirs.intercept_], rtol=1e-7)
    assert_allclose(fit.rss, np.sum((y - theirs.predict(X)) ** 2 * (1 if weights is None else weights)))
    summary = fit.summary()
    assert np.isnan([*fit.stderr, fit.statistics.aic, fit.statistics.f]).all()
    assert "Ridge penalty" in summary and "std. error" not in summary and "AIC" not in summary


def test_ridge_on_dependent_wide_and_exact_data():
    X = np.random.default_rng(0).normal(size=(5, 9)).astype("float32")
    X[:, 1] = X[:, 0]
    assert_allclose(
        scaleup.fit(X, X[:, 3], ridge=1e-3).coef, Ridge(1e-3).fit(X.astype(float), X[:, 3]).coef_, rtol=1e-6
    )
    X, y = noisy(50_000, 2, noise=0)
    fit = scaleup.fit(X, y, ridge=1e-3)
    assert fit.rss == pytest.approx(np.sum((y - fit.predict(X)) ** 2), rel=1e-5, abs=0) and fit.summary()
    assert_allclose(scaleup.fit(X, y, ridge=0).stderr, scaleup.fit(X, y).stderr)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("errors", ["classical", "hc1", "firm", "year"])
@pytest.mark.parametrize("terms", ["numbers", "categories", "absorbed", "both"])
def test_every_combination(terms, errors, is_weighted):
    table = survey()
    columns, design, options = ["x0", "x1", "x2"], table[["x0", "x1", "x2"]], {}
    if terms in ("categories", "both"):
        columns, options["categorical"] = ["x0", "region", "x1", "x2", "year"], ["region", "year"]
        design = pd.concat([table.x0, dummies(table.region), table[["x1", "x2"]], dummies(table.year)], axis=1)
    names = list(design)
    if terms in ("absorbed", "both"):
        design, options["absorb"] = design.join(dummies(table.firm)), table.firm
    covariance = {"classical": {}, "hc1": {"cov_type": "HC1"}}.get(errors)
    options |= {"errors": errors} if covariance is not None else {"cluster": table[errors]}
    covariance = {"cov_type": "cluster", "cov_kwds": {"groups": table[errors]}} if covariance is None else covariance
    theirs = sm.WLS(table.y, sm.add_constant(design), table.w if is_weighted else 1).fit(**covariance)
    fit = scaleup.fit(table[columns], table.y, weights=table.w if is_weighted else None, **options)
    is_singular = errors == "year" and terms == "categories"  # fewer clusters than slopes
    assert fit.features == names and fit.table()["term"].to_list() == ["intercept", *names]
    agrees(fit, theirs, wholly="absorb" not in options and not is_singular)
    assert_allclose(fit.predict(table), theirs.fittedvalues)
    assert pickle.loads(pickle.dumps(fit)).summary(residuals=False)
    if "absorb" not in options:
        assert_allclose(
            np.transpose(fit.predict(table, "confidence")[1:]), theirs.get_prediction().conf_int(), rtol=1e-7
        )


@pytest.mark.parametrize("condition", [150, 1e6])
def test_robust_errors_keep_their_digits_on_correlated_data(condition):
    """Those of the same fit in coordinates that are not correlated, where any method is accurate."""
    rng = np.random.default_rng(0)
    u, v = rng.integers(-(2**20), 2**20, (2, 30_000)) / 2**20
    y, step = u + u * rng.normal(size=len(u)), 2.0 ** -round(np.log2(condition))
    easy = sm.OLS(y, sm.add_constant(np.c_[u, v])).fit(cov_type="HC1")
    fit = scaleup.fit(np.c_[u, u + step * v], y, errors="hc1")
    assert fit.stderr[1] == pytest.approx(easy.bse[2] / step, rel=1e-15 * max(1000, condition), abs=0)


def test_categories_in_every_library():
    table = survey(400)
    expected = scaleup.fit(table[["x0"]].join(dummies(table.region)), table.y)
    in_polars = pl.from_pandas(table[["x0", "region"]])
    for X, names in [
        (table[["x0", "region"]].astype({"region": "category"}), None),
        (in_polars.with_columns(pl.col("region").cast(pl.Categorical)), None),
        (in_polars, ["region"]),
        (pa.table({"x0": table.x0, "region": pa.array(table.region).dictionary_encode()}), None),
        (table[["x0", "region"]].values.tolist(), [1]),
    ]:
        fit = scaleup.fit(X, table.y.to_numpy(), categorical=names)
        assert_allclose(fit.coef, expected.coef)
        assert_allclose(fit.predict(X), expected.predict(table.join(dummies(table.region))))
    backwards = REGIONS[::-1].tolist()
    for column in (
        pd.Series(pd.Categorical(table.region, ["none", *backwards]), name="r"),
        pl.Series("r", table.region.tolist(), pl.Enum(backwards)),
    ):
        assert scaleup.fit(column, table.y.to_numpy()).features == ["r[south]", "r[north]", "r[east]"]
    assert scaleup.fit(pd.cut(table.x1, [-9, 0, 9]), table.y).features == ["x1[(0, 9]]"]


def test_a_level_without_rows_is_no_baseline():
    table = survey(400)
    weights = (table.region != "east") * 1.0
    fit = scaleup.fit(table[["x0", "region"]], table.y, weights=weights, categorical=["region"])
    assert fit.features == ["x0", "region[south]", "region[west]"]
    table.loc[table.region == "east", "x0"] = np.nan
    assert_allclose(scaleup.fit(table[["x0", "region"]], table.y, missing="drop", categorical="region").coef, fit.coef)


def test_many_levels_take_no_matrix_of_dummies():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(400_000), rng.integers(500, size=400_000)]
    y = 2 * X[:, 0] + X[:, 1] ** 2
    scaleup.fit(X[:5000], y[:5000], categorical=[1])
    tracemalloc.start()
    fit = scaleup.fit(X, y, categorical=[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(fit.coef, [2, *np.arange(1, 500) ** 2], rtol=1e-11)
    assert peak < 60e6  # a byte for each dummy would be 200 MB


def test_absorbing_by_name_and_a_feature_that_is_constant_in_each_group():
    table = survey().assign(size=lambda table: np.sqrt(table.firm))
    with pytest.warns(scaleup.RankWarning, match="within the groups.*'size'"):
        fit = scaleup.fit(table[["x0", "size", "firm"]], table.y, absorb="firm", cluster="firm")
    alone = scaleup.fit(table[["x0"]], table.y, absorb=table.firm, cluster=table.firm)
    assert_allclose([*fit.coef, *fit.stderr], [*alone.coef, 0, *alone.stderr, np.nan])
    rows = table[table.firm == 103]
    assert alone.effects[103] == pytest.approx((rows.y - alone.coef[0] * rows.x0).mean())
    assert alone.intercept == pytest.approx(table.firm.map(alone.effects).mean()) and alone.plot()


def with_a_gap(column, value):
    return column.where(column.index != 7, value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda t: {"weights": with_a_gap(t.w, -1)}, "column 'w', row 7 is -1"),
        (lambda t: {"weights": with_a_gap(t.w, np.nan).values}, "column 'weights', row 7 is missing"),
        (lambda t: {"weights": t.w * 0}, "every weight is zero"),
        (lambda t: {"weights": t.w * 1e-300}, "rescale"),
        (lambda t: {"weights": t.w[:9]}, "weights has 9"),
        (lambda t: {"weights": t.w[::-1]}, "different indexes"),
        (lambda t: {"absorb": with_a_gap(t.region, None)}, "column 'region', row 7 is missing"),
        (lambda t: {"cluster": with_a_gap(t.firm, np.nan)}, "column 'firm', row 7 is missing"),
        (lambda t: {"cluster": t.firm * 0}, "at least 2 clusters"),
        (lambda t: {"absorb": [1, "a"] * (len(t) // 2)}, "not all of one kind"),
        (lambda t: {"absorb": t[["firm", "year"]]}, "one column"),
        (lambda t: {"absorb": "nothing"}, "absorb names 'nothing'"),
        (lambda t: {"categorical": ["x1"]}, "limit of 2,000 levels: absorb"),
        (lambda t: {"ridge": -1}, "ridge is -1"),
        (lambda t: {"ridge": []}, "ridge is"),
        (lambda t: {"ridge": "big"}, "ridge is"),
        (lambda t: {"errors": "hc9"}, "errors is"),
        (lambda t: {"ridge": 1, "errors": "hc1"}, "ridge does not go with errors"),
        (lambda t: {"absorb": t.firm, "intercept": False}, "absorb does not go with no intercept"),
    ],
)
def test_bad_input(options, message):
    table = survey()
    with pytest.raises(ValueError, match=message):
        scaleup.fit(table[["x0", "x1"]], table.y, **options(table))


def test_predictions_that_cannot_be_made():
    table = survey(300)
    fit = scaleup.fit(table[["x0", "region"]], table.y, categorical=["region"], absorb=table.firm)
    assert np.isnan(fit.predict(table.assign(region=with_a_gap(table.region, None)))).nonzero()[0].tolist() == [7]
    for bad, message in [
        (table.assign(region=with_a_gap(table.region, "moon")), "column 'region', row 7 has the level 'moon'"),
        (table.assign(firm=with_a_gap(table.firm, 101)), "column 'firm', row 7 has the level '101'"),
        (table[["x0", "region"]], "give each row's key"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.predict(bad)
    with pytest.raises(ValueError, match="variance is unknown"):
        scaleup.fit(table.x0, table.y, weights=table.w).predict(table.x0, "prediction")
