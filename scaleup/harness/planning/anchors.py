"""Tie new cells to a run's older ones: a stored leader is timed again, to see whether the machine still agrees."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from scaleup import text
from scaleup.harness.planning import visits
from scaleup.records.model import TELLING_READ_SECONDS, Cell


def leader(stored: Sequence[Cell], newcomer: Cell, loadable: Collection[str]) -> Cell | None:
    """The fastest at the newcomer's problem, or else at the stored problem that is most like it."""

    def rank(cell: Cell) -> tuple[bool, bool, float, bool, float]:
        distance = abs(math.log(cell.data_bytes / newcomer.data_bytes))
        is_elsewhere = cell.problem != newcomer.problem
        return is_elsewhere, cell.panel != newcomer.panel, distance, cell.placement != "host", cell.seconds or 0

    return min((cell for cell in _trusted(stored) if cell.backend in loadable), key=rank, default=None)


def held_against(newcomer: Cell, stored: Cell, again: Cell | None) -> Cell:
    if not (again and again.seconds and stored.seconds and visits.has_drifted(stored, again)):
        return newcomer
    return _marked(newcomer, stored.backend, stored.seconds, again.seconds)


def held_against_the_floor(newcomer: Cell, stored: Sequence[Cell]) -> Cell:
    """For a run none of whose backends can be loaded again."""
    alike = (cell for cell in _trusted(stored) if cell.problem == newcomer.problem and cell.peak_gpu_bytes is None)
    then, now = next((cell.read_seconds for cell in alike), None), newcomer.read_seconds
    if not (then and now) or newcomer.peak_gpu_bytes is not None:
        return newcomer
    has_moved = min(then, now) > TELLING_READ_SECONDS and visits.is_far_apart(then, now)
    return _marked(newcomer, "reading the data", then, now) if has_moved else newcomer


def _trusted(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.status == "ok" and not cell.disturbed]


def _marked(cell: Cell, what: str, then: float, now: float) -> Cell:
    if not cell.seconds and cell.status != "timeout":
        return cell
    why = f"the machine has changed: {what} took {text.seconds(then)}, and now takes {text.seconds(now)}"
    return replace(cell, disturbed=True, reason=cell.reason or why)
