import itertools

import numpy as np
import pytest
from conftest import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import LINE_X, LINE_Y, noisy
from scipy.optimize import nnls

import scaleup


def test_clipping_the_free_fit_is_not_the_answer():
    fit = scaleup.fit([1, 2, 3], [3, 2, 1], bounds={"intercept": (0, 2.25), 0: (-0.25, 5)})
    assert (fit.intercept, fit.coef[0], fit.rss) == (2.25, -0.25, 1.3125)
    assert fit.active_bounds == {"intercept": 2.25, "x0": -0.25}
    assert np.isnan([*fit.stderr, fit.intercept_stderr, fit.statistics.f]).all()
    with pytest.raises(ValueError, match="active bound"):
        fit.predict([1], "confidence")


def test_textbook():
    fit = scaleup.fit_file(EXAMPLES / "eight-points.csv", "y", ["x0"], bounds={"Intercept": (-0.5, None)})
    assert (fit.coef[0], fit.intercept) == (pytest.approx(0.189716, abs=5e-7), -0.5)
    assert "Active bounds: intercept = -0.5" in fit.summary()


def test_a_slack_bound_changes_nothing():
    assert scaleup.fit(LINE_X, LINE_Y, bounds={"x0": (0, None)}).to_dict() == scaleup.fit(LINE_X, LINE_Y).to_dict()


def by_enumeration(design, y, lower, upper):
    best = np.inf, None
    for choice in itertools.product((0, 1, 2), repeat=len(lower)):
        point, free = np.choose(choice, [0 * lower, lower, upper]), np.equal(choice, 0)
        point[free] = np.linalg.lstsq(design[:, free], y - design @ point)[0]
        if (lower <= point).all() and (point <= upper).all():
            best = min(best, (np.sum((design @ point - y) ** 2), point), key=lambda pair: pair[0])
    return best


@given(st.integers(0, 10_000), st.integers(1, 4), st.sampled_from([20, 600]), st.floats(0, 3))
def test_the_best_point_in_the_box_whatever_the_units(seed, p, n, log_condition):
    rng = np.random.default_rng(seed)
    X, y = noisy(n, p, seed, 10**log_condition)
    X += rng.normal(size=p)
    lower, upper = np.sort(rng.uniform(-1, 3, (2, p + 1)), 0)
    rss, point = by_enumeration(np.column_stack([np.ones(n), X]), y, lower, upper)
    units = 10.0 ** np.r_[0, rng.integers(-100, 100, p)]
    bounds = dict(zip(["intercept", *range(p)], zip(lower / units, upper / units, strict=True), strict=True))
    fit = scaleup.fit(X * units[1:], y, bounds=bounds)
    assert_allclose(np.r_[fit.intercept, fit.coef] * units, point, rtol=1e-8, atol=1e-10)
    assert fit.rss == pytest.approx(rss, rel=1e-11)
    residuals = y - fit.predict(X * units[1:])
    assert fit.residual_statistics.durbin_watson == pytest.approx(np.sum(np.diff(residuals) ** 2) / rss)


