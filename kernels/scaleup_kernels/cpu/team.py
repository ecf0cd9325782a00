"""Run one kernel on several threads, handing it over in compiled code.

Waking a thread through Python takes as long as a pass over a few megabytes. So a helper stands by for a moment after
each pass, as OpenMP's threads do, and watches a board for the next. It yields its core meanwhile to whatever else wants
it. The leader never waits for a helper to arrive: one that is late finds no seat, or no part left.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial, reduce, wraps
from math import inf, prod
from time import perf_counter

import numpy as np

from scaleup_kernels import forks
from scaleup_kernels.block import HostArray
from scaleup_kernels.cpu import parts
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import F64, I64, Code, Memory, Value, Variable
from scaleup_kernels.threads import start

#: A board's slots: the posted function and its arguments, the seats still free, the helpers that have finished, and
#: the system's function for yielding.
_FUNCTION, _ARGUMENTS, _SEATS, _FINISHED, _YIELD = range(5)
#: A helper yields this many times before it goes to sleep, which takes about half a millisecond.
_PATIENCE = 1200
_SERIES_SECONDS = 3e-4
#: About what it costs to wake a thread and wait for it.
_CYCLES_TO_WAKE = 150_000
#: Elements between two threads' scratch arrays. A core's prefetcher runs tens of kilobytes past its own.
_GAP = 8192
#: In the place of a board and a number of helpers.
_ALONE: tuple[object, ...] = 0, 0

_Argument = Memory | Value
_Allocate = Callable[[tuple[int, ...]], HostArray]


def kernel(emit: Callable[..., None], signature: str, *specialisation: Hashable, scratch: int = 0) -> Kernel:
    """As `generated`, for `run`. Every thread runs all of `emit`, which has to claim its parts.

    The last `scratch` arrays come from `scratch_for`, and each thread sees its own.
    """

    @wraps(emit)
    def lead(code: Code, *given: _Argument) -> None:
        board, helpers, *arguments = given[len(specialisation) :]
        assert isinstance(board, Value) and isinstance(helpers, Value)
        packed = _packed(code, arguments)
        with code.function(parameters=2) as (function, inner, (address, seat)):
            emit(inner, *specialisation, *_unpacked(Memory.at(address, I64), arguments, scratch, seat))
        _lead(code, Memory.at(board, I64), helpers, function, packed.address)

    return generated(lead, f"(i8, i8, {signature})", *specialisation)


def scratch_for(threads: int, shape: tuple[int, ...], allocate: _Allocate = np.empty) -> HostArray:
    """The first thread's array. The others' lie behind it, in the same memory."""
    if threads == 1:
        return allocate(shape)
    length = prod(shape)
    return allocate((length + (threads - 1) * (length + _GAP),))[:length].reshape(shape)


def run(
    kernel: Kernel,
    arguments: tuple[object, ...],
    shared: parts.Shared,
    threads: int,
    cycles: float,
    addressed: object = None,
) -> None:
    """What the kernel finds by address is given as `addressed`, and kept alive even if the caller is interrupted."""
    if cycles >= parts.LONGEST_OWN_SHARE * threads:
        parts.run_stoppably(partial(_lead_own_team, kernel, arguments, threads, cycles, addressed), shared)
    elif threads > 1:
        _lead_own_team(kernel, arguments, threads, cycles, addressed)
    else:
        kernel(_ALONE + arguments)


def _lead_own_team(
    kernel: Kernel, arguments: tuple[object, ...], threads: int, cycles: float, _kept_alive: object
) -> None:
    own: dict[str, _Team] = _teams().__dict__
    if "team" not in own:
        own["team"] = _Team()
    own["team"].lead(kernel, arguments, threads - 1, cycles)


class _Team:
    """The helpers of one thread."""

    def __init__(self) -> None:
        self._board = np.zeros(_YIELD + 1, np.int64)
        self._board[_YIELD] = _yield_address()
        self._address = self._board.ctypes.data
        self._stand_by = _stand_by_kernel()
        #: A token for each helper that has been called and has not left. A set is safe to change without a lock.
        self._present: set[object] = set()
        self._wanted = 0
        self._last_ended = -inf

    def lead(self, kernel: Kernel, arguments: tuple[object, ...], helpers: int, cycles: float) -> None:
        try:
            self._wanted = helpers
            for _ in range(len(self._present), helpers):
                if self._is_worth_waking_one(cycles):
                    self._call_a_helper()
            kernel((self._address, helpers, *arguments))
        finally:
            self._wanted, self._last_ended = 0, perf_counter()

    def _is_worth_waking_one(self, cycles: float) -> bool:
        """For this pass; or for the next ones, if they come so closely that it will still be standing by."""
        is_in_a_series = perf_counter() - self._last_ended < _SERIES_SECONDS
        return is_in_a_series or cycles > _CYCLES_TO_WAKE * (len(self._present) + 2)

    def _call_a_helper(self) -> None:
        token, is_coming = object(), False
        try:
            self._present.add(token)
            is_coming = start(partial(self._serve, token))
        finally:
            if not is_coming:
                self._present.discard(token)

    def _serve(self, token: object) -> None:
        """A leader may count on it just as it gives up, so it looks again after it has signed off."""
        while True:
            self._stand_by((self._board,))
            self._present.discard(token)
            if len(self._present) >= self._wanted:
                return
            self._present.add(token)


@cache
def _teams() -> threading.local:
    return threading.local()


forks.in_each_child(_teams.cache_clear)


def _yield_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _lead(code: Code, board: Memory, helpers: Value, function: Value, arguments: Value) -> None:
    with code.when(helpers > 0):
        board[_FUNCTION], board[_ARGUMENTS], board[_FINISHED] = function, arguments, 0
        board.atomic_exchange(_SEATS, helpers)
    code.call(function, arguments, 0)
    with code.when(helpers > 0):
        seated = helpers - board.atomic_exchange(_SEATS, code.constant(0))
        with code.repeat(lambda: board.atomic_load(_FINISHED) < seated):
            code.call(board[_YIELD])


@cache
def _stand_by_kernel() -> Kernel:
    return generated(_stand_by, "(i8[::1],)")


def _stand_by(code: Code, board: Memory) -> None:
    """Seats are numbered from one. What is posted is read only once a seat is held, which keeps the leader there."""
    yields = Variable(code.constant(0))
    with code.repeat(lambda: yields.value < _PATIENCE):
        seat = board.atomic_load(_SEATS)
        with code.when(seat > 0), code.when(board.atomic_replace(_SEATS, seat, seat - 1)):
            code.call(board[_FUNCTION], board[_ARGUMENTS], seat)
            board.atomic_add(_FINISHED, code.constant(1))
            yields.value = code.constant(0)
        code.call(board[_YIELD])
        yields.value += 1


def _words(argument: _Argument) -> list[Value]:
    return [argument.address, *argument.shape] if isinstance(argument, Memory) else [argument.bits()]


def _packed(code: Code, arguments: Sequence[_Argument]) -> Memory:
    words = [word for argument in arguments for word in _words(argument)]
    packed = code.stack(I64, len(words))
    for index, word in enumerate(words):
        packed[index] = word
    return packed


def _unpacked(packed: Memory, like: Sequence[_Argument], scratch: int, seat: Value) -> list[_Argument]:
    arguments: list[_Argument] = []
    for index, original in enumerate(like):
        if isinstance(original, Memory):
            shape = [packed[1 + axis] for axis in range(len(original.shape))]
            memory = Memory.at(packed[0], original.element, shape)
            if index >= len(like) - scratch:
                memory += seat * (reduce(Value.__mul__, shape) + _GAP)
            arguments.append(memory)
            packed += 1 + len(shape)
        else:
            arguments.append(packed[0].cast("bitcast", F64) if original.element == F64 else packed[0])
            packed += 1
    return arguments
