"""The clock, and the one loop that takes samples."""

import time
from collections.abc import Callable
from typing import TypeVar

from scaleup.harness.messages import Samples
from scaleup.harness.planning import stopping

T = TypeVar("T")

_MOST_SAMPLES = 50


def timed(call: Callable[[], T], calls: int = 1) -> tuple[float, T]:
    """The mean time of some calls, and the last one's result."""
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    return (time.perf_counter() - start) / calls, result


def sample(
    call: Callable[[], T],
    calls: int | None = None,
    before: Callable[[], object] = lambda: None,
    after: Callable[[float, T], object] = lambda _seconds, _result: None,
) -> Samples:
    """One visit to a call that has run once already. `before` and `after` surround each sample, outside the clock.

    A sample is the mean of `calls` calls. Unless that is given, it is found while the call warms up.
    """
    seconds: list[float] = []
    batch, spent = calls or 1, 0.0
    while not stopping.enough(seconds, batch) and len(seconds) < _MOST_SAMPLES:
        before()
        took, result = timed(call, batch)
        after(took, result)
        del result  # or the next call would run beside its memory
        is_warm = stopping.is_warm(spent, took)
        spent += took * batch
        if not (calls or seconds) and stopping.calls_per_sample(took) > 2 * batch:
            batch = stopping.calls_per_sample(took)
        elif seconds or is_warm:
            seconds.append(float(f"{took:.6g}"))
    return Samples(seconds, batch)
