import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit

from scaleup import host
from scaleup.backends import arrays
from scaleup.harness import options, stopping, timing
from scaleup.harness.exact import solve_exactly
from scaleup.harness.prediction import forecast
from scaleup.harness.problems import Problem
from scaleup.harness.reference import exact_answer
from scaleup.records.model import Cell


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("features", "condition"), [(1, None), (1, 1e5), (6, None), (6, 1e4), (6, 1e8), (6, 1e12)])
def test_the_exact_answer_against_mpmath(monkeypatch, features, condition, dtype):
    monkeypatch.setattr("scaleup.harness.problems._BLOCK_VALUES", 1000)
    problem = Problem(1111, features, dtype, condition)
    X, y = problem.arrays(2)
    exact = exact_answer(problem, 2)
    assert exact.digits(exact_fit(X, y)[0]) > 15.8
    assert exact.digits(exact.high * (1 + 1e-6)) == pytest.approx(6, abs=0.01)
    if condition and dtype == "float64":
        design = np.column_stack([np.ones(1111), X])
        assert np.linalg.cond(design / np.linalg.norm(design, axis=0)) == pytest.approx(condition, rel=0.3)


def test_dependent_columns_have_no_exact_answer():
    assert solve_exactly(lambda function: [function(np.ones((9, 1)), np.arange(9.0))]) is None


def test_data_is_the_same_however_it_is_made():
    problem = Problem(100_000, 8)
    X, y = problem.arrays(1)
    assert_array_equal(problem.arrays(2)[1], y)
    assert_array_equal(
        problem.arrays(1, problem.block_rows, problem.block_rows)[0], X[problem.block_rows : 2 * problem.block_rows]
    )
    assert not np.isin(problem.held_out()[1], y).any()


def test_qr_by_blocks():
    X, y = Problem(1003, 4, condition=1e5).arrays(1)
    coef, intercept = arrays.tsqr(X, y, block_values=600)
    assert_allclose([intercept, *coef], exact_fit(X, y)[0], rtol=1e-8)


def test_the_stopping_rule():
    assert not stopping.enough([], 1) and not stopping.enough([0.01] * 6, 1)
    assert stopping.enough([0.01] * 7, 1) and not stopping.enough([0.005, 0.015] * 4, 1)
    assert stopping.enough([0.005, 0.015] * 8, 1) and stopping.enough([2.0], 1) and not stopping.enough([0.5] * 2, 1)


def test_short_calls_are_batched(monkeypatch):
    calls = itertools.count()
    now = [0.0]
    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])
    samples = timing.sample(lambda: now.__setitem__(0, next(calls) * 1e-6))
    assert samples.calls >= 500 and samples.seconds == pytest.approx([1e-6] * len(samples.seconds))


def cell(n, seconds=None, ram=0, status="ok"):
    return Cell("b", n, 1, "float64", status=status, seconds=seconds, peak_ram_bytes=ram)


@pytest.mark.parametrize(
    ("smaller", "reason"),
    [
        ([cell(10, 0.1), cell(100, 1)], "predicted to take 10 s"),
        ([cell(10, 0.06), cell(100, 0.6)], ""),  # near the limit
        ([cell(10, 3), cell(100, 3)], ""),  # not growing
        ([cell(100, 4)], ""),  # no trend yet
        ([cell(10, 0.01, 2e7), cell(100, 0.01, 2e8)], "predicted to need 2 GB"),
        ([cell(10, 1), cell(100, status="timeout")], "out of time at 1e2"),
        ([cell(10, 1e-5), cell(100, status="timeout")], ""),  # a fluke
        ([cell(10, 1e-5), cell(30, status="oom"), cell(100, status="oom")], "out of memory at 1e2"),
    ],
)
def test_prediction(smaller, reason):
    found = forecast(cell(1000), smaller, time_limit=5, ram_limit=10**9)
    assert found.reason.startswith(reason) and (found.status == "skipped") == bool(reason)
    assert replace(found, status="ok", reason="", predicted_bytes=None, predicted_seconds=None) == cell(1000)


def test_ranges_and_units():
    settings = options.settings_of(
        options.gather(None, {"sizes": "1e2:2e3,50", "ram_limit": "1.5GiB", "gpu_limit": "500 mb"})
    )
    assert (settings.sizes, settings.ram_limit, settings.gpu_limit) == (
        [50, 100, 300, 1000, 2000],
        3 << 29,
        500_000_000,
    )


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/a/b",
            {
                "a/cpu.max": "150000 100000",
                "a/b/cpu.max": "max 100000",
                "a/memory.max": "9000",
                "a/memory.current": "5000",
                "a/memory.stat": "anon 1\ninactive_file 1000",
                "a/b/memory.max": "max",
            },
        ),
        (
            "4:cpu,cpuacct:/docker/x\n3:memory:/docker/x",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "150000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "9000",
                "memory/memory.usage_in_bytes": "4000",
            },
        ),
    ],
    ids=["v2", "v1"],
)
def test_container_limits(tmp_path, monkeypatch, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(host, "_CGROUPS", tmp_path)
    monkeypatch.setattr(host, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert (host.cpu_count(), host.available_memory()) == (2, 5000)
