"""Helper threads that serve at any time in a process's life, and waits that Ctrl-C can end.

`ThreadPoolExecutor` would not do: it refuses work once the main thread has ended, as in an `atexit` function, and it
makes an interrupted program wait for its jobs.
"""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from queue import SimpleQueue
from typing import TypeVar

from scaleup_kernels import forks

T = TypeVar("T")
Item = TypeVar("Item")

#: Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.1
#: Only the main thread hears Ctrl-C. Another that works for it, as Dask's do, is given an event here in its place.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class _Helpers:
    """Daemon threads, as many as have been needed at once. No job queues behind another, so jobs may nest."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def start(self, job: Callable[[], None]) -> bool:
        if not self._reserve():
            return False
        self._jobs.put(job)
        return True

    def _reserve(self) -> bool:
        if sys.is_finalizing():
            return False
        if self._idle.acquire(blocking=False):
            return True
        try:
            threading.Thread(target=self._serve, name="scaleup", daemon=True).start()
        except RuntimeError:  # the interpreter is shutting down, or the system has no thread to give
            return False
        return True

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            self._idle.release()


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


@cache
def _helpers() -> _Helpers:
    return _Helpers()


forks.in_each_child(_helpers.cache_clear)


def start(job: Callable[[], None]) -> bool:
    """On another thread, if one can be had. The job must not raise."""
    return _helpers().start(job)


def submit(work: Callable[[], T]) -> Future[T]:
    """Start the work on another thread, or do it now if none can be had."""
    future: Future[T] = Future()
    if not start(partial(_fulfil, future, work)):
        _fulfil(future, work)
    return future


def finish(future: Future[T]) -> None:
    """Wait for work to end, however it does."""
    while not future.done():
        _wait_briefly(future)


def result_of(future: Future[T]) -> T:
    """Raises `CancelledError` as soon as this thread's work is `abandoned`."""
    while not future.done():
        if (event := abandoned.get()) and event.is_set():
            raise CancelledError
        _wait_briefly(future)
    return future.result()


def _wait_briefly(future: Future[T]) -> None:
    with suppress(TimeoutError):
        future.exception(_WAIT_SECONDS)


def interruptibly(work: Callable[[], T]) -> T:
    """Make a long call into a library on another thread, so that this one still hears Ctrl-C."""
    return result_of(submit(work))


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each produced on another thread while the caller holds the one before. None ends them."""
    produce = partial(next, items, None)
    upcoming = submit(produce)
    try:
        while (item := result_of(upcoming)) is not None:
            upcoming = submit(produce)
            yield item
    finally:
        finish(upcoming)
        if hasattr(items, "close"):
            items.close()


def mapped(function: Callable[[Item], T], items: Iterable[Item], threads: int) -> Iterator[T]:
    """`map`, in order, with up to `threads` items in the works."""
    started: deque[Future[T]] = deque()
    try:
        for item in items:
            if len(started) == threads:
                yield result_of(started.popleft())
            started.append(submit(partial(function, item)))
        while started:
            yield result_of(started.popleft())
    finally:
        for future in started:
            finish(future)
