"""What a worker tells its supervisor, beside its results."""

from dataclasses import dataclass

from scaleup.records.model import Status

#: While it samples, a worker reports at least this often between fits. A fit over its limit is ended that much later.
HEARTBEAT_SECONDS = 0.2


@dataclass(frozen=True)
class Step:
    """What the worker is about to do, and how long that may take."""

    seconds: float
    #: The cell's reason, if it takes longer.
    overrun: str


class Failure(Exception):
    """A request ended without a result."""

    def __init__(self, status: Status, reason: str, peak_bytes: int | None = None) -> None:
        super().__init__(status, reason, peak_bytes)
        self.status, self.reason, self.peak_bytes = status, reason, peak_bytes
