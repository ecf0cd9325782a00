"""The processors and memory that this process may really use, with container limits respected."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cpu_count() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [visible]
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(quotas))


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
            words = _words(group / "memory.stat")
            stat = dict(zip(words[::2], map(int, words[1::2]), strict=False))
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


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []
