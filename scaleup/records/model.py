"""What a run records."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict, TypeVar

from scaleup import text
from scaleup.records.problem import Axes, Problem

Status = Literal["ok", "wrong", "timeout", "oom", "error", "skipped", "unavailable"]
#: Why a cell was skipped.
Cause = Literal["shape", "time", "memory", "no answer"]
Placement = Literal["host", "device"]
#: The library that holds a backend's data.
RunsOn = Literal["numpy", "torch-cuda", "cupy", "rmm", "dask"]
Model = Literal["linear", "network"]
#: A shorter `read_seconds` varies too much to say anything about the machine.
TELLING_READ_SECONDS = 1e-3


class TableInfo(TypedDict):
    """A user's table: its file's name, and a digest of its numbers."""

    file: str
    columns: list[str]
    rows: int
    digest: str


@dataclass(frozen=True, kw_only=True)
class Settings(Axes):
    time_limit: float
    ram_limit: int
    gpu_limit: int | None = None
    scheduler: str | None = None
    data: TableInfo | None = None


@dataclass(frozen=True, kw_only=True)
class Request(Axes):
    """The cells that one command asked for. A run that has grown has several."""

    backends: list[str]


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
    def hardware(self) -> dict[str, object]:
        """What has to be equal for two timings to be comparable."""
        return {"cpu": self.cpu, "cores": self.cores, "memory_gib": self.memory_gib, "gpu": self.gpu}


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where a user's backend or task is from, and what its code was. All are empty for scaleup's own."""

    origin: str = ""
    #: Its package's version, or its repository's commit.
    version: str = ""
    #: A digest of its file or its pickle.
    code: str = ""
    #: For each module that it has imported, a digest of the file, or the version of an installed package.
    modules: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskInfo(Provenance):
    name: str
    #: Whether its data is made from the sweep's table, and so has a pattern and a condition number.
    uses_table: bool = True
    #: The kinds of answer that it can score.
    models: list[str] = field(default_factory=lambda: ["linear", "network"])
    uses_groups: bool = False
    #: For each model, a line that calls a backend, with {} for its name.
    usages: dict[str, str] = field(default_factory=dict)

    def trimmed(self, problem: Problem) -> Problem:
        """Without the axes that mean nothing to this task."""
        if not self.uses_table:
            problem = replace(problem, pattern=None, condition=None)
        return problem if self.uses_groups else replace(problem, groups=None)


class Call(TypedDict):
    """A timed function's source, with the imports and helpers that it needs."""

    source: str
    #: Its name there, or "" if the source does not run alone; and its keyword arguments as they would be typed.
    name: str
    options: str
    #: Whether it may return a dict after its answer.
    has_details: bool


ARRAYS, ANY_TASK = "arrays", "*"


@dataclass(frozen=True)
class BackendInfo(Provenance):
    name: str
    model: Model = "linear"
    runs_on: RunsOn = "numpy"
    dtypes: list[str] = field(default_factory=lambda: ["float64", "float32"])
    max_features: int | None = None
    warmup_seconds: float = 0.0
    note: str = ""
    #: By `ARRAYS` or the input that it takes as it is, and then by task or `ANY_TASK`.
    calls: dict[str, dict[str, Call]] = field(default_factory=dict)
    has_prepare: bool = False
    #: None is any task.
    tasks: list[str] | None = None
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

    def takes(self, problem: Problem) -> bool:
        """Whether it gets the input as the user holds it. Otherwise its time includes a conversion to arrays."""
        return problem.input in ("c", "fortran") or bool(
            {problem.task, ANY_TASK} & self.calls.get(problem.input, {}).keys()
        )

    def call_for(self, problem: Problem) -> Call | None:
        form = problem.input if problem.input in self.calls and self.takes(problem) else ARRAYS
        calls = self.calls.get(form, {})
        return calls.get(problem.task) or calls.get(ANY_TASK)

    def solves(self, task: TaskInfo) -> bool:
        return self.model in task.models and (self.tasks is None or task.name in self.tasks)


Info = TypeVar("Info", BackendInfo, TaskInfo)


class Key(NamedTuple):
    """What tells a cell from the others of its run; or, with a panel for its problem, a curve."""

    backend: str
    placement: Placement
    problem: Problem

    def cell(self, data_bytes: int = 0) -> "Cell":
        """One that is still to be measured."""
        return Cell(self.backend, **vars(self.problem), placement=self.placement, data_bytes=data_bytes)


