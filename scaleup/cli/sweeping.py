"""The commands around sweeps."""

import sys
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Exit, Option

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.options import FLAGS, Options


def _flag(metavar: str, description: str) -> object:
    return Option(metavar=metavar, help=description, show_default=False)


def _with_a_sweeps_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out the command's last parameter, `**flags`, where typer looks for options."""
    *named, _ = signature(command).parameters.values()
    for name, flag in FLAGS.items():
        annotation = Annotated[str | None, _flag(flag.metavar, flag.help)]
        named.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    vars(command)["__signature__"] = signature(command).replace(parameters=named)
    return command


@_with_a_sweeps_flags
def run(
    preset: Annotated[
        str | None,
        Argument(metavar="[PRESET | FILE.toml]", help="cpu (the default), quick, tasks, gpu, accuracy or dask."),
    ] = None,
    **flags: str | None,
) -> None:
    """Time backends over growing data, under limits, checking every answer."""
    from scaleup.api import sweep

    try:
        finished = sweep(preset=preset, **cast(Options, flags))
    except KeyboardInterrupt as stop:
        print(text.printable(" ".join(["Interrupted.", *getattr(stop, "__notes__", [])])), file=sys.stderr)
        raise Exit(130) from None
    finished.table()
    _point_to(finished.folder)


def backends() -> None:
    """List the backends, and what each unavailable one needs."""
    from scaleup.api import require_posix

    require_posix()
    from scaleup.harness.supervising.roster import everything
    from scaleup.report.terminal import print_table

    rows = [
        [text.printable(words) for words in (info.name, "no" if info.obstacle else "yes", info.obstacle or info.note)]
        for info in everything()
    ]
    print_table("", ("backend", "available", "notes"), rows)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Run folders. Several are overlaid.")],
    out: Annotated[Path | None, _flag("DIR", "Where to write. By default, the run's folder or ./report.")] = None,
) -> None:
    """Write the plots, results.csv and report.html of stored runs."""
    from scaleup.api import with_scripts
    from scaleup.records import store
    from scaleup.report.outputs import write_outputs
    from scaleup.report.terminal import print_results

    runs = [with_scripts(store.read(folder)) for folder in folders]
    out = out or (folders[0] if len(folders) == 1 else Path("report"))
    if (out / store.HEADER).exists() and [folder.resolve() for folder in folders] != [out.resolve()]:
        raise InputError(f"{out} is a run folder, whose own report would be lost: choose another --out")
    write_outputs(runs, out)
    print_results(runs)
    _point_to(out)


def _point_to(folder: Path) -> None:
    print(
        f"Plot:   {text.printable(str(folder / 'scaling.png'))}\nReport: {text.printable(str(folder / 'report.html'))}"
    )
