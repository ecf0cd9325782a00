"""What the measuring scripts share: calls timed in turn in one process, and results printed as a Markdown table."""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from scaleup import host
from scaleup.backends import catalog, registry
from scaleup.harness.measuring.timing import timed
from scaleup.tasks.data import Data
from scaleup.tasks.judge import Judge
from scaleup.tasks.ols import OLS
from scaleup_kernels.cpu.floor import read_once

#: Thread pools spin for a while after a call, on cores that the next library needs.
SETTLE_SECONDS = 0.12


def arrays_of(problem):
    return Data(problem, threads=host.default_threads()).whole()


def digits_for(problem, X, y) -> Callable[..., float]:
    """A function from (coef, intercept) to their correct digits on these arrays."""
    judge = Judge(OLS, Data(problem, threads=host.default_threads(), held=(X, y)))
    return lambda coef, intercept: judge.score([np.r_[float(intercept), np.ravel(coef)]], "linear").digits


def normal_equations(X, Y, xp=np):
    """For several responses. The answer is the first one's."""
    X, Y, n = xp.asarray(X), xp.asarray(Y), len(X)
    ones = xp.ones(n, dtype=X.dtype)
    x_mean, y_mean = ones @ X / n, ones @ Y / n
    coef = xp.linalg.solve(X.T @ X - n * xp.outer(x_mean, x_mean), X.T @ Y - n * xp.outer(x_mean, y_mean))
    return coef[:, 0], (y_mean - x_mean @ coef)[0]


def race(calls: dict[str, Callable[[], object]], rounds: int = 3, settle: float = SETTLE_SECONDS) -> dict[str, float]:
    """Each call's median time over some rounds. In a round it runs for 30 ms or more, and its best time counts."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(settle)
            samples = [timed(call)[0]]
            while sum(samples) < 0.03 or (len(samples) < 2 and samples[0] < 0.25):
                samples.append(timed(call)[0])
            times[name].append(min(samples))
    return {name: statistics.median(values) for name, values in times.items()}


def peers(names: str, features: int) -> dict[str, Callable]:
    """Those of the named backends that are installed and take this many features."""
    found = {}
    for backend in map(catalog.BUILT_IN.get, names.split()):
        with suppress(ImportError):
            if features <= (backend.max_features or features):
                found[backend.name] = registry.timed_call(backend)
    return found


def against(names: str, X, y, always: str = "") -> dict[str, float]:
    """The times of `fused`, of one `read`, of the peers in `always`, and of those in `names` that might be fastest."""
    calls = {name: partial(call, X, y) for name, call in peers(names, X.shape[1]).items()}
    trial = {name: min(timed(call)[0] for _ in range(2)) for name, call in calls.items()}
    calls = {name: call for name, call in calls.items() if trial[name] < 1.6 * min(trial.values())}
    for name, call in peers(f"fused {always}", X.shape[1]).items():
        calls[name] = partial(call, X, y)
        call(X, y)
    return race(calls | {"read": partial(read_once, [X, y], host.default_threads())})


def process(*command: object, **options: object) -> Callable[[], object]:
    return lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def row(*entries: object) -> None:
    print(f"| {' | '.join(map(str, entries))} |", flush=True)
