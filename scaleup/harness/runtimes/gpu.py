"""Data for a GPU: on the device already, or in host memory with the transfer left to the timed call."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from scaleup import text
from scaleup.harness.problems import Problem
from scaleup.harness.runtimes.host import Runtime
from scaleup.harness.timing import timed
from scaleup.records.model import Cell, Placement

#: A buffer of the harness's own, over twice any card's L2 cache. It is written to empty that cache, and is the target
#: of the transfer floor. It does not count against the GPU limit.
BALLAST_BYTES = 256 << 20
#: A floor is a library's reduction, not the hardware's limit, and on little data it is mostly latency. So a timing is
#: impossible only if it is under this share of a floor that is at least this long.
_IMPOSSIBLE_SHARE, _RELIABLE_FLOOR_SECONDS = 0.7, 2e-4


class Device(Protocol):
    details: dict[str, str]

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any: ...
    def upload(self, array: Any) -> Any: ...
    def pinned_copier(self, target: Any) -> Callable[[], object]: ...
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

    def place(self, problem: Problem, placement: Placement) -> tuple[Any, Any]:
        if placement == "host":
            self._resident = 0
            return super().place(problem, placement)
        X, y = (self._device.empty(shape, problem.dtype) for shape in ((problem.n, problem.features), (problem.n,)))
        problem.fill(X, y, self.threads, self._device.upload)
        self._resident = X.nbytes + y.nbytes
        self.synchronize()
        return X, y

    def fingerprint(self, X: Any, y: Any) -> object:
        if isinstance(X, np.ndarray):
            return super().fingerprint(X, y)
        step = 1 + len(y) // 1000
        return [(float(array.sum()), array[::step].tolist()) for array in (X, y)]

    def synchronize(self) -> None:
        self._device.synchronize()

    def cool(self) -> None:
        self._ballast[:] = 0
        self.synchronize()

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int | None]]:
        with self._device.watching() as growth:
            yield lambda: self._resident + growth()

    def annotate(self, cell: Cell, X: Any, y: Any) -> Cell:
        size = min(cell.data_bytes, BALLAST_BYTES)
        if cell.placement == "device":
            read = self._median(lambda: (X.sum(), y.sum()))
            transfer = None
        else:
            target = self._ballast[: size // 4]  # the end of the ballast, written last, is what stays in the cache
            transfer = self._median(self._device.pinned_copier(target)) * cell.data_bytes / size
            read = self._median(target.sum) * cell.data_bytes / size
        cell = replace(cell, floor_seconds=read, transfer_seconds=transfer, details=self._device.details | cell.details)
        floor = transfer or read
        if cell.seconds and floor > _RELIABLE_FLOOR_SECONDS and cell.seconds < _IMPOSSIBLE_SHARE * floor:
            reason = (
                f"{text.seconds(cell.seconds)} beats the floor of {text.seconds(floor)}: the clock missed some work"
            )
            return replace(cell, status="error", reason=reason, seconds=None)
        return cell

    def release(self) -> None:
        self._device.release()

    def _median(self, work: Callable[[], object]) -> float:
        def finished() -> None:
            work()
            self.synchronize()

        times = []
        for _ in range(5):
            self.cool()
            times.append(timed(finished)[0])
        return statistics.median(times)
