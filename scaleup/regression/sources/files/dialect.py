"""Find a text table's header, and with it the separator and the quotes."""

import csv
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

from scaleup.errors import InputError
from scaleup.regression.sources.files.notation import MISSING, is_number, is_value
from scaleup.regression.sources.files.plaintext import PlainText
from scaleup.regression.sources.files.table import plain

if TYPE_CHECKING:
    from _csv import Reader

#: The separator of columns that are lined up with any number of spaces.
RUNS = "  "
#: In order of preference: a comma may be a decimal mark, so another separator that fits as well is the true one.
_SEPARATORS = ("\t", ";", "|", ",", " ", RUNS)
#: A header is judged by this many of the rows under it, and by this many of their columns.
_ROWS, _COLUMNS = 12, 40
COMMENT_LINE = re.compile(r"\s*(#+|%+|//)\s")
#: What may stand before a header. "#" alone and "# of rooms" are names, and so is "% change" between commas.
_COMMENT_MARK = re.compile(r"\s*(#+(?![#,;|\t]| ?of )|(%+|//)(?=[^,;|\t]*$))")
_YEAR = re.compile(r"(18|19|20)\d\d")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    #: The lines up to and including the header.
    lines_before: int
    #: One for each field of a row. Those that the header does not name are empty.
    names: list[str]
    has_comments: bool

    def split(self, line: str) -> list[str]:
        """Raises `csv.Error` at a quote that is not closed."""
        if self.separator == RUNS and self.quote not in line:
            return line.split()
        return next(_reader([line], self.separator, self.quote, strict=self.separator != RUNS), [])


@dataclass(frozen=True)
class _Reading:
    """One line and the rows under it, as one separator splits them."""

    separator: str
    cells: list[str]
    rows: list[list[str]]
    end: int
    is_comment: bool

    def width(self) -> int:
        """Without the empty cells at its end."""
        return max(position for position, cell in enumerate(self.cells, 1) if cell)

    def evenness(self) -> float:
        """The share of the rows that are as wide as it. Those with a label before them count a little less."""
        width, fields = self.width(), len(self.cells)
        even = sum(len(row) >= width and not any(row[fields:]) for row in self.rows)
        labelled = sum(len(row) == fields + 1 and bool(row[-1]) for row in self.rows)
        return round((even + 0.8 * labelled) / max(1, len(self.rows)), 1)

    def is_data(self) -> bool:
        """Whether it has values, and no word, over the columns of values."""
        columns = list(zip(self.cells[:_COLUMNS], *self.rows[:3], strict=False))
        tops = [column[0] for column in columns if any(map(is_value, column[1:])) or not self.rows]
        return any(map(is_value, tops)) and all(is_value(top) or re.match(MISSING, top) for top in tops)

    def has_numbers_for_names(self, keys: set[str]) -> bool:
        """Whether the user asked for them, or they are years or pandas' 0, 1, 2 over values of another kind."""
        numbers = list(filter(is_number, self.cells))
        below = [cell for row in self.rows for cell in row if is_number(cell)]
        are_years = len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers)) and not any(map(_YEAR.fullmatch, below))
        count_up = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))
        return bool(self.matches(keys)) or are_years or (count_up and not all(map(str.isdigit, below)))

    def matches(self, keys: set[str]) -> int:
        return len(keys.intersection(map(plain, self.cells))) if keys else 0

    def support(self, keys: set[str]) -> tuple[int, bool, float]:
        has_values = any(sum(map(is_value, row[:_COLUMNS])) > 1 for row in self.rows)
        return self.matches(keys), has_values, self.evenness()

    def rank(self, keys: set[str]) -> tuple[object, ...]:
        """A header fills more cells than a title does, and of several comments it is the last."""
        return *self.support(keys), not self.is_comment, sum(map(bool, self.cells)), self.end if self.is_comment else 0


def sniff(content: PlainText, wanted: Sequence[str]) -> Dialect:
    lines, keys = content.head, set(map(plain, wanted))
    quote = _quote("".join(lines[:200]))
    try:
        header = _named_header(lines, quote, keys) or _first_header(lines, quote, keys)
        names = _names(header)
    except InputError as error:
        raise InputError(f"{content.file.label}: {error}") from None
    has_comments = header.is_comment or any(map(COMMENT_LINE.match, lines[: header.end - 1]))
    return Dialect(header.separator, quote, header.end, names, has_comments)


