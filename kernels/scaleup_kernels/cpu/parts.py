"""Share a pass among threads.

The rows are cut into parts with a result each. Threads claim parts from a counter, so a slow core delays nothing, and
the results are added in the parts' order, so it does not matter who took which. numba's `parallel=True` is avoided: it
survives neither a fork nor concurrent calls.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.typing import NDArray

from scaleup_kernels.simd import Code, Memory, Value, Variable
from scaleup_kernels.sums import Checksum

#: The slots of the integer array that a pass's threads share.
_NEXT_PART, _PLAIN, _WEIGHTED = range(3)
#: Parts begin at multiples of this, so that rounding is the same however many there are.
_ALIGNMENT = 512
#: About the cost, in cycles, of waking a thread.
_CYCLES_PER_PART = 150_000
_MOST_PARTS = 256
_RESULT_BYTES = 4 << 20


def plan(rows: int, cycles_per_row: float, result_bytes: int, threads: int) -> tuple[int, int]:
    """The number of parts, and the rows in each."""
    worthwhile = int(rows * cycles_per_row) // _CYCLES_PER_PART
    if worthwhile < 2:
        return 1, rows
    # A part's result is cleared and added once, which has to stay small beside the work on its rows.
    affordable = max(threads, min(_MOST_PARTS, _RESULT_BYTES // result_bytes, rows // 8192))
    affordable = min(affordable, 1 + rows * 4096 // result_bytes)
    step = -(-rows // (min(worthwhile, affordable) * _ALIGNMENT)) * _ALIGNMENT
    return -(-rows // step), step


def new_shared() -> NDArray[np.uint64]:
    return np.zeros(3, np.uint64)


def checksum(shared: NDArray[np.uint64]) -> Checksum:
    _, plain, weighted = shared.tolist()
    return plain, weighted


def add_to_checksum(shared: Memory, plain: Value, weighted: Value) -> None:
    shared.atomic_add(_PLAIN, plain)
    shared.atomic_add(_WEIGHTED, weighted)


def run(work: Callable[[], None], threads: int) -> None:
    """Call `work` on this thread and on up to `threads - 1` others."""
    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@contextmanager
def claim(code: Code, shared: Memory, rows: Value, step: Value) -> Iterator[tuple[Value, Value, Value]]:
    """A generated loop over the parts that this thread wins: each one's number, first row and end."""
    part = Variable(code.constant(0))

    def won() -> Value:
        part.value = shared.atomic_add(_NEXT_PART, code.constant(1))
        return part.value * step < rows

    with code.repeat(won):
        start = part.value * step
        yield part.value, start, rows.min(start + step)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="scaleup")


os.register_at_fork(after_in_child=_pool.cache_clear)
