"""What a cell's floors, its score and a probe of its backend say about it."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from scaleup import text
from scaleup.harness.messages import Failure, Floors
from scaleup.records.model import Cell
from scaleup.tasks.scoring import Score

#: A GPU's floor is a library's reduction, not the hardware's limit, and on little data it is mostly latency. So a
#: timing is impossible only if it is under this share of a floor that is at least this long.
_IMPOSSIBLE_SHARE, _RELIABLE_FLOOR_SECONDS = 0.7, 2e-4
#: An answer that loses this many digits when the data is altered does not belong to the altered data.
_DIGITS_LOST = 1.5


def with_floors(cell: Cell, floors: Sequence[Floors], on_gpu: bool) -> Cell:
    if not floors:
        return cell
    read = statistics.median(floor.read for floor in floors)
    transfers = [floor.transfer for floor in floors if floor.transfer]
    transfer = statistics.median(transfers) if transfers else None
    arithmetic = min(floor.arithmetic for floor in floors)
    cell = replace(cell, floor_seconds=max(read, arithmetic), read_seconds=read, transfer_seconds=transfer)
    least = transfer or read
    if on_gpu and cell.seconds and least > _RELIABLE_FLOOR_SECONDS and cell.seconds < _IMPOSSIBLE_SHARE * least:
        reason = f"{text.seconds(cell.seconds)} beats the floor of {text.seconds(least)}: the clock missed some work"
        return replace(cell, status="error", reason=reason, seconds=None, low=None, high=None)
    return cell


def with_score(cell: Cell, score: Score) -> Cell:
    cell = replace(cell, digits=score.digits, error_ratio=score.error_ratio)
    return replace(cell, status="wrong", reason=score.fault) if score.fault else cell


def failed(cell: Cell, failure: Failure) -> Cell:
    return replace(cell, status=failure.status, reason=failure.reason, peak_ram_bytes=failure.peak_bytes)


def without_an_answer(cell: Cell) -> Cell:
    return cell.skipped(
        "no answer", "these rows have no one exact answer: a column is constant, dependent or too large"
    )


def is_stale(usual: Score, if_altered: Score | None) -> bool:
    """Whether an answer that did not change with the data should have."""
    if if_altered is None:
        return False
    lost = (usual.digits or 0) - (if_altered.digits or 0)
    return bool(if_altered.fault) or lost >= _DIGITS_LOST
