"""The main plot: wall clock against rows."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from scaleup import text
from scaleup.records.model import Run
from scaleup.report.curves import Curve, at_first_condition, panels_of, quartiles
from scaleup.report.grid import INK, Grid, draw, log_axis, power_of_ten
from scaleup.report.styles import style_of

_KEYS: dict[str, dict[str, Any]] = {
    "reading the data once": {"color": "#BBBBBB", "linewidth": 5, "solid_capstyle": "butt", "zorder": 1},
    "reading it on the GPU": {"color": "#BBBBBB", "linewidth": 3, "linestyle": (0, (1, 1)), "zorder": 1},
    "sending it to the GPU": {"color": "#BBBBBB", "linewidth": 3, "linestyle": (0, (3, 1)), "zorder": 1},
    "time limit": {"color": INK, "linewidth": 1, "linestyle": (0, (4, 3))},
    "stopped here": {"color": INK, "marker": "x", "markersize": 9, "markeredgewidth": 2, "linestyle": ""},
    "wrong answer": {"color": INK, "marker": "o", "markersize": 8, "markerfacecolor": "none", "linestyle": ""},
}


def plot_scaling(runs: Sequence[Run]) -> Figure:
    """The linear solvers above and the networks below, with the quartiles of each timing as a band."""
    panels = at_first_condition(panels_of(runs))
    everything = [curve for curves in panels.values() for curve in curves]
    cells = [cell for curve in everything for cell in curve.cells]
    networks = any(not curve.is_linear and cell.seconds for curve in everything for cell in curve.cells)
    machines = dict.fromkeys(run.machine.gpu or run.machine.cpu.partition(" (family")[0] for run in runs)
    grid = Grid(f"Time to fit a linear regression, on {' and '.join(machines)}", panels, [4.7, 1.35][: 1 + networks])
    limits, used = sorted({run.settings.time_limit for run in runs}), {"time limit"}
    sizes = [cell.n for cell in cells if cell.status not in ("skipped", "unavailable")] or [cell.n for cell in cells]
    for panel, curves in grid.panels.items():
        for axes, linear in zip(grid.axes[panel], (True, False), strict=False):
            alike = [cell for curve in everything if curve.is_linear == linear for cell in curve.cells]
            times = [time for cell in alike for time in (cell.seconds, linear and cell.floor_seconds) if time]
            log_axis(axes, "x", sizes, "rows" * (linear != networks), power_of_ten)
            name = "wall clock" if linear else "network"
            log_axis(axes, "y", times + limits, name, text.seconds, 9 if linear else 4)
            axes.tick_params(labelbottom=linear != networks)
            for limit in limits:
                axes.axhline(limit, **_KEYS["time limit"])
            for curve in curves:
                if curve.is_linear == linear:
                    used |= _draw_curve(axes, curve)
            if linear:
                used |= _draw_floors(axes, curves)
    keys = {label: style for label, style in _KEYS.items() if label in used}
    return grid.finish(keys, _slowest_first(everything).__getitem__)


def _draw_curve(axes: Any, curve: Curve) -> set[str]:
    colour, used = style_of(curve)["color"], set()
    draw(axes, curve, list(curve.times.items()))
    if len(curve.times) > 1:
        low, high = zip(*map(quartiles, curve.correct.values()), strict=True)
        axes.fill_between(list(curve.times), low, high, color=colour, alpha=0.2, linewidth=0)
    wrong = [(cell.n, cell.seconds) for cell in curve.cells if cell.status == "wrong" and cell.seconds]
    stop = [(curve.last.n, curve.times[curve.last.n])] if curve.last and curve.stop else []
    for key, points in (("wrong answer", wrong), ("stopped here", stop)):
        if points:
            axes.plot(*zip(*points, strict=True), **_KEYS[key] | {"color": colour, "zorder": 5})
            used.add(key)
    return used


def _draw_floors(axes: Any, curves: Sequence[Curve]) -> set[str]:
    floors: dict[tuple[str, int], dict[int, float]] = {}
    for curve in curves:
        for cell in curve.cells:
            read = "reading it on the GPU" if curve.info.on_gpu else "reading the data once"
            for key, seconds in ((read, cell.floor_seconds), ("sending it to the GPU", cell.transfer_seconds)):
                if seconds:
                    points = floors.setdefault((key, curve.run_index), {})
                    points[cell.n] = min(seconds, points.get(cell.n, math.inf))
    for (key, _), points in floors.items():
        single = {"marker": "_", "markersize": 24, "markeredgewidth": 4} if len(points) == 1 else {}
        axes.plot(*zip(*sorted(points.items()), strict=True), **_KEYS[key] | single)
    return {key for key, _ in floors}


def _slowest_first(curves: Sequence[Curve]) -> dict[str, float]:
    """The legend runs in the order of the curves' right ends, from the top down."""
    order = dict.fromkeys((curve.label for curve in curves), math.inf)
    for curve in reversed(curves):
        if curve.last:
            order[curve.label] = -curve.times[curve.last.n] / curve.last.data_bytes if curve.is_linear else 1
    return order
