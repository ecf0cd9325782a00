"""What a reader has to know about a run before trusting its figures."""

from collections import defaultdict
from collections.abc import Sequence

from scaleup import text
from scaleup.records.model import Run
from scaleup.report.curves import run_names

#: From this share of disturbed cells on, the run as a whole is in doubt.
_BUSY_SHARE = 0.2
_MOST_LISTED = 4


def notices(runs: Sequence[Run]) -> list[str]:
    found = []
    for run, name in zip(runs, run_names(runs), strict=True):
        lead = f"{name}: " if len(runs) > 1 else ""
        found += [lead + notice for notice in (_disturbance(run), _omissions(run)) if notice]
    return found


def was_busy(run: Run) -> bool:
    disturbed, timed = _counts(run)
    return disturbed > _BUSY_SHARE * timed


def _counts(run: Run) -> tuple[int, int]:
    timed = [cell for cell in run.cells if cell.seconds or cell.status == "timeout"]
    return sum(cell.disturbed for cell in timed), len(timed)


def _disturbance(run: Run) -> str:
    disturbed, timed = _counts(run)
    if not disturbed:
        return ""
    count = f"{disturbed} of {text.counted(timed, 'timed cell')}"
    if was_busy(run):
        return f"The machine was busy. Disturbed, and deciding nothing: {count}. Run again when it is quiet."
    return f"Disturbed, and deciding nothing: {count}."


def _omissions(run: Run) -> str:
    left_out = run.left_out
    if not left_out:
        return "" if run.finished else "The run is unfinished."
    sizes = defaultdict(list)
    for key in left_out:
        sizes[key.problem.panel].append(key.problem.n)
    panels = [
        f"{panel.description}: {', '.join(map(text.rows, sorted(set(rows))))} rows" for panel, rows in sizes.items()
    ]
    more = ["and more"] if len(panels) > _MOST_LISTED else []
    where = "; ".join(panels[:_MOST_LISTED] + more)
    count = text.counted(len(left_out), "cell")
    return f"The run is unfinished, with {count} left out ({where}). The same command with its --out adds them."
