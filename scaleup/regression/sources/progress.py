"""A progress bar for a long read. It appears only after a second, and only on a terminal or in a notebook."""

import sys
import time
from typing import Any, Self

_PATIENCE_SECONDS = 1.0


class Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._started = total, 0, time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def advance(self, amount: int) -> None:
        self._done += amount
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        if self._bar is None and watched and time.monotonic() - self._started > _PATIENCE_SECONDS:
            from rich import console, progress

            self._bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            self._bar.add_task("Reading", total=self._total)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done)
