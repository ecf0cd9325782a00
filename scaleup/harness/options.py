"""What a user asks of a sweep: presets, TOML files and flags, checked before anything runs."""

import math
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scaleup import host, text
from scaleup.backends import catalog
from scaleup.errors import InputError
from scaleup.harness import memory
from scaleup.records.model import Settings

_MOST_ROWS, _MOST_FEATURES, _WORST_CONDITION = 10**18, 4095, 1e12
_DEFAULT_RAM_SHARE = 0.8
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}

_DEFAULTS: dict[str, Any] = {
    "backends": [backend.name for backend in catalog.CPU],
    "sizes": "1e2:1e8",
    "features": [1, 8],
    "dtype": "float64",
    "time_limit": 5,
} | dict.fromkeys(
    (
        "threads",
        "ram_limit",
        "gpu_limit",
        "condition",
        "scheduler",
        "data",
        "y",
        "x",
        "missing",
        "decimal",
        "sheet",
        "out",
    )
)
PRESETS: dict[str, dict[str, Any]] = {
    "cpu": {},
    "quick": {
        "backends": "fused,numpy-lstsq,numpy-normal,covariance,sklearn,torch-mlp",
        "sizes": [1e2, 1e3, 1e4, 1e5, 1e6],
        "time_limit": 2,
    },
    "gpu": {
        "backends": [*(backend.name for backend in catalog.GPU), "fused", "numpy-normal"],
        "sizes": [1e3, 1e4, 1e5, 1e6, 1e7, 1e8],
        "time_limit": 3,
    },
    "accuracy": {
        "backends": "fused,numpy-lstsq,numpy-normal,statsmodels,sklearn,sklearnex,torch-lstsq,torch-normal",
        "sizes": [1e4],
        "features": [8],
        "dtype": "float64,float32",
        "condition": [10.0**power for power in range(11)],
    },
    "dask": {"backends": "fused,fused-dask,dask-lstsq", "sizes": "1e5:1e8", "features": [8], "time_limit": 20},
}


def gather(preset: str | Path | None, given: dict[str, Any]) -> dict[str, Any]:
    """The defaults, then the preset, then a TOML file, then what was given. None means not given."""
    given = {key: value for key, value in given.items() if value is not None}
    if preset is not None and str(preset) not in PRESETS:
        given = _read_file(Path(preset)) | given
        preset = given.pop("preset", None)
    name = str(preset or ("dask" if "scheduler" in given else "cpu"))
    if name not in PRESETS:
        raise InputError(f"unknown preset {text.listed([name])}: choose from {text.listed(PRESETS)}")
    if unknown := [key for key in given if key not in _DEFAULTS]:
        raise InputError(f"unknown setting {text.listed(unknown)}: choose from {text.listed(_DEFAULTS, 20)}")
    options = _DEFAULTS | PRESETS[name] | given
    if "data" not in given and (stray := [key for key in ("y", "x", "missing", "decimal", "sheet") if key in given]):
        raise InputError(f"{stray[0]} describes a table: give data too")
    if "data" in given and ("y" not in given or "features" in given or options["condition"]):
        raise InputError("data needs y, its response column, and fixes the features and the condition itself")
    return options


def settings_of(options: dict[str, Any]) -> Settings:
    cores = host.cpu_count()
    dtypes = [getattr(dtype, "__name__", str(dtype)) for dtype in items(options["dtype"], "dtype")]
    if unknown := [dtype for dtype in dtypes if dtype not in ("float64", "float32")]:
        raise InputError(f"unknown dtype {text.listed(unknown)}: choose float64, float32 or both")
    conditions = [] if options["condition"] is None else _axis(options["condition"], "condition", _WORST_CONDITION)
    time_limit = _number(str(options["time_limit"]).removesuffix("s"), "time_limit")
    if not 0 < time_limit < math.inf:
        raise InputError(f"time_limit is {options['time_limit']}: give a positive number of seconds")
    ram_limit = _bytes(options["ram_limit"], "ram_limit")
    return Settings(
        sizes=_whole(options["sizes"], "sizes", _MOST_ROWS),
        features=_whole(options["features"], "features", _MOST_FEATURES),
        dtypes=list(dict.fromkeys(dtypes)),
        threads=[host.default_threads()]
        if options["threads"] is None
        else _whole(options["threads"], "threads", cores),
        conditions=[*conditions] or [None],
        time_limit=time_limit,
        ram_limit=ram_limit or int(_DEFAULT_RAM_SHARE * memory.usable()),
        gpu_limit=_bytes(options["gpu_limit"], "gpu_limit"),
        scheduler=None if options["scheduler"] is None else str(options["scheduler"]),
    )


def items(value: Any, name: str) -> list[Any]:
    """A list, one value, or text with commas."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    found = list(value) if isinstance(value, Iterable) else [value]
    if not found:
        raise InputError(f"{name} is empty: give at least one")
    return found


def _read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(
            f"{text.listed([path])} is neither a TOML file nor a preset: choose from {text.listed(PRESETS)}"
        )
    try:
        table = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    # The files that it names are relative to it.
    if table.get("data", "-") != "-":
        table["data"] = path.parent / str(table["data"])
    if "backends" in table:
        names = items(table["backends"], "backends")
        table["backends"] = [str(path.parent / name) if ".py:" in str(name) else name for name in names]
    return table


def _number(value: Any, name: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} has {text.listed([value])}, which is not a number: write it like 5 or 1e6") from None


def _axis(value: Any, name: str, most: float) -> list[float]:
    """Numbers and ranges. A range has its ends, and the 1s and 3s of each decade between them."""
    found = set()
    for item in items(value, name):
        ends = [_number(end, name) for end in (item.split(":", 1) if isinstance(item, str) else [item])]
        if not 1 <= ends[0] <= ends[-1] <= most:
            raise InputError(f"{name} has {text.listed([item])}: give values from 1 up to {most:g}, the smaller first")
        steps = (float(lead * 10**power) for power in range(19) for lead in (1, 3))
        found |= {*ends, *(step for step in steps if ends[0] < step < ends[-1])}
    return sorted(found)


def _whole(value: Any, name: str, most: int) -> list[int]:
    numbers = _axis(value, name, most)
    if broken := [number for number in numbers if abs(number - round(number)) > 1e-9 * number]:
        raise InputError(f"{name} has {broken[0]}: give whole numbers")
    return sorted({round(number) for number in numbers})


def _bytes(value: Any, name: str) -> int | None:
    if value is None:
        return None
    match = re.fullmatch(r"(\d[\d.]*(?:e\+?\d\d?)?)\s*([kmgt]i?|)b?", str(value).strip().lower())
    size = _number(match[1], name) * _UNITS[match[2]] if match else 0
    if not 10**6 <= size < math.inf:
        raise InputError(f"{name} is {text.listed([value])}: give 1MB or more, with its unit, like 2GiB or 500MB")
    return int(size)
