"""A progress bar for a long read. It appears only after a second, and only on a terminal or in a notebook."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich import progress

_PATIENCE_SECONDS = 1.0


class Progress:
    def __init__(self, total: float) -> None:
        self._total, self._started = total, time.monotonic()
        self._bar: progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def reach(self, done: float) -> None:
        if self._bar is None and time.monotonic() - self._started > _PATIENCE_SECONDS and _is_watched():
            from rich import console, progress

            self._bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            self._bar.add_task("Reading", total=self._total)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
