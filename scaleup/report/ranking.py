"""The ranked table of a panel, for the terminal and the page alike."""

from collections.abc import Sequence

from scaleup import text
from scaleup.report.curves import Curve, clearly_faster, fastest

HEADINGS = ("rank", "backend", "rows", "time", "vs best", "digits", "memory", "stopped")


def ranking(curves: Sequence[Curve]) -> list[tuple[str, ...]]:
    """Each backend at the largest n that it got right: the farthest first, then the fastest. Ties share a rank."""
    linear = [curve for curve in curves if curve.is_linear]
    reached = [(curve, curve.last) for curve in curves if curve.last]
    reached.sort(key=lambda pair: (not pair[0].is_linear, -pair[1].n, pair[1].seconds or 0))
    rows, leader, rank = [], None, 0
    for place, (curve, cell) in enumerate(reached, 1):
        if leader is None or cell.n != leader.n or clearly_faster(leader, cell):
            leader, rank = cell, place
        seconds, best = curve.times[cell.n], fastest(linear, cell.n)
        rows.append(
            (
                str(rank) if curve.is_linear else "",
                curve.label,
                text.rows(cell.n),
                text.seconds(seconds),
                ratio(seconds / best[0].times[cell.n]) if best else "",
                f"{cell.digits:.1f}" if cell.digits is not None else f"error {cell.error_ratio or 0:.2f}x",
                "" if cell.peak_bytes is None else text.size(cell.peak_bytes),
                curve.why_stopped,
            )
        )
    return rows + [("", curve.label, *[""] * 5, curve.why_stopped) for curve in curves if not curve.last]


def ratio(value: float) -> str:
    return f"{value:,.0f}x" if value >= 9.95 else f"{value:.1f}x" if value >= 0.95 else f"{value:.2g}x"
