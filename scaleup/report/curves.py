"""Cells arranged as curves over n, and curves as the panels in which they can be compared."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from scaleup import text
from scaleup.records.model import BackendInfo, Cell, Key, Placement, Run
from scaleup.records.problem import Problem

FLOOR, GPU_FLOOR, TRANSFER = "the floor", "the GPU's floor", "sending it to the GPU"


@dataclass(frozen=True, eq=False)
class Curve:
    info: BackendInfo
    placement: Placement
    #: Which of several overlaid runs it is from, and that run's name; 0 and "" if there is one run.
    run_index: int
    run_name: str
    #: In order of n.
    cells: list[Cell]
    #: Whether a larger size was asked for and never tried.
    is_cut_short: bool = False

    @property
    def name(self) -> str:
        where = {"device": " (on device)", "host": " (from host)"}[self.placement] if self.info.on_gpu else ""
        return text.printable(self.info.name, 60) + where

    @property
    def label(self) -> str:
        return self.name + (f" [{self.run_name}]" if self.run_name else "")

    @property
    def is_linear(self) -> bool:
        return self.info.model == "linear"

    @cached_property
    def correct(self) -> dict[int, Cell]:
        return {cell.n: cell for cell in self.cells if cell.status == "ok" and cell.seconds}

    @cached_property
    def times(self) -> dict[int, float]:
        return {n: cell.seconds for n, cell in self.correct.items() if cell.seconds}

    @cached_property
    def quiet(self) -> dict[int, Cell]:
        """The correct cells that may decide something."""
        return {n: cell for n, cell in self.correct.items() if not cell.disturbed}

    def is_disturbed_at(self, n: int) -> bool:
        return any(cell.n == n and cell.disturbed and cell.status != "wrong" for cell in self.cells)

    @property
    def last(self) -> Cell | None:
        return next(reversed(self.correct.values()), None)

    @property
    def stop(self) -> Cell | None:
        """The first cell after the last correct one."""
        return next((cell for cell in self.cells if not self.last or cell.n > self.last.n), None)

    def why_absent(self, n: int) -> str:
        """Why it has no right answer at this size: the first failure since its last one."""
        last_right = max((size for size in self.correct if size < n), default=0)
        since = [cell for cell in self.cells if last_right < cell.n <= n]
        here = next((cell for cell in since if cell.n == n and cell.status != "skipped"), None)
        if not (cell := here or next(iter(since), None)):
            return "left out" if self.is_cut_short and n > self.cells[-1].n else "not measured at this size"
        is_of_any_size = not last_right and cell.status in ("skipped", "unavailable")
        where = "" if is_of_any_size else f" at {text.rows(cell.n)}"
        return f"{cell.status}{where}{' (disturbed)' if cell.disturbed else ''}: {text.printable(cell.reason, 160)}"

    @property
    def exponent(self) -> float | None:
        """The slope of log time against log n over the last two decades, where overheads matter least."""
        points = [(math.log(n), math.log(self.times[n])) for n in self.quiet if n * 100 >= max(self.quiet)]
        return statistics.linear_regression(*zip(*points, strict=True)).slope if len(points) > 1 else None


Panels = dict[Problem, list[Curve]]


def panels_of(runs: Sequence[Run]) -> Panels:
    """Runs that each used one thread count share their panels, whatever the counts were."""
    panels: Panels = defaultdict(list)
    overlay = len(runs) > 1 and all(len(run.settings.threads) == 1 for run in runs)
    for index, (run, name) in enumerate(zip(runs, run_names(runs), strict=True)):
        infos = {info.name: info for info in run.backends}
        run_name = name if len(runs) > 1 else ""
        left_out = {key._replace(problem=key.problem.panel): key.problem.n for key in _by_size(run.left_out)}
        grouped = defaultdict(list)
        for cell in sorted(run.cells, key=lambda cell: cell.n):
            grouped[cell.curve].append(cell)
        for key, cells in grouped.items():
            info = infos.get(key.backend) or BackendInfo(key.backend)
            curve = Curve(info, key.placement, index, run_name, cells, left_out.get(key, 0) > cells[-1].n)
            panels[replace(key.problem, threads=0) if overlay else key.problem].append(curve)
    return {panel: panels[panel] for panel in sorted(panels, key=lambda panel: panel.position)}


def _by_size(keys: list[Key]) -> list[Key]:
    return sorted(keys, key=lambda key: key.problem.n)


def at_first_condition(panels: Panels) -> Panels:
    """A sweep over condition numbers is about digits, so timings are shown for its first one alone."""
    first = min((panel.condition for panel in panels if panel.condition), default=None)
    return {panel: curves for panel, curves in panels.items() if panel.condition in (None, first)}


def run_names(runs: Sequence[Run]) -> list[str]:
    names = [text.printable(run.folder.resolve().name, 30) for run in runs]
    return [name if names.count(name) == 1 else f"{name} {index}" for index, name in enumerate(names, 1)]


def fastest(curves: Sequence[Curve], n: int) -> list[Curve]:
    """The fastest correct curve at n, then those that tie with it. Disturbed cells take no part."""
    present = sorted((curve for curve in curves if n in curve.quiet), key=lambda curve: curve.times[n])
    return [curve for curve in present if not present[0].quiet[n].clearly_beats(curve.quiet[n])]


def floors_of(curves: Sequence[Curve]) -> dict[tuple[str, int], dict[int, float]]:
    """By what it is and by run, the time at each size."""
    found: dict[tuple[str, int], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for curve in curves:
        floor = GPU_FLOOR if curve.info.on_gpu else FLOOR
        for cell in curve.cells:
            for name, seconds in ((floor, cell.floor_seconds), (TRANSFER, cell.transfer_seconds)):
                if seconds:
                    found[name, curve.run_index][cell.n].append(seconds)
    return {key: {n: statistics.median(times[n]) for n in sorted(times)} for key, times in found.items()}
