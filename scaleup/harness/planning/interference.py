"""Was a measurement disturbed? Only other work counts: a backend that crowds the cores by itself is just slow."""

from dataclasses import dataclass

#: The share of the wall clock that a measurement may lose to others.
_MOST_LOST = 0.15
#: Others may use the cores that a backend is not given, and this much more: at least, and for each of its threads.
_LEAST_TOLERATED_CORES, _TOLERATED_PER_THREAD = 0.3, 0.1


@dataclass(frozen=True)
class Load:
    """What the processors did over a span of time. Their times are in seconds, summed over the cores."""

    wall: float
    cores: int
    #: Used by the worker and its children, and by all else.
    own: float = 0.0
    foreign: float = 0.0
    #: The worker's threads were ready, and were kept from a core by the scheduler or by a container's quota.
    waited: float = 0.0
    #: Taken from a virtual machine by its host.
    stolen: float = 0.0
    #: The supervisor itself stood still, as after Ctrl-Z or with the lid closed.
    paused: bool = False


def is_disturbed(load: Load, threads: int) -> bool:
    lost = min(load.waited, load.foreign) + load.stolen * threads / load.cores
    tolerated = load.cores - threads + max(_LEAST_TOLERATED_CORES, _TOLERATED_PER_THREAD * threads)
    return load.paused or lost > _MOST_LOST * load.wall or load.foreign > tolerated * load.wall
