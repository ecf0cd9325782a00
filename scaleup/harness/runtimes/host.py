"""Data in this process's memory. The other runtimes override what differs for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from scaleup.harness.problems import Problem
from scaleup.harness.scoring import Exact
from scaleup.records.model import Cell, Placement


class Runtime:
    #: Whether short calls may be timed several at once.
    batches = True

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def place(self, problem: Problem, placement: Placement) -> tuple[Any, Any]:
        X, y = problem.arrays(self.threads)
        X.flags.writeable = y.flags.writeable = False
        return X, y

    def fingerprint(self, X: Any, y: Any) -> object:
        """Catches a write that got past the read-only flag, as one through torch does."""
        words = [array.reshape(-1).view(f"u{array.itemsize}") for array in (X, y)]
        return [(int(np.einsum("i->", array)), array[:: 1 + len(array) // 1000].tobytes()) for array in words]

    def synchronize(self) -> None:
        """Wait for the device."""

    def cool(self) -> None:
        """Before a sample, empty any cache that would make it unrealistic."""

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int | None]]:
        """Gives a function that afterwards tells the peak of device memory."""
        yield lambda: None

    def annotate(self, cell: Cell, X: Any, y: Any) -> Cell:
        """The cell with what only this runtime can tell."""
        return cell

    def exact(self, problem: Problem, X: Any, y: Any) -> Exact | None:
        """The exact answer, if it has to be computed where the data is."""
        return None

    def release(self) -> None:
        """Free what the last cell left in pools."""
