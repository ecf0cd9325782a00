"""Run folders and pytest-benchmark's JSON, read into one form."""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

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
    #: It gave an answer, and that was wrong.
    is_wrong: bool = False
    #: Why its time, or its lack of one, can decide nothing.
    doubt: str = ""
    #: A sweep's curve, and its place on it.
    curve: str = ""
    rows: int = 0
    #: A sweep's interval of the time, which spans several processes; and its time to read the data.
    interval: tuple[float, float] | None = None
    read_seconds: float | None = None

    @property
    def typical(self) -> float:
        """Noise only adds time, so a process counts by its fastest sample. A sweep's samples are from several."""
        if self.interval:
            return statistics.median(self.rounds[0])
        return statistics.median(map(min, self.rounds))


@dataclass(frozen=True)
class Suite:
    cases: dict[str, Case]
    hardware: Mapping[str, object] = field(default_factory=dict)
    #: Those of a sweep's generated data.
    patterns: frozenset[str] = frozenset()
    #: The commit that was measured, if that is known; and its date, or else the run's.
    commit: str = ""
    date: str = ""


def read(path: Path) -> Suite:
    if (path / store.HEADER).is_file():
        return _from_run(store.read(path))
    files = sorted(path.rglob("*.json"), key=lambda file: (len(str(file)), file)) if path.is_dir() else [path]
    if not files or not files[0].is_file():
        raise InputError(f"{path} is neither a run folder nor pytest-benchmark JSON: check the path")
    rounds = [_from_json(file) for file in files]
    rounds = [suite for suite in rounds if suite.cases] or rounds[:1]
    if any(other.hardware != rounds[0].hardware for other in rounds):
        raise InputError(f"the rounds in {path} are from different machines: keep one machine's in a folder")
    grouped = defaultdict(list)
    for suite in rounds:
        for name, case in suite.cases.items():
            grouped[name].append(case)
    return replace(rounds[0], cases={name: _joined(cases) for name, cases in grouped.items()})


def relative_to(suite: Suite, backend: str) -> Suite:
    """Times as multiples of one backend's on the same problem, which carry from one machine to another."""
    units = {case.problem: case for case in suite.cases.values() if case.backend == backend and case.rounds}
    if not units:
        raise InputError(f"the reference {text.listed([backend])} has no timing on one side: name a backend in both")
    others = {name: case for name, case in suite.cases.items() if case.backend != backend and case.problem in units}
    cases = {name: _in_units(case, units[case.problem]) for name, case in others.items()}
    return replace(suite, cases=cases, hardware={})


def _in_units(case: Case, unit: Case) -> Case:
    seconds = unit.typical
    interval = None
    if case.interval and unit.interval:
        (low, high), (unit_low, unit_high) = case.interval, unit.interval
        interval = low / unit_high, high / unit_low
    return replace(
        case,
        rounds=[[sample / seconds for sample in samples] for samples in case.rounds],
        time_limit=case.time_limit and case.time_limit / seconds,
        doubt=case.doubt or (unit.doubt and f"its reference: {unit.doubt}"),
        interval=interval,
        read_seconds=None,
    )


def _from_run(run: Run) -> Suite:
    left_out = {key: key.cell() for key in run.left_out}
    cases = {}
    for cell in (*run.cells, *left_out.values()):
        # Runs that each used one thread count are compared whatever the counts were.
        named = cell if len(run.settings.threads) > 1 else replace(cell, threads=0)
        table = f", of {run.settings.data['digest']}" if run.settings.data else ""
        curve = replace(named, n=0).label
        case = Case([], backend=cell.backend, problem=named.description + table, curve=curve, rows=cell.n)
        cases[named.label + table] = (
            replace(case, doubt="left out") if cell.key in left_out else _filled(case, cell, run)
        )
    patterns = frozenset(cell.pattern for cell in run.cells if cell.pattern)
    hardware = {**run.machine.hardware, "threads": run.settings.threads}
    return Suite(cases, hardware, patterns, run.machine.commit or "", run.started)


def _filled(case: Case, cell: Cell, run: Run) -> Case:
    is_timed = cell.status == "ok" and cell.seconds
    return replace(
        case,
        rounds=[cell.samples or [cell.seconds or 0]] if is_timed else [],
        failure="" if cell.status == "ok" else f"{cell.status}: {cell.reason}",
        digits=cell.digits,
        memory=cell.peak_bytes,
        time_limit=run.settings.time_limit if cell.is_out_of_time else None,
        is_wrong=cell.status == "wrong",
        doubt="disturbed" if cell.disturbed else "",
        interval=(cell.low, cell.high) if cell.low and cell.high else None,
        read_seconds=cell.read_seconds,
    )


def _from_json(file: Path) -> Suite:
    try:
        content = json.loads(file.read_bytes() or b'{"benchmarks": []}')  # a run with no benchmark leaves it empty
        cases = {}
        for entry in content["benchmarks"]:
            extra, stats = entry.get("extra_info") or {}, entry["stats"]
            samples = [float(seconds) for seconds in stats.get("data") or [stats["min"]]]
            if not all(0 < seconds < float("inf") for seconds in (*samples, float(stats.get("min", 1)))):
                raise ValueError("a time is not a positive number")
            digits, memory, threshold = (
                None if extra.get(key) is None else float(extra[key]) for key in ("digits", "peak_bytes", "threshold")
            )
            failure = str(extra.get("failure", ""))
            labels = str(extra.get("backend", entry["name"])), str(extra.get("problem", ""))
            cases[entry.get("fullname", entry["name"])] = Case(
                [samples], failure, digits, memory, threshold, *labels, is_wrong=bool(failure)
            )
        machine = content.get("machine_info") or {}
        cpu = machine.get("cpu") or {}
        hardware = {"cpu": cpu.get("brand_raw"), "cores": cpu.get("count"), "architecture": machine.get("machine")}
        hardware |= {"family": cpu.get("family"), "model": cpu.get("model")}  # a cloud gives generations one name
        commit = content.get("commit_info") or {}
        name = str(commit.get("id") or "").replace("unversioned", "")
        date = str(commit.get("time") or content.get("datetime") or "")
        return Suite(cases, hardware, commit=f"{name}-dirty" if commit.get("dirty") else name, date=date)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not pytest-benchmark JSON ({error!r}): make it with --benchmark-json") from None


def _joined(cases: list[Case]) -> Case:
    digits = [case.digits for case in cases if case.digits is not None]
    memory = [case.memory for case in cases if case.memory is not None]
    return replace(
        cases[0],
        rounds=[samples for case in cases for samples in case.rounds],
        failure=next((case.failure for case in cases if case.failure), ""),
        is_wrong=any(case.is_wrong for case in cases),
        digits=min(digits, default=None),
        memory=statistics.median(memory) if memory else None,
    )
