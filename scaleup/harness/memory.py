"""Resident memory: polled from outside a worker, and its exact peak read from inside.

Address-space limits would not do: CUDA and BLAS reserve many gigabytes that they never touch.
"""

import ctypes
import re
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from scaleup import host, text
from scaleup.harness.messages import Failure
from scaleup.harness.problems import in_parallel
from scaleup_kernels.block import Floats

#: What is left to the rest of the machine, whatever the limit says. A worker can touch less than this between polls.
_RESERVE = 512 << 20
#: Listing a worker's children costs milliseconds, so it is done this often, or when this much memory goes missing.
_RESCAN_SECONDS, _RESCAN_BYTES = 0.5, 32 << 20


def usable() -> int:
    room = host.available_memory()
    return room - min(_RESERVE, room // 4)


class MemoryWatch:
    """The memory of every process under a keeper, above a baseline."""

    def __init__(self, keeper: int) -> None:
        self._keeper = psutil.Process(keeper)
        self._processes: list[psutil.Process] = []
        self._baseline = self._start = self._peak = self._floor = self._unexplained = 0
        self._scanned = 0.0
        #: Whether the worker has had processes of its own since `begin`.
        self.had_children = False

    def set_baseline(self) -> None:
        """What the worker holds now, its interpreter and libraries, does not count against a limit."""
        self._baseline = self._scan()

    def begin(self) -> None:
        self.had_children = False
        self._start = self._peak = self._scan()
        self._floor = psutil.virtual_memory().available - usable()

    @property
    def peak(self) -> int:
        """The most that was seen since `begin`, above what was held then."""
        return self._peak - self._start

    def held_over(self) -> int:
        return self._scan() - self._baseline

    def check(self, limit: int | None) -> None:
        available, used = psutil.virtual_memory().available, self._resident()
        if time.monotonic() > self._scanned + _RESCAN_SECONDS or available + used < self._unexplained - _RESCAN_BYTES:
            used = self._scan()
        if len(self._processes) > 1 and limit is not None and used - self._baseline > limit:
            used = self._proportional()  # forked children count the pages that they share once each
        self._peak = max(self._peak, used)
        if limit is not None and used - self._baseline > limit:
            raise over_limit(used - self._baseline, limit)
        if available < self._floor and used - self._start > _RESCAN_BYTES:
            raise Failure("oom", f"the machine had no more memory to give, at {text.size(self.peak)}", self.peak)

    def _scan(self) -> int:
        with suppress(psutil.Error):
            self._processes = self._keeper.children(recursive=True)
        self.had_children |= len(self._processes) > 1
        used = self._resident()
        self._scanned, self._unexplained = time.monotonic(), psutil.virtual_memory().available + used
        return used

    def _resident(self) -> int:
        total = 0
        for process in self._processes:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _proportional(self) -> int:
        total = 0
        for process in self._processes:
            with suppress(psutil.Error):
                info = process.memory_full_info()
                total += getattr(info, "pss", info.uss)
        return total


def over_limit(used: int, limit: int) -> Failure:
    return Failure("oom", f"reached {text.size(used)}, over the RAM limit of {text.size(limit)}", used)


def warm(size: int, threads: int) -> None:
    """Touch this much memory and free it again.

    A virtual machine hands idle memory back to its host, and may then take seconds a gigabyte to get it again. That
    would fall on the first call of any backend that copies its input, and could time it out.
    """
    touched(size, threads)


def touched(size: int, threads: int) -> Floats:
    words = np.empty(-(-size // 8))
    pieces = np.array_split(words, threads)
    in_parallel(lambda i: pieces[i][::512].fill(1), range(threads), threads)
    return words


def trim() -> None:
    """Give freed memory back, so that using it again shows as growth."""
    with suppress(AttributeError):  # glibc's
        ctypes.CDLL(None).malloc_trim(0)


class OwnPeak:
    """This process's high-water mark from now on. Unlike `ru_maxrss`, it is not inherited and can be reset."""

    def __init__(self) -> None:
        self._start, self._exact = psutil.Process().memory_info().rss, False
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            self._exact = True

    def bytes(self) -> int:
        mark = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()) if self._exact else None
        return max(0, (int(mark[1]) * 1024 if mark else psutil.Process().memory_info().rss) - self._start)
