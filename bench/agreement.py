"""Do two sweeps agree, on a quiet machine and on a busy one? `python bench/agreement.py [FOLDER]`.

It sweeps the same 60 cells five times: quiet three times, with a busy loop on every core for a part of the run, and
with them throughout. The runs are kept in FOLDER, if one is given.
"""

import itertools
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from side_by_side import heading, row

import scaleup
from scaleup import host
from scaleup.gate import cases, judgement
from scaleup.report.curves import fastest, panels_of

SWEEP = [
    "--backends",
    "fused,numpy-normal,numpy-blocked,numpy-lstsq,torch-normal,sklearnex",
    "--sizes",
    "1e3,1e4,1e5,1e6,3e6",
]
BUSY_FROM_CELL, BUSY_SECONDS = 15, 14


def keep_busy(folder, from_cell, seconds, done):
    cells = folder / "cells.jsonl"
    while from_cell and not (cells.exists() and cells.read_bytes().count(b"\n") >= from_cell):
        if done.wait(0.2):
            return
    with ExitStack() as stack:
        for _ in range(host.cpu_count()):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        done.wait(seconds)


def swept(folder, from_cell=0, busy_seconds=0):
    """The run, what the command printed, and its seconds."""
    done, started = threading.Event(), time.monotonic()
    if busy_seconds:
        threading.Thread(target=keep_busy, args=(folder, from_cell, busy_seconds, done)).start()
    try:
        command = [sys.executable, "-m", "scaleup", "run", *SWEEP, "--out", folder]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    finally:
        done.set()
    return scaleup.load(folder), printed, time.monotonic() - started


def unmarked(run):
    return {cell.key: cell for cell in run.cells if cell.status == "ok" and not cell.disturbed}


def factor(ratio):
    return max(ratio, 1 / ratio)


def ratio_changes(one, other):
    """For each pair of contenders at one problem: by what factor their ratio differs between the runs."""
    first, second = unmarked(one), unmarked(other)
    contenders = [key for key in first if key in second and min(len(first[key].visits), len(second[key].visits)) > 1]
    return [
        factor((first[a].seconds / first[b].seconds) / (second[a].seconds / second[b].seconds))
        for a, b in itertools.combinations(contenders, 2)
        if a.problem == b.problem
    ]


def sole_winners(run):
    found = {}
    for panel, curves in panels_of([run]).items():
        for n in run.settings.sizes:
            winners = fastest(curves, n)
            if len(winners) == 1:
                found[panel, n] = winners[0].label
    return found


def conflicts(one, other):
    first, second = sole_winners(one), sole_winners(other)
    return sum(first[problem] != second[problem] for problem in first.keys() & second.keys())


def cell_changes(one, other):
    first, second = unmarked(one), unmarked(other)
    return [factor(second[key].seconds / first[key].seconds) for key in first.keys() & second.keys()]


def regressions(base, new):
    findings = judgement.compare(cases.read(base.folder), cases.read(new.folder))
    return sum(finding.verdict in judgement.FAILING for finding in findings)


def marked(runs):
    cells = [cell for run in runs for cell in run.cells]
    return f"{sum(cell.disturbed for cell in cells)} of {len(cells)}"


def main(folder):
    first, _, quiet_seconds = swept(folder / "quiet-1")
    partly = swept(folder / "partly-busy", BUSY_FROM_CELL, BUSY_SECONDS)[0]
    quiet = [first, swept(folder / "quiet-2")[0], swept(folder / "quiet-3")[0]]
    busy, printed, busy_seconds = swept(folder / "busy", busy_seconds=3600)

    pairs = list(itertools.combinations(quiet, 2))
    changes = np.concatenate([ratio_changes(*pair) for pair in pairs])
    heading("runs", "what", "found")
    for bound in (1.15, 1.05):
        row(
            "quiet and quiet",
            f"ratios of two contenders within {bound}",
            f"{np.mean(changes <= bound):.0%} of {len(changes)}",
        )
    row("quiet and quiet", "problems with different sole winners", sum(conflicts(*pair) for pair in pairs))
    for name, compared in (("quiet and quiet", pairs), ("quiet and partly busy", [(run, partly) for run in quiet])):
        changes = np.concatenate([cell_changes(*pair) for pair in compared])
        found = f"{np.sum(changes > 1.3)} of {len(changes)}; the worst {changes.max():.2f}x"
        row(name, "unmarked cells off by over 1.3x", found)
        row(name, "regressions that `compare` finds", sum(regressions(*pair) for pair in compared))
    for name, runs in (("quiet", quiet), ("partly busy", [partly]), ("busy throughout", [busy])):
        row(name, "cells marked", marked(runs))
    row("busy throughout", "time, against a quiet run's", f"{busy_seconds:.0f} s, {quiet_seconds:.0f} s")
    row("busy throughout", "its first sentence", printed.partition(".")[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
