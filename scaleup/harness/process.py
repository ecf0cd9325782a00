"""The supervisor's handle on a worker process: it sends requests, and holds them to their limits."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Self, TypeVar

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.memory import MemoryWatch
from scaleup.harness.messages import Failure, Step

T = TypeVar("T")

_POLL_SECONDS = 0.01
_START_SECONDS = 180.0
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_BOOT = (
    "import sys, json; sys.path[:] = json.loads(sys.argv[1]); "
    "from scaleup.harness.keeper import main; main(*map(int, sys.argv[2:]))"
)


class Worker:
    def __init__(self, threads: int, inherit: Sequence[int] = ()) -> None:
        self._lifeline, far_lifeline = socket.socketpair()
        channel, far_channel = socket.socketpair()
        with far_lifeline, far_channel:
            ends = [far_lifeline.fileno(), far_channel.fileno()]
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, json.dumps(list(map(str, sys.path))), *map(str, ends)],
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[*ends, *inherit],
                start_new_session=True,  # Ctrl-C reaches the supervisor alone
            )
        self._channel, self._last_words = Connection(channel.detach()), b""
        self.memory = MemoryWatch(self._keeper.pid)
        self.alive = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, function: Callable[..., T], *arguments: Any, ram_limit: int | None = None, seconds: float = 0) -> T:
        """Call a function in the worker. After a `Failure` the worker is gone, with whatever it had spoiled."""
        allowed = seconds or _START_SECONDS
        try:
            self.memory.begin()
            with suppress(OSError):  # a dead worker is reported below
                self._channel.send((function, arguments))
            step = Step(allowed, f"the worker did not answer within {allowed:.0f} s")
            while isinstance(reply := self._receive(step, ram_limit), Step):
                step = reply
            if isinstance(reply, Failure | InputError):
                raise reply
        except BaseException:
            self.close()
            raise
        return reply  # type: ignore[no-any-return]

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

    def _receive(self, step: Step, ram_limit: int | None) -> Any:
        stderr, deadline, next_poll = self._keeper.stderr, time.monotonic() + step.seconds, 0.0
        assert stderr
        watched: list[Any] = [self._channel, self._lifeline, stderr]
        while True:
            ready: list[Any] = wait(watched, _POLL_SECONDS)
            if stderr in ready:
                output = os.read(stderr.fileno(), 1 << 16)
                self._last_words = (self._last_words + output)[-2000:]
                if not output:
                    watched.remove(stderr)
            if self._channel in ready:
                try:
                    return self._channel.recv()
                except (EOFError, OSError):
                    watched.remove(self._channel)
            elif self._lifeline in ready:
                raise self._death()
            if (now := time.monotonic()) > deadline:
                raise Failure("timeout", step.overrun)
            if now >= next_poll:
                next_poll = now + _POLL_SECONDS / 2
                self.memory.check(ram_limit)

    def _death(self) -> Failure:
        code = int(self._lifeline.recv(16) or -signal.SIGKILL)
        how = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"
        lines = self._last_words.decode(errors="replace").strip().splitlines()
        return Failure("error", f"the worker {how}" + (f": {text.printable(lines[-1], 200)}" if lines else ""))
