"""Work out from the start of a delimited file how it was saved: separator, header, decimal mark, numeric columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.files import plain

#: In order of preference: a comma may be a decimal mark, so another separator that fits as well is the true one.
_SEPARATORS = "\t;|, "
#: The lines in which the header is sought. Columns are judged by this many cells, in no fewer than this many rows.
_OPENING_LINES, _SAMPLE_CELLS, _SAMPLE_ROWS = 40, 4000, 100
_MISSING = re.compile(r"|-+|\.|\?|#?n/?a|nan|null|none|#\w+[/\w]*[!?]", re.IGNORECASE)
_SIGN, _CURRENCY = r"[-+\u2212]?", r"\s?[%$€£¥]?\s?"
#: Anything that was meant as a number, also in forms that are then refused by name.
_NUMBER_LIKE = re.compile(rf"\(?{_SIGN}{_CURRENCY}{_SIGN}[.,]?\d[\d.,'\u2019\s]*([eE]{_SIGN}\d+)?{_CURRENCY}[-)]?")
_DATE = re.compile(r"\d{1,4}\.\d{1,2}\.\d{1,4}")
#: With its mark as the thousands separator, this would be a whole number.
_GROUPED = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")
_TOTAL = re.compile(r"(grand |sub)?totale?s?|sum|summe|gesamt|average|mean")


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    #: Whether that mark was given or seen. Only then can the other one be taken for a thousands mark.
    decimal_is_known: bool
    #: The lines up to and including the header.
    lines_before: int
    names: list[str]
    objections: list[str | None]

    def total_label(self, line: str) -> str | None:
        """The word by which a line calls itself a spreadsheet's row of totals."""
        cells = (cell.strip(' ":') for cell in line.split(self.separator))
        return next((cell for cell in cells if _TOTAL.fullmatch(cell.lower())), None)


def sniff(lines: list[str], whole: bool, wanted: Sequence[str], decimal: str | None) -> Dialect:
    """`whole` is whether these are all the lines. The names that the user `wanted` help to find the header."""
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is {decimal!r}: choose '.' or ','")
    keys, opening = set(map(plain, wanted)), lines[:_OPENING_LINES]
    readings = [_Header.find(opening, mark, keys) for mark in _SEPARATORS if any(mark in line for line in opening)]
    header = max(filter(None, readings), key=lambda reading: reading.score, default=None)
    if header is None:
        raise InputError("no table of two or more columns was found: separate them by commas, semicolons or tabs")
    names = [name.strip() for name in header.cells]
    end = header.lines + max(_SAMPLE_ROWS, _SAMPLE_CELLS // len(names))
    rows = [row for _, row in _records(lines[header.lines : end], header.separator)]
    if not rows:
        raise InputError("too few rows: there are none under the header")
    if not header.score[0] and all(_is_number(name) for name in names if name) and names[-1] != str(len(names) - 1):
        raise InputError("the first row holds numbers: add a header row that names the columns")
    width = max(len(names), Counter(map(len, rows)).most_common(1)[0][0])
    cells = [column[1:] for column in zip_longest([""] * width, *rows, fillvalue="")][:width]
    if any("".join(column).strip() for column in cells[len(names) :]):
        raise InputError(f"the header names {len(names)} columns and the rows have {width}: name them all")
    seen = "" if whole and end >= len(lines) else f" in the first {len(rows):,} rows"
    objections = [objection and objection + seen for objection in map(_objection, cells)]
    numbers = [column for column, objection in zip(cells, objections, strict=True) if not objection]
    mark = decimal or _decimal(numbers, header.separator)
    known = bool(decimal) or any(set("".join(column)) & {".", ","} for column in numbers)
    return Dialect(header.separator, mark, known, header.lines, names + [""] * (width - len(names)), objections)


def _records(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator)
    try:
        return [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error:
        return []


@dataclass(frozen=True)
class _Header:
    """The header as one separator would have it."""

    separator: str
    cells: list[str]
    lines: int
    #: Whether it has a wanted name, and the share of rows that are as wide as it.
    score: tuple[bool, float]

    @staticmethod
    def find(lines: list[str], separator: str, keys: set[str]) -> "_Header | None":
        """A title or a note above the table fills fewer cells than its rows do. An index column may lack a name."""
        records = _records(lines, separator)
        filled = [sum(map(bool, map(str.strip, row))) for _, row in records]
        candidates = [i for i, count in enumerate(filled) if count >= 2]
        if not candidates:
            return None
        usual, squeezed = Counter(filled).most_common(1)[0][0], {i: plain("\0".join(records[i][1])) for i in candidates}
        matches = {i: len(keys.intersection(row.split("\0"))) for i, row in squeezed.items()}
        most = max(matches.values())
        candidates = [i for i in candidates if matches[i] == most]
        start = next((i for i in candidates if filled[i] >= usual - (not records[i][1][0].strip())), candidates[0])
        (number, cells), rows = records[start], [row for _, row in records[start + 1 :]]
        even = sum(len(cells) <= len(row) and not "".join(row[len(cells) :]).strip() for row in rows)
        return _Header(separator, cells, number, (most > 0, round(even / max(1, len(rows)), 1)))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell)) and not _DATE.fullmatch(cell)


def _objection(cells: Sequence[str]) -> str | None:
    """A column is numeric if it begins with numbers or is half numbers. The rest are then errors, or dropped rows."""
    if all(map(_is_number, cells[:8])):
        return None
    present = [cell for cell in map(str.strip, cells) if not _MISSING.fullmatch(cell)]
    if not present:
        return "empty"
    return None if 2 * sum(map(_is_number, present)) >= len(present) else "text"


def _decimal(columns: Sequence[Sequence[str]], separator: str) -> str:
    if separator != ";" and not any("," in "".join(column) for column in columns):
        return "."
    votes: Counter[str] = Counter()
    open_cases = []
    for cell in filter(_is_number, (cell.strip() for column in columns for cell in column)):
        marks = re.findall("[.,]", cell)
        if _GROUPED.fullmatch(cell):
            open_cases.append(cell)
        elif marks:  # the last mark is the decimal one, unless it repeats
            votes[marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")] += 1
            if votes.total() > _SAMPLE_ROWS:
                break
    if votes:
        return votes.most_common(1)[0][0]
    usual = "," if separator == ";" else "."
    if doubtful := [cell for cell in open_cases if usual not in cell]:
        raise InputError(f"{text.listed(doubtful[:1])} may have a decimal or a thousands mark: give it with --decimal")
    return usual
