"""The commands that ask whether code has become slower."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from scaleup import text

_Threshold = Annotated[
    float | None,
    Option(metavar="FRACTION", help="The smallest slowdown that counts: 0.05 for paired rounds, 0.1 for two runs."),
]
_Markdown = Annotated[Path | None, Option(metavar="FILE", help="Append the table to this file, as Markdown.")]
_Reference = Annotated[str | None, Option(metavar="BACKEND", help="Take ratios to this backend, across machines.")]


def gate(
    base: Annotated[str, Argument(help="The revision to compare the working tree with.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[-- PYTEST ARGUMENTS]", show_default=False)] = None,
    threshold: _Threshold = None,
    markdown: _Markdown = None,
    keep: Annotated[Path | None, Option(metavar="DIR", help="Keep the rounds here, for compare and history.")] = None,
    install: Annotated[str | None, Option(metavar="COMMAND", help="Build each side, as by 'pip install .'.")] = None,
) -> None:
    """Run a pytest-benchmark suite on BASE and on the working tree, in turns. Exits as compare does."""
    from scaleup.api import require_posix

    require_posix()
    from scaleup.gate import output, running

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled job clears up too
    try:
        findings = running.gate(
            base, arguments or [], threshold, install, keep, lambda news: print(news, file=sys.stderr)
        )
    except KeyboardInterrupt:
        raise Exit(130) from None
    raise Exit(output.publish(findings, markdown))


def compare(
    base: Annotated[Path, Argument(help="A run folder, pytest-benchmark JSON, or a folder of such rounds.")],
    new: Annotated[Path, Argument(help="The same, for the new code.")],
    threshold: _Threshold = None,
    reference: _Reference = None,
    markdown: _Markdown = None,
) -> None:
    """Judge NEW against BASE. Exits 0 to pass, 1 for a regression, and 2 if it cannot decide."""
    from scaleup.gate import cases, judgement, output

    suites = [cases.read(path) for path in (base, new)]
    if reference:
        suites = [cases.relative_to(suite, reference) for suite in suites]
    raise Exit(output.publish(judgement.compare(suites[0], suites[1], threshold), markdown, bool(reference)))


def history(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Run folders, kept rounds, or folders of those.")],
    reference: _Reference = None,
    out: Annotated[Path, Option(metavar="FILE", help="The picture: .png, .svg or .pdf.")] = Path("history.png"),
) -> None:
    """Follow each case over time, and name the commits at which it stepped."""
    from scaleup.drawing import save
    from scaleup.gate.history import traces
    from scaleup.gate.history_output import plot_history, print_history

    found = traces(folders, reference)
    print_history(found, bool(reference))
    save(plot_history(found, bool(reference)), out)
    print(f"Plot: {text.printable(str(out))}")
