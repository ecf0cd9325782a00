"""Data for a GPU: on the device already, or in host memory with the transfer left to the timed call."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

import numpy as np

from scaleup.harness.measuring.runtimes.host import Runtime
from scaleup.harness.measuring.timing import sample
from scaleup.harness.messages import Floors
from scaleup.records.model import Cell, Placement
from scaleup.tasks.data import Data
from scaleup_kernels.block import Array, DeviceArray, HostArray

#: A buffer of the harness's own, over twice any card's L2 cache. It is written to empty that cache, and is the target
#: of the transfer floor. It does not count against the GPU limit.
BALLAST_BYTES = 256 << 20
#: The side of the square matrices whose product shows the device's peak.
_PEAK_SIDE = 1024


class Device(Protocol):
    details: dict[str, str]

    def empty(self, shape: tuple[int, ...], dtype: str) -> DeviceArray: ...
    def upload(self, array: HostArray) -> DeviceArray: ...
    def pinned_copier(self, target: DeviceArray) -> Callable[[], object]: ...
    def synchronize(self) -> None: ...
    def watching(self) -> AbstractContextManager[Callable[[], int]]: ...
    def release(self) -> None: ...


class GpuRuntime(Runtime):
    batches = False  # the cache is emptied before every call

    def __init__(self, threads: int, device: Device) -> None:
        super().__init__(threads)
        self._device = device
        self._ballast = device.empty((BALLAST_BYTES // 4,), "float32")
        self._resident = 0
        self._peaks = {dtype: self._peak(dtype) for dtype in ("float64", "float32")}
        device.release()

    def place(self, data: Data, placement: Placement) -> Sequence[Array]:
        if placement == "host":
            self._resident = 0
            return super().place(data, placement)
        arrays = [self._device.empty((data.problem.n, *like.shape[1:]), like.dtype.name) for like in data.specimen]
        data.fill(arrays, lambda rows: self._device.upload(np.ascontiguousarray(rows)))
        self._resident = data.nbytes
        self.synchronize()
        return arrays

    def fingerprint(self, arrays: Sequence[Array]) -> object:
        if isinstance(arrays[0], np.ndarray):
            return super().fingerprint(arrays)
        step = 1 + len(arrays[0]) // 1000
        return [(float(array.sum()), array[::step].tolist()) for array in arrays]

    def synchronize(self) -> None:
        self._device.synchronize()

    def cool(self) -> None:
        self._ballast[:] = 0
        self.synchronize()

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int | None]]:
        """The peak is read at once: the floors allocate too."""
        with self._device.watching() as growth:
            yield lambda: peak
        peak = self._resident + growth()

    def floors(self, arrays: Sequence[Array], cell: Cell, operations: float) -> Floors:
        arithmetic = operations / self._peaks[cell.dtype]
        if cell.placement == "device":
            return Floors(self._median(lambda: [array.sum() for array in arrays]), arithmetic)
        size = min(cell.data_bytes, BALLAST_BYTES)
        target = self._ballast[: size // 4]  # the end of the ballast, written last, is what stays in the cache
        scale = cell.data_bytes / size
        transfer = self._median(self._device.pinned_copier(target))
        return Floors(self._median(target.sum) * scale, arithmetic, transfer * scale)

    def details(self, arrays: Sequence[Array]) -> dict[str, str]:
        return self._device.details

    def release(self) -> None:
        self._device.release()

    def _peak(self, dtype: str) -> float:
        """Multiply-adds a second."""
        matrix = self._device.upload(np.ones((_PEAK_SIDE, _PEAK_SIDE), dtype))
        return _PEAK_SIDE**3 / self._median(lambda: matrix @ matrix)

    def _median(self, work: Callable[[], object]) -> float:
        def finished() -> None:
            work()
            self.synchronize()

        finished()
        return statistics.median(sample(finished, calls=1, before=self.cool).seconds)
