"""Data in this process's memory. The other runtimes override what differs for them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scaleup.harness.messages import Floors
from scaleup.records.model import Cell, Placement
from scaleup.tasks.data import Data
from scaleup_kernels.block import Array, HostArray
from scaleup_kernels.threads import mapped

_SPOT_CHECKS = 1000
#: Less data is not worth a thread.
_LARGE_BYTES = 4 << 20


class Runtime:
    #: Whether short calls may be timed several at once.
    batches = True

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def place(self, data: Data, placement: Placement) -> Sequence[Array]:
        views = [array.view() for array in data.whole()]
        for view in views:
            view.flags.writeable = False
        return views

    def fingerprint(self, arrays: Sequence[Array]) -> object:
        """Catches a write that got past the read-only flag, as one through torch does. It also maps every page."""
        words = [array.ravel("K").view(f"u{array.itemsize}") for array in arrays]
        if sum(array.nbytes for array in words) < _LARGE_BYTES:
            return [_digest(array) for array in words]
        pieces = [piece for array in words for piece in np.array_split(array, self.threads)]
        return list(mapped(_digest, pieces, self.threads))

    def synchronize(self) -> None:
        """Wait for the device."""

    def cool(self) -> None:
        """Before a sample, empty any cache that would make it unrealistic."""

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int | None]]:
        """Gives a function that afterwards tells the peak of device memory."""
        yield lambda: None

    def floors(self, arrays: Sequence[Array], cell: Cell, operations: float) -> Floors | None:
        """Those of a device. The host's are the referee's to time."""
        return None

    def details(self, arrays: Sequence[Array]) -> dict[str, str]:
        return {}

    def where_placed(self, data: Data, arrays: Sequence[Array]) -> Data:
        """The data, with its blocks read from where they have been put."""
        return replace(data, held=tuple(arrays))

    def release(self) -> None:
        """Free what the last cell left in pools."""


def _digest(words: HostArray) -> tuple[int, bytes]:
    return int(np.einsum("i->", words)), words[:: 1 + len(words) // _SPOT_CHECKS].tobytes()
