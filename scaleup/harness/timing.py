"""The clock."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scaleup.harness import stopping

_MOST_SAMPLES = 500


@dataclass(frozen=True)
class Samples:
    seconds: list[float]
    calls: int


def timed(call: Callable[[], Any], calls: int = 1) -> tuple[float, Any]:
    """The mean time of some calls, and the last one's result."""
    start = time.perf_counter()
    for _ in range(calls):
        result = call()
    return (time.perf_counter() - start) / calls, result


def sample(
    call: Callable[[], Any],
    before: Callable[[], object] = lambda: None,
    after: Callable[[float, Any], object] = lambda _seconds, _result: None,
    batched: bool = True,
) -> Samples:
    """Time a call that has run once already. `before` and `after` surround each sample, outside the clock."""
    seconds: list[float] = []
    calls = 1
    gc.freeze()  # collections still run, but do not walk the libraries' objects
    while not stopping.enough(seconds, calls) and len(seconds) < _MOST_SAMPLES:
        before()
        took, result = timed(call, calls)
        after(took, result)
        if batched and not seconds and took * calls < stopping.SHORTEST_SAMPLE / 2 and calls < 5000:
            calls = stopping.calls_per_sample(took)
        else:
            seconds.append(took)
    gc.unfreeze()
    return Samples(seconds, calls)
