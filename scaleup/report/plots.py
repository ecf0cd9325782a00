"""The report's other plots."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from matplotlib.figure import Figure

from scaleup import text
from scaleup.records.model import Cell
from scaleup.records.problem import Problem
from scaleup.report.curves import Panels, at_first_condition
from scaleup.report.grid import INK, Grid, draw, log_axis, power_of_ten
from scaleup.report.styles import style_of

_HEIGHT = [3.6]


def other_plots(panels: Panels) -> Iterator[tuple[str, str, Figure]]:
    """A title, a caption and the figure, for each plot that has something to show."""
    timed = at_first_condition(panels)
    if not any(cell.seconds for curves in panels.values() for curve in curves for cell in curve.cells):
        return
    if len(timed) < len(panels):
        caption = "At the largest size. Normal equations lose two digits a decade, QR and SVD one."
        yield "Digits against the condition number", caption, _against_condition(panels)
    heading, caption = "Throughput", "The floor, as a share of each fit's time. Disturbed cells are left out."
    yield heading, caption, _against_rows(heading, timed, _share_of_floor, "share of the floor", _percent)
    heading, caption = "Peak memory", "The data and the fit: RAM, or the GPU's memory where that is more."
    yield heading, caption, _against_rows(heading, timed, _memory, "peak memory", text.size)
    caption = "Each backend at the largest size that three quarters of them fitted. The top left is best."
    yield "Digits against time", caption, _digits_against_time(timed)
    if any(curve.exponent is not None for curves in timed.values() for curve in curves):
        caption = "The exponent of time against rows over each curve's last two decades. 1 is linear."
        yield "Growth", caption, _exponents(timed)


def _share_of_floor(cell: Cell) -> float | None:
    return cell.floor_seconds / cell.seconds if cell.floor_seconds and cell.seconds and not cell.disturbed else None


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _memory(cell: Cell) -> float | None:
    """Little data fits in memory that the worker already had, and is counted all the same."""
    return None if cell.peak_bytes is None else max(cell.peak_bytes, cell.data_bytes)


def _against_rows(
    heading: str, panels: Panels, value: Callable[[Cell], float | None], name: str, label: Callable[[float], str]
) -> Figure:
    grid = Grid(heading, panels, _HEIGHT)
    for panel, curves in grid.panels.items():
        (axes,) = grid.axes[panel]
        series = [[(n, y) for n, cell in curve.correct.items() if (y := value(cell))] for curve in curves]
        log_axis(axes, "x", [n for points in series for n, _ in points], "rows", power_of_ten)
        log_axis(axes, "y", [y for points in series for _, y in points], name, label)
        for curve, points in zip(curves, series, strict=True):
            draw(axes, curve, points)
    return grid.finish()


def _digits_against_time(panels: Panels) -> Figure:
    linear = {panel: [curve for curve in curves if curve.is_linear] for panel, curves in panels.items()}
    grid = Grid("Digits against time", linear, _HEIGHT)
    for panel, curves in grid.panels.items():
        (axes,) = grid.axes[panel]
        scored = [
            {c.n: (c.seconds, c.digits) for c in curve.cells if c.seconds and c.digits is not None} for curve in curves
        ]
        reached = Counter(n for points in scored for n in points)
        n = max((n for n in reached if reached[n] >= 0.75 * max(reached.values())), default=0)
        name = f"wall clock at {text.rows(n)} rows" if n else "wall clock"
        log_axis(axes, "x", [points[n][0] for points in scored if n in points], name, text.seconds, 6)
        axes.set(ylim=(-0.5, 16.8), yticks=range(0, 17, 4), ylabel="correct digits")
        for curve, points in zip(curves, scored, strict=True):
            draw(axes, curve, [points[n]] if n in points else [], markersize=9)
    return grid.finish()


def _against_condition(panels: Panels) -> Figure:
    merged: Panels = defaultdict(list)
    points: dict[tuple[Problem, str], list[tuple[float, float]]] = defaultdict(list)
    for panel, curves in panels.items():
        shared = replace(panel, condition=None)
        for curve in curves:
            scored = [cell for cell in curve.cells if cell.digits is not None]
            if panel.condition and scored:
                if not points[shared, curve.label]:
                    merged[shared].append(replace(curve, cells=scored))
                points[shared, curve.label].append((panel.condition, scored[-1].digits or 0.0))
    grid = Grid("Digits against the condition number", merged, _HEIGHT)
    for panel, curves in grid.panels.items():
        (axes,) = grid.axes[panel]
        log_axis(axes, "x", [p.condition for p in panels if p.condition], "condition number", power_of_ten, 13)
        axes.set(ylim=(-0.5, 16.8), yticks=range(0, 17, 4), ylabel="correct digits")
        for curve in curves:
            draw(axes, curve, points[panel, curve.label])
    return grid.finish()


def _exponents(panels: Panels) -> Figure:
    grid = Grid("Growth", panels, [2.6])
    for panel, curves in grid.panels.items():
        (axes,) = grid.axes[panel]
        fitted = sorted(((c.exponent, c) for c in curves if c.exponent is not None), key=lambda pair: pair[0])
        for place, (exponent, curve) in enumerate(fitted):
            axes.plot([place, place], [0, exponent], color=style_of(curve)["color"], linewidth=1)
            draw(axes, curve, [(place, exponent)], markersize=9)
            axes.annotate(f"{exponent:.2f}", (place, exponent), (0, 8), textcoords="offset points", ha="center", size=8)
        axes.axhline(1, color=INK, linewidth=0.8, linestyle=":")
        axes.set(xticks=[], xlim=(-0.7, len(fitted) - 0.3 + (not fitted)), ylabel="exponent")
        axes.margins(y=0.15)
    return grid.finish()
