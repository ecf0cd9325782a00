"""The files that are derived from a run's cells."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from scaleup import text
from scaleup.drawing import rendered
from scaleup.records.model import Cell, Run
from scaleup.records.store import OUTPUTS, write_file
from scaleup.report.curves import run_names
from scaleup.report.page import page
from scaleup.report.scaling import plot_scaling


def write_outputs(runs: Sequence[Run], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure = plot_scaling(runs)
    png = rendered(figure, "png", 150 if len(figure.axes) <= 8 else 90)
    contents = _csv(runs).encode(), png, rendered(figure, "svg"), page(runs, png).encode(errors="replace")
    for name, content in zip(OUTPUTS, contents, strict=True):
        write_file(folder / name, content)


def _csv(runs: Sequence[Run]) -> str:
    out, several = io.StringIO(), len(runs) > 1
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["run"] * several + [field.name for field in fields(Cell)])
    for name, run in zip(run_names(runs), runs, strict=True):
        writer.writerows(map(_entry, [name] * several + list(vars(cell).values())) for cell in run.cells)
    return out.getvalue()


def _entry(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value) if value else ""
    if not isinstance(value, str):
        return value
    shown = text.printable(value)
    return "'" + shown if shown.startswith(("=", "+", "-", "@")) else shown  # a spreadsheet would run it as a formula
