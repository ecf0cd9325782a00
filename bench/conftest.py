"""What the benchmarks share: the harness's problems, and a way to time a backend that also checks its answer."""

import tracemalloc
from functools import cache

import pytest

from scaleup import host
from scaleup.backends import registry
from scaleup.harness.measuring.runtimes import Runtime
from scaleup.harness.measuring.seat import whole_call
from scaleup.harness.measuring.timing import timed
from scaleup.tasks.data import Data
from scaleup.tasks.judge import Judge
from scaleup.tasks.ols import OLS

#: The gate compares many short processes, because timings differ more between processes than within one.
SECONDS_PER_CASE, FEWEST_ROUNDS = 0.04, 3


@cache
def prepared(problem):
    data = Data(problem, threads=host.default_threads())
    return Runtime(data.threads).place(data, "host"), Judge(OLS, data)


def pytest_collection_finish(session):
    """Make the data before the first case, when the gate's two processes still run at the same time."""
    for item in () if session.config.option.collectonly else session.items:
        if problem := hasattr(item, "callspec") and item.callspec.params.get("problem"):
            prepared(problem)


@pytest.fixture
def measure(benchmark, request):
    """Times a call that has been warmed up, and records the case's threshold and its peak memory."""

    def run(call):
        call()
        tracemalloc.start()
        call()
        benchmark.extra_info["peak_bytes"] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        if marker := request.node.get_closest_marker("threshold"):
            benchmark.extra_info["threshold"] = marker.args[0]
        seconds = timed(call)[0]
        calls = max(1, int(2e-4 / seconds))
        rounds = max(FEWEST_ROUNDS, int(SECONDS_PER_CASE / (seconds * calls)))
        return benchmark.pedantic(call, rounds=rounds, iterations=calls)

    return run


@pytest.fixture
def check(benchmark):
    """pytest-benchmark saves a case even if it fails, so the failure is saved with it."""

    def run(holds, failure):
        if not holds:
            benchmark.extra_info["failure"] = failure
            pytest.fail(failure)

    return run


@pytest.fixture
def measure_backend(benchmark, measure, check):
    def run(name, problem, fewest_digits=None):
        named = registry.refer(name)
        if obstacle := registry.describe(named).obstacle:
            pytest.skip(obstacle)
        backend = registry.resolve(named)
        fit, task = registry.timed_call(backend), OLS.for_model(backend.model)
        arrays, judge = prepared(problem)
        benchmark.extra_info.update(backend=name, problem=problem.description)
        answer, details = measure(lambda: whole_call(backend, fit, task, lambda: None, arrays))
        score = judge.score([task.decode(answer, Data(problem))], backend.model)
        benchmark.extra_info["digits"] = score.digits
        check(not score.fault, score.fault)
        check(fewest_digits is None or score.digits >= fewest_digits, f"{score.digits} correct digits")
        return details

    return run
