"""When there are enough samples."""

import math
import statistics
from collections.abc import Sequence

#: Calls shorter than this are timed in batches that last about as long, far above the clock's resolution.
SHORTEST_SAMPLE = 5e-4
#: Sampling ends when the median's standard error is this fraction of it,
_PRECISION = 0.01
#: given enough samples to estimate that, over enough time to outlast a hiccup.
_FEWEST_TO_JUDGE, _SHORTEST_TO_JUDGE = 7, 0.04
#: Otherwise it ends at the first (samples, seconds) that is reached: slow fits vary less, and cost more to repeat.
_BUDGETS = ((15, 0.15), (5, 0.4), (3, 0.75), (1, 1.25))


def calls_per_sample(seconds: float) -> int:
    return math.ceil(SHORTEST_SAMPLE / max(seconds, 1e-7))


def enough(samples: Sequence[float], calls: int) -> bool:
    spent = sum(samples) * calls
    if any(len(samples) >= count and spent >= seconds for count, seconds in _BUDGETS):
        return True
    if len(samples) < _FEWEST_TO_JUDGE or spent < _SHORTEST_TO_JUDGE:
        return False
    low, median, high = statistics.quantiles(samples)
    # For normal noise the quartiles are 1.349 sigma apart, and the median's standard error is 1.253 sigma / sqrt(n).
    return (high - low) * (1.253 / 1.349) / math.sqrt(len(samples)) <= _PRECISION * median
