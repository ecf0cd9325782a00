"""Findings as a terminal table, and as Markdown for a pull request."""

import re
import statistics
from collections import Counter
from pathlib import Path

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate.judgement import FAILING, Finding, failed
from scaleup.report.terminal import print_table, say

_HEADINGS = ("verdict", "base", "new", "change", "could see", "case")
_REMEDY = "run it again on a quieter machine, or alternate more rounds with `scaleup gate`"


def publish(findings: list[Finding], markdown: Path | None, relative: bool = False) -> int:
    """Print the findings, append them to a Markdown file if one is given, and return the exit status.

    Raises `InputError` afterwards if a case that looks much slower is undecided.
    """
    ordered = sorted(findings, key=lambda f: (f.verdict not in FAILING, f.verdict == "same", -(f.ratio or 1)))
    rows = [_row(finding, relative) for finding in ordered]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(f.verdict for f in ordered).items())
    suspects = [] if failed(findings) else [finding for finding in ordered if finding.is_suspect]
    outcome = f"{_headline(findings, bool(suspects))}: {counts}."
    print_table("", _HEADINGS, rows, right=(1, 2, 3, 4))
    say(f"{outcome} {_reach(findings)}".strip())
    if markdown:
        lines = [
            _HEADINGS,
            ("---", "--:", "--:", "--:", "--:", "---"),
            *([*row[:-1], _escaped(row[-1])] for row in rows),
        ]
        with markdown.open("a", encoding="utf-8") as file:
            file.write(
                f"### {outcome}\n\n{_reach(findings)}\n\n"
                + "".join(f"| {' | '.join(line)} |\n" for line in lines)
                + "\n"
            )
    if suspects:
        worst = suspects[0]
        more = f" (and {text.counted(len(suspects) - 1, 'more case')})" if len(suspects) > 1 else ""
        raise InputError(f"{text.printable(worst.name, 200)}{more} is undecided at {_percent(worst.ratio)}: {_REMEDY}")
    return int(failed(findings))


def _headline(findings: list[Finding], has_suspects: bool) -> str:
    if failed(findings):
        return "Regression"
    if has_suspects:
        return "Undecided"
    return "Passed, with cases undecided" if any(finding.is_open for finding in findings) else "No regression"


def _reach(findings: list[Finding]) -> str:
    resolutions = [finding.resolution for finding in findings if finding.resolution is not None]
    if not resolutions:
        return "No time could be compared."
    usual, worst = (f"{fraction:.1%}" for fraction in (statistics.median(resolutions), max(resolutions)))
    if usual == worst:
        return f"It could have seen a slowdown of {worst}."
    return f"It could have seen a slowdown of {usual} in half the cases, and of {worst} in all that have a time."


def _percent(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio - 1:+.1%}"


def _row(finding: Finding, relative: bool) -> tuple[str, ...]:
    shown = "{:.3g}x".format if relative else text.seconds
    times = ["" if value is None else shown(value) for value in (finding.base_seconds, finding.new_seconds)]
    resolution = "" if finding.resolution is None else f"{finding.resolution:.1%}"
    case = text.printable(finding.name + (f" ({finding.detail})" if finding.detail else ""), 300)
    return finding.verdict, *times, _percent(finding.ratio), resolution, case


def _escaped(words: str) -> str:
    """A code span, in which nothing is a link, a mention or HTML. A bar would still end the table's cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence} " + words.replace("\\", "\\\\").replace("|", "\\|") + f" {fence}"
