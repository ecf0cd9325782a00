"""Where a backend's data lives: host memory, a GPU, or a Dask cluster."""

from collections.abc import Callable

from scaleup.harness.measuring.runtimes import devices, gpu
from scaleup.harness.measuring.runtimes.host import Runtime
from scaleup.records.model import RunsOn, Settings

__all__ = ["Runtime", "start"]

_DEVICES: dict[RunsOn, Callable[[int | None], gpu.Device]] = {
    "torch-cuda": devices.Torch,
    "cupy": devices.Cupy,
    "rmm": devices.Rmm,
}


def start(runs_on: RunsOn, settings: Settings, threads: int) -> Runtime:
    if runs_on == "numpy":
        return Runtime(threads)
    if runs_on == "dask":
        from scaleup.harness.measuring.runtimes.cluster import ClusterRuntime

        return ClusterRuntime(threads, settings.scheduler)
    limit = settings.gpu_limit and settings.gpu_limit + gpu.BALLAST_BYTES
    return gpu.GpuRuntime(threads, _DEVICES[runs_on](limit))
