"""The main plot: wall clock against rows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaleup import text
from scaleup.drawing import Style
from scaleup.records.model import Cell, Run
from scaleup.records.problem import Problem
from scaleup.report.curves import FLOOR, GPU_FLOOR, TRANSFER, Curve, Panels, at_first_condition, floors_of, panels_of
from scaleup.report.grid import INK, Grid, draw, log_axis, power_of_ten
from scaleup.report.notices import was_busy
from scaleup.report.styles import style_of

_LIMIT, _STOP, _WRONG, _DISTURBED = "time limit", "stopped here", "wrong answer", "disturbed"
_KEYS: dict[str, Style] = {
    FLOOR: {"color": "#BBBBBB", "linewidth": 5, "solid_capstyle": "butt", "zorder": 1},
    GPU_FLOOR: {"color": "#BBBBBB", "linewidth": 3, "linestyle": (0, (1, 1)), "zorder": 1},
    TRANSFER: {"color": "#BBBBBB", "linewidth": 3, "linestyle": (0, (3, 1)), "zorder": 1},
    _LIMIT: {"color": INK, "linewidth": 1, "linestyle": (0, (4, 3))},
    _STOP: {"color": INK, "marker": "x", "markersize": 9, "markeredgewidth": 2, "linestyle": ""},
    _WRONG: {"color": INK, "marker": "o", "markersize": 8, "markerfacecolor": "none", "linestyle": ""},
    _DISTURBED: {"color": INK, "marker": "s", "markersize": 11, "markerfacecolor": "none", "linestyle": ""},
}
#: The axis reaches at most this far under the fastest time, to show the floor.
_DEEPEST_FLOOR = 3
#: More runs cannot be told apart by their dashes.
_MOST_OVERLAID = 3
#: In inches.
_SOLVERS_HEIGHT, _NETWORKS_HEIGHT = 4.7, 1.35


@dataclass(frozen=True)
class _PanelOfRun(Problem):
    run: str = ""

    @property
    def description(self) -> str:
        return f"{self.run}: {self.problem.description}"


def plot_scaling(runs: Sequence[Run]) -> Figure:
    """The linear solvers above and the networks below, with each timing's interval as a band."""
    panels = at_first_condition(panels_of(runs))
    if len(runs) > _MOST_OVERLAID:
        panels = _a_panel_for_each_run(panels)
    everything = [curve for curves in panels.values() for curve in curves]
    cells = [cell for curve in everything for cell in curve.cells]
    has_networks = any(not curve.is_linear and cell.seconds for curve in everything for cell in curve.cells)
    heights = [_SOLVERS_HEIGHT, _NETWORKS_HEIGHT] if has_networks else [_SOLVERS_HEIGHT]
    grid = Grid(_heading(runs), panels, heights, has_keys=True)
    limits = sorted({run.settings.time_limit for run in runs})
    used = {_LIMIT}
    sizes = [cell.n for cell in cells if cell.status not in ("skipped", "unavailable")] or [cell.n for cell in cells]
    for panel, curves in grid.panels.items():
        for axes, linear in zip(grid.axes[panel], (True, False), strict=False):
            alike = [cell for curve in everything if curve.is_linear == linear for cell in curve.cells]
            times = [cell.seconds for cell in alike if cell.seconds] + limits
            is_lowest = axes is grid.axes[panel][-1]
            log_axis(axes, "x", sizes, "rows" if is_lowest else "", power_of_ten)
            axes.tick_params(labelbottom=is_lowest)
            if linear:
                lowest = min(times) / _DEEPEST_FLOOR
                floors = [max(cell.floor_seconds, lowest) for cell in alike if cell.floor_seconds]
                log_axis(axes, "y", times + floors, "wall clock", text.seconds)
                used |= _draw_floors(axes, curves)
            else:
                log_axis(axes, "y", times, "network", text.seconds, most=4)
            for limit in limits:
                axes.axhline(limit, **_KEYS[_LIMIT])
            for curve in curves:
                if curve.is_linear == linear:
                    used |= _draw_curve(axes, curve)
    keys = {label: style for label, style in _KEYS.items() if label in used}
    return grid.finish(keys, _slowest_first(everything).__getitem__)


def _a_panel_for_each_run(panels: Panels) -> Panels:
    curves = sorted((curve for own in panels.values() for curve in own), key=lambda curve: curve.run_index)
    apart: Panels = defaultdict(list)
    for curve in curves:
        panel = _PanelOfRun(**vars(curve.cells[0].panel), run=curve.run_name)
        apart[panel].append(replace(curve, run_index=0, run_name=""))
    return apart


def _heading(runs: Sequence[Run]) -> str:
    machines = " and ".join(dict.fromkeys(run.machine.gpu or run.machine.cpu.partition(" (family")[0] for run in runs))
    is_regression = not any(task.origin for run in runs for task in run.tasks)
    what = "Time to fit a linear regression" if is_regression else "Time for one call"
    warning = " (the machine was busy)" if any(map(was_busy, runs)) else ""
    return f"{what}, on {machines}{warning}"


def _draw_curve(axes: Axes, curve: Curve) -> set[str]:
    colour = style_of(curve)["color"]
    draw(axes, curve, list(curve.times.items()))
    if len(curve.times) > 1:
        low = [cell.low or curve.times[n] for n, cell in curve.correct.items()]
        high = [cell.high or curve.times[n] for n, cell in curve.correct.items()]
        axes.fill_between(list(curve.times), low, high, color=colour, alpha=0.2, linewidth=0)
    timed = [cell for cell in curve.cells if cell.seconds]
    marked: dict[str, list[Cell]] = {
        _WRONG: [cell for cell in timed if cell.status == "wrong"],
        _DISTURBED: [cell for cell in timed if cell.disturbed],
        _STOP: [curve.last] if curve.last and curve.stop else [],
    }
    for key, cells in marked.items():
        if cells:
            style: Style = _KEYS[key] | {"color": colour, "zorder": 5}
            axes.plot([cell.n for cell in cells], [cell.seconds or 0 for cell in cells], **style)
    return {key for key, cells in marked.items() if cells}


def _draw_floors(axes: Axes, curves: Sequence[Curve]) -> set[str]:
    floors = floors_of(curves)
    for (key, _), times in floors.items():
        single: Style = {"marker": "_", "markersize": 24, "markeredgewidth": 4} if len(times) == 1 else {}
        axes.plot(list(times), list(times.values()), **_KEYS[key] | single)
    return {key for key, _ in floors}


def _slowest_first(curves: Sequence[Curve]) -> dict[str, float]:
    """The legend runs in the order of the curves' right ends, from the top down."""
    order = dict.fromkeys((curve.label for curve in curves), math.inf)
    for curve in reversed(curves):
        if curve.last:
            order[curve.label] = -curve.times[curve.last.n] / curve.last.data_bytes if curve.is_linear else 1
    return order
