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
    waits: Mapping[str, float]
    processors: _Processors
    container_used: float
    throttled: float


def reading(family: Family | None = None) -> Reading:
    own = sum(family.each(_processor_seconds)) if family else 0.0
    waits = ChainMap(*family.each(_waits)) if family else ChainMap()
    return Reading(time.monotonic(), time.thread_time(), own, waits, _processors(), *host.quota_use())


def load_between(before: Reading, after: Reading, paused: bool = False) -> Load:
    wall = after.wall - before.wall
    own = max(0.0, after.own - before.own)
    ours = own + after.supervisor - before.supervisor

    waited = sum(max(0.0, seconds - before.waits.get(thread, 0)) for thread, seconds in after.waits.items())
    used_by_others = max(0.0, after.container_used - before.container_used - ours)
    throttled_by_itself = max(0.0, after.throttled - before.throttled - used_by_others)
    waited = max(0.0, waited - throttled_by_itself)

    cores = after.processors
    if not cores.idle:  # some sandboxes count nothing
        return Load(wall, cores.count, own, waited=waited, paused=paused)
    idle = cores.idle - before.processors.idle
    stolen = cores.stolen - before.processors.stolen
    # A short visit spans few ticks, which only bound the others' work. Within those bounds, the waits tell more.
    not_ours = cores.count * wall - ours - stolen
    most = not_ours - max(0.0, idle - cores.resolution)
    least = not_ours - idle - cores.resolution
    foreign = max(0.0, least, min(waited, most))
    return Load(wall, cores.count, own, foreign, waited, max(0.0, stolen - cores.resolution), paused)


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
    children = times.children_user + times.children_system
    if sys.platform == "linux":
        with suppress(OSError):  # the clock that clock_getcpuclockid names, which is finer than a tick
            return children + time.clock_gettime((~process.pid << 3) | 2)
    return children + times.user + times.system


def _waits(process: psutil.Process) -> dict[str, float]:
    waits = {}
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        with suppress(OSError):
            waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits
