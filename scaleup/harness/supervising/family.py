"""A worker and the processes that it has started."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import psutil

T = TypeVar("T")


class Family:
    def __init__(self, keeper: int) -> None:
        self._keeper = psutil.Process(keeper)
        self._all_pids: list[int] = []
        self.members: list[psutil.Process] = []

    def scan(self) -> None:
        """Listing descendants takes milliseconds, so it is done only if some process has come or gone."""
        pids = psutil.pids()
        if pids != self._all_pids:
            self._all_pids = pids
            with suppress(psutil.Error):
                self.members = self._keeper.children(recursive=True)

    def each(self, read: Callable[[psutil.Process], T]) -> list[T]:
        """A reading of each member that is still there."""
        readings = []
        for process in self.members:
            with suppress(psutil.Error, OSError):
                readings.append(read(process))
        return readings

    def stop(self) -> None:
        """Idle BLAS threads spin, and pools poll. Stopped, they take nothing from the backend whose turn it is."""
        self.scan()
        self.each(lambda process: os.kill(process.pid, signal.SIGSTOP))

    def resume(self) -> None:
        self.each(lambda process: os.kill(process.pid, signal.SIGCONT))