def without_comment_mark(line: str) -> str:
    return _COMMENT_MARK.sub(lambda mark: " " * len(mark[0]), line, 1) if _COMMENT_MARK.match(line) else line


def _named_header(lines: list[str], quote: str, keys: set[str]) -> _Reading | None:
    """The best of the lines that have a wanted name, down to the first row of data under one of them."""
    words = {key for key in keys if key and not is_number(key)}
    if not words:
        return None
    mentions = (index for index, line in enumerate(lines) if any(word in plain(line) for word in words))
    best = None
    for reading in _readings(lines, next(mentions, len(lines)), quote, keys):
        if best and reading.is_data() and not reading.is_comment and reading.evenness() >= best.evenness() / 2:
            break
        if reading.matches(words) and (best is None or reading.rank(keys) > best.rank(keys)):
            best = reading
    return best


def _first_header(lines: list[str], quote: str, keys: set[str]) -> _Reading:
    """The best of the lines above the first row of data."""
    best = None
    for reading in _readings(lines, 0, quote, keys):
        if not reading.is_data():
            if best is None or reading.rank(set()) > best.rank(set()):
                best = reading
        elif sum(map(is_value, reading.cells)) > 1 and (reading.evenness() >= 0.5 or not reading.rows):
            alike = best is not None and best.separator[0] == reading.separator[0]
            if best and alike and best.evenness() >= 0.5:
                return best
            if reading.has_numbers_for_names(keys):
                return reading
            if best and alike and not best.is_comment:  # over short rows, or with spaces in its names
                return best
            if not reading.is_comment:
                raise InputError("the first row holds numbers: add a header row that names the columns")
    if best is None:
        raise InputError("no table of two or more columns was found: separate them by commas, semicolons or tabs")
    return best


def _readings(lines: list[str], start: int, quote: str, keys: set[str]) -> Iterator[_Reading]:
    """Each line that has two cells or more, by the separator that suits it best."""
    body = [index for index in range(start, len(lines)) if not COMMENT_LINE.match(lines[index])]
    for index in range(start, len(lines)):
        line, readings = without_comment_mark(lines[index]), []
        is_comment = line != lines[index]
        if is_comment:
            line = line.lstrip(" ")
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                reader = _reader(chain([line], lines[index + 1 : index + _ROWS]), separator, quote)
                cells = [cell.strip() for cell in next(reader)]
                if sum(map(bool, cells)) < 2:
                    continue
                end = index + reader.line_num
                below = (lines[i] for i in islice(body, bisect_left(body, end), None))
                stripped = ([cell.strip() for cell in row] for row in _reader(below, separator, quote))
                rows = list(islice(filter(any, stripped), _ROWS))
                is_padded = "" in cells[1:] or not (cells[0] or all(row[0] for row in rows))
                if not (separator == " " and is_padded):
                    readings.append(_Reading(separator, cells, rows, end, is_comment))
        if len(readings) > 1:
            yield max(readings, key=lambda reading: reading.support(keys))
        else:
            yield from readings


def _names(header: _Reading) -> list[str]:
    if not header.rows:
        raise InputError("too few rows: there are none under the header")
    usual = Counter(map(len, header.rows)).most_common(1)[0][0]
    overlong = [row for row in header.rows if any(row[len(header.cells) :])]
    if 2 * len(overlong) <= len(header.rows):
        width = max(usual, header.width())
        return (header.cells + [""] * width)[:width]
    # R's write.table gives the rows' names no heading.
    labels = [row[0] for row in header.rows]
    are_labels = len(set(labels)) == len(labels) and all(label.isdigit() or not is_number(label) for label in labels)
    if usual == len(header.cells) + 1 and are_labels:
        return ["", *header.cells]
    if header.separator == RUNS:  # their positions may still tell the columns apart
        return header.cells
    raise InputError(f"the header names {len(header.cells)} columns and the rows have {usual}: name them all")


def _quote(opening: str) -> str:
    """Single quotes, if they stand around whole cells and double quotes do not."""
    for quote in "\"'":
        if quote in opening and re.search(rf"(?m)(^|[,;|\t])\s*{quote}[^{quote}\n]*{quote}(\s|[,;|]|$)", opening):
            return quote
    return '"'


def _reader(lines: Iterable[str], separator: str, quote: str, strict: bool = False) -> "Reader":
    if separator == RUNS:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator[0], quotechar=quote, skipinitialspace=separator != " ", strict=strict)
