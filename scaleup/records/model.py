"""What a run records."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

Status = Literal["ok", "wrong", "timeout", "oom", "error", "skipped", "unavailable"]
Placement = Literal["host", "device"]
#: The library that holds a backend's data.
RunsOn = Literal["numpy", "torch-cuda", "cupy", "rmm", "dask"]
Model = Literal["linear", "network"]


@dataclass(frozen=True)
class Settings:
    sizes: list[int]
    features: list[int]
    dtypes: list[str]
    threads: list[int]
    #: None is the generator's own, well-conditioned data.
    conditions: list[float | None]
    time_limit: float
    ram_limit: int
    gpu_limit: int | None = None
    scheduler: str | None = None
    #: The user's table: its file's name, columns, row count and a digest of its numbers.
    data: dict[str, Any] | None = None


@dataclass(frozen=True)
class Machine:
    cpu: str
    #: The processors that the run could use, a container's quota respected.
    cores: int
    memory_gib: int
    system: str
    python: str
    blas: list[str]
    libraries: dict[str, str]
    #: The variables that change which kernels the libraries run, such as the TF32 switches.
    environment: dict[str, str]
    gpu: str | None = None
    gpu_driver: str | None = None
    commit: str | None = None

    @property
    def hardware(self) -> dict[str, Any]:
        """What has to be equal for two timings to be comparable."""
        return {"cpu": self.cpu, "cores": self.cores, "memory_gib": self.memory_gib, "gpu": self.gpu}


@dataclass(frozen=True)
class BackendInfo:
    name: str
    model: Model = "linear"
    runs_on: RunsOn = "numpy"
    dtypes: list[str] = field(default_factory=lambda: ["float64", "float32"])
    max_features: int | None = None
    warmup_seconds: float = 0.0
    note: str = ""
    #: The source of the timed call.
    call: str = ""
    #: A digest of the backend's code, so that a changed one cannot resume a run.
    code: str = ""
    #: Why it cannot run at all, with the status of its cells.
    obstacle: str = ""
    obstacle_status: Status = "unavailable"
    #: An existing Dask cluster's workers, threads and memory.
    cluster: dict[str, int] | None = None

    @property
    def on_gpu(self) -> bool:
        return self.runs_on in ("torch-cuda", "cupy", "rmm")

    @property
    def placements(self) -> list[Placement]:
        return ["device", "host"] if self.on_gpu else ["host"]


class Panel(NamedTuple):
    """What the cells that can be ranked against each other share, apart from n."""

    features: int
    dtype: str
    threads: int
    condition: float | None


@dataclass(frozen=True)
class Cell:
    backend: str
    n: int
    features: int
    dtype: str
    #: Where the data is when the clock starts.
    placement: Placement = "host"
    threads: int = 1
    condition: float | None = None
    status: Status = "ok"
    reason: str = ""
    #: The median of `samples`, each of which is the mean of `calls_per_sample` calls.
    seconds: float | None = None
    samples: list[float] = field(default_factory=list)
    calls_per_sample: int | None = None
    first_call_seconds: float | None = None
    #: The data and the fit, above what the worker held with its libraries loaded.
    peak_ram_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    digits: float | None = None
    #: A network's held-out root-mean-square error over the exact line's.
    error_ratio: float | None = None
    #: One read of the same bytes, with the same threads or on the same GPU; and their transfer from pinned memory.
    floor_seconds: float | None = None
    transfer_seconds: float | None = None
    predicted_seconds: float | None = None
    predicted_bytes: int | None = None
    #: What the backend or its device reported, such as the kernel that ran.
    details: dict[str, str] = field(default_factory=dict)

    @property
    def panel(self) -> Panel:
        return Panel(self.features, self.dtype, self.threads, self.condition)

    @property
    def curve(self) -> tuple[str, Placement, Panel]:
        return self.backend, self.placement, self.panel

    @property
    def peak_bytes(self) -> int | None:
        """RAM, or the GPU's memory where that is more."""
        return max((peak for peak in (self.peak_ram_bytes, self.peak_gpu_bytes) if peak is not None), default=None)

    @property
    def data_bytes(self) -> int:
        return self.n * (self.features + 1) * (4 if self.dtype == "float32" else 8)


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    settings: Settings
    machine: Machine
    backends: list[BackendInfo]
    #: A digest of scaleup's own source.
    code: str
    started: str
    finished: bool = False
    cells: list[Cell] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, {len(self.cells)} cells{'' if self.finished else ', unfinished'})"


@dataclass(frozen=True)
class Event:
    """A cell of a running sweep is starting, or has ended. It is not stored."""

    cell: Cell
    ended: bool
    done: int
    total: int
    remaining_seconds: float | None
