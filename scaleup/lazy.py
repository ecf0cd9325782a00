"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Generic, TypeVar

Owner = TypeVar("Owner")
T = TypeVar("T")


class lazy(Generic[Owner, T]):
    """`functools.cached_property` without Python 3.11's lock, which a forked child can inherit while it is held."""

    def __init__(self, compute: Callable[[Owner], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: Owner, _kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]  # read from the class, as `help` does
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value
