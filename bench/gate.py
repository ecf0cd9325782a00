"""Is the working tree slower than a revision? Run as `make perf-check BASE=<rev>`.

Both sides are copied to a scratch folder, and their own benchmark suites run there in pairs of fresh processes. The
two of a pair alternate case by case, so that what the machine's neighbours do falls on both alike. After the first
pairs only the undecided cases go on, so that time is spent where the doubt is.
"""

import argparse
import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate import cases, judgement, output

#: The number of pairs after each round. A case that looks slower in one round still has to in the next.
ROUNDS = (5, 10, 16, 24, 36)
#: No round beyond the confirming one starts after this many seconds.
PATIENCE_SECONDS = 100


@dataclass(frozen=True)
class Side:
    """One version of the code, with its rounds and its last output beside it."""

    home: Path

    @property
    def tree(self) -> Path:
        return self.home / "tree"

    @property
    def rounds(self) -> Path:
        return self.home / "rounds"

    @property
    def last_output(self) -> list[str]:
        return (self.home / "output").read_text(errors="replace").strip().splitlines()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, (self.tree, self.tree / "kernels", self.home.parent)))
        environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": ""}
        with (self.home / "output").open("wb") as output:
            return subprocess.Popen(
                [sys.executable, *arguments], cwd=self.tree, env=environment, stdout=output, stderr=output
            )

    def start_pytest(self, *arguments: str) -> subprocess.Popen[bytes]:
        return self.start("-m", "pytest", "-q", "-p", "pytest_benchmark.plugin", "--tb=line", *arguments)

    def imports_its_own_code(self) -> bool:
        self.start("-c", "import scaleup as a, scaleup_kernels as b; print(a.__file__); print(b.__file__)").wait()
        return len(self.last_output) == 2 and all(Path(file).is_relative_to(self.tree) for file in self.last_output)


def measure_pair(sides: tuple[Side, Side], selection: list[str], name: str) -> None:
    """Two fresh processes take turns, a case at a time. The one that waits is stopped, threads and all."""
    saved = [side.rounds / name for side in sides]
    processes = [
        side.start_pytest("-p", "take_turns", f"--benchmark-json={file}", *selection)
        for side, file in zip(sides, saved, strict=True)
    ]
    try:
        waiting = [process for process in processes if has_stopped(process)]
        while waiting:
            process = waiting.pop(0)
            process.send_signal(signal.SIGCONT)
            if has_stopped(process):
                waiting.append(process)
    finally:
        for process, file in zip(processes, saved, strict=True):
            process.kill()
            process.wait()
            file.touch()


def has_stopped(process: subprocess.Popen[bytes]) -> bool:
    """Wait until it stops for its next turn, or ends."""
    return os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True)
    if done.returncode:
        raise InputError(f"git {arguments[0]}: {done.stderr.decode(errors='replace')}; check BASE, and fetch it")
    return done.stdout


def export(revision: str, scratch: Path) -> tuple[Side, Side]:
    """The folders' names are equally long: even that can move a timing."""
    base, new = (Side(scratch / name) for name in ("old", "new"))
    for side in (base, new):
        side.tree.mkdir(parents=True)
        side.rounds.mkdir()
    shutil.copy(Path(__file__).with_name("take_turns.py"), scratch)
    commit = git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    with tarfile.open(fileobj=io.BytesIO(git("archive", commit))) as archive:
        archive.extractall(base.tree, filter="data")
    for name in map(os.fsdecode, git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split(b"\0")):
        if Path(name).is_file():
            (new.tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, new.tree / name)
    if not (base.tree / "bench").is_dir():
        raise InputError(f"{revision} has no bench/ suite: choose a later BASE")
    if not (base.imports_its_own_code() and new.imports_its_own_code()):
        raise InputError("one side does not import its own scaleup: check that both have scaleup/ and kernels/")
    return base, new


def run(base: Side, new: Side, selection: list[str], threshold: float) -> list[judgement.Finding]:
    started, pairs, findings = time.monotonic(), 0, []
    # Both sides compile at once, while nothing is timed.
    _, broken = (
        process.wait() for process in [side.start_pytest("--benchmark-disable", *selection) for side in (base, new)]
    )
    complaint = judgement.Finding("pytest bench", "wrong", detail=" ".join(new.last_output[-2:]))
    for goal in (1,) if broken else ROUNDS:
        print(f"pairs {pairs + 1} to {goal}", file=sys.stderr)
        while pairs < goal:
            pairs += 1
            measure_pair((base, new) if pairs % 2 else (new, base), selection, f"{pairs:03}.json")
        findings = judgement.compare(cases.read(base.rounds), cases.read(new.rounds), threshold)
        doubtful = ("ambiguous", "slower") if goal == ROUNDS[0] else ("ambiguous",)
        undecided = [finding.name for finding in findings if finding.verdict in doubtful]
        if not undecided or (goal > ROUNDS[0] and time.monotonic() - started > PATIENCE_SECONDS):
            break
        selection = ["-m", "", *undecided]
    return [*findings, complaint] if broken else findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="the revision to compare with")
    parser.add_argument("--all", action="store_true", help="include the cases marked extra: every backend and shape")
    parser.add_argument("-k", default="", help="only the cases that match, as in pytest")
    parser.add_argument("--threshold", type=float, default=judgement.DEFAULT_THRESHOLD, help="for cases that set none")
    parser.add_argument("--markdown", type=Path, help="append the table to this file")
    parser.add_argument("--keep", type=Path, help="copy the rounds to this new folder, for `scaleup compare`")
    options = parser.parse_args()
    selection = ["bench", "-k", options.k, "-m", "" if options.all or options.k else "not extra"]
    try:
        with tempfile.TemporaryDirectory(prefix="scaleup-gate-") as scratch:
            base, new = export(options.base, Path(scratch).resolve())
            status = output.publish(run(base, new, selection, options.threshold), options.markdown)
            for name, side in {"base": base, "new": new}.items() if options.keep else ():
                shutil.copytree(side.rounds, options.keep / name)
            return status
    except (InputError, OSError) as error:
        print(f"perf-check: {text.printable(str(error))}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
