"""The ranked table of a panel at one size, for the terminal and the page alike."""

from collections.abc import Sequence
from typing import NamedTuple

from scaleup import text
from scaleup.records.model import Cell
from scaleup.report.curves import Curve, fastest

HEADINGS = ("rank", "backend", "time", "+/-", "vs best", "digits", "memory")
APART_HEADINGS = ("not ranked", "last right at", "why")
#: A backend that kept more cores busy than this many for each of its threads has started threads of its own.
_SPARE_CORES = 1.2


class Row(NamedTuple):
    curve: Curve
    entries: tuple[str, ...]


class Ranking(NamedTuple):
    #: Those with a right answer at that size. Ties share a rank; a network and a disturbed cell have none.
    ranked: list[Row]
    apart: list[Row]


def usual_size(curves: Sequence[Curve]) -> int:
    """The largest at which every run has a right answer, or failing that, any. 0 if there is none."""
    runs = {curve.run_index for curve in curves if curve.times}
    sizes = [{n for curve in curves if curve.run_index == run for n in curve.times} for run in runs]
    return max((set.intersection(*sizes) or set.union(*sizes)) if sizes else [0])


def ranking(curves: Sequence[Curve], n: int) -> Ranking:
    best = fastest([curve for curve in curves if curve.is_linear], n)
    present = [curve for curve in curves if n in curve.times]
    present.sort(key=lambda curve: (not curve.is_linear, n not in curve.quiet, curve.times[n]))
    ranked: list[Row] = []
    leader: Cell | None = None
    rank = 0
    for place, curve in enumerate(present, 1):
        cell, seconds = curve.correct[n], curve.times[n]
        if leader is None or leader.clearly_beats(cell):
            leader, rank = cell, place
        shown_rank = "?" if cell.disturbed else str(rank)
        entries = (
            shown_rank if curve.is_linear else "",
            curve.label + _excess_cores(curve),
            text.seconds(seconds),
            spread(cell),
            ratio(seconds / best[0].times[n]) if best and not cell.disturbed else "",
            accuracy(cell),
            "" if cell.needed_bytes is None else text.size(cell.needed_bytes),
        )
        ranked.append(Row(curve, entries))
    absent = sorted((curve for curve in curves if n not in curve.times), key=lambda curve: -_last_before(curve, n))
    return Ranking(ranked, [Row(curve, (curve.label, _last_timing(curve, n), curve.why_absent(n))) for curve in absent])


def _last_before(curve: Curve, n: int) -> int:
    return max((size for size in curve.times if size < n), default=0)


def _last_timing(curve: Curve, n: int) -> str:
    size = _last_before(curve, n)
    return f"{text.rows(size)} rows, {text.seconds(curve.times[size])}" if size else ""


def spread(cell: Cell) -> str:
    """The farther end of a time's interval, or why it has none to speak of."""
    if cell.disturbed:
        return "disturbed"
    if len(cell.samples) == 1:
        return "1 sample"
    if not (cell.seconds and cell.low and cell.high):
        return ""
    return f"{max(cell.high - cell.seconds, cell.seconds - cell.low) / cell.seconds:.0%}"


def ratio(value: float) -> str:
    if value >= 9.95:
        return f"{value:,.0f}x"
    return f"{value:.1f}x" if value >= 0.95 else f"{value:.2g}x"


def accuracy(cell: Cell) -> str:
    if cell.digits is not None:
        return f"{cell.digits:.1f}"
    return "" if cell.error_ratio is None else f"error {cell.error_ratio:.2f}x"


def _excess_cores(curve: Curve) -> str:
    used = [cell.cores for cell in curve.cells if cell.cores and cell.cores > _SPARE_CORES * cell.threads]
    return f" (used {max(used):.1f} cores)" if used else ""
