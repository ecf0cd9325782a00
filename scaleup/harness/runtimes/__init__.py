"""Where a backend's data lives: host memory, a GPU, or a Dask cluster."""

from scaleup.harness.runtimes.host import Runtime
from scaleup.records.model import RunsOn, Settings

__all__ = ["Runtime", "start"]


def start(runs_on: RunsOn, settings: Settings, threads: int) -> Runtime:
    if runs_on == "numpy":
        return Runtime(threads)
    if runs_on == "dask":
        from scaleup.harness.runtimes.cluster import ClusterRuntime

        return ClusterRuntime(threads, settings.scheduler)
    from scaleup.harness.runtimes import devices, gpu

    device = devices.Torch if runs_on == "torch-cuda" else devices.Cupy if runs_on == "cupy" else devices.Rmm
    return gpu.GpuRuntime(threads, device(settings.gpu_limit and settings.gpu_limit + gpu.BALLAST_BYTES))
