"""Run folders and pytest-benchmark's JSON, read into one form."""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scaleup import text
from scaleup.errors import InputError
from scaleup.records import store
from scaleup.records.model import Cell, Run


@dataclass(frozen=True)
class Case:
    #: The raw samples of each process that measured it, in the order in which they ran. Empty if none did.
    rounds: list[list[float]]
    #: Why it has no correct answer.
    failure: str = ""
    digits: float | None = None
    memory: float | None = None
    threshold: float | None = None
    #: What was run, and on what: cases with the same `problem` can be taken as ratios of each other.
    backend: str = ""
    problem: str = ""
    #: The limit, if it has no timing because it was over it.
    time_limit: float | None = None


@dataclass(frozen=True)
class Suite:
    cases: dict[str, Case]
    hardware: Mapping[str, Any] = field(default_factory=dict)


def read(path: Path) -> Suite:
    if (path / store.HEADER).is_file():
        return _from_run(store.read(path))
    files = sorted(path.rglob("*.json"), key=lambda file: (len(str(file)), file)) if path.is_dir() else [path]
    if not files or not files[0].is_file():
        raise InputError(f"{path} is neither a run folder nor pytest-benchmark JSON: check the path")
    rounds = [_from_json(file) for file in files]
    if any(other.hardware != rounds[0].hardware for other in rounds):
        raise InputError(f"the rounds in {path} are from different machines: keep one machine's in a folder")
    grouped = defaultdict(list)
    for suite in rounds:
        for name, case in suite.cases.items():
            grouped[name].append(case)
    return Suite({name: _joined(cases) for name, cases in grouped.items()}, rounds[0].hardware)


def relative_to(suite: Suite, backend: str) -> Suite:
    """Times as multiples of one backend's on the same problem, which carry from one machine to another."""
    units = {case.problem: case.rounds for case in suite.cases.values() if case.backend == backend and case.rounds}
    if not units:
        raise InputError(f"the reference {text.listed([backend])} has no timing on one side: name a backend in both")
    cases = {}
    for name, case in suite.cases.items():
        if case.backend != backend and case.problem in units:
            unit = statistics.median(map(min, units[case.problem]))
            rounds = [[seconds / unit for seconds in samples] for samples in case.rounds]
            cases[name] = replace(case, rounds=rounds, time_limit=case.time_limit and case.time_limit / unit)
    return Suite(cases)


def _from_run(run: Run) -> Suite:
    cases, several = {}, len(run.settings.threads) > 1
    for cell in run.cells:
        problem = _problem(cell, several) + (f" of {run.settings.data['digest']}" if run.settings.data else "")
        failure = "" if cell.status == "ok" else f"{cell.status}: {cell.reason}"
        rounds = [cell.samples or [cell.seconds]] if cell.seconds and not failure else []
        name = f"{cell.backend}{' on device' * (cell.placement == 'device')} {problem}"
        case = Case(rounds, failure, cell.digits, cell.peak_bytes, None, cell.backend, problem)
        cases[name] = replace(case, time_limit=run.settings.time_limit) if _out_of_time(cell) else case
    return Suite(cases, {**run.machine.hardware, "threads": run.settings.threads})


def _out_of_time(cell: Cell) -> bool:
    return cell.status == "timeout" or (cell.status == "skipped" and " time " in cell.reason)


def _problem(cell: Cell, with_threads: bool) -> str:
    extras = f" {cell.threads} threads" * with_threads + (f" condition {cell.condition:g}" if cell.condition else "")
    return f"{text.rows(cell.n)} x {cell.features} {cell.dtype}{extras}"


def _from_json(file: Path) -> Suite:
    try:
        content = json.loads(file.read_bytes() or b'{"benchmarks": []}')  # a run with no benchmark leaves it empty
        cases = {}
        for entry in content["benchmarks"]:
            extra, stats = entry.get("extra_info") or {}, entry["stats"]
            samples = [float(seconds) for seconds in stats.get("data") or [stats["min"]]]
            if not all(0 < seconds < float("inf") for seconds in samples):
                raise ValueError("a time is not a positive number")
            digits, memory, threshold = (
                None if extra.get(key) is None else float(extra[key]) for key in ("digits", "peak_bytes", "threshold")
            )
            labels = str(extra.get("backend", entry["name"])), str(extra.get("problem", ""))
            cases[entry.get("fullname", entry["name"])] = Case(
                [samples], str(extra.get("failure", "")), digits, memory, threshold, *labels
            )
        machine = content.get("machine_info") or {}
        cpu = machine.get("cpu") or {}
        return Suite(
            cases, {"cpu": cpu.get("brand_raw"), "cores": cpu.get("count"), "architecture": machine.get("machine")}
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not pytest-benchmark JSON ({error!r}): make it with --benchmark-json") from None


def _joined(cases: list[Case]) -> Case:
    digits = [case.digits for case in cases if case.digits is not None]
    memory = [case.memory for case in cases if case.memory is not None]
    return replace(
        cases[0],
        rounds=[samples for case in cases for samples in case.rounds],
        failure=next((case.failure for case in cases if case.failure), ""),
        digits=min(digits, default=None),
        memory=statistics.median(memory) if memory else None,
    )
