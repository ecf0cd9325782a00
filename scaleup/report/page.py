"""`report.html`: one file that needs no network."""

import base64
import importlib.util
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import jinja2

from scaleup import text
from scaleup.records.model import Run
from scaleup.records.problem import Problem
from scaleup.report import advice, answers
from scaleup.report.curves import at_first_condition, panels_of, run_names
from scaleup.report.notices import notices
from scaleup.report.payload import payload

_HERE = Path(__file__).parent / "web"
#: In the order in which they run.
_SCRIPTS = ("common.js", "advice.js", "plot.js", "tables.js", "main.js")


def page(runs: Sequence[Run], scaling_png: bytes) -> str:
    """The picture stands in for the plots where plotly is not installed."""
    panels, names, plotly = panels_of(runs), run_names(runs), _plotly_script()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html.jinja").render(
        notices=notices(runs),
        conditions=answers.breaking_points(panels) if len(at_first_condition(panels)) < len(panels) else [],
        answers=[answers.answers(curves) for curves in panels.values()],
        has_fused=any(info.name.startswith("fused") and not info.origin for run in runs for info in run.backends),
        has_gpu=any(cell.placement == "device" for run in runs for cell in run.cells),
        calls=_calls(runs),
        machines=[(name, _facts(run)) for name, run in zip(names, runs, strict=True)],
        data=payload(runs, panels),
        style=(_HERE / "report.css").read_text(encoding="utf-8"),
        scripts=[plotly, *((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)],
        picture="" if plotly else base64.b64encode(scaling_png).decode(),
    )


def _plotly_script() -> str:
    """Read from its package, which takes far less time than importing that."""
    package = importlib.util.find_spec("plotly")
    if not (package and package.origin):
        return ""
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")


def _calls(runs: Sequence[Run]) -> list[tuple[str, str, str]]:
    """A title, a remark and the script, for each distinct call that was timed."""
    found: dict[tuple[str, str], tuple[str, str, str]] = {}
    for run in runs:
        backends, tasks = {info.name: info for info in run.backends}, {info.name: info for info in run.tasks}
        tried = dict.fromkeys((cell.backend, cell.task, cell.input) for cell in run.cells if cell.cause != "shape")
        for name, task, held_as in tried:
            if name not in backends or task not in tasks:
                continue
            info, problem = backends[name], Problem(0, 0, task=task, pattern=None, input=held_as)
            code = advice.script(info, tasks[task], problem)
            if held_as == "parquet" and info.takes(problem) and (call := info.call_for(problem)):
                code = call["source"]
            title = ", ".join(
                filter(None, [text.printable(name, 60), Problem(0, 0, "", 0, None, task, None, held_as).description])
            )
            origin = info.origin and f"From {info.origin}{f' ({info.version})' if info.version else ''}"
            found.setdefault((name, code), (title, ". ".join(filter(None, [origin, info.note])), code))
    return list(found.values())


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
