"""Cells arranged as curves over n, and curves as the panels in which they can be compared."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scaleup import text
from scaleup.records.model import BackendInfo, Cell, Panel, Placement, Run

#: A process's own samples understate the noise between processes, so no timing is trusted more closely than this.
_LEAST_NOISE = 0.025
REACHED_THE_END = "reached the end"


@dataclass(frozen=True, eq=False)
class Curve:
    info: BackendInfo
    placement: Placement
    #: Which of several overlaid runs it is from, and that run's name; 0 and "" if there is one run.
    run_index: int
    run_name: str
    #: In order of n.
    cells: list[Cell]

    @property
    def label(self) -> str:
        where = {"device": " (on device)", "host": " (from host)"}[self.placement] if self.info.on_gpu else ""
        return text.printable(self.info.name, 60) + where + (f" [{self.run_name}]" if self.run_name else "")

    @property
    def is_linear(self) -> bool:
        return self.info.model == "linear"

    @cached_property
    def correct(self) -> dict[int, Cell]:
        return {cell.n: cell for cell in self.cells if cell.status == "ok" and cell.seconds}

    @cached_property
    def times(self) -> dict[int, float]:
        return {n: cell.seconds for n, cell in self.correct.items() if cell.seconds}

    @property
    def last(self) -> Cell | None:
        return next(reversed(self.correct.values()), None)

    @property
    def stop(self) -> Cell | None:
        """The first cell after the last correct one."""
        return next((cell for cell in self.cells if not self.last or cell.n > self.last.n), None)

    @property
    def why_stopped(self) -> str:
        if not (stop := self.stop):
            failures = [cell for cell in self.cells if cell.status not in ("ok", "skipped")]
            return REACHED_THE_END + "".join(f"; {cell.status} at {text.rows(cell.n)}" for cell in failures[:3])
        where = f" at {text.rows(stop.n)}" if self.last or stop.status not in ("skipped", "unavailable") else ""
        return f"{stop.status}{where}: {text.printable(stop.reason, 160)}"

    @property
    def exponent(self) -> float | None:
        """The slope of log time against log n over the last two decades, where overheads matter least."""
        points = [(math.log(n), math.log(t)) for n, t in self.times.items() if n * 100 >= max(self.times)]
        return statistics.linear_regression(*zip(*points, strict=True)).slope if len(points) > 1 else None


Panels = dict[Panel, list[Curve]]


def panels_of(runs: Sequence[Run]) -> Panels:
    """Runs that each used one thread count share their panels, whatever the counts were."""
    panels: Panels = defaultdict(list)
    overlay = len(runs) > 1 and all(len(run.settings.threads) == 1 for run in runs)
    for index, (run, name) in enumerate(zip(runs, run_names(runs), strict=True)):
        infos, grouped = {info.name: info for info in run.backends}, defaultdict(list)
        for cell in sorted(run.cells, key=lambda cell: cell.n):
            grouped[cell.curve].append(cell)
        for (backend, placement, panel), cells in grouped.items():
            curve = Curve(infos.get(backend) or BackendInfo(backend), placement, index, name * (len(runs) > 1), cells)
            panels[panel._replace(threads=0) if overlay else panel].append(curve)
    order = sorted(panels, key=lambda p: (p.condition or 0, p.dtype != "float64", p.threads, p.features))
    return {panel: panels[panel] for panel in order}


def at_first_condition(panels: Panels) -> Panels:
    """A sweep over condition numbers is about digits, so timings are shown for its first one alone."""
    return {panel: curves for panel, curves in panels.items() if panel.condition == next(iter(panels)).condition}


def run_names(runs: Sequence[Run]) -> list[str]:
    names = [text.printable(run.folder.resolve().name, 30) for run in runs]
    return [name if names.count(name) == 1 else f"{name} {index}" for index, name in enumerate(names, 1)]


def title(panel: Panel) -> str:
    parts = [f"{panel.features} feature{'s' * (panel.features > 1)}", panel.dtype]
    parts += [f"{panel.threads} thread{'s' * (panel.threads > 1)}"] * bool(panel.threads)
    return ", ".join(parts + ([f"condition {panel.condition:g}"] if panel.condition else []))


def quartiles(cell: Cell) -> tuple[float, float]:
    samples = cell.samples or [cell.seconds or 0]
    low, _, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else samples * 3
    return low, high


def clearly_faster(a: Cell, b: Cell) -> bool:
    """Whether a beats b by more than the spread of both."""
    assert a.seconds and b.seconds
    noise = sum(max(_LEAST_NOISE, (high - low) / (high + low)) for low, high in map(quartiles, (a, b)))
    return a.seconds * (1 + noise) < b.seconds


def fastest(curves: Sequence[Curve], n: int) -> list[Curve]:
    """The fastest correct curve at n, then those that tie with it."""
    present = sorted((curve for curve in curves if n in curve.times), key=lambda curve: curve.times[n])
    return [curve for curve in present if not clearly_faster(present[0].correct[n], curve.correct[n])]
