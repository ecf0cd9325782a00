"""The files that are derived from a run's cells."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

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
    out = io.StringIO()
    columns = [field.name for field in fields(Cell)]
    if len(runs) > 1:
        columns.insert(0, "run")
    writer = csv.DictWriter(out, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for name, run in zip(run_names(runs), runs, strict=True):
        for cell in run.cells:
            writer.writerow({column: _entry(value) for column, value in {"run": name, **vars(cell)}.items()})
    return out.getvalue()


def _entry(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value) if value else ""
    if not isinstance(value, str):
        return value
    shown = text.printable(value)
    return "'" + shown if shown.startswith(("=", "+", "-", "@")) else shown  # a spreadsheet would run it as a formula
