"""Benchmarks of linear regression at scale, and a solver that runs at the speed of memory.

Each name is imported when it is first used, so that a program pays only for what it calls.
"""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from scaleup_kernels import forks

if TYPE_CHECKING:
    from scaleup.api import Run, load, sweep
    from scaleup.backends.protocol import Backend, Stored
    from scaleup.errors import InputError, RankWarning
    from scaleup.regression.correlations import correlation
    from scaleup.regression.estimator import LinearRegression
    from scaleup.regression.fitting import fit, fit_file, fit_groups
    from scaleup.regression.groups import GroupFits
    from scaleup.regression.result import Fit
    from scaleup.tasks.protocol import Task
    from scaleup.tasks.scoring import Score

# SciPy needs this module, which cannot be imported once the main thread has ended. A first fit may come later.
with suppress(RuntimeError):
    import_module("concurrent.futures.thread")

__all__ = [
    "Backend",
    "Fit",
    "GroupFits",
    "InputError",
    "LinearRegression",
    "RankWarning",
    "Run",
    "Score",
    "Stored",
    "Task",
    "correlation",
    "fit",
    "fit_file",
    "fit_groups",
    "load",
    "sweep",
]

_HOMES = {
    "api": ("Run", "load", "sweep"),
    "backends.protocol": ("Backend", "Stored"),
    "errors": ("InputError", "RankWarning"),
    "regression.correlations": ("correlation",),
    "regression.estimator": ("LinearRegression",),
    "regression.fitting": ("fit", "fit_file", "fit_groups"),
    "regression.groups": ("GroupFits",),
    "regression.result": ("Fit",),
    "tasks.protocol": ("Task",),
    "tasks.scoring": ("Score",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            with forks.postponed:
                globals()[name] = getattr(import_module(f"scaleup.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'scaleup' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
