import re

import numpy as np
import pytest
from conftest import ROOT
from numpy.testing import assert_array_equal
from oracles import exact_fit

import scaleup
from scaleup.records.problem import Problem
from scaleup.tasks.data import Data
from scaleup.tasks.exact import solve_exactly
from scaleup.tasks.judge import Judge
from scaleup.tasks.ols import OLS
from scaleup.tasks.patterns import PATTERNS


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("features", "condition", "pattern"),
    [
        *((6, None, pattern) for pattern in PATTERNS),
        *((6, condition, "independent") for condition in (1e4, 1e8, 1e12)),
        (1, None, "typical"),
        (1, 1e5, "independent"),
    ],
)
def test_the_exact_answer_against_mpmath(monkeypatch, features, condition, pattern, dtype):
    monkeypatch.setattr("scaleup.tasks.data._BLOCK_VALUES", 1000)
    data = Data(Problem(1111, features, dtype, condition=condition, pattern=pattern), threads=2)
    X, y = data.whole()
    judge, exact = Judge(OLS, data), np.array(exact_fit(X, y)[0], float)
    assert judge.score([exact], "linear").digits > 15.8
    assert judge.score([exact, exact * (1 + 1e-6)], "linear").digits == pytest.approx(6, abs=0.01)
    if condition and dtype == "float64":
        design = np.column_stack([np.ones(1111), X])
        assert np.linalg.cond(design / np.linalg.norm(design, axis=0)) == pytest.approx(condition, rel=0.3)


def test_dependent_columns_have_no_exact_answer():
    assert solve_exactly(lambda function: [function(np.ones((9, 1)), np.arange(9.0))]) is None


@pytest.mark.parametrize("pattern", PATTERNS)
def test_data_is_the_same_however_it_is_made(pattern):
    problem = Problem(100_000, 8, pattern=pattern)
    data = Data(problem)
    X, y = data.whole()
    assert_array_equal(Data(problem, threads=2).whole()[1], y)
    step = data.block_rows
    assert_array_equal(data.part(step, step)[0], X[step : 2 * step])
    assert not np.isin(data.held_out()[0][:, 0], X[:, 0]).any()


@pytest.mark.parametrize("features", [3, 4, 8, 32, 128])
def test_typical_data_has_the_traits_of_real_tables(features):
    X, y = Data(Problem(50_000, features, pattern="typical")).whole()
    spread, standardised = X.std(0), (X - X.mean(0)) / X.std(0)
    assert 100 < np.linalg.cond(standardised) < 220
    assert spread.max() / spread.min() > 5000 and 29 < np.max(X.mean(0) / spread) < 101
    assert np.max((standardised**3).mean(0)) > 0.5 and set(X[:, 2]) == {0, 1}
    fit = scaleup.fit(X, y)
    assert 0.88 < fit.r2 < 0.92 and np.abs(fit.coef * spread).min() < 0.1


def test_the_exact_and_noise_patterns():
    typical, exact, noise = (Data(Problem(20_000, 8, pattern=name)).whole() for name in ("typical", "exact", "noise"))
    assert_array_equal(exact[0], typical[0])
    assert_array_equal(noise[0], typical[0])
    assert scaleup.fit(*exact).rss < 1e-20 * exact[1].var() * 20_000 and scaleup.fit(*noise).r2 < 0.002


def test_the_manuals_task(cli, tmp_path):
    page = (ROOT / "docs/tasks.md").read_text()
    (tmp_path / "median.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    command = re.search(r"^scaleup (run .*)", page, re.MULTILINE)[1].split()
    done = cli(*command, "--sizes", "1000,1001", "--features", "3", "--out", "run")
    assert done.returncode == 0 and "task median" in done.stdout, done.stderr
    cells = scaleup.load(tmp_path / "run").cells
    assert {(cell.task, cell.pattern, cell.data_bytes // cell.n) for cell in cells} == {("median", None, 24)}
    assert [(cell.backend, cell.n) for cell in cells if cell.status != "ok"] == [("by_partition", 1000)]


def test_a_task_passed_to_sweep_beside_least_squares(tmp_path):
    def exact(data):
        return sum(data.map(lambda X, y: y.sum(dtype=np.longdouble))) / data.problem.n

    def score(answer, exact, data):
        return 1 / int(data.problem.n != 200) * -np.log10(abs(float(answer[0] / exact - 1)) + 1e-16)

    task = scaleup.Task("mean", exact=exact, score=score)
    backend = scaleup.Backend("numpy-mean", lambda X, y: y.mean(), tasks=["mean"])
    run = scaleup.sweep(["covariance", backend], [100, 200], [1], task=[task, "ols"], out=tmp_path, progress=False)
    assert {(cell.backend, cell.task, cell.n): cell.status for cell in run.cells if cell.status != "skipped"} == {
        ("covariance", "ols", 100): "ok",
        ("covariance", "ols", 200): "ok",
        ("numpy-mean", "mean", 100): "ok",
        ("numpy-mean", "mean", 200): "error",
    }
    assert any("checking the data, ZeroDivisionError" in cell.reason for cell in run.cells)
