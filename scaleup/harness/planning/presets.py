"""Where a sweep's options come from: the defaults, a preset, a TOML file, and the caller, each over the one before."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from scaleup import text
from scaleup.backends import catalog
from scaleup.errors import InputError
from scaleup.harness.options import FLAGS, Options
from scaleup.harness.planning.quantities import items

_DEFAULTS: Options = {
    "sizes": "1e2:1e7,1e8",
    "features": [1, 8],
    "task": "ols",
    "dtype": "float64",
    "time_limit": 5,
}
PRESETS: dict[str, Options] = {
    "cpu": {},
    "quick": {
        "backends": "fused,numpy-lstsq,numpy-normal,covariance,sklearn,torch-mlp",
        "sizes": [1e2, 1e3, 1e4, 1e5, 1e6],
        "time_limit": 2,
    },
    "tasks": {"task": "weighted,ridge,robust,grouped,absorbed", "sizes": [1e3, 1e4, 1e5, 1e6, 5e6], "features": [8]},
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
_OF_A_TABLE = ("y", "x", "missing", "decimal", "sheet")


def gather(preset: str | Path | None, asked: Mapping[str, object]) -> Options:
    """The names are checked here, and the values where they are read."""
    given = {name: value for name, value in asked.items() if value is not None}
    if preset is not None and str(preset) not in PRESETS:
        given = _read_file(Path(preset)) | given
        preset = str(given.pop("preset", ""))
    name = str(preset or ("dask" if "scheduler" in given else "cpu"))
    if name not in PRESETS:
        raise InputError(f"unknown preset {text.listed([name])}: choose from {text.listed(PRESETS)}")
    if unknown := [key for key in given if key not in FLAGS]:
        raise InputError(f"unknown setting {text.listed(unknown)}: choose from {text.listed(FLAGS, len(FLAGS))}")
    options = cast(Options, {**_DEFAULTS, **PRESETS[name], **given})
    if "backends" not in options:  # if none solves the tasks, the roster will say so
        tasks = [task for task in items(options["task"], "task") if isinstance(task, str)]
        options["backends"] = catalog.solving(tasks, catalog.CPU) or catalog.solving(["ols"], catalog.CPU)
    if "data" not in given and (stray := [key for key in _OF_A_TABLE if key in given]):
        raise InputError(f"{stray[0]} describes a table: give data too")
    if "data" in given and ("y" not in given or "features" in given or "condition" in options):
        raise InputError("data needs y, its response column, and fixes the features and the condition itself")
    if "pattern" in given and "data" in given:
        raise InputError("pattern is for generated data: leave out either pattern or data")
    if "pattern" in given and "condition" in options:
        raise InputError("condition implies the pattern independent: leave out either pattern or condition")
    return options


def _read_file(path: Path) -> dict[str, object]:
    """The files that it names are relative to it."""
    if not path.is_file():
        raise InputError(
            f"{text.listed([path])} is neither a TOML file nor a preset: choose from {text.listed(PRESETS)}"
        )
    try:
        table = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if table.get("data", "-") != "-":
        table["data"] = path.parent / str(table["data"])
    for key in table.keys() & {"backends", "task"}:
        names = map(str, items(table[key], key))
        table[key] = [str(path.parent / name) if ".py:" in name else name for name in names]
    return table
