"""Find out whether a backend solves its problem, or remembers the answer: alter the data in place, and call again."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from scaleup.harness.messages import Probe
from scaleup.tasks.data import Rows
from scaleup_kernels.block import Floats

#: A backend remembers if, in every one of these pairs of calls, new data takes this many times as long as the same.
_PAIRS, _SLOWDOWN = 5, 3.0

#: Prepares the backend for the data as it now is, and gives a call that returns its seconds and its answer.
Prepare = Callable[[], Callable[[], tuple[float, Floats]]]


def alter(block: Rows, original: Rows, variant: int = 0) -> None:
    """Put later rows in place of the first half. They are the task's own, so any task can take them.

    Each array's come from another place, or rows that lie exactly on a plane would still lie on it.
    """
    for index, (altered, rows) in enumerate(zip(block, original, strict=True)):
        half = len(rows) // 2
        altered[:half] = np.roll(rows, variant + index, axis=0)[len(rows) - half :]


def probe(block: Rows, prepare: Prepare, usual_answer: Floats, usual_seconds: float) -> Probe:
    """`block` is the backend's first rows, writable. They are left as they were found."""
    original = tuple(array.copy() for array in block)
    try:
        with suppress(Exception):  # a backend that trips over the altered rows has looked at them
            return _compare(block, original, prepare, usual_answer, usual_seconds)
        return Probe()
    finally:
        for array, rows in zip(block, original, strict=True):
            array[:] = rows


def _compare(block: Rows, original: Rows, prepare: Prepare, usual_answer: Floats, usual_seconds: float) -> Probe:
    slowdowns = []
    for variant in range(_PAIRS):
        alter(block, original, variant)
        call = prepare()
        on_new, answer = call()
        if variant == 0 and answer.tobytes() == usual_answer.tobytes():
            return Probe(unchanged=answer)
        if on_new < _SLOWDOWN * usual_seconds:
            return Probe()
        slowdowns.append(on_new / call()[0])
        if slowdowns[-1] < _SLOWDOWN:
            return Probe()
    return Probe(slowdown=min(slowdowns))
