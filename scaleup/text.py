"""Keep users' text as text, wherever it is shown."""

import csv
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence


def printable(text: str, limit: int = 500) -> str:
    """One line of bounded length, with terminal controls and other invisible characters spelled out."""
    line = " ".join(text[: 4 * limit].split())
    shown = "".join(ascii(c)[1:-1] if unicodedata.category(c).startswith("C") else c for c in line)
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def plot_label(text: str, limit: int = 40) -> str:
    """Text that matplotlib will not read as mathematics."""
    return printable(text, limit).replace("$", r"\$")


def listed(names: Iterable[object], most: int = 12) -> str:
    quoted = [f"'{printable(str(name), 60)}'" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def names(given: str | Iterable[str]) -> list[str]:
    """Names, or one text with commas between them. There, one that has a comma of its own goes in double quotes."""
    if isinstance(given, str):
        given = next(csv.reader([given], skipinitialspace=True), [])
    return [name for name in given if name]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A plain table: the first column to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]


def jsonable(values: Mapping[str, object]) -> dict[str, object]:
    """Arrays as lists, and numbers that JSON lacks as None."""
    return {key: _plain(value) for key, value in values.items()}


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return jsonable(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def seconds(value: float) -> str:
    unit, scale = ("s", 1) if value >= 0.9995 else ("ms", 1e3) if value >= 0.9995e-3 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}" if value < 999.5 else f"{value:,.0f} s"


def size(count: float) -> str:
    unit, scale = ("GB", 1e9) if count >= 0.9995e9 else ("MB", 1e6) if count >= 0.9995e6 else ("kB", 1e3)
    return f"{count / scale:.3g} {unit}" if count < 999.5e9 else f"{count / 1e9:,.0f} GB"


def rows(count: int) -> str:
    """A row count as people type it: 3e7, but 31 and 12,345."""
    digits = str(count)
    leading = digits.rstrip("0")
    return f"{leading}e{len(digits) - 1}" if len(leading) == 1 and count >= 100 else f"{count:,}"
