"""A GPU as torch, CuPy and RAPIDS each present it: allocation, limits, peaks and synchronisation."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from scaleup.harness.messages import Failure
from scaleup_kernels.block import DeviceArray, HostArray


class Torch:
    def __init__(self, limit: int | None) -> None:
        import torch

        if not torch.cuda.is_available():
            raise Failure("unavailable", "torch finds no GPU: install a CUDA build of torch that the driver supports")
        self._torch, card = torch, torch.cuda.get_device_properties(0)
        if limit:
            torch.cuda.set_per_process_memory_fraction(min(1.0, limit / card.total_memory))
        self.details = {"cuda": str(torch.version.cuda), "tf32": str(torch.backends.cuda.matmul.allow_tf32)}

    def empty(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device="cuda")

    def upload(self, array: HostArray) -> DeviceArray:
        return self._torch.as_tensor(array, device="cuda")

    def pinned_copier(self, target: DeviceArray) -> Callable[[], object]:
        source = self._torch.zeros(target.shape, dtype=target.dtype, pin_memory=True)
        return lambda: target.copy_(source, non_blocking=True)

    def synchronize(self) -> None:
        self._torch.cuda.synchronize()

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int]]:
        cuda = self._torch.cuda
        cuda.reset_peak_memory_stats()
        start = cuda.memory_allocated()
        yield lambda: int(cuda.max_memory_allocated() - start)

    def release(self) -> None:
        self._torch.cuda.empty_cache()


class Cupy:
    def __init__(self, limit: int | None) -> None:
        import cupy

        try:
            cupy.cuda.Device().synchronize()
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise Failure("unavailable", f"CuPy finds no GPU: {error}") from None
        self._cupy = cupy
        if limit:
            cupy.get_default_memory_pool().set_limit(size=limit)
        self.details = {"cuda": str(cupy.cuda.runtime.runtimeGetVersion()), "tf32": os.environ.get("CUPY_TF32", "0")}

    def empty(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        return self._cupy.empty(shape, dtype)

    def upload(self, array: HostArray) -> DeviceArray:
        return self._cupy.asarray(array)

    def pinned_copier(self, target: DeviceArray) -> Callable[[], object]:
        import cupyx

        source = cupyx.zeros_pinned(target.shape, target.dtype)
        return lambda: target.set(source)

    def synchronize(self) -> None:
        self._cupy.cuda.Device().synchronize()

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int]]:
        """The pool keeps no peak, so a hook follows its allocations."""
        held = highest = 0

        class Peak(self._cupy.cuda.MemoryHook):  # type: ignore[name-defined,misc]
            name = "scaleup"

            def malloc_postprocess(self, **event: int) -> None:
                nonlocal held, highest
                if event["mem_ptr"]:
                    held += event["mem_size"]
                    highest = max(highest, held)

            def free_postprocess(self, **event: int) -> None:
                nonlocal held
                held -= event["mem_size"]

        with Peak():
            yield lambda: highest

    def release(self) -> None:
        self._cupy.get_default_memory_pool().free_all_blocks()
        self._cupy.get_default_pinned_memory_pool().free_all_blocks()


class Rmm(Cupy):
    """cuML allocates through the RAPIDS memory manager, so the data and the limit go through it too."""

    def __init__(self, limit: int | None) -> None:
        super().__init__(None)
        import rmm
        from rmm.allocators.cupy import rmm_cupy_allocator

        resource = rmm.mr.CudaAsyncMemoryResource()
        limited = rmm.mr.LimitingResourceAdaptor(resource, limit) if limit else resource
        self._counted = rmm.mr.StatisticsResourceAdaptor(limited)
        rmm.mr.set_current_device_resource(self._counted)
        self._cupy.cuda.set_allocator(rmm_cupy_allocator)

    @contextmanager
    def watching(self) -> Iterator[Callable[[], int]]:
        peaks: list[int] = []
        self._counted.push_counters()
        yield lambda: peaks[0]
        peaks.append(int(self._counted.pop_counters().peak_bytes))
