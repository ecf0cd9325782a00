import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from conftest import EXAMPLES
from numpy.testing import assert_allclose
from oracles import LINE_X, LINE_Y, PLANE, noisy
from statsmodels.stats import stattools

import scaleup


def printed(figure):
    """Equal to a published figure, to the digits that were printed."""
    return pytest.approx(float(figure), abs=0.51 * 10.0 ** -len(figure.partition(".")[2]))


@pytest.mark.parametrize(
    ("file", "y", "x", "figures"),
    [
        ("cherry-trees", "Volume", "Diameter", "5.06586 -36.9435 0.967119 17.4768"),
        ("serie-a-2015", "Score", "GS", "1.09367 -5.34602 0.838748 76.8182"),
        ("serie-a-2015", "Score", "GC", "-1.09044 106.480 -0.883734 56.7424"),
        ("serie-a-2015", "Score", "GD", "0.710253 50.65 0.982628 8.92314"),
        ("serie-a-2015", "GS", "GC", "-0.509341 77.2782 -0.538252 108.233"),
        ("serie-a-2015", "GC", "GS", "-0.568804 80.3227 -0.538252"),
    ],
)
def test_textbook_lines(file, y, x, figures):
    fit = scaleup.fit_file(EXAMPLES / f"{file}.csv", y, [x])
    found = [fit.coef[0], fit.intercept, fit.statistics.correlation, fit.statistics.residual_variance]
    assert found[: len(figures.split())] == [printed(figure) for figure in figures.split()]


def test_textbook_correlations_and_dependence():
    path = EXAMPLES / "serie-a-2015.csv"
    for table in (path, pd.read_csv(path)):
        found = scaleup.correlation(table)
        assert (found["GS", "GD"], found["GC", "GD"], list(found.left_out)) == (
            printed("0.869634"),
            printed("-0.884162"),
            ["Team"],
        )
    with pytest.warns(scaleup.RankWarning, match="'GS', 'GC', 'GD'"):
        assert scaleup.fit_file(path, "Score").rank == 3


EIGHT_POINTS = {
    "coef": ("0.1980", "0.2003 -0.0750"),
    "stderr": ("0.027", "0.024 0.046"),
    "intercept intercept_stderr": ("-0.5432 0.115", "-0.2883 0.186"),
    "r2 adjusted_r2 f f_p": ("0.897 0.880 52.19 0.000357", "0.933 0.906 34.77 0.00117"),
    "log_likelihood aic bic": ("2.9364 -1.873 -1.714", "4.6561 -3.312 -3.074"),
    "omnibus omnibus_p jarque_bera jarque_bera_p": ("2.653 0.265 0.918 0.632", "1.262 0.532 0.075 0.963"),
    "skew kurtosis durbin_watson condition_number": ("0.827 2.862 0.811 7.32", "-0.237 3.026 1.558 16.9"),
}


@pytest.mark.parametrize("features", [1, 2])
def test_textbook_summary(features):
    found = scaleup.fit_file(EXAMPLES / "eight-points.csv", "y", ["x0", "x1"][:features]).to_dict(residuals=True)
    for keys, figures in EIGHT_POINTS.items():
        assert np.hstack([found[key] for key in keys.split()]).tolist() == [
            *map(printed, figures[features - 1].split())
        ]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "p"), [(30, 1), (1001, 5), (300_003, 3)])
def test_agrees_with_statsmodels(n, p, intercept):
    X, y = noisy(n, p, noise=8)
    X, y = X + 3, y + np.cumsum(np.random.default_rng(1).exponential(size=n) - 1) / np.sqrt(n)
    design = sm.add_constant(X) if intercept else X
    ours, theirs = scaleup.fit(X, y, intercept), sm.OLS(y, design).fit()
    found, skip = ours.to_dict(residuals=True), int(not intercept)
    for key, expected in {
        "stderr": theirs.bse,
        "t": theirs.tvalues,
        "p": theirs.pvalues,
        "interval": theirs.conf_int(),
    }.items():
        assert_allclose([found[f"intercept_{key}"], *found[key]][skip:], expected, rtol=1e-7, atol=1e-300, err_msg=key)
    same = "r2 rsquared adjusted_r2 rsquared_adj f fvalue f_p f_pvalue log_likelihood llf aic aic bic bic rss ssr"
    words = f"{same} df_model df_model df_residual df_resid condition_number condition_number".split()
    assert_allclose(
        [found[key] for key in words[::2]], [getattr(theirs, key) for key in words[1::2]], rtol=1e-7, atol=1e-300
    )
    r = theirs.resid
    expected = [*stattools.jarque_bera(r), *stattools.omni_normtest(r), stattools.durbin_watson(r)]
    keys = "jarque_bera jarque_bera_p skew kurtosis omnibus omnibus_p durbin_watson"
    assert_allclose([found[key] for key in keys.split()], expected, rtol=1e-6)
    for kind, observations in (("confidence", False), ("prediction", True)):
        bounds = theirs.get_prediction(design[:9]).conf_int(obs=observations, alpha=0.1)
        assert_allclose(np.column_stack(ours.predict(X[:9], kind, 0.9)[1:]), bounds, rtol=1e-9)


