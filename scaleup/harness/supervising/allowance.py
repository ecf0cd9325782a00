"""The sweep's time: its budget, and how much may go on waiting for a busy machine."""

import math
import time
from collections.abc import Callable

from scaleup.harness.planning.interference import is_disturbed
from scaleup.harness.supervising import load

#: Patience, in seconds: at the start, more for each cell up to a most, and a share of the time spent on other things.
_LEAST_PATIENCE, _PATIENCE_PER_CELL, _MOST_AT_THE_START, _EARNED_SHARE = 8.0, 0.5, 60.0, 0.25
#: The most of a budget that goes on waiting.
_SHARE_OF_A_BUDGET = 0.2
_LISTENING_SECONDS = 0.15
#: What is kept back for the report until it has been timed; and the share of the budget after which it is.
_GUESSED_REPORT_SECONDS, _REHEARSAL_AT = 3.0, 0.4


class Budget:
    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        #: Its share for each curve, once they are known.
        self.seconds_a_curve = seconds
        self._started = time.monotonic()
        self._kept_back = min(_GUESSED_REPORT_SECONDS, seconds / 4)
        self._has_rehearsed = False

    @property
    def until(self) -> float:
        """When measuring has to end."""
        return self._started + self.seconds - self._kept_back

    @property
    def left(self) -> float:
        return self.until - time.monotonic()

    def rehearse(self, report: Callable[[], object]) -> None:
        """The report counts too, and takes seconds. So it is drawn once on the way, to see how many."""
        began = time.monotonic()
        if not self._has_rehearsed and began - self._started > _REHEARSAL_AT * self.seconds:
            self._has_rehearsed = True
            if self.left > 2 * self._kept_back:
                report()
                self._kept_back = time.monotonic() - began


class Patience:
    """Once it has run out, a disturbed measurement is kept and marked. That bounds a sweep on a busy machine."""

    def __init__(self, cells: int, budget: Budget) -> None:
        self._at_the_start = min(_LEAST_PATIENCE + _PATIENCE_PER_CELL * cells, _MOST_AT_THE_START)
        self._budget = budget
        self._started = time.monotonic()
        self._spent = 0.0

    def grants_another_try(self, lost_seconds: float, threads: int, waits: bool) -> bool:
        """After a disturbed measurement. With `waits`, it returns once the machine is quiet."""
        if self._left <= 0:
            return False
        self._spent += lost_seconds
        while waits and self._left > 0:
            before = load.reading()
            time.sleep(_LISTENING_SECONDS)
            heard = load.load_between(before, load.reading())
            self._spent += _LISTENING_SECONDS
            waits = is_disturbed(heard, threads)
        return not waits

    @property
    def _left(self) -> float:
        earned = _EARNED_SHARE * (time.monotonic() - self._started - self._spent)
        granted = min(self._at_the_start + earned, _SHARE_OF_A_BUDGET * self._budget.seconds)
        return min(granted - self._spent, self._budget.left)
