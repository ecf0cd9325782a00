"""The processors and memory that this process may really use, with container limits respected."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def visible_cpus() -> list[int]:
    """The numbers of the processors that this process may run on."""
    return list(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def cpu_count() -> int:
    return max(1, min([len(visible_cpus()), *map(math.ceil, _quotas().values())]))


def quota_use() -> tuple[float, float]:
    """The processor seconds that this process's container has used, and those that its quota has denied it."""
    group = _tightest_quota()
    if group is None:
        return 0.0, 0.0
    stat = _table(group / "cpu.stat")
    if "usage_usec" in stat:
        return stat["usage_usec"] / 1e6, stat.get("throttled_usec", 0) / 1e6
    return sum(map(int, _words(group / "cpuacct.usage"))) / 1e9, stat.get("throttled_time", 0) / 1e9


@cache
def _tightest_quota() -> Path | None:
    quotas = _quotas()
    return min(quotas, key=quotas.__getitem__, default=None)


def _quotas() -> dict[Path, float]:
    """In processors, for each control group that has one."""
    quotas = {}
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            quotas[group] = int(words[0]) / int(words[1])
    return quotas


@cache
def default_threads() -> int:
    """Every usable processor, or OMP_NUM_THREADS if that is fewer."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(asked)) if asked.isdigit() and int(asked) else cpu_count()


def available_memory() -> int:
    """The bytes that can still be allocated without swapping or meeting a container's limit."""
    import psutil

    room = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        used = _words(group / "memory.current") or _words(group / "memory.usage_in_bytes")
        if limit and used and limit[0].isdigit():
            stat = _table(group / "memory.stat")
            page_cache = sum(stat.get(f"total_{name}", stat.get(name, 0)) for name in ("active_file", "inactive_file"))
            room.append(int(limit[0]) - int(used[0]) + page_cache)
    return int(max(0, min(room)))


def _groups(controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, in version 1 and version 2 hierarchies."""
    for line in _words(_MEMBERSHIP):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            relative = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / group for group in (relative, *relative.parents))


def _table(file: Path) -> dict[str, int]:
    words = _words(file)
    return dict(zip(words[::2], map(int, words[1::2]), strict=False))


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []
