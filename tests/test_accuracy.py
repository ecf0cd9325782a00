"""The fast pass has to know when it is accurate enough, on data that a sample or a random model would misjudge."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import digits, exact_fit, noisy, same_fit

import scaleup
from scaleup.records.problem import Problem
from scaleup.regression.sources import source
from scaleup.tasks.data import Data
from scaleup.tasks.judge import Judge
from scaleup.tasks.ols import OLS
from scaleup.tasks.patterns import PATTERNS
from scaleup_kernels import passes
from scaleup_kernels.plane import Plane

TRAITS = ["plain", "sorted", "periodic", "few rows", "two values", "rare dummy", "outlier", "far", "drifting"]


def misleading(trait, n, p, condition, noise, seed):
    rng = np.random.default_rng(seed)
    X, y = noisy(n, p, seed, condition, noise)
    slopes = rng.uniform(1, 2, p)
    if trait == "sorted":
        order = np.argsort(y - X @ np.linalg.lstsq(X, y)[0])
        return X[order], y[order]
    if trait in ("periodic", "few rows"):
        rows = np.arange(n) % 64 if trait == "periodic" else rng.integers(2 * p + 3, size=n)
        return X[rows], y[rows]
    if trait == "two values":
        flips = rng.random((n, p)) < max(0.4 * condition**-2, 20 / n)
        X = (flips ^ (rng.random((n, 1)) < 0.4)) * rng.uniform(0.1, 1, p)
    if trait == "rare dummy":
        X[:, 0] = np.isin(np.arange(n), [n // 2, n - 300, n - 1])
    if trait == "outlier":
        X[n // 3] *= 1e6
    if trait == "far":
        X += 10.0 ** rng.uniform(0, 7, p) * X.std(0)
    if trait == "drifting":
        X += np.linspace(0, 30, n)[:, None]
    return X, 2 + X @ slopes + noise * rng.normal(size=n)


def exact_digits(fit, X, y):
    judge = Judge(OLS, Data(Problem(*X.shape), threads=2, held=(X, y)))
    return judge.score([np.r_[fit.intercept, fit.coef]], "linear").digits


@pytest.mark.parametrize("trait", TRAITS)
@given(
    shape=st.sampled_from([(30_000, 2), (150_001, 2), (30_003, 5), (20_000, 14)]),
    decades=st.floats(0, 4),
    noise=st.sampled_from([0, 1e-9, 1e-4, 0.3, 30]),
    seed=st.integers(0, 999),
    previews=st.booleans(),
)
def test_twelve_digits_and_the_same_statistics_as_the_precise_pass(trait, shape, decades, noise, seed, previews):
    X, y = misleading(trait, *shape, 10**decades, noise, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "_PREVIEW_FROM_VALUES", 0 if previews else np.inf)
        fit = scaleup.fit(X, y)
        patch.setattr(passes, "_ALWAYS_PRECISE_ROWS", np.inf)
        precise = scaleup.fit(X, y)
    assert precise.path == "precise" and exact_digits(fit, X, y) >= 12
    assert fit.rss == pytest.approx(precise.rss, rel=1e-8, abs=1e-26 * (y @ y))
    if noise:
        np.testing.assert_allclose(fit.stderr, precise.stderr, rtol=1e-8)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("features", [3, 8, 40])
def test_every_pattern_takes_one_pass_and_repeats_to_the_bit(monkeypatch, pattern, features):
    X, y = Data(Problem(6_000_000 // features, features, pattern=pattern), threads=2).whole()
    reduce, made = source.LocalSource.reduce, []
    monkeypatch.setattr(source.LocalSource, "reduce", lambda *given: made.append(1) or reduce(*given))
    fit = scaleup.fit(X, y)
    assert len(made) == 1 and exact_digits(fit, X, y) >= 12
    again = scaleup.fit(X, y)
    assert (again.coef.tobytes(), again.rss) == (fit.coef.tobytes(), fit.rss)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "p", "order"), [(60_003, 2, "C"), (5003, 12, "C"), (5003, 12, "F")])
def test_a_close_fit_keeps_its_residual_sum(n, p, order, intercept):
    X, y = noisy(n, p, condition=30, noise=1e-10)
    X, y = np.array(X + 3, order=order), y - 2 + (2 if intercept else 0)
    y += 3 * np.linalg.lstsq(np.c_[X, np.ones(n)], y)[0][:-1].sum()
    fit = scaleup.fit(X, y, intercept)
    assert fit.path != "precise" and digits(fit, X, y) > 14
    assert fit.rss == pytest.approx(exact_fit(X, y, intercept)[1], rel=1e-9)
    assert fit.residual_statistics.durbin_watson == pytest.approx(2, abs=0.2)


def test_a_value_beyond_a_planes_reach_is_noticed():
    X, y = noisy(5000, 2)
    plane = Plane.through(np.array([2.0, 1, 1]), passes.summed([X, y], 1))
    assert passes.Pass(plane=plane).attempt([X, y], 1)
    X[4000] = 1e12
    assert passes.Pass(plane=plane).attempt([X, y], 1) is None


@pytest.mark.parametrize("share", [0, 0.01, 0.9])
@pytest.mark.parametrize(("n", "p", "order"), [(50_003, 3, "C"), (50_003, 8, "F"), (5003, 19, "C"), (5003, 19, "F")])
@pytest.mark.parametrize("noise", [0.5, 1e-7])
def test_incomplete_rows_are_passed_over(n, p, order, share, noise):
    X, y = noisy(n, p, noise=noise)
    rng = np.random.default_rng(1)
    table = np.c_[X, y]
    lost = np.flatnonzero(rng.random(n) < share)
    table[lost, 0] = np.inf  # in a row that is left out, it does no harm
    table[lost, rng.integers(p + 1, size=len(lost))] = np.nan
    table[-1, 0] = np.nan if share else 1
    X, y, kept = np.array(table[:, :-1], order=order), table[:, -1].copy(), ~np.isnan(table).any(1)
    fit, expected = scaleup.fit(X, y, missing="drop"), scaleup.fit(X[kept], y[kept])
    assert (fit.n, fit.dropped) == (kept.sum(), n - kept.sum())
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-12)
    np.testing.assert_allclose(fit.rss, expected.rss, rtol=1e-8)
    assert fit.residual_statistics.durbin_watson == pytest.approx(expected.residual_statistics.durbin_watson)
    changed = scaleup.fit(X, y, missing="drop")
    X[np.flatnonzero(kept)[:2]] = X[np.flatnonzero(kept)[1::-1]]
    with pytest.raises(ValueError, match="has changed"):
        changed.summary()


@pytest.mark.parametrize("features", [8, 40])
def test_every_dummy_beside_an_intercept_takes_one_pass(monkeypatch, features):
    X, y = Data(Problem(60_000, features, pattern="typical")).whole()
    X[:, 4:8] = np.random.default_rng(0).integers(4, size=(len(X), 1)) == np.arange(4)
    with pytest.warns(scaleup.RankWarning, match="'x4', 'x5', 'x6', 'x7'. The"):
        fit = scaleup.fit(X, y)
        monkeypatch.setattr(passes, "_ALWAYS_PRECISE_ROWS", np.inf)
        precise = scaleup.fit(X, y)
    assert fit.path != "precise"
    same_fit(fit, precise, rtol=1e-10)
    np.testing.assert_allclose(fit.predict(X[:99], "confidence"), precise.predict(X[:99], "confidence"), rtol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_a_dependence_that_is_nearly_exact_is_not_taken_for_one(seed):
    rng = np.random.default_rng(seed)
    X, y = noisy(20_000, 3, seed)
    X[:, 1] = rng.random(len(X)) < 0.5
    X[:, 2] = 1 - X[:, 1] if seed % 2 else X[:, 0]
    rows = rng.integers(len(X), size=1 if seed % 4 < 2 else len(X))
    X[rows, 2] += 1e-6 / len(rows) ** 0.5 * rng.choice([-1, 1], len(rows))
    assert scaleup.fit(X, y).rank == 4


@pytest.mark.parametrize(("n", "p", "k"), [(3001, 3, 77), (40_001, 8, 60), (700, 200, 45), (100, 2, 50)])
@pytest.mark.parametrize(("condition", "intercept"), [(1, True), (1e6, True), (1, False)])
def test_many_responses_are_each_fitted_as_if_alone(n, p, k, condition, intercept):
    X, y = noisy(n, p, condition=condition)
    Y = y[:, None] * np.arange(1, k + 1) + np.random.default_rng(0).normal(size=(n, k))
    fit = scaleup.fit(X, Y, intercept)
    watson = fit.residual_statistics.durbin_watson
    for response in (0, k // 2, k - 1):
        alone = scaleup.fit(X, Y[:, response], intercept)
        assert np.linalg.norm(fit.coef[response] - alone.coef) < 1e-12 * np.linalg.norm(alone.coef)
        found = fit.rss[response], fit.r2[response], fit.stderr[response, 0], watson[response]
        assert found == pytest.approx((alone.rss, alone.r2, alone.stderr[0], alone.residual_statistics.durbin_watson))
    bounds = {0: (None, 0.5)}
    last = scaleup.fit(X, Y[:, -1], intercept, bounds)
    np.testing.assert_allclose(scaleup.fit(X, Y, intercept, bounds).coef[-1], last.coef, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
@pytest.mark.parametrize("noise", [1, 1e-5])
@pytest.mark.parametrize(("condition", "is_dependent"), [(1, False), (3, False), (1e4, False), (1, True)])
def test_lapack_is_used_only_where_it_is_accurate_enough(monkeypatch, condition, is_dependent, noise):
    X, y = noisy(200, 60, condition=condition, noise=noise)  # so few rows that the sums are exact
    if is_dependent:
        X[:, 1] = X[:, 0] * 3
    Y = np.c_[y + 100, y[::-1]]
    expected = scaleup.fit(X + 5, Y)
    monkeypatch.setattr("scaleup.regression.solve._LAPACK_FROM", 0)
    fit = scaleup.fit(X + 5, Y)
    same_fit(fit, expected, rtol=1e-10)
    for name in ("coef", "intercept", "rss"):
        np.testing.assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-14)
    assert np.array_equal(fit.stderr, expected.stderr, equal_nan=True) == (condition > 3 or is_dependent)
