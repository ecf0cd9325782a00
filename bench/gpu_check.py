"""All that there is to learn from a GPU, in under 8 minutes and in one folder: `make gpu-check`."""

import argparse
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
#: After Ctrl-C, a sweep or pytest gets this long to write what it has.
GRACE_SECONDS = 5


class Step(NamedTuple):
    name: str
    #: For Python.
    arguments: list[str]
    seconds: float


def steps_for(folder, flags):
    sweep = ["-m", "scaleup", "run", "gpu", "--sizes", "1e4,1e6,1e8", "--budget", "125s", "--out", f"{folder}/run"]
    return [
        Step("speed", ["bench/gpu_speed.py"], 120),
        Step("sweep", [*sweep, *flags], 145),
        # The sweep has just run every backend.
        Step("tests", ["-m", "pytest", "-v", "--tb=short", "tests/test_gpu.py", "-k", "not every_gpu_backend"], 185),
    ]


def outcome_of(step, log):
    process = subprocess.Popen([sys.executable, "-u", *step.arguments], stdout=log, stderr=subprocess.STDOUT, cwd=ROOT)
    try:
        status = process.wait(step.seconds)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        return "stopped at its time limit"
    return f"failed with status {status}" if status else ""


def check(steps, folder):
    """Whether every step passed."""
    folder.mkdir(parents=True, exist_ok=True)
    faults = []
    with (folder / "summary.txt").open("w") as summary:
        for step in steps:
            print(f"{step.name}: running for up to {step.seconds:g} s", file=sys.stderr, flush=True)
            started = time.monotonic()
            with (folder / f"{step.name}.txt").open("w") as log:
                faults.append(outcome_of(step, log))
            line = f"{step.name}: {faults[-1] or 'passed'}, after {time.monotonic() - started:.0f} s ({step.name}.txt)"
            print(line, file=summary, flush=True)
            print(line, flush=True)
    return not any(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the sweep.")
    parser.add_argument("--out", type=Path, default=ROOT / time.strftime("results/gpu-check-%Y-%m-%d-%H%M%S"))
    given, flags = parser.parse_known_args()
    folder = given.out.resolve()
    passed = check(steps_for(folder, flags), folder)
    print(f"\n{(folder / 'speed.txt').read_text(errors='replace')}\nEverything is in {folder}")
    sys.exit(not passed)
