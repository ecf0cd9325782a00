"""Which backend to use at a given shape, with the script that calls it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scaleup import text
from scaleup.errors import InputError
from scaleup.records.model import BackendInfo, Run, TaskInfo
from scaleup.records.problem import Problem
from scaleup.report.curves import Curve, Panels, panels_of
from scaleup.report.forecasts import MOST_FEATURES, MOST_ROWS, Surface, surface_of


@dataclass(frozen=True)
class Candidate:
    #: Any one of its curves.
    curve: Curve
    surface: Surface
    code: str


@dataclass(frozen=True)
class Advice:
    backend: str
    seconds: float
    low: float
    high: float
    digits: float
    peak_ram_bytes: int
    #: In the memory of the machine that it was measured on.
    fits_in_ram: bool
    extrapolated: bool
    placement: str
    code: str


def scenario_of(panel: Problem) -> Problem:
    """What is left of a problem without its shape."""
    return replace(panel, n=0, features=0)


def candidates(runs: Sequence[Run], panels: Panels) -> dict[Problem, list[Candidate]]:
    """By scenario. Networks give no coefficients, and are left out."""
    grouped: dict[tuple[Problem, str], dict[int, Curve]] = defaultdict(dict)
    for panel, curves in panels.items():
        for curve in curves:
            if curve.is_linear:
                grouped[scenario_of(panel), curve.label][panel.features] = curve
    found: dict[Problem, list[Candidate]] = defaultdict(list)
    for (scenario, _), by_features in grouped.items():
        curve = next(iter(by_features.values()))
        if surface := surface_of(by_features):
            task = next(task for task in runs[curve.run_index].tasks if task.name == scenario.task)
            found[scenario].append(Candidate(curve, surface, script(curve.info, task, scenario)))
    return found


def script(backend: BackendInfo, task: TaskInfo, problem: Problem) -> str:
    """Its source, and a line that calls it. For a file, that is the call on arrays."""
    call = backend.call_for(replace(problem, input="c") if problem.input == "parquet" else problem)
    usage = task.usages.get(backend.model)
    if not call or not (call["name"] and usage):
        return call["source"] if call else ""
    results, equals, calling = usage.format(call["name"]).rpartition(" = ")
    if call["has_details"] and "," in results:
        results += ", *details"
    return f"{call['source']}\n\n\n{results}{equals}{calling.removesuffix(')')}{call['options']})\n"


def check_shape(rows: int, features: int) -> None:
    if not (1 <= features <= MOST_FEATURES and features < rows <= MOST_ROWS):
        raise InputError(f"give from 1 to {MOST_FEATURES} features, and more rows than features, up to {MOST_ROWS:.0e}")


def advise(
    run: Run, rows: int, features: int, wanted: Mapping[str, str | None], digits: float
) -> tuple[Problem, list[Advice]]:
    """The scenario, which is the run's first that has the `wanted` axes; and its backends, fastest first."""
    check_shape(rows, features)
    found = candidates([run], panels_of([run]))
    scenarios = sorted(found, key=lambda scenario: -scenario.threads)
    if not scenarios:
        raise InputError(f"{run.folder} has no timing to advise from")
    for axis, value in wanted.items():
        matching = [scenario for scenario in scenarios if value in (None, getattr(scenario, axis))]
        if not matching:
            known = text.listed(dict.fromkeys(getattr(scenario, axis) for scenario in scenarios))
            remedy = "leave out the folder, to measure it"
            raise InputError(f"the run has no timing for the {axis} {text.listed([value])}, only {known}: {remedy}")
        scenarios = matching
    advice = []
    for candidate in found[scenarios[0]]:
        estimate = candidate.surface.at(rows, features)
        if estimate and estimate.is_right and estimate.digits >= digits:
            advice.append(
                Advice(
                    backend=candidate.curve.info.name,
                    seconds=estimate.seconds,
                    low=estimate.low,
                    high=estimate.high,
                    digits=round(estimate.digits, 2),
                    peak_ram_bytes=round(estimate.memory),
                    fits_in_ram=estimate.memory < run.machine.memory_gib * 2**30,
                    extrapolated=estimate.is_extrapolated,
                    placement=candidate.curve.placement,
                    code=candidate.code,
                )
            )
    return replace(scenarios[0], n=rows, features=features), sorted(advice, key=lambda one: one.seconds)
