"""Inside a worker process: load one backend, and measure cells with it."""

import gc
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scaleup import text
from scaleup.backends import registry
from scaleup.backends.protocol import Backend
from scaleup.errors import InputError
from scaleup.harness import memory, runtimes
from scaleup.harness.messages import Failure, Step
from scaleup.harness.problems import Problem
from scaleup.harness.scoring import Exact
from scaleup.harness.timing import sample, timed
from scaleup.harness.worker import announce
from scaleup.records.model import BackendInfo, Cell, Settings
from scaleup_kernels.block import Floats, to_host

#: What a first call may take beyond the later ones, to compile and to load, without its counting in the cell's peak.
_START_UP_BYTES = 256 << 20


@dataclass(frozen=True)
class Measurement:
    cell: Cell
    #: The distinct answers of the timed calls: the intercept and slopes, or a network's held-out predictions.
    answers: list[Floats]
    #: Given where the data lies beyond the supervisor's reach.
    exact: Exact | None
    #: The most memory that the worker itself held, for the limit.
    highest_bytes: int


@dataclass(frozen=True)
class _Loaded:
    backend: Backend
    fit: Callable[..., Any]
    runtime: runtimes.Runtime
    settings: Settings


_loaded: _Loaded | None = None


def describe(reference: registry.Reference, scheduler: str | None) -> BackendInfo:
    info = registry.describe(reference)
    if info.runs_on == "dask" and scheduler and not info.obstacle:
        from scaleup.harness.runtimes.cluster import connect, resources

        with connect(scheduler) as client:
            return replace(info, cluster=resources(client))
    return info


def load(reference: registry.Reference, settings: Settings, threads: int) -> None:
    global _loaded
    backend = registry.resolve(reference)
    fit = registry.timed_call(backend)
    _loaded = _Loaded(backend, fit, runtimes.start(backend.runs_on, settings, threads), settings)


def measure(cell: Cell, problem: Problem) -> Measurement:
    assert _loaded
    try:
        result = _measure(_loaded, cell, problem)
    except InputError as error:  # the backend's complaint about this cell, not the user's mistake
        raise Failure("error", text.printable(f"ValueError: {error}", 300)) from None
    gc.collect()
    memory.trim()
    _loaded.runtime.release()
    return result


def host_call(backend: Backend, fit: Callable[..., Any], arguments: tuple[Any, ...], wait: Callable[[], object]) -> Any:
    """One whole fit: the device has finished, and the coefficients are in host memory."""
    answer = fit(*arguments)
    if backend.synchronize:
        backend.synchronize()
    wait()
    if backend.model == "network":
        return answer
    if not isinstance(answer, tuple | list) or len(answer) not in (2, 3):
        raise Failure("error", f"returned {type(answer).__name__}, not (coef, intercept)")
    return to_host(answer[0]), to_host(answer[1]), *answer[2:]


def coefficients(answer: Any, features: int) -> Floats:
    """The intercept, then the slopes."""
    coef, intercept = (np.array(part, np.float64).ravel() for part in answer[:2])
    if (len(coef), len(intercept)) != (features, 1):
        raise Failure("error", f"returned {len(coef)} slopes and {len(intercept)} intercepts for {features} features")
    return np.concatenate([intercept, coef])


def _measure(loaded: _Loaded, cell: Cell, problem: Problem) -> Measurement:
    backend, runtime, limit = loaded.backend, loaded.runtime, loaded.settings.time_limit
    # Far more than making or checking the data can take, and still an end to a `prepare` that hangs.
    chores = 60 + limit + cell.data_bytes * (1 + cell.features / 20) / 2e7
    untimed = Step(chores, f"the untimed work around the fit took over {text.seconds(chores)}")
    fitting = Step(limit, f"a fit passed the time limit of {text.seconds(limit)}")
    announce(untimed)
    peak = memory.OwnPeak()
    X, y = runtime.place(problem, cell.placement)
    fingerprint = runtime.fingerprint(X, y)
    arguments = tuple(backend.prepare(X, y)) if backend.prepare else (X, y)
    held_out = problem.held_out()[0] if backend.model == "network" else None
    answers, details = {}, {}

    def call() -> Any:
        return host_call(backend, loaded.fit, arguments, runtime.synchronize)

    def before() -> None:
        runtime.cool()
        announce(fitting)

    def keep(seconds: float, answer: Any, allowed: float = limit) -> None:
        if seconds > allowed:
            raise Failure("timeout", fitting.overrun)
        if held_out is None:
            values = coefficients(answer, cell.features)
            for extra in answer[2:]:
                details.update({text.printable(str(k), 40): text.printable(str(v)) for k, v in dict(extra).items()})
        else:
            announce(untimed)
            values = np.array(to_host(answer(held_out)), np.float64).reshape(len(held_out))
        answers[values.tobytes()] = values

    placed = peak.bytes()
    first_allowed = limit + backend.warmup_seconds
    announce(Step(first_allowed, fitting.overrun))
    with runtime.watching() as gpu_peak:
        first_seconds, first_answer = timed(call)
    keep(first_seconds, first_answer, first_allowed)
    del first_answer
    with_start_up = peak.bytes()
    memory.trim()
    peak = memory.OwnPeak()
    samples = sample(call, before, keep, runtime.batches)
    ram = placed + peak.bytes()
    announce(untimed)
    if runtime.fingerprint(X, y) != fingerprint:
        raise Failure("error", "the backend changed its input")
    cell = replace(
        cell,
        seconds=statistics.median(samples.seconds),
        samples=samples.seconds,
        calls_per_sample=samples.calls,
        first_call_seconds=first_seconds,
        peak_ram_bytes=with_start_up if with_start_up > ram + _START_UP_BYTES else ram,
        peak_gpu_bytes=gpu_peak(),
        details=details,
    )
    cell, exact = runtime.annotate(cell, X, y), runtime.exact(problem, X, y)
    return Measurement(cell, list(answers.values()), exact, max(ram, with_start_up))
