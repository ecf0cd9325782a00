"""The sweep: every backend over every axis, each cell stored as it ends."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scaleup import text
from scaleup.harness import machine, roster
from scaleup.harness.options import items, settings_of
from scaleup.harness.runner import Runner
from scaleup.records import store
from scaleup.records.model import Cell, Event, Run


@contextmanager
def swept(options: dict[str, Any], observe: Callable[[Event], None]) -> Iterator[Run]:
    """Run or resume a sweep. Its folder stays locked while the caller holds the finished run."""
    settings, table = settings_of(options), None
    entries = roster.enrol(items(options["backends"], "backends"), settings.scheduler)
    with ExitStack() as stack:
        if options["data"] is not None:
            from scaleup.harness.table import stored

            x = None if options["x"] is None else text.names(options["x"])
            columns = str(options["y"]), x, options["missing"] or "raise", options["decimal"], options["sheet"]
            table, settings = stack.enter_context(stored(Path(options["data"]), *columns, settings))
        folder = _new_folder() if options["out"] is None else Path(options["out"])
        if options["ram_limit"] is None and (folder / store.HEADER).exists():
            # The default follows the free memory, which is never the same twice.
            settings = replace(settings, ram_limit=store.read(folder).settings.ram_limit)
        infos, now = [info for _, info in entries], datetime.now(UTC).isoformat(timespec="seconds")
        run = Run(folder, settings, machine.this_machine(), infos, machine.code_digest(), now)
        writer = stack.enter_context(store.writing(run))

        curves = defaultdict(list)
        for cell in writer.run.cells:
            curves[cell.curve].append(cell)
        done = {(cell.curve, cell.n) for cell in writer.run.cells}
        todo = [cell for cell in _plan(run) if (cell.curve, cell.n) not in done]
        by_name = {info.name: (reference, info) for reference, info in entries}
        total, started, spent, left = len(done) + len(todo), time.monotonic(), 0.0, sum(map(_weight, todo))
        with _resumable(folder), Runner(settings, table, writer.run.cells) as runner:
            for planned in todo:
                # The first cells are mostly start-up, and would predict far too much.
                remaining = (time.monotonic() - started) * left / spent if spent > left / 50 else None
                observe(Event(planned, False, len(writer.run.cells), total, remaining))
                cell = runner.run(planned, *by_name[planned.backend], curves[planned.curve])
                writer.append(cell)
                curves[cell.curve].append(cell)
                spent, left = spent + _weight(cell), left - _weight(cell)
                observe(Event(cell, True, len(writer.run.cells), total, remaining))
        if not writer.run.finished:
            for name in store.OUTPUTS:  # a report of the unfinished run
                (folder / name).unlink(missing_ok=True)
            writer.save_header(finished=True)
        yield writer.run


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(f"The finished cells are kept: repeat the command with --out {folder} to resume.")
        raise


def _plan(run: Run) -> Iterator[Cell]:
    """A backend at a time, so that its libraries load once. Its large cells come together, and reuse warm memory."""
    s = run.settings
    for info in run.backends:
        for threads in s.threads:
            axes = itertools.product(s.sizes, s.features, s.dtypes, info.placements, s.conditions)
            cells = (Cell(info.name, n, p, dtype, place, threads, condition) for n, p, dtype, place, condition in axes)
            yield from sorted(cells, key=lambda cell: cell.data_bytes)


def _weight(cell: Cell) -> float:
    """A cell's rough cost. It grows slowly with size, because large cells get few samples and many are skipped."""
    return 1 + math.sqrt(min(cell.data_bytes, 1e9) / 1e7)


def _new_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = Path("results", stamp if attempt == 1 else f"{stamp}-{attempt}")
        if not folder.exists():
            break
    folder.mkdir(parents=True)
    return folder
