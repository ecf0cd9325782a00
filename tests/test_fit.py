import json
import pickle
import tracemalloc

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import LINE_X, LINE_Y, digits, exact_fit, exact_inverse_diagonal, noisy

import scaleup

NIST = ROOT.parent / "shared" / "nist"
CEILINGS = {"Norris": 14.1, "Pontius": 13.5, "NoInt1": 14.7, "NoInt2": 15, "Filip": 7.6, "Longley": 14.6}
CEILINGS |= {"Wampler1": 15, "Wampler2": 13.2, "Wampler3": 15, "Wampler4": 15, "Wampler5": 15}
I8 = np.arange(8.0)


@pytest.mark.skipif(not NIST.exists(), reason="NIST's data sets are not beside the checkout")
@pytest.mark.parametrize("name", CEILINGS)
def test_nist(name):
    certified = json.loads((NIST / "certified.json").read_text())[name]
    table = np.genfromtxt(NIST / f"{name}.csv", delimiter=",", names=True)
    X = np.column_stack([table[column] for column in table.dtype.names if column != "y"])
    if certified["degree"] > 1:
        X = X ** np.arange(1, certified["degree"] + 1)
    fit, skip = scaleup.fit(X, table["y"], certified["intercept"]), not certified["intercept"]
    coef, stderr = (np.array(certified[key], float) for key in ("coef", "std_err"))
    assert_allclose(np.r_[fit.intercept, fit.coef][skip:], coef, rtol=10 ** (0.5 - CEILINGS[name]))
    rtol = 1e-7 if name == "Filip" else 1e-12
    assert_allclose(np.r_[fit.intercept_stderr, fit.stderr][skip:], stderr, rtol=rtol, atol=1e-13 * (not stderr.any()))
    assert fit.r2 == pytest.approx(float(certified["r_squared"]), rel=1e-9)


def polynomial(x, degree, coefficients, noise):
    X = x[:, None] ** np.arange(1, degree + 1)
    return X, 1 + X @ coefficients + noise * np.random.default_rng(degree).normal(size=len(x))


def economy():
    """Six series that all trend with the year."""
    rng, years = np.random.default_rng(0), np.arange(1947.0, 1963)
    trends = (
        (years - 1900)[:, None]
        * [2, 7000, 60, 40, 2100]
        * (1 + rng.normal(size=(16, 5)) * [1e-2, 1e-2, 0.3, 0.3, 1e-3])
    )
    X = np.column_stack([trends.round(1), years])
    return X, (X @ [15, -0.03, -2, -1, -0.05, 1800] - 3.4e6 + 300 * rng.normal(size=16)).round()


#: With the shapes of NIST's hardest sets, and the least condition number that each has with its columns scaled.
HARD = {
    "a quadratic in millions": (polynomial(np.tile(np.arange(1, 21) * 1.5e5, 2), 2, [7e-7, -3e-15], 2e-4), 10),
    "a quintic, exact": (polynomial(np.arange(21.0), 5, np.ones(5), 0), 2e3),
    "a quintic, small slopes": (polynomial(np.arange(21.0), 5, 0.1 ** np.arange(1, 6), 0), 2e3),
    "a quintic, in heavy noise": (polynomial(np.arange(21.0), 5, np.ones(5), 2e7), 2e3),
    "degree ten": (polynomial(np.linspace(-8.8, -3.1, 82), 10, 0.2 ** np.arange(1, 11), 3e-3), 3e9),
    "an economy": (economy(), 3e4),
}


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("name", HARD)
def test_problems_as_hard_as_nists(name, copies):
    (X, y), condition = HARD[name]
    design = np.column_stack([np.ones(len(y)), X])
    assert np.linalg.cond(design / np.linalg.norm(design, axis=0)) > condition
    coefficients, rss = exact_fit(X, y)
    fit = scaleup.fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert_allclose([fit.intercept, *fit.coef], coefficients, rtol=1e-10 if condition > 1e9 else 1e-13)
    if rss > 1e-24 * (y @ y):
        variance = rss / (fit.n - fit.rank)
        assert_allclose(
            [fit.intercept_stderr, *fit.stderr],
            np.sqrt(variance * exact_inverse_diagonal(design)),
            rtol=1e-6 if condition > 1e9 else 1e-11,
        )
        assert fit.rss == pytest.approx(rss * copies, rel=1e-11)


