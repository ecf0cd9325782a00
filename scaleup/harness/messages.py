"""What passes between a supervisor and its workers."""

from dataclasses import dataclass, field

from scaleup.records.model import Settings, Status
from scaleup.references import Reference
from scaleup.tasks.data import StoredTable
from scaleup_kernels.block import Floats

#: While it samples, a worker reports at least this often between fits. A fit over its limit is ended that much later.
HEARTBEAT_SECONDS = 0.2


@dataclass(frozen=True)
class Brief:
    """What every worker of a sweep is told."""

    settings: Settings
    tasks: dict[str, Reference]
    table: StoredTable | None
    #: The open file through which the referee shares a problem's data.
    shelf: int
    #: The same on disk, for the input `parquet`.
    file: int

    @property
    def descriptors(self) -> list[int]:
        return [self.shelf, self.file, *([self.table.descriptor] if self.table else [])]


@dataclass(frozen=True)
class Step:
    """What the worker is about to do, and how long that may take."""

    seconds: float
    #: The cell's reason, if it takes longer.
    overrun: str


@dataclass(frozen=True)
class Imported:
    """A user's code is importing a module. It is said at once, since the worker may not live to reply."""

    #: The name of the task whose code it is; None for the worker's backend.
    task: str | None
    module: str
    file: str


@dataclass(frozen=True)
class Floors:
    read: float
    #: The task's unavoidable multiply-adds, at the device's peak.
    arithmetic: float = 0.0
    transfer: float | None = None


@dataclass(frozen=True)
class Samples:
    #: Each is the mean of `calls` calls.
    seconds: list[float]
    calls: int


@dataclass(frozen=True)
class Findings:
    """What a contestant has found out about the cell that it is at."""

    samples: Samples
    first_call_seconds: float
    #: The distinct answers that it has not reported before.
    answers: list[Floats]
    #: The cell's peak, and the most that the worker itself held, for the limit. None where it cannot be measured.
    peak_ram_bytes: int | None
    highest_bytes: int | None
    peak_gpu_bytes: int | None = None
    #: Given where the data lies beyond the referee's reach.
    floors: Floors | None = None
    details: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Probe:
    """What a backend does when some rows of its data are altered."""

    #: Its answer, if that stayed the same to the last bit.
    unchanged: Floats | None = None
    #: How many times longer it took on new data than on the same again, if it always took far longer.
    slowdown: float | None = None


class Failure(Exception):
    """A request ended without a result."""

    def __init__(self, status: Status, reason: str, peak_bytes: int | None = None) -> None:
        super().__init__(status, reason, peak_bytes)
        self.status, self.reason, self.peak_bytes = status, reason, peak_bytes
