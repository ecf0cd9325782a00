"""A backend's time, memory and digits at any shape, from its cells.

All the fitting is here. Its result is a table of knots, between which everything is linear in logarithms, so the page
has only to interpolate.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scaleup.records.model import Cell
from scaleup.report.curves import Curve

MOST_ROWS, MOST_FEATURES = 10**12, 4095
#: Knots put between two cells, to follow a bend.
_BENDS = 3
#: Data of this size no longer fits in a cache, so its time a row is the lasting one.
_OUT_OF_CACHE = 64 << 20
#: How much more a row costs from memory than from a cache, as a rule.
_LEAVING_THE_CACHE = 1.25
#: The interval widens by these factors: midway between two cells a decade apart, and for each decade beyond them.
_DOUBT_BETWEEN, _DOUBT_A_DECADE = 1.3, 1.5
#: Memory under this is start-up and allocator noise, and says nothing about growth.
_MEMORY_NOISE = 32 << 20
#: What the products of further features cost, over the machine's peak. Fitted to eleven backends, up to 1024 features.
_OVER_THE_PEAK = 1.5
_FEATURE_KNOTS = (1, 4, 16, 64, 256, 1024, MOST_FEATURES)


class Knot(NamedTuple):
    """The first five are natural logarithms."""

    rows: float
    seconds: float
    low: float
    high: float
    memory: float
    digits: float
    #: 1 for a right answer and 0 for a wrong one.
    rightness: float


@dataclass(frozen=True)
class Line:
    """At one count of features."""

    features: int
    knots: list[Knot]
    #: The least and the most rows that were timed; zeros if this count of features was not.
    measured: tuple[int, int] = (0, 0)

    def at(self, rows: float) -> Knot:
        columns = list(zip(*self.knots, strict=True))
        return Knot(*(float(np.interp(math.log(rows), columns[0], column)) for column in columns))


@dataclass(frozen=True)
class Estimate:
    seconds: float
    low: float
    high: float
    memory: float
    digits: float
    is_right: bool
    is_extrapolated: bool


@dataclass(frozen=True)
class Surface:
    #: In order of features.
    lines: list[Line]

    def at(self, rows: int, features: int) -> Estimate | None:
        """None for more features than the backend takes. The page's script does the same."""
        above = next((line for line in self.lines if line.features >= features), None)
        if above is None:
            return None
        below = next(line for line in reversed(self.lines) if line.features <= features)
        share = 0.0
        if below is not above:
            share = math.log((features + 1) / (below.features + 1)) / math.log(
                (above.features + 1) / (below.features + 1)
            )
        knot = _blended(below.at(rows), above.at(rows), share)
        is_measured = below is above and above.measured[0] <= rows <= above.measured[1]
        seconds, low, high, memory = map(math.exp, knot[1:5])
        return Estimate(seconds, low, high, memory, knot.digits, knot.rightness > 0.5, not is_measured)


def surface_of(curves: Mapping[int, Curve]) -> Surface | None:
    """From one backend's curves, by their features. None if it has no timing."""
    lines = {features: line for features, curve in curves.items() if (line := line_of(curve.cells))}
    if not lines:
        return None
    most = next(iter(curves.values())).info.max_features or MOST_FEATURES
    least, greatest = lines[min(lines)], lines[max(lines)]
    seconds_a_product = _seconds_a_product(curves[greatest.features].cells)
    for features in {*_FEATURE_KNOTS, most}:
        if features < least.features or greatest.features < features <= most:
            lines[features] = _widened(least if features < least.features else greatest, features, seconds_a_product)
    return Surface([lines[features] for features in sorted(lines)])


def line_of(cells: Sequence[Cell]) -> Line | None:
    """Disturbed cells count only if there are no others."""
    timed = sorted((cell for cell in cells if cell.seconds and cell.digits is not None), key=lambda cell: cell.n)
    timed = [cell for cell in timed if not cell.disturbed] or timed
    if not timed:
        return None
    measured = list(map(_knot_of, timed))
    knots = [_before(measured[0])] if timed[0].n > 1 else []
    for first, second in pairwise(measured):
        knots += [first, *(_between(first, second, step / (_BENDS + 1)) for step in range(1, _BENDS + 1))]
    knots += [measured[-1], *_beyond(timed)]
    return Line(timed[0].features, knots, (timed[0].n, timed[-1].n))


def _memory_of(cell: Cell) -> float:
    """In RAM. Where no peak was measured, the data stands in for it."""
    return max(cell.peak_ram_bytes or cell.data_bytes, cell.held_bytes, 1)


