import itertools
from dataclasses import replace

import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit

from scaleup import host
from scaleup.backends import arrays
from scaleup.harness.measuring import timing
from scaleup.harness.planning import order, presets, stopping, visits
from scaleup.harness.planning.interference import Load, is_disturbed
from scaleup.harness.planning.names import distinct_names
from scaleup.harness.planning.settings import settings_of
from scaleup.harness.planning.skips import forecast
from scaleup.harness.supervising import load, machine
from scaleup.records.model import BackendInfo, Cell
from scaleup.records.problem import Problem
from scaleup.tasks.data import Data


def test_qr_by_blocks():
    X, y = Data(Problem(1003, 4, condition=1e5)).whole()
    coef, intercept = arrays.tsqr(X, y, block_values=600)
    assert_allclose([intercept, *coef], exact_fit(X, y)[0], rtol=1e-8)


def test_the_stopping_rule():
    assert not stopping.enough([], 1) and not stopping.enough([0.01] * 2, 1) and stopping.enough([0.01] * 3, 1)
    assert not stopping.enough([1e-6] * 5, 1000) and stopping.enough([2.0], 1) and not stopping.enough([0.1], 1)


def test_short_calls_are_batched(monkeypatch):
    calls = itertools.count()
    now = [0.0]
    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])
    samples = timing.sample(lambda: now.__setitem__(0, next(calls) * 1e-6))
    assert samples.calls >= 500 and samples.seconds == pytest.approx([1e-6] * len(samples.seconds))


@pytest.mark.parametrize(
    ("found", "threads", "disturbed"),
    [
        (Load(1, 2, own=2), 2, False),
        (Load(1, 2, own=2, waited=14), 2, False),  # it crowds the cores by itself
        (Load(1, 2, own=1, foreign=1, waited=1), 2, True),
        (Load(1, 2, own=0.1, foreign=1.9), 2, True),
        (Load(1, 8, own=1, foreign=3), 1, False),  # on cores that it was not given
        (Load(1, 2, own=1.5, stolen=0.5), 2, True),
        (Load(1, 2, own=2, paused=True), 2, True),
    ],
)
def test_interference(found, threads, disturbed):
    assert is_disturbed(found, threads) == disturbed


@pytest.mark.parametrize(("container_used", "disturbed"), [(1.0, False), (1.5, True)])
def test_a_quota_disturbs_only_if_others_use_it_up(container_used, disturbed):
    before = load.Reading(0, 0, 0, {}, {}, load._Processors(64, 1, 0, 0.01), 0, 0)
    after = load.Reading(1, 0, 1, {1: 0.5, 2: 0.5}, {}, load._Processors(64, 41, 0, 0.01), container_used, 1)
    assert is_disturbed(load.load_between(before, after), 2) == disturbed


def test_an_interval_spans_the_visits_and_the_processes():
    def cell_of(*made):
        return visits.with_times(Cell("b", 10, 1), [visits.Visit(*visit) for visit in made])

    lucky = cell_of((0, [1.0, 1.0]), (1, [1.0, 1.0]), (2, [0.7, 0.7]))
    assert (lucky.seconds, lucky.low, lucky.high, lucky.visits) == (1, 0.7, 1.03, [[1], [1], [0.7]])
    assert not lucky.clearly_beats(cell_of((0, [1.05]), (1, [1.05]))) and lucky.clearly_beats(cell_of((0, [1.2])))
    spoilt_once = cell_of((0, [1.0]), (1, [9.0], 1, True), (2, [1.0]))
    assert (spoilt_once.high, spoilt_once.disturbed) == (1.03, False)
    assert cell_of((0, [1.0]), (1, [9.0], 1, True), (2, [9.0], 1, True)).disturbed


def test_visits_that_disagree():
    def disagree(seconds, first_call):
        return visits.disagree([visits.Visit(0, [one]) for one in seconds], first_call)

    assert not disagree([1, 1.1], 9) and disagree([1, 3], 9) and disagree([3], 1) and not disagree([1] * 8 + [3], 9)


def test_a_budget_crosses_every_panel_before_it_fills_any_in():
    sizes = [lead * 10**power for power in range(2, 7) for lead in (1, 3)][:-1]
    pending = order.by_problem(Cell("b", n, p, data_bytes=8 * n * p) for n in sizes for p in (1, 8))
    begun = []
    while pending:
        (cell,) = order.within_budget(pending, begun, lambda cell: 0.1, 1000)
        begun.append(cell.problem)
        del pending[cell.problem]
    assert [problem.n for problem in begun[:6]] == [100, 100, 10**4, 10**4, 10**6, 10**6]
    assert {problem.n for problem in begun[6:10]} == {10**3, 10**5}


def test_namesakes_are_told_apart_and_keep_their_names():
    one, two, three = (BackendInfo("fit", origin=origin) for origin in ("pkg:fit", "a/m.py:fit", "b/m.py:fit"))
    assert distinct_names([one], []) == ["fit"]
    assert distinct_names([one, two], []) == ["pkg:fit", "m.py:fit"]
    assert distinct_names([two, three], []) == ["a/m.py:fit", "b/m.py:fit"]
    assert distinct_names([two, one], [one]) == ["m.py:fit", "fit"]
    assert distinct_names([BackendInfo("fused"), BackendInfo("fused", origin="m:fused")], []) == ["fused", "m:fused"]


def test_an_arm64_processor_is_named(monkeypatch):
    listing = "Architecture: aarch64\nVendor ID: ARM\n  Model name: Cortex-A55\n  Model name: Cortex-A76\n"
    monkeypatch.setattr(machine.Path, "read_text", lambda _: "processor : 0\nCPU part : 0xd05\n")
    monkeypatch.setattr(machine, "_output", lambda *command: listing if "lscpu" in command else None)
    assert machine._cpu() == "ARM Cortex-A55 Cortex-A76"


def cell(n, seconds=None, ram=0, status="ok", disturbed=False):
    return Cell("b", n, 1, data_bytes=16 * n, status=status, seconds=seconds, peak_ram_bytes=ram, disturbed=disturbed)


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
        ([cell(10, 0.1), cell(100, 1, disturbed=True)], ""),
        ([cell(10, 1), cell(100, status="timeout", disturbed=True)], ""),
        ([cell(10, 1e-5), cell(30, status="oom"), cell(100, status="oom")], "out of memory at 1e2"),
    ],
)
def test_prediction(smaller, reason):
    found = forecast(cell(1000), smaller, time_limit=5, ram_limit=10**9)
    assert found.reason.startswith(reason) and (found.status == "skipped") == bool(reason)
    assert replace(found, status="ok", reason="", cause=None, predicted_bytes=None, predicted_seconds=None) == cell(
        1000
    )


def test_ranges_and_units():
    settings = settings_of(
        presets.gather(None, {"sizes": "1e2:2e3,50", "ram_limit": "1.5GiB", "gpu_limit": "500 mb"}), 0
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