def swap_rows(X, y):
    X[[3, 700]], y[[3, 700]] = X[[700, 3]], y[[700, 3]]


def swap_columns(X, y):
    X[:] = X[:, ::-1].copy()


def nudge(X, y):
    X[5, 1] = np.nextafter(X[5, 1], 9)


def spoil(X, y):
    y[-1] = np.nan


@pytest.mark.parametrize("change", [swap_rows, swap_columns, nudge, spoil])
@pytest.mark.parametrize("n", [1000, 20_000])
def test_changed_data_is_noticed(change, n):
    X, y = noisy(n, 3)
    fit = scaleup.fit(X, y)
    change(X, y)
    for use in (fit.summary, fit.plot):
        with pytest.raises(ValueError, match="has changed since the fit"):
            use()
    assert "Durbin" not in fit.summary(residuals=False)


@pytest.mark.parametrize(("x", "y"), [(LINE_X, 2 * LINE_X), ([1, 2], [3, 5]), (LINE_X, [7] * 4), (LINE_X, [0] * 4)])
@pytest.mark.filterwarnings("error")
def test_undefined_statistics_are_null(x, y):
    fit = scaleup.fit(x, y)
    found = json.loads(json.dumps(fit.to_dict(residuals=True), allow_nan=False))
    assert (found["rss"], found["durbin_watson"], found["skew"]) == (0, None, None)
    assert "Durbin-Watson" in fit.summary()


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
@pytest.mark.parametrize("kind", ["confidence", "prediction"])
@pytest.mark.parametrize("intercept", [True, False])
def test_no_finite_interval_where_the_data_says_nothing(kind, intercept):
    a, y = np.array(PLANE["a"]), PLANE["y"]
    fit, alone = scaleup.fit(np.column_stack([a, 2 * a, 0 * a]), y, intercept), scaleup.fit(a, y, intercept)
    _, lower, upper = fit.predict([[1, 50, 0], [6, 12, 1e-3], [6, 12.000001, 0]], kind)
    assert (lower == -np.inf).all() and (upper == np.inf).all()
    assert_allclose(fit.predict([[6, 12, 0], [1e9 / 3, 2e9 / 3, 0]], kind), alone.predict([6, 1e9 / 3], kind))


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scale", [1, 1e-30])
def test_rows_that_keep_a_dependence_have_intervals(dtype, scale):
    X, y = noisy(2000, 3)
    X = (np.column_stack([X + 100, 1.8 * X[:, 0] - X[:, 1] + 32, np.full(2000, 0.1)]) * scale).astype(dtype)
    assert np.isfinite(scaleup.fit(X[:20], y[:20]).predict(X, "confidence")).all()


def test_names_stay_text():
    name = "<script>$x$\x1b[31m"
    fit = scaleup.fit(pd.DataFrame({name: LINE_X}), pd.Series(LINE_Y, name=r"$\bad{$"))
    assert "\x1b" not in fit.summary() and "<script>" not in fit.summary()._repr_html_()
    assert fit.plot()._repr_png_().startswith(b"\x89PNG")


def test_predict_matches_frames_by_name():
    X, y = noisy(50, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    fit = scaleup.fit(frame, y)
    assert_allclose(fit.predict(frame[["b", "a"]].assign(other="text")), X @ fit.coef + fit.intercept)
    assert_allclose(fit.predict(X[0]), fit.predict(X)[:1])
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        fit.predict(frame[["a"]])


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_correlation(scale):
    X = noisy(9000, 4, condition=10)[0]
    found = scaleup.correlation(np.column_stack([(X + 1e3) * scale, np.ones(9000)]))
    assert_allclose(np.asarray(found)[:4, :4], np.corrcoef(X.T), atol=1e-11)
    assert found.to_dict()["matrix"][4] == [None] * 5


def test_plots(tmp_path):
    legend = scaleup.fit(LINE_X, LINE_Y, bounds={0: (None, 1)}).plot().axes[0].get_legend()
    assert [entry.get_text() for entry in legend.texts] == ["bounded: 1 x + 1.5", "free: 1.4 x + 0.5"]
    assert scaleup.fit(*noisy(30, 2)).plot(tmp_path / "plane.svg").axes[0].name == "3d"
    large = scaleup.fit(*noisy(20_000, 3)).plot()
    assert "sample of 5,000 of the 20,000" in large.get_suptitle() and large.axes[0].get_ylabel() == "residual"
    scaleup.correlation(noisy(30, 3)[0]).plot(tmp_path / "map.png")
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG") and b"<svg" in (
        tmp_path / "plane.svg"
    ).read_bytes()
