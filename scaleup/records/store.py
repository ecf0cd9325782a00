"""A run folder: `run.json`, replaced whole, and `cells.jsonl`, which only grows."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from scaleup import text
from scaleup.errors import InputError
from scaleup.records.model import BackendInfo, Cell, Machine, Run, Settings

FORMAT = 1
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
        if (version := header.pop("format")) != FORMAT:
            raise InputError(f"{folder} has format {version!r} and this scaleup reads {FORMAT}: upgrade scaleup")
        header["settings"], header["machine"] = Settings(**header["settings"]), Machine(**header["machine"])
        header["backends"] = [BackendInfo(**backend) for backend in header["backends"]]
        run = Run(folder, **header)
        for number, line in enumerate(_whole_lines(folder).splitlines(), 1):
            place = f"{CELLS}, line {number}"
            if line.strip():
                run.cells.append(Cell(**json.loads(line)))
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{folder}: {place} is damaged ({error}): restore or remove it") from None
    return run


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

    def save_header(self, finished: bool) -> None:
        self.run = replace(self.run, finished=finished)
        header = {"format": FORMAT} | asdict(replace(self.run, cells=[]))
        del header["folder"], header["cells"]
        write_file(self.run.folder / HEADER, json.dumps(header, indent=1).encode() + b"\n")


@contextmanager
def writing(run: Run) -> Iterator[Writer]:
    """Start the run in its folder, or resume the same run there. The lock ends with the process, however that ends."""
    import fcntl  # Windows lacks it, and can still read runs

    folder = run.folder
    folder.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another sweep is writing to {folder}: wait for it, or choose another --out") from None
        if (folder / HEADER).exists():
            writer = Writer(read(folder))
            if differences := _differences(_identity(writer.run), _identity(run)):
                what = text.printable("; ".join(differences[:3]), 300)
                raise InputError(f"{folder} holds a different run ({what}): choose another --out")
            if (folder / CELLS).exists() and (folder / CELLS).stat().st_size > len(whole := _whole_lines(folder)):
                os.truncate(folder / CELLS, len(whole))
        else:
            if taken := [name for name in (CELLS, *OUTPUTS) if (folder / name).exists()]:
                raise InputError(
                    f"{folder} is not a run folder, and its {taken[0]} would be lost: choose another --out"
                )
            writer = Writer(run)
            writer.save_header(finished=False)
        yield writer
    finally:
        os.close(lock)


def _whole_lines(folder: Path) -> bytes:
    content = (folder / CELLS).read_bytes() if (folder / CELLS).exists() else b""
    return content[: content.rfind(b"\n") + 1]


def _identity(run: Run) -> dict[str, Any]:
    backends = {f"the code of {b.name}": (b.code, b.cluster) for b in run.backends}
    names = {"backends": [backend.name for backend in run.backends]}
    machine = asdict(replace(run.machine, commit=None, libraries={})) | run.machine.libraries
    return asdict(run.settings) | names | machine | {"the code of scaleup": run.code} | backends


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    return [
        f"{key} has changed" if key.startswith("the code") else f"{key} was {stored.get(key)}, now {wanted.get(key)}"
        for key in stored | wanted
        if stored.get(key) != wanted.get(key)
    ]
