"""When a visit has enough samples. Visits are short, because times differ more between them than within one."""

import math
from collections.abc import Sequence

#: Calls shorter than this are timed in batches that last about as long, far above the clock's resolution.
SHORTEST_SAMPLE = 1e-3
#: A visit's samples count once it has run this long, and has its caches and its threads back.
_WARM_UP = 3e-3
#: A call that takes longer than this is not changed by them, and counts at once.
_LONG_CALL = 0.02
#: A visit ends at the first (samples, seconds) that it reaches.
_ENDS = ((3, 0.015), (2, 0.06), (1, 0.15))


def calls_per_sample(seconds: float) -> int:
    return math.ceil(SHORTEST_SAMPLE / max(seconds, 1e-7))


def is_warm(spent: float, seconds: float) -> bool:
    """Whether a sample counts, if its call took `seconds` and `spent` had passed before it."""
    return spent >= _WARM_UP or seconds >= _LONG_CALL


def enough(samples: Sequence[float], calls: int) -> bool:
    spent = sum(samples) * calls
    return any(len(samples) >= count and spent >= seconds for count, seconds in _ENDS)
