"""Columns that are lined up with spaces. No CSV reader splits those, so they are written again with tabs."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise, zip_longest

from scaleup.errors import InputError
from scaleup.regression.sources.files.dialect import COMMENT_LINE, Dialect, without_comment_mark
from scaleup.regression.sources.files.notation import is_number
from scaleup.regression.sources.files.plaintext import PlainText


def rows(content: PlainText, dialect: Dialect) -> Iterator[list[str]]:
    """One for each line, so that messages can still count lines."""
    header = without_comment_mark(content.head[dialect.lines_before - 1])
    sample = [line for line in content.head[dialect.lines_before :] if _is_row(line)]
    split: Callable[[str], list[str]] = dialect.split
    names = dialect.names
    if {len(split(line)) for line in sample} != {len(split(header))} and (by_position := _by_position(header, sample)):
        split, names = by_position, by_position(header)
    yield from [[]] * (dialect.lines_before - 1)
    yield names
    for number, line in islice(enumerate(content.lines(), 1), dialect.lines_before, None):
        if not _is_row(line):
            yield []
        elif len(cells := split(line)) == len(names):
            yield cells
        else:
            problem = f"line {number} does not have the header's {len(names)} columns"
            raise InputError(f"{content.file.label}, {problem}: separate them by commas or tabs")


def _is_row(line: str) -> bool:
    return bool(line.strip()) and not COMMENT_LINE.match(line)


def _by_position(header: str, sample: list[str]) -> Callable[[str], list[str]] | None:
    """Cut where every line has a space, for names and text with spaces of their own. None if they do not line up."""
    if any("\t" in line for line in sample):
        return None
    positions = zip_longest(header, *sample, fillvalue=" ")
    overlay = "".join("x" if "".join(characters).strip() else " " for characters in positions)
    spans = [match.span() for match in re.finditer("x+", overlay)]
    # A word of the header with nothing under it belongs to the next name.
    ends = [end for start, end in spans if any(line[start:end].strip() for line in sample)][:-1]

    def split(line: str) -> list[str]:
        if any(line[end : end + 1].strip() for end in ends):
            return []
        return [line[start:end].strip() for start, end in pairwise([0, *ends, len(line)])]

    run_together = any(sum(map(is_number, cell.split())) > 1 for line in sample for cell in split(line))
    return split if ends and not run_together else None
