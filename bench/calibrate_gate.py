"""The gate's error rates on this suite: `python bench/calibrate_gate.py record|replay FOLDER`, or `live RUNS`.

`record` keeps many pairs of identical code. `replay` draws runs from those, as the gate would have scheduled them, with
and without one case's times scaled. `live` runs `make perf-check` in a clone, with a plant that spins after a call.
"""

import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from scaleup.gate import cases, judgement, running, schedule
from scaleup.harness.measuring.timing import timed

ROOT = Path(__file__).parents[1]
SUITE = ["-p", "pytest_benchmark.plugin", "bench", "-m", "not extra"]
#: Each threshold, with the slowdown that it should catch.
KINDS = {0.05: 0.10, 0.025: 0.05}
RECORDED_PAIRS, REPLAYS = 90, 1000
#: As measured: to prepare, for a pair to start and end, and for one case in it.
SETTING_UP_SECONDS, PAIR_SECONDS, CASE_SECONDS = 10, 1.2, 0.3
HOOK = "        return benchmark.pedantic(call,"
PLANT = """\
        if request.node.nodeid == {case!r}:
            from time import perf_counter

            def call(unplanted=call):
                start = perf_counter()
                result = unplanted()
                end = start + {factor} * (perf_counter() - start) - 1.5e-7  # less what these lines cost
                while perf_counter() < end:
                    pass
                return result

"""


def record(folder):
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with running.prepared("HEAD", SUITE, None) as gate:
        while gate.pairs < RECORDED_PAIRS:
            gate.measure_pair(None)
        shutil.copytree(gate.base.rounds, Path(folder, "base"))
        shutil.copytree(gate.new.rounds, Path(folder, "new"))


def replayed(sides, order, threshold, factors):
    """The findings of a run that meets the recorded pairs in this order."""
    counts, only, pairs, seconds, first_round = Counter(), list(sides[0].cases), 0, SETTING_UP_SECONDS, 0
    for goal in schedule.ROUNDS:
        while pairs < goal and schedule.goes_on(pairs, seconds, first_round):
            pairs, seconds = pairs + 1, seconds + PAIR_SECONDS + CASE_SECONDS * len(only)
            counts.update(only)
        first_round = first_round or seconds

        def seen(suite, scale):
            drawn = {
                name: [[min(case.rounds[i]) * scale.get(name, 1)] for i in order[: counts[name]]]
                for name, case in suite.cases.items()
            }
            return replace(suite, cases={name: replace(suite.cases[name], rounds=drawn[name]) for name in drawn})

        findings = judgement.compare(seen(sides[0], {}), seen(sides[1], factors), threshold)
        only = schedule.open_cases(findings, pairs)
        if not only or pairs < goal:
            break
    return findings, seconds


def replay(folder):
    sides, rng = [cases.read(Path(folder, name)) for name in ("base", "new")], random.Random(0)
    plantable = [name for name, case in sides[0].cases.items() if case.threshold is None]
    for threshold, slowdown in KINDS.items():
        alarms, undecided, missed, longest = 0, 0, Counter(), 0
        for run in range(REPLAYS):
            order, case = rng.sample(range(RECORDED_PAIRS), RECORDED_PAIRS), plantable[run % len(plantable)]
            findings, _ = replayed(sides, order, threshold, {})
            alarms += judgement.failed(findings)
            undecided += any(finding.is_suspect for finding in findings)
            findings, seconds = replayed(sides, order, threshold, {case: 1 + slowdown})
            missed[case] += not any(finding.name == case and finding.verdict == "slower" for finding in findings)
            longest = max(longest, seconds)
        print(f"Threshold {threshold}: {alarms} false alarms and {undecided} undecided in {REPLAYS} calm runs.")
        print(
            f"  {slowdown:.0%} was caught in {REPLAYS - missed.total()}, in up to {math.ceil(longest)} s.",
            dict(+missed),
        )


def live(runs):
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
        listing = [sys.executable, "-m", "pytest", "bench", "-q", "--collect-only", "-m", "not extra and not threshold"]
        names = [line for line in subprocess.check_output(listing, cwd=clone, text=True).splitlines() if "::" in line]
        fixtures, rng = Path(clone, "bench/conftest.py"), random.Random(0)
        original = fixtures.read_text()
        assert HOOK in original
        for _ in range(int(runs)):
            for threshold, slowdown in KINDS.items():
                for case in (None, rng.choice(names)):
                    plant = PLANT.format(case=case, factor=1 + slowdown) if case else ""
                    fixtures.write_text(original.replace(HOOK, plant + HOOK))
                    command = [
                        "make",
                        "-s",
                        "perf-check",
                        "READY=",
                        f"VENV={sys.prefix}",
                        f"ARGS=--threshold {threshold}",
                    ]
                    took, done = timed(lambda: subprocess.run(command, cwd=clone, capture_output=True, text=True))  # noqa: B023
                    notable = [
                        " ".join(line.split())
                        for line in done.stdout.splitlines()
                        if "::" in line and " same " not in line
                    ]
                    outcome = "failed" if done.returncode else "passed"
                    print(
                        f"{threshold}, {case or 'identical'}: {outcome} in {took:.0f} s",
                        *notable,
                        sep="\n    ",
                        flush=True,
                    )


if __name__ == "__main__":
    {"record": record, "replay": replay, "live": live}[sys.argv[1]](sys.argv[2])
