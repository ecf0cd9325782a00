"""The ranked table of a panel, for the terminal and the page alike."""

from collections.abc import Sequence

from scaleup import text
from scaleup.records.model import Cell
from scaleup.report.curves import Curve, fastest

HEADINGS = ("rank", "backend", "rows", "time", "+/-", "vs best", "digits", "memory", "stopped")
#: A backend that kept more cores busy than this many for each of its threads has started threads of its own.
_SPARE_CORES = 1.2


def ranking(curves: Sequence[Curve]) -> list[tuple[str, ...]]:
    """Each backend at the largest n that it got right: the farthest first, then the fastest. Ties share a rank."""
    linear = [curve for curve in curves if curve.is_linear]
    reached = [(curve, curve.last) for curve in curves if curve.last]
    reached.sort(key=lambda pair: (not pair[0].is_linear, -pair[1].n, pair[1].disturbed, pair[1].seconds or 0))
    rows: list[tuple[str, ...]] = []
    leader: Cell | None = None
    rank = 0
    for place, (curve, cell) in enumerate(reached, 1):
        if leader is None or cell.n != leader.n or leader.clearly_beats(cell):
            leader, rank = cell, place
        seconds = curve.times[cell.n]
        best = [] if cell.disturbed else fastest(linear, cell.n)
        shown_rank = "?" if cell.disturbed else str(rank)
        rows.append(
            (
                shown_rank if curve.is_linear else "",
                curve.label + _excess_cores(curve),
                text.rows(cell.n),
                text.seconds(seconds),
                spread(cell),
                ratio(seconds / best[0].times[cell.n]) if best else "",
                _accuracy(cell),
                "" if cell.peak_bytes is None else text.size(cell.peak_bytes),
                curve.why_stopped,
            )
        )
    blanks = [""] * (len(HEADINGS) - 3)
    return rows + [("", curve.label, *blanks, curve.why_stopped) for curve in curves if not curve.last]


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


def _accuracy(cell: Cell) -> str:
    if cell.digits is not None:
        return f"{cell.digits:.1f}"
    return "" if cell.error_ratio is None else f"error {cell.error_ratio:.2f}x"


def _excess_cores(curve: Curve) -> str:
    used = [cell.cores for cell in curve.cells if cell.cores and cell.cores > _SPARE_CORES * cell.threads]
    return f" (used {max(used):.1f} cores)" if used else ""
