"""A sweep in the terminal: progress while it runs, and the ranked table when it ends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from scaleup import text
from scaleup.records.model import Cell, Event, Run
from scaleup.report import answers
from scaleup.report.curves import REACHED_THE_END, at_first_condition, panels_of
from scaleup.report.notices import notices
from scaleup.report.ranking import HEADINGS, ranking

_PIPED_WIDTH = 200
#: On a narrower terminal, the reasons for stopping go under the table.
_ROOMY_WIDTH = 130
#: The columns of the ranking that are aligned to the right.
_NUMBERS = (0, 2, 3, 4, 5, 6, 7)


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
    for panel, curves in at_first_condition(panels).items():
        rows = ranking(curves)
        if console().width >= _ROOMY_WIDTH:
            print_table(panel.description, HEADINGS, rows, right=_NUMBERS)
        else:
            print_table(panel.description, HEADINGS[:-1], (row[:-1] for row in rows), right=_NUMBERS)
            say("".join(f" {row[1]}: {row[-1]}\n" for row in rows if row[-1] != REACHED_THE_END))
    if len({panel.condition for panel in panels}) > 1:
        for question, answer in answers.breaking_points(panels):
            say(f"{question}. {answer}")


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
