"""The command that says which backend to use."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from scaleup.errors import InputError

if TYPE_CHECKING:
    from scaleup.records.model import Run

#: A sweep of its own has this long, and at most so many values or multiply-adds in a cell.
_BUDGET_SECONDS, _MOST_VALUES, _MOST_WORK = 50, 2e7, 2e9
#: With more features, there is time for so few rows that the solve would hide what a row costs.
_MOST_WIDTH = 256
_FIT_SECONDS = 3
#: A network gives no coefficients, and a general optimiser would use up the time.
_NOT_TRIED = ("torch-mlp", "gekko")


def advise(
    rows: Annotated[str, Option(metavar="5e6", help="The rows of your data.")],
    features: Annotated[str, Option(metavar="8", help="Its features.")],
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="A run. Without one, it measures for under a minute.")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="As in run. By default ols, or the run's first.")] = None,
    dtype: Annotated[str | None, Option(metavar="TYPE", help="float64 or float32.")] = None,
    pattern: Annotated[str | None, Option(metavar="NAME", help="As in run.")] = None,
    held_as: Annotated[str | None, Option("--input", metavar="NAME", help="As in run.")] = None,
    digits: Annotated[float, Option(metavar="N", help="List only the backends with so many correct digits.")] = 0,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every backend's script.")] = False,
) -> None:
    """List the backends for your size, fastest first, with the call to paste."""
    from scaleup.api import load, with_scripts
    from scaleup.harness.planning.quantities import whole_numbers
    from scaleup.report import advice, forecasts
    from scaleup.report.terminal import print_advice

    shape = whole_numbers(rows, "rows", forecasts.MOST_ROWS) + whole_numbers(
        features, "features", forecasts.MOST_FEATURES
    )
    if len(shape) != 2:
        raise InputError("give one number of rows, and one of features")
    advice.check_shape(*shape)
    wanted = {"task": task, "dtype": dtype, "pattern": pattern, "input": held_as}
    run = with_scripts(load(folder)) if folder else _measured(shape[0], shape[1], wanted)
    problem, found = advice.advise(run, shape[0], shape[1], wanted, digits)
    if as_json:
        print(json.dumps([asdict(one) for one in found], indent=1))
    else:
        print_advice(problem, found)


def shapes_to_measure(rows: int, features: int) -> tuple[list[int], int]:
    """Rows and features: that shape if there is time for it, and two smaller ones, which every backend reaches."""
    is_affordable = rows * features**2 <= _MOST_WORK
    width = features if is_affordable else min(features, _MOST_WIDTH)
    rows_of_as_many_values = rows * (features + 1) // (width + 1)
    largest = min(rows_of_as_many_values, int(_MOST_VALUES / (width + 1)), int(_MOST_WORK / width**2))
    fewest = 8 * (width + 1)
    return sorted({min(largest, max(fewest, largest // divisor)) for divisor in (100, 10, 1)}), width


def _measured(rows: int, features: int, wanted: dict[str, str | None]) -> "Run":
    from scaleup.api import sweep
    from scaleup.backends import catalog

    sizes, width = shapes_to_measure(rows, features)
    names = [name for name in catalog.solving([wanted["task"] or "ols"], catalog.CPU) if name not in _NOT_TRIED]
    with tempfile.TemporaryDirectory(prefix="scaleup-advice-") as folder:
        try:
            return sweep(
                names or None,
                sizes,
                width,
                task=wanted["task"],
                dtype=wanted["dtype"],
                pattern=wanted["pattern"],
                input=wanted["input"],
                time_limit=_FIT_SECONDS,
                budget=_BUDGET_SECONDS,
                out=folder,
            )
        except KeyboardInterrupt:
            raise Exit(130) from None
