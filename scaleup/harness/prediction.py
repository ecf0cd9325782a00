"""Decide from a curve's smaller cells whether the next one is worth trying."""

import math
from collections.abc import Sequence
from dataclasses import replace

from scaleup import text
from scaleup.records.model import Cell

#: A cell is skipped only when it is predicted to pass a limit by this factor. A nearer case is tried.
_TIME_MARGIN, _MEMORY_MARGIN = 1.5, 1.1
#: Memory below this is start-up and allocator noise, and says nothing about growth.
_MEMORY_NOISE = 64 << 20
#: A failure where even linear growth would have used less than this share of the limit was not caused by size.
_FLUKE = 0.1


def forecast(cell: Cell, smaller: Sequence[Cell], time_limit: float, ram_limit: int, data_in_ram: bool = True) -> Cell:
    """The cell with its predictions, marked as skipped if it clearly cannot fit. `smaller` is in order of size."""
    timed = [other for other in smaller if other.seconds]
    memory = max(cell.data_bytes * data_in_ram, _memory(timed, cell.n))
    cell = replace(cell, predicted_seconds=_seconds(timed, cell.n), predicted_bytes=memory)
    if data_in_ram and cell.data_bytes > ram_limit:
        reason = f"the data is {text.size(cell.data_bytes)}, over the RAM limit of {text.size(ram_limit)}"
    elif memory > _MEMORY_MARGIN * ram_limit:
        reason = f"predicted to need {text.size(memory)}, over the RAM limit of {text.size(ram_limit)}"
    elif (seconds := cell.predicted_seconds) and seconds > _TIME_MARGIN * time_limit:
        reason = f"predicted to take {text.seconds(seconds)}, over the time limit of {text.seconds(time_limit)}"
    elif failed := _lasting_failure(smaller, timed, time_limit, ram_limit):
        reason = f"{'out of time' if failed.status == 'timeout' else 'out of memory'} at {text.rows(failed.n)} rows"
    else:
        return cell
    return replace(cell, status="skipped", reason=reason)


def _seconds(timed: Sequence[Cell], n: int) -> float | None:
    """A power law through the last two cells. It is capped at linear, because a cache cliff looks steeper."""
    if len(timed) < 2:
        return None
    a, b = timed[-2:]
    assert a.seconds and b.seconds
    exponent = min(max(math.log(b.seconds / a.seconds) / math.log(b.n / a.n), 0), 1)
    return float(b.seconds * (n / b.n) ** exponent)


def _memory(timed: Sequence[Cell], n: int) -> int:
    if len(timed) < 2:
        return 0
    a, b = timed[-2:]
    growth = (b.peak_ram_bytes or 0) - (a.peak_ram_bytes or 0)
    return (b.peak_ram_bytes or 0) + growth * (n - b.n) // (b.n - a.n) if growth > _MEMORY_NOISE else 0


def _lasting_failure(smaller: Sequence[Cell], timed: Sequence[Cell], time_limit: float, ram_limit: int) -> Cell | None:
    """A limit that the curve has met since its last timing, unless it did so once and against all expectation."""
    last = timed[-1] if timed else None
    failures = [cell for cell in smaller if cell.status in ("timeout", "oom") and (last is None or cell.n > last.n)]
    if last and len(failures) == 1:
        used = max((last.peak_ram_bytes or 0) - _MEMORY_NOISE, last.data_bytes) / ram_limit
        share = (last.seconds or 0) / time_limit if failures[0].status == "timeout" else used
        if share * failures[0].n / last.n < _FLUKE:
            return None
    return failures[-1] if failures else None
