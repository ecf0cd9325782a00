"""A run folder: `run.json`, replaced whole, and `cells.jsonl`, which only grows."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from scaleup.errors import InputError
from scaleup.records import growth, migrations
from scaleup.records.model import BackendInfo, Cell, Machine, Request, Run, Settings, TaskInfo

FORMAT = 2
HEADER, CELLS = "run.json", "cells.jsonl"
#: What the report derives from those two.
OUTPUTS = ("results.csv", "scaling.png", "scaling.svg", "report.html")
_PARTIAL = ".partial"


def read(folder: Path) -> Run:
    """A last line that was cut short is no cell yet, and is passed over."""
    if not (folder / HEADER).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {HEADER}")
    place = HEADER
    try:
        header = json.loads((folder / HEADER).read_bytes())
        version = header.pop("format")
        if version not in range(1, FORMAT + 1):
            raise InputError(f"{folder} has format {version!r} and this scaleup reads up to {FORMAT}: upgrade scaleup")
        if version == 1:
            header = migrations.header_from_format_1(header)
        run = _run_of(folder, header)
        for number, line in enumerate(_whole_lines(folder).splitlines(), 1):
            place = f"{CELLS}, line {number}"
            if not line.strip():
                continue
            cell = json.loads(line)
            if version == 1:
                cell = migrations.cell_from_format_1(cell, run.settings.patterns[0])
            run.cells.append(_checked(Cell(**cell)))
        return run if version == 1 else _in_order(run)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{folder}: {place} is damaged ({error}): restore or remove it") from None


def _checked(cell: Cell) -> Cell:
    times = [time for time in (cell.seconds, cell.low, cell.high, *cell.samples) if time is not None]
    floors = [time for time in (cell.floor_seconds, cell.read_seconds, cell.transfer_seconds) if time]
    if not all(0 < time < math.inf for time in (*times, *floors)) or (cell.status == "ok" and cell.seconds is None):
        raise ValueError("a time is not a positive number")
    return cell


def _run_of(folder: Path, header: migrations.Stored) -> Run:
    parts: migrations.Stored = {
        "settings": Settings(**header["settings"]),
        "machine": Machine(**header["machine"]),
        "backends": [BackendInfo(**backend) for backend in header["backends"]],
        "tasks": [TaskInfo(**task) for task in header["tasks"]],
        "requests": [Request(**request) for request in header["requests"]],
    }
    return Run(folder, **header | parts)


def _in_order(run: Run) -> Run:
    """Cells are stored as they end, in an order that depends on their times. Readers get one that does not."""
    place = {info.name: index for index, info in enumerate(run.backends)}
    cells = sorted(
        run.cells,
        key=lambda cell: (place.get(cell.backend, 0), cell.threads, cell.data_bytes, cell.position, cell.placement),
    )
    return replace(run, cells=cells)


def write_file(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all."""
    partial = path.with_name(path.name + _PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if os.access(partial, os.W_OK):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None


class Writer:
    def __init__(self, run: Run) -> None:
        self.run = run

    def append(self, cell: Cell) -> None:
        path = self.run.folder / CELLS
        try:
            with path.open("ab") as file:
                file.write(json.dumps(asdict(cell), allow_nan=False).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        self.run.cells.append(cell)

    def save_header(self, run: Run) -> None:
        self.run = run
        header = {"format": FORMAT} | asdict(replace(run, cells=[]))
        del header["folder"], header["cells"]
        write_file(run.folder / HEADER, json.dumps(header, indent=1).encode() + b"\n")

    def discard_outputs(self) -> None:
        """They show the run as it was."""
        for name in OUTPUTS:
            (self.run.folder / name).unlink(missing_ok=True)

    def finish(self) -> None:
        finished = not self.run.left_out
        if finished != self.run.finished:
            self.discard_outputs()
            self.save_header(replace(self.run, finished=finished))
        self.run = _in_order(self.run)


@contextmanager
def writing(run: Run) -> Iterator[Writer]:
    """Start the run in its folder, or add to the one that is there. The lock ends with the process, however it ends."""
    import fcntl  # Windows lacks it, and can still read runs

    folder = run.folder
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another sweep is writing to {folder}: wait for it, or choose another --out") from None
        yield _resumed(run) if (folder / HEADER).exists() else _started(run)
    finally:
        os.close(lock)


def _whole_lines(folder: Path) -> bytes:
    content = (folder / CELLS).read_bytes() if (folder / CELLS).exists() else b""
    return content[: content.rfind(b"\n") + 1]


def _started(run: Run) -> Writer:
    if taken := [name for name in (CELLS, *OUTPUTS) if (run.folder / name).exists()]:
        raise InputError(f"{run.folder} is not a run folder, and its {taken[0]} would be lost: choose another --out")
    writer = Writer(run)
    writer.save_header(run)
    return writer


def _resumed(run: Run) -> Writer:
    writer = Writer(read(run.folder))
    grown = growth.grown(writer.run, run)
    cells, whole = run.folder / CELLS, _whole_lines(run.folder)
    if cells.exists() and cells.stat().st_size > len(whole):
        os.truncate(cells, len(whole))
    if grown.left_out:
        writer.discard_outputs()
        writer.save_header(replace(grown, finished=False))
    return writer