def test_a_large_offset():
    i = np.arange(8.0)
    fit = scaleup.fit(1.7e9 + i, 5 + 2 * i + [1, -1, -1, 1, 1, -1, -1, 1], bounds={0: (None, 1.5)})
    assert (fit.coef[0], fit.intercept, fit.rss) == (1.5, 12 - 1.5 * (1.7e9 + 3.5), 18.5)


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
def test_many_bounds_with_dependent_columns_and_two_responses():
    X = noisy(400, 40, condition=30)[0]
    X[:, 7] = X[:, 1] - X[:, 2]
    Y = np.random.default_rng(1).normal(size=(400, 2))
    fit = scaleup.fit(X, Y, False, dict.fromkeys(range(40), (0, None)))
    assert fit.coef.min() == 0
    assert_allclose(fit.rss, [nnls(X, y)[1] ** 2 for y in Y.T], rtol=1e-11)
    assert_allclose(fit.rss, ((X @ fit.coef.T - Y) ** 2).sum(0), rtol=1e-11)


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
def test_equal_columns_share_what_a_bound_leaves():
    x = np.arange(10.0)
    fit = scaleup.fit(np.c_[x, x, x], 1 + 6 * x, bounds={0: (None, 1)})
    assert_allclose([fit.intercept, *fit.coef], [1, 1, 2.5, 2.5], rtol=1e-9)
    assert fit.active_bounds == {"x0": 1}


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
@given(st.integers(0, 10_000), st.integers(2, 12), st.integers(1, 15), st.booleans())
def test_among_equally_good_fits_the_shortest(seed, rank, more, has_room):
    """That is the limit of a ridge fit within the same bounds, as its penalty vanishes."""
    rng = np.random.default_rng(seed)
    p = rank + more
    X = 1.0 * rng.integers(-9, 10, (60, rank)) @ rng.integers(-3, 4, (rank, p))
    y = X @ rng.uniform(-0.2, 1, p) + rng.normal(size=60) if has_room else rng.normal(size=60)
    fit = scaleup.fit(X, y, False, dict.fromkeys(range(p), (0, None)))
    limit = nnls(np.vstack([X, 3e-3 * np.eye(p)]), np.r_[y, np.zeros(p)], maxiter=10_000)[0]
    assert fit.coef.min() >= 0
    assert fit.rss == pytest.approx(np.sum((X @ limit - y) ** 2), rel=1e-7)
    assert_allclose(fit.coef, limit, atol=1e-3 * np.linalg.norm(limit) + 1e-9)


def dependent(seed, unit_exponent):
    """The design with its ones, a response, each column's unit, and the generator."""
    rng = np.random.default_rng(seed)
    rank = rng.integers(1, 6)
    p, n = rank + rng.integers(1, 6), rng.choice([30, 700])
    X = 1.0 * rng.integers(-9, 10, (n, rank)) @ rng.integers(-2, 3, (rank, p)) + rng.integers(-3, 4, p) * (seed % 2)
    y = X @ rng.normal(size=p) + rng.normal(size=n)
    return np.c_[np.ones(n), X], y, 2.0 ** np.r_[0, rng.integers(-1, 2, p) * unit_exponent], rng


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
@pytest.mark.parametrize("is_bounded", [False, True])
@pytest.mark.parametrize("unit_exponent", [0, 100])
def test_with_dependent_columns_nothing_pulls_on_the_answer(unit_exponent, is_bounded):
    for seed in range(1000):
        design, y, units, rng = dependent(seed, unit_exponent)
        lower, upper = np.sort(rng.uniform(-2, 2, (2, len(units))), 0)
        lower[rng.random(len(units)) < 0.3], upper[rng.random(len(units)) < 0.3] = -np.inf, np.inf
        limits = zip(lower / units, upper / units, strict=True)
        bounds = dict(zip(["intercept", *range(len(units) - 1)], limits, strict=True))
        fit = scaleup.fit((design * units)[:, 1:], y, bounds=bounds if is_bounded else None)
        point = np.r_[fit.intercept, fit.coef] * units
        pull = design.T @ (y - design @ point)
        pull[((point == lower) & (pull < 0)) | ((point == upper) & (pull > 0))] = 0
        assert np.abs(pull).max() < 1e-5, seed


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({0: (2, 1)}, "contradictory"),
        ({0: (2, None), "x0": (None, 1)}, "contradictory"),
        ({0: (np.nan, 1)}, "contradictory"),
        ({3: (0, 1)}, "not among"),
        ({0: 5}, r"\(lower, upper\)"),
        ([(0, 1)], "must map"),
    ],
)
def test_bad_bounds(bounds, message):
    with pytest.raises(ValueError, match=message):
        scaleup.fit(LINE_X, LINE_Y, bounds=bounds)
