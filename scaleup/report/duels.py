"""Two runs side by side: who wins on each, and by what ratio, on the problems that they share."""

from collections.abc import Iterator

from scaleup import text
from scaleup.records.problem import Problem
from scaleup.report.curves import Curve, Panels, fastest
from scaleup.report.ranking import ratio


def headings(first: str, second: str) -> tuple[str, ...]:
    return "rows", f"fastest in {first}", f"fastest in {second}", "which is faster"


def duels(panels: Panels, first: int, second: int) -> Iterator[tuple[Problem, list[tuple[str, ...]]]]:
    """For each panel that both runs have, a row for each size at which both have a right and quiet time."""
    for panel, curves in panels.items():
        sides = [[curve for curve in curves if curve.run_index == run and curve.is_linear] for run in (first, second)]
        shared = set.intersection(*({n for curve in side for n in curve.quiet} for side in sides))
        if shared:
            yield panel, [_row(fastest(sides[0], n), fastest(sides[1], n), n) for n in sorted(shared)]


def _row(first: list[Curve], second: list[Curve], n: int) -> tuple[str, ...]:
    faster, slower = sorted((first[0], second[0]), key=lambda curve: curve.times[n])
    verdict = "a tie"
    if faster.correct[n].clearly_beats(slower.correct[n]):
        verdict = f"{faster.run_name}, by {ratio(slower.times[n] / faster.times[n])}"
    return text.rows(n), _winners(first, n), _winners(second, n), verdict


def _winners(curves: list[Curve], n: int) -> str:
    ties = f" (and {len(curves) - 1} tied)" if len(curves) > 1 else ""
    return f"{curves[0].name}{ties}, {text.seconds(curves[0].times[n])}"
