"""Sweeps from Python: the harness measures, the report draws."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scaleup.errors import InputError
from scaleup.records import model, store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Path = str | os.PathLike[str]
#: One number, several, or text such as "1e2,1e5" or "1e2:1e8".
_Axis = float | Iterable[float] | str


class Run(model.Run):
    """A sweep's settings, machine and `cells`. It draws itself in a notebook."""

    def plot(self, path: _Path | None = None) -> "Figure":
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


def load(folder: _Path) -> Run:
    return Run(**vars(store.read(Path(folder))))


def require_posix() -> None:
    if not hasattr(os, "fork"):
        raise InputError("a sweep needs Linux or macOS: on Windows, run it in WSL")


def sweep(
    backends: Iterable[Any] | str | Callable[..., Any] | None = None,
    sizes: _Axis | None = None,
    features: _Axis | None = None,
    *,
    preset: _Path | None = None,
    dtype: str | Iterable[str] | None = None,
    threads: _Axis | None = None,
    condition: _Axis | None = None,
    time_limit: float | str | None = None,
    ram_limit: float | str | None = None,
    gpu_limit: float | str | None = None,
    data: _Path | None = None,
    y: str | None = None,
    x: str | Iterable[str] | None = None,
    missing: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    scheduler: str | None = None,
    out: _Path | None = None,
    progress: bool = True,
) -> Run:
    """Time backends over growing data, as `scaleup run` does with the flags of the same names.

    A backend is a name, "file.py:function", a function `f(X, y) -> (coef, intercept)` or a `Backend`. What is not given
    comes from the preset, which is "cpu" by default. The same call with the same `out` resumes an interrupted sweep.
    Bad settings raise `ValueError` before anything runs.
    """
    given = {name: value for name, value in locals().items() if name not in ("preset", "progress")}
    require_posix()
    from scaleup.harness.options import gather
    from scaleup.harness.sweep import swept
    from scaleup.report.terminal import showing_progress

    options = gather(None if preset is None else Path(preset), given)
    with showing_progress() if progress else nullcontext(lambda _: None) as observe, swept(options, observe) as run:
        if not all((run.folder / name).exists() for name in store.OUTPUTS):
            from scaleup.report.outputs import write_outputs

            write_outputs([run], run.folder)
    return Run(**vars(run))
