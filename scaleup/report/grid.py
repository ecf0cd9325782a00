"""A figure of panels with one legend beside them.

It is laid out by hand and has no minor ticks: matplotlib's layout engines and log locators take most of the time of a
large report.
"""

import math
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from scaleup import text
from scaleup.drawing import Style, new_figure
from scaleup.records.problem import Problem
from scaleup.report.curves import Curve, Panels
from scaleup.report.styles import style_of

INK = "#444444"
MOST_PANELS = 24
_MOST_COLUMNS = 4
#: In inches.
_WIDTH, _LEFT, _GAP, _TOP, _TITLE, _BETWEEN, _BOTTOM = 5.0, 0.95, 1.0, 0.5, 0.35, 0.14, 0.6
_LEGEND_LINE, _MOST_KEYS = 0.215, 8
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Grid:
    """A column for each feature count, and a row for each other setting. A panel is a stack of axes."""

    def __init__(self, heading: str, panels: Panels, heights: Sequence[float], has_keys: bool = False) -> None:
        self.panels = dict(list(panels.items())[:MOST_PANELS])
        if len(panels) > MOST_PANELS:
            heading += f" (the first {MOST_PANELS} of {len(panels)} panels)"
        features = len({panel.features for panel in self.panels})
        columns = max(1, min(len(self.panels), 2) if features == 1 else min(features, _MOST_COLUMNS))
        if len(self.panels) > 3 * _MOST_COLUMNS // 2 and _MOST_COLUMNS % columns == 0:
            columns = _MOST_COLUMNS
        rows = max(1, math.ceil(len(self.panels) / columns))
        drawn = [curve for curves in self.panels.values() for curve in curves if any(c.seconds for c in curve.cells)]
        self._entries = {curve.label: style_of(curve) for curve in drawn}
        stack = _TITLE + sum(heights) + _BETWEEN * (len(heights) - 1) + _BOTTOM
        self._legend_at = _LEFT + columns * (_WIDTH + _GAP) - _GAP + 0.15
        width = self._legend_at + 0.8 + 0.085 * max([20, *(min(len(label), 48) for label in self._entries)])
        legend_lines = len(self._entries) + (_MOST_KEYS if has_keys else 1)
        height = _TOP + max(rows * stack, _LEGEND_LINE * legend_lines + _TITLE)
        self.figure = new_figure(width, height, layout=False)
        self.figure.text(
            _LEFT / width, 1 - 0.16 / height, text.plot_label(heading, 160), size=14, weight="bold", va="top"
        )
        self.axes: dict[Problem, list[Axes]] = {}
        for index, panel in enumerate(self.panels):
            row, column = divmod(index, columns)
            left, top = _LEFT + column * (_WIDTH + _GAP), height - _TOP - _TITLE - row * stack
            self.axes[panel] = []
            for tall in heights:
                axes = self.figure.add_axes((left / width, (top - tall) / height, _WIDTH / width, tall / height))
                axes.spines[["top", "right"]].set_visible(False)
                axes.grid(color="#E8E8E8", linewidth=0.8)
                axes.set_axisbelow(True)
                self.axes[panel].append(axes)
                top -= tall + _BETWEEN
            self.axes[panel][0].set_title(text.plot_label(panel.description, 70), loc="left", size=11, y=1)
        if not panels:
            self.figure.text(_LEFT / width, 0.5, "There is nothing to draw.")

    def finish(self, keys: dict[str, Style] | None = None, order: Callable[[str], float] | None = None) -> Figure:
        """Add the legend: the curves, then `keys` for the other marks."""
        entries = {label: self._entries[label] for label in sorted(self._entries, key=order or (lambda _: 0))}
        entries |= keys or {}
        width, height = self.figure.get_size_inches()
        handles = [Line2D([], [], **style) for style in entries.values()]
        # A leading underscore would hide an entry.
        labels = [" " + text.plot_label(label, 48) for label in entries]
        corner = self._legend_at / width, 1 - (_TOP + _TITLE) / height
        self.figure.legend(handles, labels, loc="upper left", bbox_to_anchor=corner, frameon=False, handlelength=2.6)
        return self.figure


def draw(axes: Axes, curve: Curve, points: Sequence[tuple[float, float]], **changes: object) -> None:
    if points:
        style: Style = style_of(curve) | changes
        axes.plot(*zip(*points, strict=True), **style)


def log_axis(
    axes: Axes, which: str, values: Sequence[float], name: str, label: Callable[[float], str], most: int = 9
) -> None:
    """Ticks at powers of ten, over the range of the values."""
    low, high = min(values, default=1) / 1.6, max(values, default=10) * 1.6
    if math.ceil(math.log10(low)) >= math.floor(math.log10(high)):
        low, high = 10.0 ** math.floor(math.log10(low)), 10.0 ** math.ceil(math.log10(high))
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high), f"{which}label": name})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(FixedLocator([10.0**power for power in powers[:: math.ceil(len(powers) / most)]]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    axis.set_minor_locator(NullLocator())


def power_of_ten(value: float) -> str:
    return "10" + str(round(math.log10(value))).translate(_SUPERSCRIPTS)
