"""Is the working tree slower than a revision? Run as `make perf-check BASE=<rev>`.

Both sides are copied to a scratch folder, and their own benchmark suites run there in alternating fresh processes.
After the first pairs only the undecided cases go on, so that time is spent where the doubt is.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from scaleup import text
from scaleup.errors import InputError
from scaleup.report.compare import cases, judgement, output

#: The number of pairs after each round. A case that looks slower in one round still has to in the next.
ROUNDS = (5, 10, 16, 24)
#: No round beyond the confirming one starts after this many seconds.
PATIENCE_SECONDS = 100
CASE_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Side:
    """One version of the code, and the folder for its rounds."""

    tree: Path
    rounds: Path

    def python(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"PYTHONPATH": f"{self.tree}{os.pathsep}{self.tree / 'kernels'}"}
        environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=self.tree, env=environment, capture_output=True, text=True, timeout=CASE_TIMEOUT_SECONDS
        )

    def imports_its_own_code(self) -> bool:
        script = "import scaleup, scaleup_kernels; print(scaleup.__file__); print(scaleup_kernels.__file__)"
        files = self.python("-c", script).stdout.splitlines()
        return len(files) == 2 and all(Path(file).is_relative_to(self.tree) for file in files)

    def measure(self, selection: list[str], name: str | None) -> subprocess.CompletedProcess[str]:
        """One process over the selected cases. Without a name it only warms the caches."""
        saving = [f"--benchmark-json={self.rounds / name}"] if name else ["--benchmark-disable"]
        return self.python("-m", "pytest", "-q", "-p", "pytest_benchmark.plugin", "--tb=line", *saving, *selection)


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True)
    if done.returncode:
        raise InputError(f"git {arguments[0]}: {done.stderr.decode(errors='replace')}; check BASE, and fetch it")
    return done.stdout


def export(revision: str, scratch: Path) -> tuple[Side, Side]:
    """The folders' names are equally long: even that can move a timing."""
    base, new = (Side(scratch / name / "tree", scratch / name / "rounds") for name in ("old", "new"))
    for side in (base, new):
        side.tree.mkdir(parents=True)
        side.rounds.mkdir()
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
    with ThreadPoolExecutor() as pool:  # compile both sides at once: nothing is timed yet
        _, warm = pool.map(lambda side: side.measure(selection, None), (base, new))
    for goal in ROUNDS:
        print(f"pairs {pairs + 1} to {goal}", file=sys.stderr)
        while pairs < goal:
            pairs += 1
            for side in (base, new) if pairs % 2 else (new, base):
                side.measure(selection, name := f"{pairs:03}.json")
                if not (side.rounds / name).exists():
                    (side.rounds / name).write_text(json.dumps({"benchmarks": []}))
            if warm.returncode:
                break  # it fails whatever its speed is
        findings = judgement.compare(cases.read(base.rounds), cases.read(new.rounds), threshold)
        if warm.returncode:
            tail = " ".join((warm.stdout + warm.stderr).strip().splitlines()[-2:])
            return [*findings, judgement.Finding("pytest bench", "wrong", detail=tail)]
        doubtful = ("ambiguous", "slower") if goal == ROUNDS[0] else ("ambiguous",)
        selection = ["-m", "", *(finding.name for finding in findings if finding.verdict in doubtful)]
        if len(selection) == 2 or (goal > ROUNDS[0] and time.monotonic() - started > PATIENCE_SECONDS):
            break
    return findings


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
    except (InputError, OSError, subprocess.TimeoutExpired) as error:
        print(f"perf-check: {text.printable(str(error))}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
