"""Is the working tree slower than a revision?

Both are copied to a scratch folder, and their own benchmark suites run there in pairs of fresh processes. The two of a
pair alternate case by case, so that what the machine's neighbours do falls on both alike.
"""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate import cases, judgement, schedule, turns
from scaleup.gate.judgement import Finding
from scaleup.gate.repository import Repository
from scaleup.gate.sides import PLUGIN, Side

#: Timings differ more between processes than within one, so there are many short ones. The user's arguments win.
_DEFAULTS = ["-q", "--benchmark-max-time=0.04", "-p", "no:randomly"]
_TRIAL = ["--benchmark-max-time=0.001", "--benchmark-min-rounds=1"]
_NOTHING_COLLECTED = 5
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".pyx", ".pxd", ".rs", ".f", ".f90")


@dataclass
class Gate:
    base: Side
    new: Side
    arguments: list[str]
    machine: dict[str, object] | None = None
    pairs: int = 0
    #: What has gone wrong in the new side's suite.
    faults: dict[str, str] = field(default_factory=dict)

    def try_out(self) -> None:
        """Both at once, while nothing is timed: this compiles what has to be, and shows whose code is loaded."""
        sides, arguments = (self.base, self.new), [*self.arguments, *_TRIAL]
        with _ended_afterwards() as processes:
            for side in sides:
                processes.append(side.start_suite(arguments, side.home / "trial.json", 0, None, None))
            statuses = [process.wait() for process in processes]
        self._check(self.base, statuses[0])
        self._check(self.new, statuses[1])
        saved = self.base.home / "trial.json"
        if not (saved.exists() and cases.read(saved).cases):
            raise InputError(
                "the base has no benchmarks: name a pytest-benchmark suite after --, or choose a later BASE"
            )
        self.machine = json.loads(saved.read_bytes())["machine_info"]

    def measure_pair(self, only: list[str] | None) -> None:
        """The process that waits is stopped, threads and all."""
        self.pairs += 1
        sides = (self.base, self.new) if self.pairs % 2 else (self.new, self.base)
        name = f"{self.pairs:03}.json"
        statuses: dict[int, int] = {}
        with _ended_afterwards() as processes:
            for side in sides:
                processes.append(side.start_suite(self.arguments, side.rounds / name, self.pairs, only, self.machine))
            waiting = list(processes)
            while waiting:
                for process in list(waiting):
                    if process.pid in statuses:  # both start up at once, and no turn begins before both have
                        os.killpg(process.pid, signal.SIGCONT)
                    statuses[process.pid] = os.waitpid(process.pid, os.WUNTRACED)[1]
                    if not os.WIFSTOPPED(statuses[process.pid]):
                        waiting.remove(process)
        for side, process in zip(sides, processes, strict=True):
            (side.rounds / name).touch()
            self._check(side, os.waitstatus_to_exitcode(statuses[process.pid]))

    def findings(self, threshold: float | None) -> list[Finding]:
        found = judgement.compare(cases.read(self.base.rounds), cases.read(self.new.rounds), threshold)
        failed = [Finding(name, "wrong", detail=message) for name, message in self.faults.items()]
        return [finding for finding in found if finding.name not in self.faults] + failed

    def _check(self, side: Side, status: int) -> None:
        """pytest-benchmark saves a case even if it fails."""
        note = side.note()
        if note:
            side.prove_own_code(note)
        failures = dict(note["failures"]) if note else {}
        if not failures and status not in (0, _NOTHING_COLLECTED):
            failures = {"pytest": side.last_words}
        if side is self.new:
            self.faults |= failures
        elif failures:
            name, message = next(iter(failures.items()))
            remedy = "check the arguments, choose another BASE, or build it with --install"
            raise InputError(f"the suite fails on the base ({text.printable(f'{name}: {message}', 300)}): {remedy}")


def gate(
    revision: str,
    arguments: Sequence[str],
    threshold: float | None,
    install: str | None,
    keep: Path | None,
    tell: Callable[[str], None],
) -> list[Finding]:
    started = time.monotonic()
    judgement.check_threshold(threshold)
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise InputError(f"{keep} is not empty: choose another folder for --keep")
    with prepared(revision, arguments, install) as rounds:
        findings, only, first_round = [], None, 0.0
        for goal in (1,) if rounds.faults else schedule.ROUNDS:
            which = "every case" if only is None else text.counted(len(only), "case")
            tell(f"pairs {rounds.pairs + 1} to {goal}, of {which}")
            while rounds.pairs < goal and schedule.goes_on(rounds.pairs, time.monotonic() - started, first_round):
                rounds.measure_pair(only)
            first_round = first_round or time.monotonic() - started
            findings = rounds.findings(threshold)
            only = schedule.open_cases(findings, rounds.pairs)
            if not only or rounds.pairs < goal:
                break
        if keep:
            shutil.copytree(rounds.base.rounds, keep / "base")
            shutil.copytree(rounds.new.rounds, keep / "new")
        return findings


@contextmanager
def prepared(revision: str, arguments: Sequence[str], install: str | None) -> Iterator[Gate]:
    repository = Repository.around(Path.cwd())
    commit, head = repository.commit(revision), repository.commit("HEAD")
    if install is None and not importlib.util.find_spec("pytest_benchmark"):
        raise InputError("pytest-benchmark is not installed beside scaleup: install scaleup where the suite runs")
    compiled = [name for name in repository.changed_since(commit) if name.lower().endswith(_COMPILED)]
    if compiled and install is None:
        raise InputError(f"{text.listed(compiled, 3)} has changed: build each side with --install COMMAND")
    with tempfile.TemporaryDirectory(prefix="scaleup-gate-") as folder:
        scratch, place = Path(folder).resolve(), (repository.root, Path.cwd().resolve().relative_to(repository.root))
        shutil.copy(turns.__file__, scratch / f"{PLUGIN}.py")
        # The folders' names are equally long: even that can move a timing.
        base = Side("the base", scratch / "old", *place, repository.described(commit))
        new = Side(
            "the new side", scratch / "new", *place, repository.described(head, bool(repository.changed_since(head)))
        )
        repository.export(commit, base.tree)
        repository.export_working_tree(new.tree)
        for side in (base, new):
            side.prepare(install)
            if install is not None:
                _install(side, install)
        has_coverage = importlib.util.find_spec("pytest_cov") and "PYTEST_DISABLE_PLUGIN_AUTOLOAD" not in os.environ
        rounds = Gate(base, new, [*_DEFAULTS, *(["--no-cov"] if has_coverage else []), *arguments])
        rounds.try_out()
        yield rounds


def _install(side: Side, command: str) -> None:
    with _ended_afterwards() as processes:
        processes.append(side.start(["/bin/sh", "-c", command], {}))
        if processes[0].wait():
            raise InputError(f"--install fails on {side.name}: {side.last_words}")


@contextmanager
def _ended_afterwards() -> Iterator[list[subprocess.Popen[bytes]]]:
    processes: list[subprocess.Popen[bytes]] = []
    try:
        yield processes
    finally:
        for process in processes:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
