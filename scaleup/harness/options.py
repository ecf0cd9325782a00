"""A sweep's options, each stated once: for the command line, for `scaleup.sweep` and for TOML files.

The command line's help is built from this file, which therefore imports nothing that takes time.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, TypedDict, get_args, get_type_hints

PathLike = str | os.PathLike[str]
#: One number, several, or text such as "1e2,1e5" or "1e2:1e8".
Numbers = float | Iterable[float] | str | None
Names = str | Iterable[str] | None
#: A number, or text with a unit.
Amount = float | str | None


@dataclass(frozen=True)
class Flag:
    metavar: str
    help: str


class Positional(TypedDict, total=False):
    backends: Annotated[object, Flag("A,B", "Names, file.py:function or module:function.")]
    sizes: Annotated[Numbers, Flag("ROWS", "A list, 1e2,1e5; or a range, 1e2:1e8.")]
    features: Annotated[Numbers, Flag("1,8", "Feature counts.")]


class Keywords(TypedDict, total=False):
    task: Annotated[
        object, Flag("A,B", "ols (the default), weighted, ridge, robust, grouped, absorbed or file.py:name.")
    ]
    pattern: Annotated[Names, Flag("A,B", "The data: typical (the default), independent, exact or noise.")]
    input: Annotated[Names, Flag("A,B", "How the data is held: c (the default), fortran, pandas, polars or parquet.")]
    groups: Annotated[Numbers, Flag("1e4", "For the tasks that have groups. By default, one for every 500 rows.")]
    dtype: Annotated[Names, Flag("TYPES", "float64, float32 or both.")]
    threads: Annotated[Numbers, Flag("N", "Thread counts. By default, every usable processor.")]
    condition: Annotated[Numbers, Flag("1e6", "Condition numbers to give the independent pattern.")]
    time_limit: Annotated[Amount, Flag("SECONDS", "For one fit.")]
    ram_limit: Annotated[Amount, Flag("2GiB", "For the data and the fit. By default, 80% of what is free.")]
    gpu_limit: Annotated[Amount, Flag("2GiB", "For the GPU's memory.")]
    budget: Annotated[Amount, Flag("10m", "For the whole sweep, which covers every curve coarsely first.")]
    data: Annotated[PathLike | None, Flag("FILE", "Sweep over samples of this table, as `scaleup fit` reads it.")]
    y: Annotated[str | None, Flag("COLUMN", "The table's response.")]
    x: Annotated[Names, Flag("A,B", "The table's features. By default, its other numeric columns.")]
    missing: Annotated[str | None, Flag("raise|drop", "What to do with the table's incomplete rows.")]
    decimal: Annotated[str | None, Flag(".|,", "The table's decimal mark, if the file leaves it open.")]
    sheet: Annotated[str | None, Flag("NAME", "The table's sheet, if it is in a workbook of several.")]
    scheduler: Annotated[str | None, Flag("ADDRESS", "A running Dask scheduler, for the Dask backends.")]
    out: Annotated[PathLike | None, Flag("DIR", "The run folder. A run that is there is resumed, or grows.")]


class Options(Positional, Keywords):
    """One that is absent or None is not given."""


FLAGS: dict[str, Flag] = {
    name: get_args(hint)[1] for name, hint in get_type_hints(Options, include_extras=True).items()
}
