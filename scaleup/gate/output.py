"""Findings as a terminal table, and as Markdown for a pull request."""

import re
from collections import Counter
from pathlib import Path

from scaleup import text
from scaleup.gate.judgement import FAILING, Finding, failed
from scaleup.report.terminal import print_table, say

_HEADINGS = ("verdict", "base", "new", "change", "case")


def publish(findings: list[Finding], markdown: Path | None, relative: bool = False) -> int:
    """Print the findings, append them to a Markdown file if one is given, and return the exit status."""
    ordered = sorted(findings, key=lambda f: (f.verdict not in FAILING, f.verdict == "same", -(f.ratio or 1)))
    rows = [_row(finding, relative) for finding in ordered]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(f.verdict for f in ordered).items())
    outcome = f"{'Regression' if failed(findings) else 'No regression'}: {counts}."
    print_table("", _HEADINGS, rows, right=(1, 2, 3))
    say(outcome)
    if markdown:
        lines = [_HEADINGS, ("---", "--:", "--:", "--:", "---"), *([*row[:-1], _escaped(row[-1])] for row in rows)]
        with markdown.open("a", encoding="utf-8") as file:
            file.write(f"### {outcome}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n")
    return int(failed(findings))


def _row(finding: Finding, relative: bool) -> tuple[str, ...]:
    shown = "{:.3g}x".format if relative else text.seconds
    times = ["" if value is None else shown(value) for value in (finding.base_seconds, finding.new_seconds)]
    change = "" if finding.ratio is None else f"{finding.ratio - 1:+.1%}"
    case = text.printable(finding.name + (f" ({finding.detail})" if finding.detail else ""), 300)
    return finding.verdict, *times, change, case


def _escaped(words: str) -> str:
    """A code span, in which nothing is a link, a mention or HTML. A bar would still end the table's cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence} " + words.replace("\\", "\\\\").replace("|", "\\|") + f" {fence}"
