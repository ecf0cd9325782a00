"""A worker's resident memory, polled from outside.

Address-space limits would not do: CUDA and BLAS reserve many gigabytes that they never touch.
"""

import time

import psutil

from scaleup import host, text
from scaleup.harness.messages import Failure
from scaleup.harness.supervising.family import Family

#: What is left to the rest of the machine, whatever the limit says. A worker can touch less than this between polls.
_RESERVE = 512 << 20
#: A worker's children are looked for this often, or when this much memory goes missing.
_RESCAN_SECONDS, _RESCAN_BYTES = 0.1, 32 << 20


class MachineFull(Failure):
    """The machine ran out of memory before the worker reached its limit."""


def usable() -> int:
    room = host.available_memory()
    return room - min(_RESERVE, room // 4)


def over_limit(used: int, limit: int) -> Failure:
    return Failure("oom", f"reached {text.size(used)}, over the RAM limit of {text.size(limit)}", used)


class MemoryWatch:
    def __init__(self, family: Family) -> None:
        self._family = family
        self._baseline = self._private_baseline = self._start = self._peak = 0
        self._least_available = self._unexplained = self._before_request = 0
        self._scanned = 0.0
        #: Whether the worker has had processes of its own since `begin_cell`.
        self.had_children = False

    def set_baseline(self) -> None:
        """What the worker holds now, its interpreter and libraries, does not count against a limit."""
        self._baseline = self._scan()
        self._private_baseline = self.private()

    def begin_cell(self) -> None:
        self.had_children = False
        self._start = self._peak = self._scan()

    def begin_request(self) -> None:
        self._before_request = self._scan()
        self._least_available = psutil.virtual_memory().available - usable()

    @property
    def peak(self) -> int:
        """The most that was seen since `begin_cell`, above what was held then."""
        return self._peak - self._start

    def private(self) -> int:
        """What ending the worker would free: its memory without the shared data and the libraries' code."""
        infos = self._family.each(psutil.Process.memory_info)
        return sum(info.rss - getattr(info, "shared", 0) for info in infos)

    def held_over(self) -> int:
        return self.private() - self._private_baseline

    def check(self, limit: int | None, shared_bytes: int) -> None:
        available, used = psutil.virtual_memory().available, self._resident()
        has_gone_missing = available + used < self._unexplained - _RESCAN_BYTES
        if has_gone_missing or time.monotonic() > self._scanned + _RESCAN_SECONDS:
            used = self._scan()
        if len(self._family.members) > 1 and limit is not None and used - self._baseline > limit:
            used = self._counted_once(shared_bytes)
        self._peak = max(self._peak, used)
        if limit is not None and used - self._baseline > limit:
            raise over_limit(used - self._baseline, limit)
        if available < self._least_available and used - self._before_request > _RESCAN_BYTES:
            raise MachineFull("oom", f"the machine had no more memory to give, at {text.size(self.peak)}", self.peak)

    def _scan(self) -> int:
        self._family.scan()
        self.had_children |= len(self._family.members) > 1
        used = self._resident()
        self._scanned = time.monotonic()
        self._unexplained = psutil.virtual_memory().available + used
        return used

    def _resident(self) -> int:
        return sum(info.rss for info in self._family.each(psutil.Process.memory_info))

    def _counted_once(self, shared_bytes: int) -> int:
        """Forked children share pages. The data counts in full, although other workers map it too."""
        infos = self._family.each(psutil.Process.memory_full_info)
        proportional = sum(getattr(info, "pss", info.uss) for info in infos)
        return max(proportional, sum(info.uss for info in infos) + shared_bytes)