@given(
    st.integers(12, 700),
    st.integers(1, 9),
    st.floats(0, 8),
    st.sampled_from([0, 1e-8, 1e-3, 1, 1e3]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_twelve_digits_at_any_conditioning_and_units(n, p, log_condition, noise, intercept, seed):
    X, y = noisy(n, p, seed, 10**log_condition, noise)
    rng = np.random.default_rng(seed)
    X = (X + rng.choice([0, 1, 30], p)) * 10.0 ** rng.integers(-12, 12, p)
    fit = scaleup.fit(X, y, intercept)
    assert digits(fit, X, y) >= 12
    assert fit.rss == pytest.approx(exact_fit(X, y, intercept)[1], rel=1e-8, abs=1e-24 * (y @ y))


@pytest.mark.parametrize("log_condition", [0, 1, 1.5, 2, 4, 8])
@pytest.mark.parametrize("kind", ["random", "periodic", "sorted"])
def test_twelve_digits_on_many_rows(kind, log_condition):
    X, y = noisy(24_000 if kind != "periodic" else 8, 3, 1, 10**log_condition)
    if kind == "periodic":  # rounding errors repeat instead of averaging out
        X, y = np.tile(X, (3000, 1)), np.tile(y, 3000)
    elif kind == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    assert digits(scaleup.fit(X, y), X, y) >= 12


def test_only_hard_data_takes_the_precise_pass():
    assert scaleup.fit(*noisy(20_000, 3)).path == "narrow"
    assert scaleup.fit(*noisy(2000, 40)).path == "tiled"
    assert scaleup.fit(*noisy(20_000, 3, condition=1e5)).path == "precise"


@pytest.mark.parametrize("copies", [1, 5000])
def test_large_offset(copies):
    x, y = 1.7e9 + I8, 5 + 2 * I8 + [1, -1, -1, 1, 1, -1, -1, 1]
    fit = scaleup.fit(np.tile(x, copies), np.tile(y, copies))
    assert (fit.coef[0], fit.intercept, fit.rss) == (2, -3399999995, 8 * copies)


@pytest.mark.parametrize("unit", [1e7, 1e17])
def test_mixed_units(unit):
    dummy = np.array([0, 1, 0, 1, 1, 0, 1, 0])
    fit = scaleup.fit(np.column_stack([unit * I8, dummy]), 1 + 2 * I8 + 3 * dummy)
    assert_allclose([fit.intercept, *fit.coef], [1, 2 / unit, 3], rtol=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_storage_type(dtype):
    x = (4096 + np.arange(2**20) % 4).astype(dtype)
    fit = scaleup.fit(x, 3 * x + 7)
    assert (fit.coef[0], fit.intercept, fit.rss) == (3, 7, 0)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8", "?", "f2", ">f8", "g", "O"])
def test_every_number_type_reads_as_its_values(dtype):
    rng = np.random.default_rng(0)
    X = (
        rng.integers(-120 if dtype[0] in "if>gO" else 0, 2 if dtype == "?" else 120, (301, 3))
        * (2 if dtype == "u1" else 1)
    ).astype(dtype)
    y = rng.normal(size=301)
    assert_allclose(scaleup.fit(X, y).coef, scaleup.fit(X.astype(float), y).coef, rtol=1e-13)


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-70, 1e70, 1e160, 1e307])
@pytest.mark.parametrize("n", [50, 9000])
def test_any_magnitude(scale, n):
    X, y = noisy(n, 3)
    plain, scaled = scaleup.fit(X, y), scaleup.fit(X * [scale, scale, scale / 4], y * scale / 2)
    assert_allclose(scaled.coef, plain.coef * [0.5, 0.5, 2], rtol=1e-12)
    assert_allclose(scaled.stderr, plain.stderr * [0.5, 0.5, 2], rtol=1e-10)
    assert_allclose([scaled.intercept / scale * 2, scaled.r2], [plain.intercept, plain.r2], rtol=1e-12)
    assert scaled.residual_statistics.durbin_watson == pytest.approx(plain.residual_statistics.durbin_watson)


def test_dependent_columns_get_the_minimum_norm_fit():
    with pytest.warns(scaleup.RankWarning, match="'x0', 'x1'"):
        fit = scaleup.fit(np.column_stack([LINE_X, 2 * LINE_X]), [6, 9, 14, 21], intercept=False)
    assert_allclose([*fit.coef, fit.rank, fit.rss], [1, 2, 1, 4], rtol=1e-14)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("n", [40, 200_000])
def test_the_rank_cut_off_follows_the_precision_and_not_the_rows(dtype, n):
    X, y = noisy(n, 3)
    X = (X + np.array([1000, 0, 0])).astype(dtype)
    with pytest.warns(scaleup.RankWarning, match=r"\(rank 4\): 'x0', 'x1', 'x3'\."):
        fit = scaleup.fit(np.column_stack([X, X[:, 0] + X[:, 1]]), y)
    assert fit.rss == pytest.approx(scaleup.fit(X, y).rss, rel=1e-3)
    assert np.isnan(fit.stderr).tolist() == [True, True, False, True]
    barely = X[:, 1] + X[:, 2] * 200 * np.finfo(dtype).eps
    assert scaleup.fit(np.column_stack([X[:, 1], barely]), y).rank == 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unrelated", [0, 10, 200])
@pytest.mark.parametrize("bounds", [None, {2: (50, 60)}])
def test_unrelated_columns_leave_the_rank_alone(unrelated, bounds):
    year = 2020.0 + np.arange(10_000) % 5
    noise = np.random.default_rng(0).normal(size=(10_000, unrelated + 1)) * 1e-9
    fit = scaleup.fit(np.column_stack([year, year**2, noise]).astype("float32"), (year - 2020) ** 2, bounds=bounds)
    assert fit.coef[1] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("terms", [2, 10, 100])
@pytest.mark.parametrize("offset", [0, 50])
def test_a_running_total_is_dependent_however_many_its_terms(terms, offset):
    X = (np.random.default_rng(terms).normal(size=(3000, terms + 30)) + offset).astype("float32")
    with pytest.warns(scaleup.RankWarning):
        fit = scaleup.fit(np.column_stack([X, X[:, :terms].cumsum(1)[:, -1]]), X[:, 0] ** 2)
    assert fit.rank == terms + 31


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
def test_one_hot_columns_match_the_pseudoinverse():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(4)[rng.integers(0, 4, 500)], rng.normal(size=500), np.full(500, 0.1)])
    y = rng.normal(size=500)
    fit, expected = scaleup.fit(X, y), np.linalg.pinv(X - X.mean(0), 1e-10) @ (y - y.mean())
    assert_allclose(fit.coef, expected, atol=1e-13)
    assert fit.intercept == pytest.approx(y.mean() - X.mean(0) @ expected)


