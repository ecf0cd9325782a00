"""The supervisor's handle on a worker process: it sends requests, and holds them to their limits."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Self, TypeVar, cast

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.messages import Failure, Imported, Step
from scaleup.harness.planning.interference import Load
from scaleup.harness.supervising import load
from scaleup.harness.supervising.family import Family
from scaleup.harness.supervising.memory import MemoryWatch

T = TypeVar("T")

_POLL_SECONDS = 0.01
#: If this long passes between two polls, the supervisor has been stopped, or the machine has slept.
_PAUSE_SECONDS = 0.25
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS VECLIB_MAXIMUM_THREADS NUMBA_NUM_THREADS "
    "POLARS_MAX_THREADS RAYON_NUM_THREADS NPROC"  # the last is JAX's
)
_BOOT = (
    "import sys, json; sys.path[:] = json.loads(sys.argv[1]); "
    "from scaleup.harness.supervising.keeper import main; main(*map(int, sys.argv[2:]))"
)


class OutOfBudget(Exception):
    """The sweep's time ran out during a request."""


@dataclass(frozen=True)
class Limits:
    #: Until the worker announces a step of its own.
    seconds: float = 180.0
    ram: int | None = None
    #: The part of that memory which is the shared data.
    shared_bytes: int = 0
    #: The end of the sweep's budget, on the monotonic clock.
    until: float = math.inf


_USUAL_LIMITS = Limits()


class _Stopwatch:
    """Its time leaves out pauses."""

    def __init__(self) -> None:
        self._clocks = time.monotonic(), time.time(), time.thread_time()
        self.seconds = 0.0
        self.was_paused = False

    def tick(self) -> None:
        clocks = time.monotonic(), time.time(), time.thread_time()
        passed, passed_with_sleep, worked = (now - then for now, then in zip(clocks, self._clocks, strict=True))
        self._clocks = clocks
        if max(passed, passed_with_sleep) - worked > _PAUSE_SECONDS:
            self.was_paused = True
            passed = min(passed, _PAUSE_SECONDS)
        self.seconds += passed


class Worker:
    """The first request makes its role, and the later ones call that role's methods. In between, it is stopped."""

    def __init__(self, threads: int, inherit: Sequence[int] = (), *, survives_errors: bool = False) -> None:
        self._lifeline, far_lifeline = socket.socketpair()
        channel, far_channel = socket.socketpair()
        with far_lifeline, far_channel:
            ends = [far_lifeline.fileno(), far_channel.fileno()]
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, json.dumps(list(map(str, sys.path))), *map(str, ends)],
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES.split(), str(threads)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[*ends, *inherit],
                start_new_session=True,  # Ctrl-C reaches the supervisor alone
            )
        self._channel, self._last_words = Connection(channel.detach()), b""
        self._family = Family(self._keeper.pid)
        self._survives_errors = survives_errors
        self.memory = MemoryWatch(self._family)
        self.alive = True
        #: What the processors did during the last request, however it ended.
        self.load = Load(0, 1)
        self.imported: list[Imported] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, function: Callable[..., T], *arguments: object, limits: Limits = _USUAL_LIMITS) -> T:
        """After a `Failure` the worker is gone, with whatever it had spoiled."""
        self.send(function, *arguments)
        return cast(T, self.reply(limits))

    def send(self, function: Callable[..., object], *arguments: object) -> None:
        if not self.alive:
            raise Failure("error", "the worker has ended")
        self.memory.begin_request()
        self._before = load.reading(self._family)
        self._stopwatch = _Stopwatch()
        self._family.resume()
        with suppress(OSError):  # a dead worker is reported by `reply`
            self._channel.send((function, arguments))

    def reply(self, limits: Limits = _USUAL_LIMITS) -> object:
        try:
            reply = self._final_message(limits)
        except BaseException:
            self._rest()
            self.close()
            raise
        self._rest()
        if isinstance(reply, Failure | InputError):
            if not self._survives_errors:
                self.close()
            raise reply
        return reply

    def close(self) -> None:
        """Returns once the worker and everything that it started have ended."""
        if self.alive:
            self.alive = False
            self._lifeline.close()
            with suppress(ProcessLookupError):
                self._keeper.send_signal(signal.SIGTERM)  # a process forked from this one may hold the lifeline too
            self._keeper.wait()
            self._channel.close()
            assert self._keeper.stderr
            self._keeper.stderr.close()

    def _rest(self) -> None:
        self._family.stop()
        self._stopwatch.tick()
        self.load = load.load_between(self._before, load.reading(self._family), self._stopwatch.was_paused)

    def _final_message(self, limits: Limits) -> object:
        step = Step(limits.seconds, f"the worker did not answer within {limits.seconds:.0f} s")
        self._stopwatch.tick()
        deadline, next_poll = self._stopwatch.seconds + step.seconds, _POLL_SECONDS
        assert self._keeper.stderr
        watched = [self._channel.fileno(), self._lifeline.fileno(), self._keeper.stderr.fileno()]
        while True:
            messages = self._listen(watched)
            self._stopwatch.tick()
            now = self._stopwatch.seconds
            for message in messages:
                if isinstance(message, Step):
                    step, deadline = message, now + message.seconds
                elif isinstance(message, Imported):
                    self.imported.append(message)
                else:
                    return message
            if not messages and now > deadline:
                raise Failure("timeout", step.overrun)
            if not messages and time.monotonic() > limits.until:
                raise OutOfBudget
            if now >= next_poll:
                next_poll = now + _POLL_SECONDS / 2
                self.memory.check(limits.ram, limits.shared_bytes)

    def _listen(self, watched: list[int]) -> list[object]:
        """The next message, if one comes soon. A descriptor that has closed is taken out of `watched`."""
        assert self._keeper.stderr
        stderr, channel = self._keeper.stderr.fileno(), self._channel.fileno()
        ready = wait(watched, _POLL_SECONDS)
        if stderr in ready:
            output = os.read(stderr, 1 << 16)
            self._last_words = (self._last_words + output)[-2000:]
            if not output:
                watched.remove(stderr)
        if channel in ready:
            try:
                return [self._channel.recv()]
            except (EOFError, OSError):
                watched.remove(channel)
        elif self._lifeline.fileno() in ready:
            raise self._death()
        return []

    def _death(self) -> Failure:
        code = int(self._lifeline.recv(16) or -signal.SIGKILL)
        how = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"
        lines = self._last_words.decode(errors="replace").strip().splitlines()
        return Failure("error", f"the worker {how}" + (f": {text.printable(lines[-1], 200)}" if lines else ""))
