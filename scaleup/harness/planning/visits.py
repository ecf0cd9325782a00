"""How many visits a cell gets, and the time and interval that they add up to."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from scaleup.records.model import Cell

#: A backend is a contender within this factor of the second fastest: it may win, or be what the winner is held against.
_CONTENDING = 2.0
#: No time is trusted more closely than this. A single visit cannot show the spread between visits, so more is assumed.
_LEAST_NOISE, _NOISE_OF_ONE_VISIT = 0.03, 0.10
#: For every so many visits, the fastest and the slowest are left out of the interval.
_ENOUGH_TO_TRIM = 7
#: Visits disagree if they are this far apart.
_DISAGREEING = 1.2
#: A stored time no longer holds if it has moved by this factor, and out of its interval.
_DRIFT = 1.25


class Effort(NamedTuple):
    visits: int
    #: While they disagree, there are more, up to this many.
    most_visits: int
    processes: int


#: For calls of up to so many seconds. Slow ones vary less, and cost more to repeat.
_FOR_CONTENDERS = (
    (0.02, Effort(9, 18, 3)),
    (0.15, Effort(6, 9, 3)),
    (1.0, Effort(4, 5, 2)),
    (math.inf, Effort(2, 3, 2)),
)
#: For a budget of under so many seconds for each curve.
_IN_A_HURRY = ((1.5, Effort(2, 2, 1)), (6.0, Effort(4, 4, 2)))
_FOR_OTHERS = ((0.02, Effort(3, 5, 1)), (0.5, Effort(2, 5, 1)), (math.inf, Effort(1, 3, 1)))


@dataclass(frozen=True)
class Visit:
    """A short spell of sampling, between other backends' spells."""

    #: Which of the backend's processes made it.
    process: int
    samples: list[float]
    cores: float = 1.0
    disturbed: bool = False


def effort(seconds: float, is_contender: bool) -> Effort:
    table = _FOR_CONTENDERS if is_contender else _FOR_OTHERS
    return next(found for longest, found in table if seconds <= longest)


def hurried(wanted: Effort, seconds_a_curve: float) -> Effort:
    """Within a budget, reaching every curve comes before a narrow interval. Each further process has to load."""
    for most_seconds, limit in _IN_A_HURRY:
        if seconds_a_curve < most_seconds:
            return Effort(*map(min, wanted, limit))
    return wanted


def is_contender(seconds: float, field: Sequence[float]) -> bool:
    """`field` has the time of each right answer that is ranked with this one, its own included."""
    return seconds <= _CONTENDING * sorted(field)[:2][-1]


def disagree(visits: Sequence[Visit], first_call_seconds: float) -> bool:
    """A first call that was clearly faster is a witness too: nothing makes it so but a spoilt visit."""
    medians = _trimmed([statistics.median(visit.samples) for visit in counted(visits)])
    return medians[-1] > _DISAGREEING * min(medians[0], first_call_seconds)


def _trimmed(medians: Sequence[float]) -> list[float]:
    ordered = sorted(medians)
    cut = len(ordered) // _ENOUGH_TO_TRIM
    return ordered[cut : len(ordered) - cut]


def counted(visits: Sequence[Visit]) -> list[Visit]:
    """The quiet visits, if there are any."""
    return [visit for visit in visits if not visit.disturbed] or list(visits)


def median_of(visits: Sequence[Visit]) -> float:
    return statistics.median(seconds for visit in counted(visits) for seconds in visit.samples)


def with_times(cell: Cell, visits: Sequence[Visit]) -> Cell:
    """A cell is disturbed unless most of its visits were quiet."""
    kept = counted(visits)
    by_process = defaultdict(list)
    for visit in kept:
        by_process[visit.process].append(statistics.median(visit.samples))
    medians = list(by_process.values())
    seconds = median_of(kept)
    low, high = _interval(seconds, medians)
    return replace(
        cell,
        seconds=seconds,
        low=low,
        high=high,
        disturbed=2 * sum(visit.disturbed for visit in visits) > len(visits),
        samples=[sample for visit in kept for sample in visit.samples],
        visits=medians,
        cores=round(statistics.median(visit.cores for visit in kept), 2),
    )


def _interval(seconds: float, medians: Sequence[Sequence[float]]) -> tuple[float, float]:
    """It spans the visits' medians, and each process's median, since a process can be lucky for all its life."""
    visits = _trimmed([median for process in medians for median in process])
    noise = _LEAST_NOISE if len(visits) > 1 else _NOISE_OF_ONE_VISIT
    spanned = [*visits, *map(statistics.median, medians), seconds * (1 - noise), seconds * (1 + noise)]
    return min(spanned), max(spanned)


def has_drifted(stored: Cell, again: Cell) -> bool:
    """Whether the machine no longer gives a stored cell's time."""
    assert stored.seconds and again.seconds
    faster, slower = sorted((stored, again), key=lambda cell: cell.seconds or 0)
    return faster.clearly_beats(slower) and is_far_apart(stored.seconds, again.seconds)


def is_far_apart(stored: float, again: float) -> bool:
    return max(stored, again) > _DRIFT * min(stored, again)
