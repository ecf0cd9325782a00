"""How numbers are written in text: what counts as one, which mark is the decimal one, and cells as float64."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from scaleup import text
from scaleup.errors import InputError

Kind = Literal["numbers", "booleans", "text", "empty"]

#: What stands for no value. Python and Arrow both read this pattern.
MISSING = r"(?i)^\s*(|-+|\.|\?|[#<]?n[/.]?a[.>]?|na[nt]|null|none|missing|\\N|#\w+[/\w]*[!?])\s*$"
_SIGN, _CURRENCY = r"[-+\u2212]?", r"\s?[%$€£¥]?\s?"
#: Anything that was meant as a number, also in forms that are then refused by name.
_NUMBER_LIKE = re.compile(
    rf"\(?{_SIGN}{_CURRENCY}{_SIGN}[.,]?\d[\d.,'\u2019\s]*([eEdD]{_SIGN}\d+)?{_CURRENCY}[-)]?|{_SIGN}(?i:inf(inity)?)"
)
_DATE = re.compile(r"\d{1,4}\.\d{1,2}\.\d{1,4}")
#: With its mark as the thousands separator, this would be a whole number.
_GROUPED = re.compile(rf"{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}")
_BOOLEANS = ("true", "false")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_PADDING = " \t\"'"


def is_number(cell: str) -> bool:
    cell = cell.strip(_PADDING)
    return bool(_NUMBER_LIKE.fullmatch(cell)) and not _DATE.fullmatch(cell)


def is_value(cell: str) -> bool:
    return is_number(cell) or cell.strip().lower() in _BOOLEANS


def kind_of(present: Sequence[str]) -> Kind:
    """A column is numeric if it begins with numbers or is half numbers. The rest are then errors, or dropped rows."""
    if not present:
        return "empty"
    if all(map(is_number, present[:8])) or 2 * sum(map(is_number, present)) >= len(present):
        return "numbers"
    return "booleans" if 2 * sum(cell.strip().lower() in _BOOLEANS for cell in present) > len(present) else "text"


@dataclass(frozen=True)
class Notation:
    decimal: str
    #: Whether that mark was given or seen. Only then can the other one be taken for a thousands mark.
    is_known: bool

    @staticmethod
    def of(samples: Iterable[Sequence[str]], separator: str) -> "Notation":
        """From the first cells of the columns that are used."""
        usual = "," if separator == ";" else "."
        marked = [cell.strip() for sample in samples for cell in sample if "." in cell or "," in cell]
        if usual == "." and not any("," in cell for cell in marked):
            return Notation(usual, bool(marked))
        marked = list(filter(is_number, marked))
        votes = Counter(_decimal_mark(cell) for cell in marked if not _GROUPED.fullmatch(cell))
        decimal = votes.most_common(1)[0][0] if votes else usual
        # Between commas, "1,2" is as likely a list as a number, and settles nothing.
        if not votes or decimal == separator:
            for cell in filter(_GROUPED.fullmatch, marked):
                if decimal not in cell:
                    raise InputError(f"{text.listed([cell])} may have a decimal or a thousands mark: give --decimal")
        return Notation(decimal, bool(marked))

    def read(self, cells: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
        """Null where a cell is not a number. Each step is slower than the last, and most columns need only one."""
        if kind == "booleans":
            cells = pc.ascii_trim(cells, _PADDING)
            return _only(cells, "(?i)^(true|false|0|1)$").cast(pa.bool_()).cast(pa.float64())
        if self.decimal == ",":
            cells = pa.chunked_array(map(_with_marks_swapped, cells.chunks), pa.string())
        if (numbers := _if_all_numbers(cells)) is not None:
            return numbers
        cells = pc.ascii_trim(cells, _PADDING)
        cells = pc.if_else(pc.is_in(cells, pa.array(["", "NA", "N/A", "n/a", "null", "NULL", "?", "-"])), None, cells)
        if (numbers := _if_all_numbers(cells)) is not None:
            return numbers
        marks = r"[,'\x{2019}\pZ]" if self.is_known else r"['\x{2019}\pZ]"
        digits = rf"(\d+|[1-9]\d{{0,2}}({marks}\d{{3}})+)(\.\d*)?|\.\d+"
        cells = pc.replace_substring(cells, "\u2212", "-")
        cells = _only(cells, rf"(?i)^\pZ*[-+]?(({digits})(e[-+]?\d+)?|inf|infinity)\pZ*$")
        return pc.replace_substring_regex(cells, marks, "").cast(pa.float64())


def strings(cells: pa.ChunkedArray) -> list[str]:
    """An empty cell is null, and text far into a file need not be in the encoding of its start."""
    return [(cell or b"").decode(errors="replace").strip() for cell in cells.cast(pa.binary()).to_pylist()]


def _decimal_mark(number: str) -> str:
    """The last mark, unless it repeats."""
    last = re.findall("[.,]", number)[-1]
    return last if number.count(last) == 1 else ".,".replace(last, "")


def _with_marks_swapped(cells: pa.Array) -> pa.Array:
    validity, offsets, characters = cells.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(_SWAP_MARKS))
    return pa.Array.from_buffers(pa.string(), len(cells), [validity, offsets, swapped], offset=cells.offset)


def _if_all_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    with suppress(pa.ArrowInvalid):
        cells[:16].cast(pa.float64())  # Arrow is slow to fail on a whole column
        return cells.cast(pa.float64())
    return None


def _only(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
