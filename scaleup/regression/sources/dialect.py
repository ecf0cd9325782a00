"""Work out from the start of a delimited file how it was saved: separator, header, decimal mark, numeric columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.files import plain

#: In order of preference: a comma may be a decimal mark, so another separator that fits as well is the true one.
_SEPARATORS = "\t;|, "
_SAMPLE_CELLS = 10_000
_MISSING = re.compile(r"|-+|\.|\?|#?n/?a|nan|null|none|#\w+[/\w]*[!?]", re.IGNORECASE)
#: Anything that was meant as a number, also in forms that are then refused by name.
_NUMBER_LIKE = re.compile(
    r"[-+\u2212(]?\s?[$€£¥]?\s?[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(e[-+\u2212]?\d+)?\s?[%$€£¥]?[-)]?", re.I
)
_DATE = re.compile(r"\d{1,4}\.\d{1,2}\.\d{1,4}")
#: With its mark as the thousands separator, this would be a whole number.
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    #: The lines up to and including the header.
    lines_before: int
    names: list[str]
    objections: list[str | None]


def sniff(sample: str, whole: bool, wanted: Sequence[str], decimal: str | None) -> Dialect:
    """`sample` is lines, and `whole` if it is all of them. The names that the user `wanted` help to find the header."""
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is {decimal!r}: choose '.' or ','")
    keys = {plain(name) for name in wanted}
    readings = [_Reading.of(sample, separator, keys) for separator in _SEPARATORS if separator in sample]
    found = max((reading for reading in readings if reading), key=lambda reading: reading.score, default=None)
    if found is None:
        raise InputError("no table of two or more columns was found: separate them by commas, semicolons or tabs")
    if not found.rows:
        raise InputError("too few rows: there are none under the header")
    names = [name.strip() for name in found.header]
    if not found.score[0] and all(_is_number(name) for name in names if name) and names[-1] != str(len(names) - 1):
        raise InputError("the first row holds numbers: add a header row that names the columns")
    names += [""] * (Counter(map(len, found.rows)).most_common(1)[0][0] - len(names))
    cells = [[row[index].strip() for row in found.rows if index < len(row)] for index in range(len(names))]
    if any(any(column) for column in cells[len(found.header) :]):
        raise InputError(f"the header names {len(found.header)} columns and the rows have {len(names)}: name them all")
    seen = "" if whole and found.complete else f" in the first {len(found.rows):,} rows"
    objections = [objection and objection + seen for objection in map(_objection, cells)]
    numbers = {cell for column, objection in zip(cells, objections, strict=True) if not objection for cell in column}
    return Dialect(found.separator, decimal or _decimal(numbers, found.separator), found.lines, names, objections)


@dataclass(frozen=True)
class _Reading:
    """The sample as one separator would have it."""

    separator: str
    header: list[str]
    lines: int
    rows: list[list[str]]
    complete: bool
    #: Whether the header has a wanted name, and the share of rows that are as wide as it.
    score: tuple[bool, float]

    @staticmethod
    def of(sample: str, separator: str, keys: set[str]) -> "_Reading | None":
        reader = csv.reader(io.StringIO(sample), delimiter=separator)
        try:
            most = max(100, _SAMPLE_CELLS * sample.count("\n") // sample.count(separator))
            records = [(reader.line_num, row) for row in islice(reader, most) if "".join(row).strip()]
        except csv.Error:
            return None
        filled = [sum(bool(cell.strip()) for cell in row) for _, row in records]
        usual = Counter(filled).most_common(1)[0][0] if records else 0
        # A title or a note above the table fills fewer cells than its rows do. An index column may lack a name.
        candidates = [i for i, count in enumerate(filled[:100]) if count >= 2]
        matches = {i: len(keys & {plain(cell) for cell in records[i][1]}) for i in candidates[:30]}
        named = [i for i in matches if matches[i] == max(matches.values()) > 0]
        full = [i for i in named or candidates if filled[i] >= usual - (not records[i][1][0].strip())]
        if not (full or named or candidates):
            return None
        start = (full or named or candidates)[0]
        (lines, header), rows = records[start], [row for _, row in records[start + 1 :]]
        even = sum(len(header) <= len(row) and not "".join(row[len(header) :]).strip() for row in rows)
        return _Reading(
            separator,
            header,
            lines,
            rows,
            reader.line_num >= sample.count("\n"),
            (bool(named), round(even / max(1, len(rows)), 1)),
        )


def _is_number(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell)) and not _DATE.fullmatch(cell)


def _objection(cells: list[str]) -> str | None:
    """A column is numeric if at least half of what it holds is numbers. The rest are then errors, or dropped rows."""
    present = [cell for cell in cells if not _MISSING.fullmatch(cell)]
    if not present:
        return "empty"
    return None if 2 * sum(map(_is_number, present)) >= len(present) else "text"


def _decimal(cells: set[str], separator: str) -> str:
    votes: Counter[str] = Counter()
    open_cases = []
    for cell in sorted(filter(_is_number, cells)):
        marks = re.findall("[.,]", cell)
        if _GROUPED.fullmatch(cell.lstrip("+-\u2212")):
            open_cases.append(cell)
        elif marks:  # the last mark is the decimal one, unless it repeats
            votes[marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")] += 1
    if votes:
        return votes.most_common(1)[0][0]
    usual = "," if separator == ";" else "."
    if doubtful := [cell for cell in open_cases if usual not in cell]:
        raise InputError(
            f"{text.listed(doubtful[:1])} may have a decimal mark or a thousands mark: say which with --decimal"
        )
    return usual if open_cases else "."
