"""Read what the processors have done: for a worker, and for everything else."""

import sys
import time
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from scaleup import host
from scaleup.harness.planning.interference import Load
from scaleup.harness.supervising.family import Family

#: The system counts idle and stolen time in steps of this.
_TICK = 0.01


@dataclass(frozen=True)
class _Processors:
    """Seconds since the system started, summed over the cores that the sweep may use."""

    count: int
    idle: float
    stolen: float
    resolution: float


@dataclass(frozen=True)
class Reading:
    """Running totals, in seconds."""

    wall: float
    supervisor: float
    own: float
    #: How long each of the worker's threads has waited for a core.
    waits: Mapping[int, float]
    #: For each other process that can be seen from here, the supervisor included.
    others: Mapping[int, float]
    processors: _Processors
    container_used: float
    throttled: float


def reading(family: Family | None = None) -> Reading:
    own = sum(family.each(_processor_seconds)) if family else 0.0
    waits = ChainMap(*family.each(_waits)) if family else ChainMap()
    members = {process.pid for process in family.members} if family else set()
    others = {pid: _clock(pid) for pid in psutil.pids() if pid not in members}
    return Reading(time.monotonic(), time.thread_time(), own, waits, others, _processors(), *host.quota_use())


def load_between(before: Reading, after: Reading, paused: bool = False) -> Load:
    wall = after.wall - before.wall
    own = max(0.0, after.own - before.own)
    supervising = after.supervisor - before.supervisor
    ours = own + supervising

    waited = _growth(before.waits, after.waits)
    used_by_others = max(0.0, after.container_used - before.container_used - ours)
    throttled_by_itself = max(0.0, after.throttled - before.throttled - used_by_others)
    waited = max(0.0, waited - throttled_by_itself)

    seen = max(0.0, _growth(before.others, after.others) - supervising)
    cores = after.processors
    if not cores.idle:  # some sandboxes keep no totals
        return Load(wall, cores.count, own, seen, waited, paused=paused)
    idle = cores.idle - before.processors.idle
    stolen = cores.stolen - before.processors.stolen
    # The totals cover other containers too, but a short visit spans few ticks. So they only bound what was seen.
    not_ours = cores.count * wall - ours - stolen
    most = not_ours - max(0.0, idle - cores.resolution)
    least = not_ours - idle - cores.resolution
    foreign = max(0.0, least, min(seen, most))
    return Load(wall, cores.count, own, foreign, waited, max(0.0, stolen - cores.resolution), paused)


def _growth(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    return sum(max(0.0, seconds - before.get(key, 0)) for key, seconds in after.items())


def _processors() -> _Processors:
    visible = host.visible_cpus()
    if sys.platform == "linux" and len(visible) == psutil.cpu_count():  # their sum is rounded only once
        times = [psutil.cpu_times()]
    else:
        times = [found for number, found in enumerate(psutil.cpu_times(percpu=True)) if number in visible]
    idle = sum(found.idle + getattr(found, "iowait", 0) for found in times)
    stolen = sum(getattr(found, "steal", 0) for found in times)
    return _Processors(len(visible), idle, stolen, _TICK * len(times))


def _processor_seconds(process: psutil.Process) -> float:
    """With those of its children that have ended."""
    times = process.cpu_times()
    return times.children_user + times.children_system + (_clock(process.pid) or times.user + times.system)


def _clock(pid: int) -> float:
    """A process's processor time, more finely than in ticks. 0 where that cannot be read."""
    if sys.platform == "linux":
        with suppress(OSError):
            return time.clock_gettime((~pid << 3) | 2)  # the clock that clock_getcpuclockid names
    return 0.0


def _waits(process: psutil.Process) -> dict[int, float]:
    waits = {}
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        with suppress(OSError):
            waits[int(thread.name)] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits
