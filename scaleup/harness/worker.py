"""Inside a worker process: answer the supervisor's requests, over a channel of their own."""

import os
import time
from multiprocessing.connection import Connection

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.messages import HEARTBEAT_SECONDS, Failure, Step

_channel: Connection | None = None
_last: tuple[Step | None, float] = None, 0.0
#: How NumPy, torch, CuPy, cuBLAS and RAPIDS say that memory ran out.
_OUT_OF_MEMORY = ("MemoryError", "out of memory", "can't allocate memory", "ALLOC_FAILED", "bad_alloc")


def serve(descriptor: int) -> None:
    global _channel
    _channel, own = Connection(descriptor), os.getpid()
    while True:
        try:
            function, arguments = _channel.recv()
        except EOFError:
            return
        try:
            reply = function(*arguments)
        except BaseException as error:  # a backend may call sys.exit
            reply = _portable(error)
        if os.getpid() != own:  # or fork, and return twice
            return
        _channel.send(reply)


def announce(step: Step) -> None:
    """Tell the supervisor what comes next. The same step is repeated only once a heartbeat, to leave timing alone."""
    global _last
    if _channel and (step is not _last[0] or time.monotonic() > _last[1] + HEARTBEAT_SECONDS):
        _channel.send(Step(step.seconds + HEARTBEAT_SECONDS, step.overrun))
        _last = step, time.monotonic()


def _portable(error: BaseException) -> Exception:
    """An error that the supervisor can unpickle without importing the library that raised it."""
    if type(error) in (Failure, InputError):
        return error  # type: ignore[return-value]
    reason = text.printable(f"{type(error).__name__}: {error}", 300)
    if isinstance(error, ModuleNotFoundError):
        return Failure("unavailable", reason)
    return Failure("oom" if any(words in reason for words in _OUT_OF_MEMORY) else "error", reason)
