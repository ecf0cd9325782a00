"""Sweeps from Python: the harness measures, the report draws."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from scaleup.errors import InputError
from scaleup.harness.options import Keywords, Numbers, PathLike
from scaleup.records import model, store

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(model.Run):
    """A sweep's settings, machine and `cells`. It draws itself in a notebook."""

    def plot(self, path: PathLike | None = None) -> "Figure":
        from scaleup.drawing import save
        from scaleup.report.scaling import plot_scaling

        return save(plot_scaling([self]), None if path is None else Path(path))

    def table(self) -> None:
        """Print the ranked table."""
        from scaleup.report.terminal import print_results

        print_results([self])

    def _repr_png_(self) -> bytes:
        from scaleup.drawing import rendered

        return rendered(self.plot(), "png", 100)


def load(folder: PathLike) -> Run:
    return Run(**vars(store.read(Path(folder))))


def with_scripts(run: model.Run) -> model.Run:
    """Format 1 kept calls without their imports. For scaleup's own backends, today's scripts stand in."""
    if any(task.usages for task in run.tasks):
        return run
    from scaleup.backends import catalog, registry
    from scaleup.tasks.ols import OLS

    backends = [
        replace(info, calls=registry.describe(registry.refer(info.name)).calls)
        if info.name in catalog.BUILT_IN and info.calls and not info.origin
        else info
        for info in run.backends
    ]
    return replace(
        run,
        backends=backends,
        tasks=[replace(task, usages=OLS.usages) if task.name == OLS.name else task for task in run.tasks],
    )


def require_posix() -> None:
    if not hasattr(os, "fork"):
        raise InputError("a sweep or a gate needs Linux or macOS: on Windows, run it in WSL")


def sweep(
    backends: object = None,
    sizes: Numbers = None,
    features: Numbers = None,
    *,
    preset: PathLike | None = None,
    progress: bool = True,
    **keywords: Unpack[Keywords],
) -> Run:
    """Time backends over growing data. Each flag of `scaleup run` is a keyword of the same name.

    A backend is a name, "file.py:function", a function `f(X, y) -> (coef, intercept)` or a `Backend`. What is not given
    comes from the preset, which is "cpu" by default. With the `out` of an earlier call, only what that run lacks is
    measured. Bad settings raise `ValueError` before anything runs.
    """
    require_posix()
    from scaleup.harness.planning.presets import gather
    from scaleup.harness.supervising import sweep as supervisor
    from scaleup.report.terminal import showing_progress

    given = {"backends": backends, "sizes": sizes, "features": features, **keywords}
    options = gather(None if preset is None else Path(preset), given)
    with showing_progress() if progress else nullcontext(lambda _: None) as observe:
        return Run(**vars(supervisor.sweep(options, observe, _write_report)))


def _write_report(run: model.Run) -> None:
    from scaleup.report.outputs import write_outputs

    write_outputs([run], run.folder)