@pytest.mark.filterwarnings("ignore::scaleup.RankWarning")
def test_results_repeat_bit_for_bit():
    fits = [scaleup.fit(np.column_stack([np.zeros(4), LINE_X]), 1 + 2 * LINE_X) for _ in range(200)]
    assert {(*fit.coef, fit.intercept) for fit in fits} == {(0, 2, 1)}
    X, y = noisy(400_000, 3)
    assert len({scaleup.fit(X, y, threads=threads).coef.tobytes() for threads in (1, 2, 2, 2, 5)}) == 1


def test_no_intercept():
    fit = scaleup.fit(LINE_X, [9, 8, 8, 7], intercept=False)
    found = [fit.coef[0], fit.stderr[0], fit.r2, fit.statistics.f, fit.intercept]
    assert_allclose(found, [77 / 30, 0.8189876316, 0.7660206718, 9.8216455, 0], rtol=1e-8)


@pytest.mark.parametrize("n", [101, 9001])
def test_any_layout_gives_the_same_fit_and_is_left_alone(n):
    X, y = noisy(n, 3)
    expected = exact_fit(X, y)[0]
    spread = np.repeat(np.repeat(X, 2, 0), 2, 1)[::2, ::2]
    unaligned = np.frombuffer(b"\0" + X.tobytes(), float, offset=1).reshape(X.shape)
    for view, target in [(np.asfortranarray(X), y), (spread, np.repeat(y, 2)[::2]), (X[::-1], y[::-1]), (unaligned, y)]:
        view.flags.writeable, before = False, view.tobytes()
        fit = scaleup.fit(view, target)
        assert_allclose([fit.intercept, *fit.coef], expected, rtol=1e-13)
        assert view.tobytes() == before


