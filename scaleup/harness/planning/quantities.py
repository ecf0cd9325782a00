"""Lists, ranges, sizes and durations, as people type them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from scaleup import text
from scaleup.errors import InputError

_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


def items(value: object, name: str) -> list[object]:
    """A list, one value, or text with commas."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    found = list(value) if isinstance(value, Iterable) else [value]
    if not found:
        raise InputError(f"{name} is empty: give at least one")
    return found


def choices(value: object, name: str, allowed: Sequence[str]) -> list[str]:
    """A type, such as `numpy.float32`, stands for its name."""
    chosen = [getattr(item, "__name__", str(item)) for item in items(value, name)]
    if unknown := [item for item in chosen if item not in allowed]:
        raise InputError(f"unknown {name} {text.listed(unknown)}: choose from {text.listed(allowed)}")
    return list(dict.fromkeys(chosen))


def numbers(value: object, name: str, most: float) -> list[float]:
    """Numbers and ranges. A range has its ends, and the 1s and 3s of each decade between them."""
    found = set()
    for item in items(value, name):
        ends = [_number(end, name) for end in str(item).split(":", 1)]
        if not 1 <= ends[0] <= ends[-1] <= most:
            raise InputError(f"{name} has {text.listed([item])}: give values from 1 up to {most:g}, the smaller first")
        steps = (float(lead * 10**power) for power in range(19) for lead in (1, 3))
        found |= {*ends, *(step for step in steps if ends[0] < step < ends[-1])}
    return sorted(found)


def whole_numbers(value: object, name: str, most: int) -> list[int]:
    found = numbers(value, name, most)
    if broken := [number for number in found if abs(number - round(number)) > 1e-9 * number]:
        raise InputError(f"{name} has {broken[0]}: give whole numbers")
    return sorted({round(number) for number in found})


def byte_count(value: object, name: str) -> int | None:
    if value is None:
        return None
    size = _with_unit(str(value).strip().lower().removesuffix("b"), name, _BYTES)
    if not 10**6 <= size < math.inf:
        raise InputError(f"{name} is {text.listed([value])}: give 1MB or more, with its unit, like 2GiB or 500MB")
    return int(size)


def duration(value: object, name: str) -> float:
    seconds = _with_unit(str(value).strip().lower(), name, _SECONDS)
    if not 0 < seconds < math.inf:
        raise InputError(f"{name} is {text.listed([value])}: give a positive time, like 90, 90s, 10m or 2h")
    return seconds


def _with_unit(words: str, name: str, units: Mapping[str, int]) -> float:
    """0 if it is not a number and one of the units."""
    match = re.fullmatch(r"([\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)", words)
    return _number(match[1], name) * units.get(match[2], 0) if match else 0


def _number(words: str, name: str) -> float:
    try:
        return float(words)
    except ValueError:
        raise InputError(f"{name} has {text.listed([words])}, which is not a number: write it like 5 or 1e6") from None
