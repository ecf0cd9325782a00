"""A history as a terminal table and as a picture."""

import math
from collections.abc import Callable, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from scaleup import text
from scaleup.drawing import new_figure
from scaleup.gate.history import Trace
from scaleup.report.terminal import print_table, say

_MOST_PANELS, _ACROSS, _MOST_TICKS = 24, 3, 6
_POINTS, _LEVELS = "#0072B2", "#D55E00"


def _format(is_relative: bool) -> Callable[[float], str]:
    return "{:.3g}x".format if is_relative else text.seconds


def print_history(traces: Sequence[Trace], is_relative: bool) -> None:
    shown = _format(is_relative)
    rows = []
    for trace in traces:
        steps = "; ".join(f"{step.ratio - 1:+.1%} at {step.commit}" for step in trace.steps)
        case = text.printable(trace.name, 200) + (f": stepped {steps}" if steps else "")
        rows.append([str(len(trace.values)), shown(trace.values[-1]), f"{trace.drift - 1:+.1%}", case])
    print_table("", ("commits", "latest", "drift", "case"), rows, right=(0, 1, 2))
    stepped = sum(bool(trace.steps) for trace in traces)
    say(f"{text.counted(stepped, 'case')} of {len(traces):,} stepped." if stepped else "No step was found.")


def plot_history(traces: Sequence[Trace], is_relative: bool) -> Figure:
    drawn, shown = traces[:_MOST_PANELS], _format(is_relative)
    across = min(len(drawn), _ACROSS)
    down = math.ceil(len(drawn) / across)
    figure = new_figure(5.6 * across, 3.1 * down + 0.3)
    if len(traces) > len(drawn):
        figure.suptitle(f"The {len(drawn)} of {len(traces):,} cases that moved most")
    for index, trace in enumerate(drawn, 1):
        axes = figure.add_subplot(down, across, index)
        axes.plot(trace.values, "o", color=_POINTS, markersize=3.5)
        for start, stop, level in trace.levels:
            axes.plot([start - 0.5, stop - 0.5], [level, level], color=_LEVELS, linewidth=2)
        places = sorted({0, len(trace.values) - 1, *(step.place for step in trace.steps[:_MOST_TICKS])})
        axes.set_xticks(
            places, [text.plot_label(trace.commits[place][:8]) for place in places], rotation=30, ha="right"
        )
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: shown(value)))
        name = trace.name if len(trace.name) <= 56 else "…" + trace.name[-55:]
        axes.set_title(f"{text.plot_label(name, 60)}\ndrift {trace.drift - 1:+.1%}", loc="left", size=10)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
