"""Share a pass among threads.

The rows are cut into parts with a result each. Threads claim parts from a counter, so a slow core delays nothing, and
the results are added in the parts' order, so it does not matter who took which. numba's `parallel=True` is avoided: it
survives neither a fork nor concurrent calls.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from scaleup_kernels.simd import Code, Memory, Value, Variable
from scaleup_kernels.sums import Checksum
from scaleup_kernels.threads import finish, result_of, submit

#: The integers that a pass's threads share.
Shared: TypeAlias = NDArray[np.uint64]
#: Their slots.
_NEXT_PART, _PLAIN, _WEIGHTED = range(3)
#: This one is read often, so it has a cache line apart from those that are written.
_STOP = 10
#: Parts begin at multiples of this, so that rounding is the same however many there are.
_ALIGNMENT = 512
#: The least work that is worth a thread, and the least that is worth a second part for one.
CYCLES_PER_THREAD, _CYCLES_PER_PART = 15_000, 150_000
SHARED_FROM_CYCLES = 2 * CYCLES_PER_THREAD
#: A thread inside a kernel does not hear Ctrl-C, so the caller takes no share of more cycles than this.
LONGEST_OWN_SHARE = 100_000_000
_MOST_PARTS = 256
_RESULT_BYTES = 4 << 20


def plan(rows: int, cycles_per_row: float, result_bytes: int, threads: int) -> tuple[int, int]:
    """The number of parts, and the rows in each."""
    cycles = int(rows * cycles_per_row)
    worthwhile = max(cycles // _CYCLES_PER_PART, min(threads, cycles // CYCLES_PER_THREAD))
    if worthwhile < 2:
        return 1, rows
    # A part's result is cleared and added once, which has to stay small beside the work on its rows.
    affordable = max(threads, min(_MOST_PARTS, _RESULT_BYTES // result_bytes, rows // 8192))
    affordable = min(affordable, 1 + cycles // result_bytes)
    step = -(-rows // (min(worthwhile, affordable) * _ALIGNMENT)) * _ALIGNMENT
    return -(-rows // step), step


def new_shared() -> Shared:
    return np.zeros(_STOP + 1, np.uint64)


def checksum(shared: Shared) -> Checksum:
    return shared.item(_PLAIN), shared.item(_WEIGHTED)


def add_to_checksum(shared: Memory, plain: Value, weighted: Value) -> None:
    shared.atomic_add(_PLAIN, plain)
    shared.atomic_add(_WEIGHTED, weighted)


def run_stoppably(work: Callable[[], object], shared: Shared) -> None:
    """On another thread. If this one is interrupted, the work stops before it goes on."""
    helper = submit(work)
    try:
        result_of(helper)
    except BaseException:
        shared[_STOP] = 1
        finish(helper)
        raise


def goes_on(shared: Memory) -> Value:
    """In generated code, whether the result is still wanted."""
    return shared.atomic_load(_STOP).equals(0)


@contextmanager
def claim(code: Code, shared: Memory, rows: Value, step: Value) -> Iterator[tuple[Value, Value, Value]]:
    """A generated loop over the parts that this thread wins: each one's number, first row and end."""
    part = Variable(code.constant(0))

    def won() -> Value:
        part.value = shared.atomic_add(_NEXT_PART, code.constant(1))
        return (part.value * step < rows) & goes_on(shared)

    with code.repeat(won):
        start = part.value * step
        yield part.value, start, rows.min(start + step)