def _knot_of(cell: Cell) -> Knot:
    seconds = cell.seconds or 0
    logs = map(math.log, (cell.n, seconds, cell.low or seconds, cell.high or seconds, _memory_of(cell)))
    rows, time, low, high, memory = logs
    return Knot(rows, time, low, high, memory, cell.digits or 0, float(cell.status == "ok"))


def _blended(first: Knot, second: Knot, share: float) -> Knot:
    return Knot(*(a + share * (b - a) for a, b in zip(first, second, strict=True)))


def _retimed(knot: Knot, log_seconds: float, doubt: float) -> Knot:
    change, spread = log_seconds - knot.seconds, math.log(doubt)
    return knot._replace(seconds=log_seconds, low=knot.low + change - spread, high=knot.high + change + spread)


def _before(first: Knot) -> Knot:
    """Fewer rows take no longer, and may take as much less as they are fewer."""
    return first._replace(rows=0.0, seconds=first.seconds - first.rows / 4, low=first.low - first.rows)


def _between(first: Knot, second: Knot, share: float) -> Knot:
    """A fixed cost and a cost for each row; or a power of the rows, where time grows faster than that."""
    knot = _blended(first, second, share)
    share_of_rows = math.expm1(knot.rows - first.rows) / math.expm1(second.rows - first.rows)
    straight = math.exp(first.seconds) + share_of_rows * (math.exp(second.seconds) - math.exp(first.seconds))
    decades = (second.rows - first.rows) / math.log(10)
    doubt = _DOUBT_BETWEEN ** (4 * share * (1 - share) * decades)
    return _retimed(knot, min(knot.seconds, math.log(straight)), doubt)


def _beyond(timed: Sequence[Cell]) -> list[Knot]:
    """Each further row costs what the last ones did."""
    last, earlier = timed[-1], next((cell for cell in reversed(timed) if cell.n * 2 < timed[-1].n), None)
    seconds, memory = last.seconds or 0, _memory_of(last)
    seconds_a_row, bytes_a_row = seconds / last.n, last.data_bytes / last.n
    if earlier:
        more_rows = last.n - earlier.n
        marginal = (seconds - (earlier.seconds or 0)) / more_rows
        seconds_a_row = min(seconds_a_row, max(marginal, seconds_a_row / 30))
        if memory > _MEMORY_NOISE:
            bytes_a_row = max(last.held_bytes / last.n, (memory - _memory_of(earlier)) / more_rows)
    elif memory > _MEMORY_NOISE:
        bytes_a_row = memory / last.n
    knots, decades = [], 0.25
    while last.n * 10 ** (decades / 2) < MOST_ROWS:
        rows = last.n * 10**decades
        cached_rows = min(max(_OUT_OF_CACHE * last.n / max(last.data_bytes, 1), last.n), rows)
        rate_later = seconds_a_row * (_LEAVING_THE_CACHE if last.data_bytes < _OUT_OF_CACHE else 1)
        time = seconds + seconds_a_row * (cached_rows - last.n) + rate_later * (rows - cached_rows)
        knot = _knot_of(last)._replace(rows=math.log(rows), memory=math.log(memory + bytes_a_row * (rows - last.n)))
        knots.append(_retimed(knot, math.log(time), _DOUBT_A_DECADE ** min(decades, 2)))
        decades *= 2
    return knots


def _seconds_a_product(cells: Sequence[Cell]) -> float:
    """At the machine's peak. The floor is that of the arithmetic where the data is in a cache, and is never less."""
    floors = [(cell.floor_seconds, cell.n * cell.features * (cell.features + 3) / 2) for cell in cells]
    return min((seconds / products for seconds, products in floors if seconds), default=0)


def _widened(line: Line, features: int, seconds_a_product: float) -> Line:
    """As many values take as long if memory limits the time, and longer with the features if arithmetic does."""
    more_values = math.log((features + 1) / (line.features + 1))
    more_work = math.log((features + 3) / (line.features + 3))
    further_products_a_row = (line.features + 1) * max(0, features - line.features) / 2
    knots = []
    for knot in line.knots:
        at_the_peak = math.exp(knot.rows) * further_products_a_row * seconds_a_product
        seconds = math.log(math.exp(knot.seconds + more_work / 3) + at_the_peak * _OVER_THE_PEAK)
        low = math.log(math.exp(knot.low + min(0, more_work) - abs(more_values) / 3) + at_the_peak / 2)
        high = max(knot.high + max(0, more_work), seconds) + abs(more_values) / 10
        knots.append(knot._replace(rows=knot.rows - more_values, seconds=seconds, low=low, high=high))
    return Line(features, knots)
