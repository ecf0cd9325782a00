"""A sweep from its options to its run folder."""

import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from scaleup.backends.catalog import BUILT_IN
from scaleup.errors import InputError
from scaleup.harness.measuring.referee import Referee
from scaleup.harness.messages import Brief, Failure
from scaleup.harness.options import Options
from scaleup.harness.planning.quantities import duration, items
from scaleup.harness.planning.settings import settings_of
from scaleup.harness.supervising import machine, memory
from scaleup.harness.supervising.allowance import Budget
from scaleup.harness.supervising.campaign import Campaign
from scaleup.harness.supervising.crew import Crew
from scaleup.harness.supervising.entry import ask_referee
from scaleup.harness.supervising.roster import Roster, enrol
from scaleup.records import store
from scaleup.records.model import Cell, Event, Key, Request, Run
from scaleup.references import Reference

_DEFAULT_SHARE_OF_MEMORY = 0.8


def sweep(options: Options, observe: Callable[[Event], None], report: Callable[[Run], None]) -> Run:
    """Start, resume or grow a run. `report` writes its outputs, while the folder is still locked."""
    budget = Budget(duration(options["budget"], "budget") if "budget" in options else math.inf)
    out = options.get("out")
    stored = store.read(Path(out)) if out is not None and Path(out, store.HEADER).exists() else None
    # The default follows the free memory, which is never the same twice.
    ram_limit = stored.settings.ram_limit if stored else int(_DEFAULT_SHARE_OF_MEMORY * memory.usable())
    settings, table = settings_of(options, ram_limit), None
    with ExitStack() as stack:
        if "data" in options:
            from scaleup.harness.supervising.table import stored_table

            table, settings = stack.enter_context(stored_table(options, settings))
        roster = enrol(items(options["backends"], "backends"), items(options["task"], "task"), settings, stored)
        settings = replace(settings, tasks=list(roster.task_references))
        request = Request(**settings.values, backends=list(roster.backend_references))

        folder = _new_folder() if out is None else Path(out)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        code = machine.code_digest()
        run = Run(folder, settings, machine.this_machine(), roster.backends, roster.tasks, [request], code, now)
        writer = stack.enter_context(store.writing(run))

        def rehearse() -> None:
            report(writer.run)
            writer.discard_outputs()

        if missing := writer.run.missing(request):
            file = stack.enter_context(tempfile.TemporaryFile(dir=folder))  # the temporary folder may be in RAM
            brief = Brief(settings, roster.task_references, table, stack.enter_context(_shelf()), file.fileno())
            is_growing = stored is not None and stored.requests[0] != request
            with _resumable(folder), Crew(brief, _loadable(roster, writer.run), budget) as crew:
                Campaign(writer, crew, _planned(missing, crew), is_growing, observe).run(rehearse)
        writer.finish()
        if not all((folder / name).exists() for name in store.OUTPUTS):
            report(writer.run)
        return writer.run


def _loadable(roster: Roster, run: Run) -> dict[str, Reference]:
    """The backends that were asked for, and those of scaleup's own that the run had before."""
    shipped = [info.name for info in run.backends if info.name in BUILT_IN and not info.origin]
    return {name: Reference(name) for name in shipped} | roster.backend_references


def _planned(keys: list[Key], crew: Crew) -> list[Cell]:
    problems = list(dict.fromkeys(key.problem for key in keys))
    try:
        sizes = dict(zip(problems, ask_referee(crew.referee(), Referee.sizes, problems), strict=True))
    except Failure as failure:
        raise InputError(f"the sweep cannot start: {failure.reason}") from None
    return [key.cell(sizes[key.problem]) for key in keys]


@contextmanager
def _shelf() -> Iterator[int]:
    """A file with no name. Linux keeps it in memory, and outside the small /dev/shm of a container."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("scaleup"), "rb") as in_memory:
            yield in_memory.fileno()
    else:
        with tempfile.TemporaryFile() as on_disk:
            yield on_disk.fileno()


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(f"The finished cells are kept: repeat the command with --out {folder} to resume.")
        raise


def _new_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = Path("results", stamp if attempt == 1 else f"{stamp}-{attempt}")
        if not folder.exists():
            break
    folder.mkdir(parents=True)
    return folder
