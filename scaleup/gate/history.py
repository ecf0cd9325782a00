"""Each case's time over many commits: where it stepped, and how far it has drifted."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate import cases
from scaleup.gate.cases import Suite
from scaleup.records import store
from scaleup_kernels.block import Floats

#: The chance of naming a step in any case when there is none, were the noise normal and known.
_FALSE_ALARM = 0.001
#: A smaller step is not named, and less noise is not believed.
_SMALLEST_STEP, _LEAST_NOISE = 0.02, 0.003
#: A level lasts for at least this many commits. A value this many deviations off both its sides is a fluke.
_SHORTEST_LEVEL, _FLUKE = 2, 3.0
_MOST_AT_AN_END = 5


@dataclass(frozen=True)
class Step:
    #: The first commit of the new level, and its place among the trace's.
    commit: str
    place: int
    ratio: float


@dataclass(frozen=True)
class Trace:
    name: str
    commits: list[str]
    values: list[float]
    steps: list[Step]
    #: The latest time over the first.
    drift: float

    @property
    def levels(self) -> list[tuple[int, int, float]]:
        """The start, the stop and the median of each."""
        edges = [0, *(step.place for step in self.steps), len(self.values)]
        return [(start, stop, statistics.median(self.values[start:stop])) for start, stop in pairwise(edges)]


def traces(paths: Sequence[Path], reference: str | None) -> list[Trace]:
    """Those that stepped first, and then by their drift. A commit that was measured several times counts once."""
    suites = sorted(((label, suite) for path in paths for label, suite in _suites_in(path)), key=_when)
    if reference:
        suites = [(label, cases.relative_to(suite, reference)) for label, suite in suites]
    if any(suite.hardware != suites[0][1].hardware for _, suite in suites):
        raise InputError("the runs are from different machines: follow ratios with --reference BACKEND")
    if len({label for label, _ in suites}) < 2:
        raise InputError("a history needs runs of at least two commits")
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for label, suite in suites:
        for name, case in suite.cases.items():
            if case.rounds and not (case.doubt or case.failure):
                times[name][label].append(case.typical)
    found = [_trace(name, by_commit, len(times)) for name, by_commit in times.items() if len(by_commit) > 1]
    if not found:
        raise InputError("no case was timed at two commits: give runs of the same benchmarks")
    return sorted(found, key=lambda trace: (not trace.steps, -abs(math.log(trace.drift))))


def _suites_in(path: Path) -> Iterator[tuple[str, Suite]]:
    """Run folders, folders of rounds and JSON files, at any depth. Each has its commit's name, or else its own."""
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path")
    if path.is_file() or (path / store.HEADER).is_file():
        suites = [(path, cases.read(path))]
    else:
        files = [(file, cases.read(file)) for file in sorted(path.glob("*.json"))]
        is_one_commit = len({suite.commit for _, suite in files if suite.cases}) == 1 and files[0][1].commit
        folders = sorted(folder for folder in path.iterdir() if folder.is_dir())
        suites = [(path, cases.read(path))] if is_one_commit and not folders else files
        for folder in folders:
            yield from _suites_in(folder)
    for place, suite in suites:
        if suite.cases:
            yield _label(suite, place), suite


def _label(suite: Suite, place: Path) -> str:
    commit, _, dirty = suite.commit.partition("-")
    if not commit:
        return text.printable(place.resolve().name, 40)
    return text.printable(commit[:12] + (f" with changes of {suite.date[:19]}" if dirty else ""), 60)


def _when(labelled: tuple[str, Suite]) -> datetime:
    label, suite = labelled
    try:
        date = datetime.fromisoformat(suite.date)
    except ValueError:
        raise InputError(f"the run {text.listed([label])} has no date, so it has no place in a history") from None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _trace(name: str, by_commit: dict[str, list[float]], case_count: int) -> Trace:
    commits, values = list(by_commit), [statistics.median(times) for times in by_commit.values()]
    logs = np.log(values)
    edges = [0, *change_points(logs, case_count), len(logs)]
    levels = [float(np.median(logs[start:stop])) for start, stop in pairwise(edges)]
    changes = zip(edges[1:], np.diff(levels).tolist(), strict=False)
    steps = [Step(commits[place], place, math.exp(change)) for place, change in changes if abs(change) > _SMALLEST_STEP]
    count = max(1, min(_MOST_AT_AN_END, len(logs) // 10))
    first, latest = logs[: min(count, edges[1])], logs[max(len(logs) - count, edges[-2]) :]
    return Trace(name, commits, values, steps, math.exp(np.median(latest) - np.median(first)))


def change_points(logs: Floats, case_count: int = 1) -> list[int]:
    """By PELT, at a price for each that allows for every place and case at which chance could make one."""
    from ruptures import Pelt

    if len(logs) < 2 * _SHORTEST_LEVEL:
        return []
    jumps = np.diff(logs)
    spreads = np.abs(jumps - np.median(jumps))
    usual = spreads[spreads <= 5 * np.median(spreads)]  # without the steps themselves
    noise = max(_LEAST_NOISE, float(np.sqrt(np.mean(usual**2) / 2)))
    around = np.pad(np.median(np.lib.stride_tricks.sliding_window_view(logs, 3), axis=1), 1, "edge")
    calmed = np.where(np.abs(logs - around) > _FLUKE * noise, around, logs)
    price = 2 * math.log(len(logs) * case_count / _FALSE_ALARM) * (1 + 8 / len(logs))
    ends: list[int] = Pelt(model="l2", min_size=_SHORTEST_LEVEL, jump=1).fit_predict(calmed / noise, pen=price)
    return ends[:-1]
