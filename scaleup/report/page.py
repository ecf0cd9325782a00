"""`report.html`: one file that needs no network."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, TypeVar

import jinja2

from scaleup import text
from scaleup.drawing import rendered
from scaleup.records.model import Cell, Run
from scaleup.report import answers, ranking
from scaleup.report.curves import at_first_condition, panels_of, run_names
from scaleup.report.notices import notices
from scaleup.report.plots import other_plots

Number = TypeVar("Number", int, float)

_SCALING_CAPTION = (
    "A point is the median of its samples, or its one sample. The band is the interval, which includes the spread "
    "between visits. The floor is the longer of one read of the data and the necessary arithmetic."
)


class _Entry(NamedTuple):
    shown: str
    #: The number that it sorts by.
    value: float | None = None


def page(runs: Sequence[Run], scaling_png: bytes) -> str:
    panels, names = panels_of(runs), run_names(runs)
    timed = at_first_condition(panels)
    plots = [("Wall clock", _SCALING_CAPTION, scaling_png)]
    plots += [(heading, caption, rendered(figure, "png", 100)) for heading, caption, figure in other_plots(panels)]
    backends = {(info.name, str(info.calls), info.version): info for run in runs for info in run.backends}
    rows = [
        ({"run": _Entry(name)} if len(runs) > 1 else {}) | _row(cell)
        for name, run in zip(names, runs, strict=True)
        for cell in run.cells
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("report.html.jinja").render(
        notices=notices(runs),
        conditions=answers.breaking_points(panels) if len(timed) < len(panels) else [],
        panels=[
            (panel.description, answers.answers(curves), ranking.ranking(curves)) for panel, curves in timed.items()
        ],
        ranking_headings=ranking.HEADINGS,
        plots=[(heading, caption, base64.b64encode(png).decode()) for heading, caption, png in plots],
        cell_headings=list(rows[0]) if rows else [],
        cells=[row.values() for row in rows],
        backends=backends.values(),
        machines=[(name, _facts(run)) for name, run in zip(names, runs, strict=True)],
    )


def _row(cell: Cell) -> dict[str, _Entry]:
    notes = [cell.reason, *(f"{key}: {value}" for key, value in cell.details.items())]
    if cell.error_ratio is not None:
        notes.append(f"error ratio: {cell.error_ratio}")
    return {
        "backend": _Entry(text.printable(cell.backend, 60)),
        "rows": _number(cell.n, text.rows),
        "problem": _Entry(cell.panel.description),
        "placement": _Entry(cell.placement),
        "status": _Entry(cell.status),
        "time": _number(cell.seconds, text.seconds),
        "+/-": _Entry(ranking.spread(cell)),
        "first call": _number(cell.first_call_seconds, text.seconds),
        "cores": _number(cell.cores, "{:.1f}".format),
        "digits": _number(cell.digits, "{:.1f}".format),
        "RAM": _number(cell.peak_ram_bytes, text.size),
        "GPU": _number(cell.peak_gpu_bytes, text.size),
        "floor": _number(cell.floor_seconds, text.seconds),
        "notes": _Entry(text.printable("; ".join(filter(None, notes)))),
    }


def _number(value: Number | None, shown: Callable[[Number], str]) -> _Entry:
    return _Entry("") if value is None else _Entry(shown(value), value)


def _facts(run: Run) -> dict[str, str]:
    limits = {"time limit": text.seconds(run.settings.time_limit), "RAM limit": text.size(run.settings.ram_limit)}
    facts = asdict(run.machine) | limits | {"data": run.settings.data, "started": run.started}
    facts |= {"GPU limit": run.settings.gpu_limit and text.size(run.settings.gpu_limit)}
    facts |= {"cluster": next((info.cluster for info in run.backends if info.cluster), None)}

    def shown(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} {shown(item)}" for key, item in value.items())
        return ", ".join(value) if isinstance(value, list) else str(value)

    return {key.replace("_gib", " (GiB)").replace("_", " "): shown(value) for key, value in facts.items() if value}
