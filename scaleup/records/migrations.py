"""Bring the JSON of an earlier format up to the current one. The files themselves are never rewritten."""

import statistics
from typing import Any

#: A JSON object as it was read, and not yet checked.
Stored = dict[str, Any]

_AXES_OF_FORMAT_1 = ("sizes", "features", "dtypes", "threads", "conditions")
#: Format 1 called two timings a tie unless each was this far from the other's side.
_LEAST_NOISE = 0.025
#: Format 1 kept a skip's cause only as the start of its reason. The first that fits counts.
_CAUSES = (
    ("predicted to take", "time"),
    ("out of time", "time"),
    ("predicted to need", "memory"),
    ("out of memory", "memory"),
    ("the data is", "memory"),
    ("these rows have no one exact answer", "no answer"),
    ("", "shape"),
)


def header_from_format_1(header: Stored) -> Stored:
    settings = header["settings"]
    pattern = None if settings.get("data") else "independent"
    new_axes = {"tasks": ["ols"], "patterns": [pattern], "inputs": ["c"]}
    request = {name: settings[name] for name in _AXES_OF_FORMAT_1} | new_axes
    request["backends"] = [backend["name"] for backend in header["backends"]]
    backends = [_backend_from_format_1(dict(backend)) for backend in header["backends"]]
    return header | {
        "settings": settings | new_axes,
        "tasks": [{"name": "ols"}],
        "requests": [request],
        "backends": backends,
    }


def _backend_from_format_1(backend: Stored) -> Stored:
    """It kept the timed function's source alone."""
    call = {"source": backend.pop("call", ""), "name": "", "options": "", "has_details": False}
    return backend | {"calls": {"arrays": {"*": call}}}


def cell_from_format_1(cell: Stored, pattern: str | None) -> Stored:
    value_bytes = 4 if cell["dtype"] == "float32" else 8
    added: Stored = {"task": "ols", "pattern": pattern, "input": "c", "read_seconds": cell.get("floor_seconds")}
    added["data_bytes"] = cell["n"] * (cell["features"] + 1) * value_bytes
    if cell.get("status") == "skipped":
        added["cause"] = next(cause for start, cause in _CAUSES if cell.get("reason", "").startswith(start))
    if seconds := cell.get("seconds"):
        samples = cell.get("samples") or []
        quartiles = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else [seconds]
        added["low"] = min(quartiles[0], seconds * (1 - _LEAST_NOISE))
        added["high"] = max(quartiles[-1], seconds * (1 + _LEAST_NOISE))
        added["visits"] = [[seconds]]
    return cell | added
