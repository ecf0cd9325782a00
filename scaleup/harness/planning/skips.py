"""Decide whether a cell is worth trying: from what its backend takes, and from its curve's smaller cells."""

import math
from collections.abc import Sequence
from dataclasses import replace

from scaleup import text
from scaleup.records.model import BackendInfo, Cell, Settings, TaskInfo

#: A cell is skipped only when it is predicted to pass a limit by this factor. A nearer case is tried.
_TIME_MARGIN, _MEMORY_MARGIN = 1.5, 1.1
#: Memory below this is start-up and allocator noise, and says nothing about growth.
_MEMORY_NOISE = 64 << 20
#: A failure where even linear growth would have used less than this share of the limit was not caused by size.
_FLUKE = 0.1


def screened(cell: Cell, backend: BackendInfo, task: TaskInfo, settings: Settings) -> Cell:
    """The cell, marked if its backend cannot take it."""
    if backend.obstacle:
        return replace(cell, status=backend.obstacle_status, reason=backend.obstacle)
    if not backend.solves(task):
        return cell.skipped("shape", f"does not solve the task {task.name}")
    if backend.max_features and cell.features > backend.max_features:
        return cell.skipped("shape", f"takes at most {text.counted(backend.max_features, 'feature')}")
    if cell.dtype not in backend.dtypes:
        return cell.skipped("shape", f"does not take {cell.dtype}")
    if cell.input != "c" and (cell.placement == "device" or backend.runs_on == "dask"):
        return cell.skipped("shape", "its data is put in place before the clock starts, so its input is always c")
    if backend.has_prepare and not backend.takes(cell):
        return cell.skipped("shape", f"it prepares arrays untimed, so it cannot be timed from {cell.input}")
    if backend.cluster and 0 < backend.cluster["memory_bytes"] < cell.data_bytes:
        return _too_large(cell, "the cluster's memory", backend.cluster["memory_bytes"])
    if cell.placement == "device" and settings.gpu_limit and settings.gpu_limit < cell.data_bytes:
        return _too_large(cell, "the GPU limit", settings.gpu_limit)
    return cell


def forecast(cell: Cell, curve: Sequence[Cell], time_limit: float, ram_limit: int, data_in_ram: bool = True) -> Cell:
    """The cell with its predictions, marked as skipped if it clearly cannot fit. Disturbed cells predict no time."""
    smaller = sorted((other for other in curve if other.n < cell.n), key=lambda other: other.n)
    quiet = [other for other in smaller if not other.disturbed]
    seconds = _seconds(quiet, cell.n)
    memory = _memory(smaller, cell.n)
    if data_in_ram:
        memory = max(memory, cell.data_bytes)
    cell = replace(cell, predicted_seconds=seconds, predicted_bytes=memory)

    if data_in_ram and cell.data_bytes > ram_limit:
        return _too_large(cell, "the RAM limit", ram_limit)
    if memory > _MEMORY_MARGIN * ram_limit:
        reason = f"predicted to need {text.size(memory)}, over the RAM limit of {text.size(ram_limit)}"
        return cell.skipped("memory", reason)
    if seconds and seconds > _TIME_MARGIN * time_limit:
        reason = f"predicted to take {text.seconds(seconds)}, over the time limit of {text.seconds(time_limit)}"
        return cell.skipped("time", reason)
    failed = _lasting_failure(smaller, time_limit, ram_limit)
    if failed and failed.status == "timeout":
        return cell.skipped("time", f"out of time at {text.rows(failed.n)} rows")
    if failed:
        return cell.skipped("memory", f"out of memory at {text.rows(failed.n)} rows")
    return cell


def _too_large(cell: Cell, what: str, room: int) -> Cell:
    return cell.skipped("memory", f"the data is {text.size(cell.data_bytes)}, over {what} of {text.size(room)}")


def _seconds(smaller: Sequence[Cell], n: int) -> float | None:
    """A power law through the last two timings. It is capped at linear, because a cache cliff looks steeper."""
    points = [(cell.n, cell.seconds) for cell in smaller if cell.seconds]
    if len(points) < 2:
        return None
    (earlier_n, earlier_seconds), (last_n, last_seconds) = points[-2:]
    exponent = math.log(last_seconds / earlier_seconds) / math.log(last_n / earlier_n)
    return float(last_seconds * (n / last_n) ** min(max(exponent, 0), 1))


def _memory(smaller: Sequence[Cell], n: int) -> int:
    """A straight line through the last two peaks."""
    points = [(cell.n, cell.peak_ram_bytes or 0) for cell in smaller if cell.seconds]
    if len(points) < 2:
        return 0
    (earlier_n, earlier_peak), (last_n, last_peak) = points[-2:]
    growth = last_peak - earlier_peak
    return last_peak + growth * (n - last_n) // (last_n - earlier_n) if growth > _MEMORY_NOISE else 0


def _lasting_failure(smaller: Sequence[Cell], time_limit: float, ram_limit: int) -> Cell | None:
    """A limit that the curve has met since its last timing, unless it did so once and against all expectation."""
    last = next((cell for cell in reversed(smaller) if cell.seconds), None)
    since = [cell for cell in smaller if not cell.disturbed and (last is None or cell.n > last.n)]
    failures = [cell for cell in since if cell.status in ("timeout", "oom")]
    if last and len(failures) == 1:
        if failures[0].status == "timeout":
            share_of_limit = 0 if last.disturbed else (last.seconds or 0) / time_limit
        else:
            share_of_limit = max((last.peak_ram_bytes or 0) - _MEMORY_NOISE, last.data_bytes) / ram_limit
        if share_of_limit * failures[0].n / last.n < _FLUKE:
            return None
    return failures[-1] if failures else None