def test_several_responses():
    X, y = noisy(1000, 4)
    Y = np.column_stack([y, X[:, 0] ** 2, -y])
    fit = scaleup.fit(X, Y)
    assert (fit.coef.shape, fit.intercept.shape, fit.stderr.shape, fit.predict(X).shape) == (
        (3, 4),
        (3,),
        (3, 4),
        (1000, 3),
    )
    for k, alone in enumerate(scaleup.fit(X, column) for column in Y.T):
        assert_allclose(
            [*fit.coef[k], fit.intercept[k], fit.rss[k]], [*alone.coef, alone.intercept, alone.rss], rtol=1e-11
        )
        assert fit.residual_statistics.skew[k] == pytest.approx(alone.residual_statistics.skew)
    assert scaleup.fit(X, y[:, None]).coef.shape == (1, 4)


def test_wide_data():
    X, y = noisy(700, 300)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(700)]), y)[0]
    assert_allclose(scaleup.fit(X, y).coef, expected[:-1], rtol=1e-11)


def test_values_that_are_not_finite_are_located():
    x, y = np.tile(LINE_X, 25_000), np.tile(LINE_Y, 25_000)
    with pytest.raises(ValueError, match="column 'x0', row 99999 is infinite"):
        scaleup.fit(np.r_[x[:-1], np.inf], y)
    with pytest.raises(ValueError, match="column 'y', row 99999 is missing"):
        scaleup.fit(x, np.r_[y[:-1], np.nan])
    with pytest.raises(ValueError, match="row 3 is infinite"):
        scaleup.fit([np.nan, 1, 2, np.inf, 4], [1, 2, 3, 4, 5], missing="drop")


def test_missing_rows_are_dropped_and_counted():
    masked = np.ma.array([1, 2, 99, 3, 4, 5], mask=[0, 0, 1, 0, 0, 0])
    fit = scaleup.fit(masked, [2, 3, 4, 5, 6, None], missing="drop")
    assert_allclose([fit.coef[0], fit.intercept, fit.rss, fit.n, fit.dropped], [1.4, 0.5, 0.2, 4, 2])


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([1, 2, 3], [1, 2], {}, "3 rows and y has 2"),
        ([], [], {}, "too few rows"),
        ([[1, 2]], [1], {}, "too few rows"),
        ([[1, 2], [3]], [1, 2], {}, "differ in length"),
        (["a", "b"], [1, 2], {}, "not numbers"),
        ([1j, 2], [1, 2], {}, "complex"),
        (np.ones((2, 2, 2)), [1, 2], {}, "3 dimensions"),
        (np.ones((3, 0)), [1, 2, 3], {}, "no columns"),
        (np.broadcast_to(1.0, (2, 10**6)), [1, 2], {}, "limit of 4,096"),
        (LINE_X, None, {}, "y is None"),
        (LINE_X * 1e-300, LINE_Y * 1e300, {}, "too large"),
        (LINE_X, LINE_Y, {"missing": "skip"}, "'raise' or 'drop'"),
        (LINE_X, LINE_Y, {"device": "tpu"}, "'cuda'"),
        (LINE_X, LINE_Y, {"threads": 0}, "threads"),
    ],
)
def test_bad_input(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        scaleup.fit(X, y, **options)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_no_copy_is_made(dtype):
    X, y = (array.astype(dtype) for array in noisy(1_000_000, 3))
    scaleup.fit(X, y).summary()
    tracemalloc.start()
    scaleup.fit(X, y).summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 2


def test_a_pickled_fit_leaves_the_data_behind():
    X, y = noisy(50_000, 3)
    stored = pickle.dumps(fit := scaleup.fit(X, y))
    assert len(stored) < X.nbytes / 10
    assert pickle.loads(stored).summary(residuals=False) == fit.summary(residuals=False)


@pytest.mark.huge
def test_indexes_past_32_bits():
    X = np.tile(np.eye(64, dtype=np.float32), (2**19 + 1, 1))
    y = np.tile(np.arange(1, 65, dtype=np.float32), 2**19 + 1)
    y[-64:] += 524289
    assert_allclose(scaleup.fit(X, y, intercept=False).coef, np.arange(64) + 2, rtol=1e-14)
