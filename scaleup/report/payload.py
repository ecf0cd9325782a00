"""What the page's script gets: curves, ranks, ties and forecasts, all worked out already, as plain values."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

from scaleup import text
from scaleup.records.model import Cell, Run
from scaleup.records.problem import Problem
from scaleup.report import advice, duels, ranking, styles
from scaleup.report.curves import Curve, Panels, fastest, floors_of, run_names

Json: TypeAlias = dict[str, object]

#: In the order in which a choice narrows the next.
AXES = ("task", "pattern", "input", "dtype", "threads", "condition", "groups")
CELL_HEADINGS = (
    "backend",
    "rows",
    "status",
    "time",
    "+/-",
    "first call",
    "cores",
    "digits",
    "memory",
    "floor",
    "notes",
)
#: The plot opens with about this many curves: the fastest, and these, which most readers know.
_SHOWN_AT_FIRST, _FAMILIAR = 8, ("numpy-lstsq", "sklearn", "statsmodels")
#: matplotlib's markers, as plotly calls them.
_SYMBOLS = {"o": "circle", "s": "square", "D": "diamond", "d": "diamond-tall", "^": "triangle-up", "v": "triangle-down"}
_SYMBOLS |= {"<": "triangle-left", ">": "triangle-right", "P": "cross", "X": "x", "*": "star", "h": "hexagon"}


def payload(runs: Sequence[Run], panels: Panels) -> Json:
    names, places = run_names(runs), {panel: index for index, panel in enumerate(panels)}
    codes: dict[str, int] = {}
    scenarios = [
        {"axes": _axes(scenario), "candidates": [_candidate(candidate, codes) for candidate in candidates]}
        for scenario, candidates in advice.candidates(runs, panels).items()
    ]
    return {
        "axes": AXES,
        "runs": [_run(run, name, index) for index, (run, name) in enumerate(zip(runs, names, strict=True))],
        "panels": [_panel(panel, curves) for panel, curves in panels.items()],
        "scenarios": scenarios,
        "codes": list(codes),
        "duels": {
            f"{first} {second}": {
                "headings": duels.headings(names[first], names[second]),
                "rows": {places[panel]: rows for panel, rows in duels.duels(panels, first, second)},
            }
            for first, second in combinations(range(len(runs)), 2)
        },
        "headings": {"ranked": ranking.HEADINGS, "apart": ranking.APART_HEADINGS, "cells": CELL_HEADINGS},
    }


def _colours(colour: str) -> Json:
    return {"light": colour, "dark": styles.on_dark(colour)}


def _run(run: Run, name: str, index: int) -> Json:
    return {"name": name, "memory": run.machine.memory_gib * 2**30, "colours": _colours(styles.colour_of_run(index))}


def _axes(panel: Problem) -> dict[str, str]:
    values = {axis: getattr(panel, axis) for axis in AXES}
    return {
        axis: f"{value:g}" if isinstance(value, float) else text.printable(str(value or ""))
        for axis, value in values.items()
    }


def _candidate(candidate: advice.Candidate, codes: dict[str, int]) -> Json:
    lines = [
        {
            "features": line.features,
            "measured": line.measured,
            "knots": [[round(v, 5) for v in knot] for knot in line.knots],
        }
        for line in candidate.surface.lines
    ]
    curve, code = candidate.curve, codes.setdefault(candidate.code, len(codes))
    return {"label": curve.label, "run": curve.run_index, "lines": lines, "code": code, "note": curve.info.note}


def _panel(panel: Problem, curves: Sequence[Curve]) -> Json:
    sizes = sorted({cell.n for curve in curves for cell in curve.cells})
    size = ranking.usual_size(curves) or sizes[-1]
    rankings = {n: ranking.ranking(curves, n) for n in sizes}
    return {
        "axes": _axes(panel),
        "features": panel.features,
        "description": panel.description,
        "size": size,
        "rankings": [
            {
                "n": n,
                "rows": text.rows(n),
                "ranked": [(row.curve.run_index, row.entries) for row in ranked],
                "apart": [(row.curve.run_index, row.entries) for row in apart],
            }
            for n, (ranked, apart) in rankings.items()
        ],
        "shown": _shown_at_first(rankings[size], len({curve.run_index for curve in curves}), _winners(curves)),
        "curves": [_curve(curve) for curve in curves],
        "floors": [
            {"name": name, "run": run, "times": list(times.items())} for (name, run), times in floors_of(curves).items()
        ],
    }


def _winners(curves: Sequence[Curve]) -> list[str]:
    """At any size."""
    linear = [curve for curve in curves if curve.is_linear]
    return [fastest(linear, n)[0].name for n in sorted({n for curve in linear for n in curve.quiet}, reverse=True)]


def _shown_at_first(at_usual_size: ranking.Ranking, runs: int, winners: list[str]) -> list[str]:
    ranked = [row.curve.name for rows in at_usual_size for row in rows if row.curve.times]
    names = list(dict.fromkeys(winners + ranked))
    room = max(1, _SHOWN_AT_FIRST // runs)
    familiar = (
        [name for name in _FAMILIAR if name in names[room - len(_FAMILIAR) :]] if room > 2 * len(_FAMILIAR) else []
    )
    return [*[name for name in names if name not in familiar][: room - len(familiar)], *familiar]


def _curve(curve: Curve) -> Json:
    style = styles.style_of(replace(curve, run_index=0))
    return {
        "name": curve.name,
        "label": curve.label,
        "run": curve.run_index,
        "colours": _colours(style["color"]),
        "symbol": _SYMBOLS.get(style["marker"], "pentagon"),
        "width": style["linewidth"] + 0.4,
        "dashed": style["linestyle"] == "--",
        "growth": curve.exponent,
        "cells": [_cell(cell) for cell in curve.cells],
    }


def _cell(cell: Cell) -> Json:
    """`shown` has its entries under `CELL_HEADINGS`, after the first."""
    notes = [cell.reason, *(f"{key}: {value}" for key, value in cell.details.items())]
    memory = cell.needed_bytes
    shown = [
        (text.rows(cell.n), cell.n),
        (cell.status, None),
        _seconds(cell.seconds),
        (ranking.spread(cell), None),
        _seconds(cell.first_call_seconds),
        ("" if cell.cores is None else f"{cell.cores:.1f}", cell.cores),
        (ranking.accuracy(cell), cell.digits),
        ("" if memory is None else text.size(memory), memory),
        _seconds(cell.floor_seconds),
        (text.printable("; ".join(filter(None, notes))), None),
    ]
    numbers = {name: getattr(cell, name) for name in ("n", "seconds", "low", "high", "digits", "disturbed", "status")}
    return numbers | {"floor": cell.floor_seconds, "memory": memory, "shown": shown}


def _seconds(value: float | None) -> tuple[str, float | None]:
    return "" if value is None else text.seconds(value), value
