"""What the benchmarks share: the harness's problems, and a way to time a backend that also checks its answer."""

import tracemalloc
from functools import cache

import pytest

from scaleup import host
from scaleup.backends import registry
from scaleup.harness import measuring, reference
from scaleup.harness.runtimes import Runtime
from scaleup.harness.scoring import FEWEST_DIGITS, WORST_ERROR_RATIO
from scaleup.harness.timing import timed
from scaleup_kernels.block import to_host

#: The gate compares many short processes, because timings differ more between processes than within one.
SECONDS_PER_CASE, FEWEST_ROUNDS = 0.04, 3


@cache
def prepared(problem):
    threads = host.default_threads()
    return Runtime(threads).place(problem, "host"), reference.exact_answer(problem, threads)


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
        fit, (data, exact) = registry.timed_call(backend), prepared(problem)
        benchmark.extra_info.update(backend=name, problem=repr(problem))
        answer = measure(lambda: measuring.host_call(backend, fit, data, lambda: None))
        if backend.model == "network":
            X, y = problem.held_out()
            ratio = exact.error_ratio(to_host(answer(X)), X, y)
            check(ratio <= WORST_ERROR_RATIO, f"its held-out error is {ratio:.3g} times the line's")
        else:
            digits = benchmark.extra_info["digits"] = exact.digits(measuring.coefficients(answer, problem.features))
            check(digits >= (fewest_digits or FEWEST_DIGITS[problem.dtype]), f"{digits} correct digits")
        return answer

    return run
