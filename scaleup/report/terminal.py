"""A sweep in the terminal: progress while it runs, and the ranked table when it ends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from scaleup import text
from scaleup.records.model import Cell, Event, Run
from scaleup.records.problem import Problem
from scaleup.report import answers, duels
from scaleup.report.advice import Advice
from scaleup.report.curves import at_first_condition, panels_of, run_names
from scaleup.report.notices import notices
from scaleup.report.ranking import APART_HEADINGS, HEADINGS, ranking, usual_size

_PIPED_WIDTH = 200
#: The columns of the ranking that are aligned to the right.
_NUMBERS = (0, 2, 3, 4, 5, 6)


def console(stderr: bool = False) -> Console:
    """Prints text as it is. Output to a file or a pipe is not folded to a terminal's width."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not (made.is_terminal or made.is_jupyter):
        made.width = _PIPED_WIDTH
    return made


def encodable(words: str, out: Console) -> str:
    """A plain terminal gets plain signs, and escapes for the rest of what it lacks."""
    if not out.encoding.startswith("utf"):
        words = words.replace("µ", "u").replace("…", "...")
    return words.encode(out.encoding, "backslashreplace").decode(out.encoding)


def say(words: str, out: Console | None = None) -> None:
    out = out or console()
    out.print(encodable(words, out), soft_wrap=True)


def print_table(
    heading: str, headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int] = ()
) -> None:
    """The last column is prose, and the only one that wraps."""
    columns = [
        Column(name, justify="right" if i in right else "left", no_wrap=i < len(headings) - 1, overflow="fold")
        for i, name in enumerate(headings)
    ]
    out = console()
    title = Text(encodable(heading, out), "bold")
    table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*(Text(encodable(entry, out)) for entry in row))
    if out.is_terminal or out.is_jupyter:
        out.print(table)
    else:
        with out.capture() as captured:
            out.print(table)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_results(runs: Sequence[Run]) -> None:
    for notice in notices(runs):
        say(notice + "\n")
    panels = panels_of(runs)
    timed = at_first_condition(panels)
    for panel, curves in timed.items():
        n = usual_size(curves) or max(cell.n for curve in curves for cell in curve.cells)
        ranked, apart = ranking(curves, n)
        heading = replace(panel, n=n).description
        if ranked:
            print_table(heading, HEADINGS, (row.entries for row in ranked), right=_NUMBERS)
        if apart:
            print_table("" if ranked else heading, APART_HEADINGS, (row.entries for row in apart))
    for panel, rows in duels.duels(timed, 0, 1) if len(runs) == 2 else ():
        print_table(f"Side by side: {panel.description}", duels.headings(*run_names(runs)), rows, right=[0])
    if len({panel.condition for panel in panels}) > 1:
        for question, answer in answers.breaking_points(panels):
            say(f"{question}. {answer}")


def print_advice(problem: Problem, advice: Sequence[Advice]) -> None:
    """The table, and the script of the fastest."""
    if not advice:
        say(f"{problem.description}: no backend gave enough correct digits.")
        return
    rows = []
    for one in advice:
        remarks = {"extrapolated": one.extrapolated, "would not fit in RAM": not one.fits_in_ram}
        rows.append(
            [
                text.printable(one.backend, 60) + (" (on device)" if one.placement == "device" else ""),
                text.seconds(one.seconds),
                f"{text.seconds(one.low)} to {text.seconds(one.high)}",
                f"{one.digits:.1f}",
                text.size(one.peak_ram_bytes),
                "; ".join(remark for remark, applies in remarks.items() if applies),
            ]
        )
    print_table(problem.description, ("backend", "time", "interval", "digits", "memory", ""), rows, right=(1, 2, 3, 4))
    if advice[0].code:
        say(f"The call of {rows[0][0]} (--json has the others):\n")
        for line in advice[0].code.splitlines():
            indent = len(line) - len(line.lstrip())
            say(" " * indent + text.printable(line))


@contextmanager
def showing_progress() -> Iterator[Callable[[Event], None]]:
    """A live bar on a terminal or in a notebook; otherwise a line for each cell that was tried."""
    out = console(stderr=True)
    if not (out.is_terminal or out.is_jupyter):

        def print_line(event: Event) -> None:
            if event.ended and event.cell.status not in ("skipped", "unavailable"):
                place = f"[{event.done}/{event.total}{_remaining(event, ', ')}]"
                say(f"{place} {event.cell.label}: {_outcome(event.cell)}", out)

        yield print_line
        return
    words = progress.TextColumn("{task.description}", markup=False)
    parts = progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), words
    # A redraw takes a millisecond of a core that a backend is being timed on, so there are few.
    with progress.Progress(*parts, console=out, transient=True, refresh_per_second=1) as bar:
        task = bar.add_task("starting", total=None)

        def redraw(event: Event) -> None:
            description = encodable(event.cell.label + _remaining(event, "; "), out)
            bar.update(task, completed=event.done, total=event.total, description=description, refresh=not event.ended)
            if event.ended and event.cell.status in ("wrong", "timeout", "oom", "error"):
                say(f"{event.cell.label}: {_outcome(event.cell)}", out)

        yield redraw


def _remaining(event: Event, lead: str) -> str:
    if event.remaining_seconds is None or event.done == event.total:
        return ""
    minutes, seconds = divmod(round(event.remaining_seconds), 60)
    return f"{lead}about {minutes}:{seconds:02} left"


def _outcome(cell: Cell) -> str:
    if cell.status != "ok" or cell.seconds is None:
        parts = [cell.status, text.printable(cell.reason, 200)]
    else:
        parts = [text.seconds(cell.seconds)]
        if cell.digits is not None:
            parts.append(f"{cell.digits:.1f} digits")
        if len(cell.samples) == 1:
            parts.append("1 sample")
    if cell.disturbed:
        parts.append("disturbed")
    return ", ".join(parts)
