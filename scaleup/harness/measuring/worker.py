"""Answer the supervisor's requests, over a channel of their own."""

import os
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.messages import HEARTBEAT_SECONDS, Failure, Step

#: How NumPy, torch, CuPy, cuBLAS, JAX and RAPIDS say that memory ran out. Most have no class of error for it.
_OUT_OF_MEMORY = ("memoryerror", "out of memory", "can't allocate memory", "alloc_failed", "bad_alloc")


class _Line:
    """The worker's end of the channel. A backend's threads may use it, and its forked children may not."""

    def __init__(self, descriptor: int) -> None:
        self.connection = Connection(descriptor)
        self._pid, self._lock = os.getpid(), threading.Lock()
        self.last_step: Step | None = None
        self.last_time = 0.0

    @property
    def is_own(self) -> bool:
        return os.getpid() == self._pid

    def send(self, message: object) -> None:
        if self.is_own:
            with self._lock:
                self.connection.send(message)


_line: _Line | None = None


def serve(descriptor: int) -> None:
    """The first request makes the worker's role. Each later one calls a function with the role, as a method."""
    global _line
    _line = _Line(descriptor)
    role: list[object] = []
    while _line.is_own:  # a backend may fork, and return twice
        try:
            function, arguments = _line.connection.recv()
        except EOFError:
            return
        _line.last_step = None
        reply = _outcome(function, *role, *arguments)
        if not role and not isinstance(reply, Exception):
            role, reply = [reply], None
        _line.send(reply)


def tell(message: object) -> None:
    if _line:
        _line.send(message)


def announce(step: Step) -> None:
    """Tell the supervisor what comes next. The same step is repeated only once a heartbeat, to leave timing alone."""
    if _line and (step is not _line.last_step or time.monotonic() > _line.last_time + HEARTBEAT_SECONDS):
        _line.send(Step(step.seconds + HEARTBEAT_SECONDS, step.overrun))
        _line.last_step, _line.last_time = step, time.monotonic()


def _outcome(function: Callable[..., object], *arguments: object) -> object:
    """The result, or an error that the supervisor can unpickle without importing the library that raised it."""
    try:
        return function(*arguments)
    except BaseException as error:  # a backend may call sys.exit
        if type(error) in (Failure, InputError):
            return error
        reason = text.printable(f"{type(error).__name__}: {error}", 300)
        if isinstance(error, ModuleNotFoundError):
            return Failure("unavailable", reason)
        return Failure("oom" if any(words in reason.lower() for words in _OUT_OF_MEMORY) else "error", reason)
