"""`report.html`: one file that needs no network."""

import base64
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2

from scaleup import text
from scaleup.drawing import rendered
from scaleup.records.model import Cell, Run
from scaleup.report import answers, ranking
from scaleup.report.curves import at_first_condition, panels_of, run_names, title
from scaleup.report.plots import other_plots

_CELL_HEADINGS = (
    "backend rows features dtype placement threads condition status time first-call digits RAM GPU floor notes"
)


def page(runs: Sequence[Run], scaling_png: bytes) -> str:
    panels, names = panels_of(runs), run_names(runs)
    timed = at_first_condition(panels)
    caption = "Medians, with the quartiles as a band. No solver can go below the time to read the data once."
    plots = [("Wall clock", caption, scaling_png)]
    plots += [(heading, caption, rendered(figure, "png", 100)) for heading, caption, figure in other_plots(panels)]
    backends = {(info.name, info.call): info for run in runs for info in run.backends}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    several = len(runs) > 1
    return environment.get_template("report.html.jinja").render(
        unfinished=[name for name, run in zip(names, runs, strict=True) if not run.finished],
        conditions=answers.breaking_points(panels) if len(timed) < len(panels) else [],
        panels=[(title(panel), answers.answers(curves), ranking.ranking(curves)) for panel, curves in timed.items()],
        ranking_headings=ranking.HEADINGS,
        plots=[(heading, caption, base64.b64encode(png).decode()) for heading, caption, png in plots],
        cell_headings=["run"] * several + [heading.replace("-", " ") for heading in _CELL_HEADINGS.split()],
        cells=[
            [(name, None)] * several + _row(cell) for name, run in zip(names, runs, strict=True) for cell in run.cells
        ],
        backends=backends.values(),
        machines=[(name, _facts(run)) for name, run in zip(names, runs, strict=True)],
    )


def _row(cell: Cell) -> list[tuple[str, float | None]]:
    """Each entry's text, and the number that it sorts by."""

    def number(value: float | None, shown: Any = "{:g}".format) -> tuple[str, float | None]:
        return ("", None) if value is None else (shown(value), value)

    notes = [cell.reason, *(f"{key}: {value}" for key, value in cell.details.items())]
    notes += [] if cell.error_ratio is None else [f"error ratio: {cell.error_ratio}"]
    return [
        (text.printable(cell.backend, 60), None),
        number(cell.n, text.rows),
        number(cell.features),
        (cell.dtype, None),
        (cell.placement, None),
        number(cell.threads),
        number(cell.condition),
        (cell.status, None),
        number(cell.seconds, text.seconds),
        number(cell.first_call_seconds, text.seconds),
        number(cell.digits, "{:.1f}".format),
        number(cell.peak_ram_bytes, text.size),
        number(cell.peak_gpu_bytes, text.size),
        number(cell.floor_seconds, text.seconds),
        (text.printable("; ".join(filter(None, notes))), None),
    ]


def _facts(run: Run) -> dict[str, str]:
    limits = {"time limit": text.seconds(run.settings.time_limit), "RAM limit": text.size(run.settings.ram_limit)}
    facts = asdict(run.machine) | limits | {"data": run.settings.data, "started": run.started}
    facts |= {"GPU limit": run.settings.gpu_limit and text.size(run.settings.gpu_limit)}
    facts |= {"cluster": next((info.cluster for info in run.backends if info.cluster), None)}

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} {shown(item)}" for key, item in value.items())
        return ", ".join(value) if isinstance(value, list) else str(value)

    return {key.replace("_gib", " (GiB)").replace("_", " "): shown(value) for key, value in facts.items() if value}