@dataclass(frozen=True)
class _OfBackend:
    """A base class, so that the backend is a cell's first field."""

    backend: str


@dataclass(frozen=True)
class Cell(Problem, _OfBackend):
    """One backend on one problem."""

    #: Where the data is when the clock starts.
    placement: Placement = "host"
    data_bytes: int = 0
    status: Status = "ok"
    reason: str = ""
    cause: Cause | None = None
    #: The median of `samples`, each of which is the mean of `calls_per_sample` calls; and its interval.
    seconds: float | None = None
    low: float | None = None
    high: float | None = None
    #: Something else had the machine, so the time, or the timeout, decides nothing.
    disturbed: bool = False
    samples: list[float] = field(default_factory=list)
    calls_per_sample: int | None = None
    #: The median of each visit, in a list for each process.
    visits: list[list[float]] = field(default_factory=list)
    first_call_seconds: float | None = None
    #: Processor time over wall-clock time, child processes included.
    cores: float | None = None
    #: The data and the fit, above what the worker held with its libraries loaded.
    peak_ram_bytes: int | None = None
    peak_gpu_bytes: int | None = None
    digits: float | None = None
    #: A network's held-out root-mean-square error over the exact line's.
    error_ratio: float | None = None
    #: The larger of `read_seconds` and the necessary arithmetic at the machine's peak.
    floor_seconds: float | None = None
    #: One read of the same bytes, with the same threads or on the same GPU; and their transfer from pinned memory.
    read_seconds: float | None = None
    transfer_seconds: float | None = None
    predicted_seconds: float | None = None
    predicted_bytes: int | None = None
    #: What the backend or its device reported, such as the kernel that ran.
    details: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return Key(self.backend, self.placement, self.problem)

    @property
    def curve(self) -> Key:
        return Key(self.backend, self.placement, self.panel)

    @property
    def label(self) -> str:
        where = " on device" if self.placement == "device" else ""
        return f"{text.printable(self.backend, 60)}{where}, {self.description}"

    @property
    def peak_bytes(self) -> int | None:
        """RAM, or the GPU's memory where that is more."""
        return max((peak for peak in (self.peak_ram_bytes, self.peak_gpu_bytes) if peak is not None), default=None)

    @property
    def held_bytes(self) -> int:
        """The least that it needs. A peak can be under this, when the data fits in memory that the worker had."""
        return 0 if self.input == "parquet" else self.data_bytes

    @property
    def needed_bytes(self) -> int | None:
        return None if self.peak_bytes is None else max(self.peak_bytes, self.held_bytes)

    @property
    def is_out_of_time(self) -> bool:
        return self.status == "timeout" or self.cause == "time"

    def clearly_beats(self, other: "Cell") -> bool:
        """Overlapping intervals tie."""
        return self.high is not None and other.low is not None and self.high < other.low

    def skipped(self, cause: Cause, reason: str) -> "Cell":
        return replace(self, status="skipped", cause=cause, reason=reason)


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    #: With the values of every request on its axes.
    settings: Settings
    machine: Machine
    backends: list[BackendInfo]
    tasks: list[TaskInfo]
    requests: list[Request]
    #: A digest of scaleup's own source.
    code: str
    started: str
    finished: bool = False
    #: A backend at a time, from the least data to the most.
    cells: list[Cell] = field(default_factory=list)

    def missing(self, request: Request) -> list[Key]:
        """The cells of a request that the run does not have. A backend that solves some of its tasks has only those."""
        backends, tasks = {info.name: info for info in self.backends}, {info.name: info for info in self.tasks}
        solved = {
            name: [task for task in request.tasks if backends[name].solves(tasks[task])] for name in request.backends
        }
        problems = dict.fromkeys(tasks[problem.task].trimmed(problem) for problem in request.problems())
        present = {cell.key for cell in self.cells}
        wanted = (
            Key(backend, placement, problem)
            for problem in problems
            for backend in request.backends
            if problem.task in (solved[backend] or request.tasks)
            for placement in backends[backend].placements
        )
        return [key for key in wanted if key not in present]

    @property
    def left_out(self) -> list[Key]:
        """The cells that were asked for and are not there, because a budget ran out or the sweep was stopped."""
        return list(dict.fromkeys(key for request in self.requests for key in self.missing(request)))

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
