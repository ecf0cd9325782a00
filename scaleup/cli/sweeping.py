"""The commands around sweeps."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from scaleup import text
from scaleup.errors import InputError


def _flag(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, show_default=False)


def run(
    preset: Annotated[
        str | None, Argument(metavar="[PRESET | FILE.toml]", help="cpu (the default), quick, gpu, accuracy or dask.")
    ] = None,
    backends: Annotated[str | None, _flag("A,B", "Names, file.py:function or module:function.")] = None,
    sizes: Annotated[str | None, _flag("ROWS", "A list, 1e2,1e5; or a range, 1e2:1e8.")] = None,
    features: Annotated[str | None, _flag("1,8", "Feature counts.")] = None,
    dtype: Annotated[str | None, _flag("TYPES", "float64, float32 or both.")] = None,
    threads: Annotated[str | None, _flag("N", "Thread counts. By default, every usable processor.")] = None,
    condition: Annotated[str | None, _flag("1e6", "Condition numbers of the generated data.")] = None,
    time_limit: Annotated[str | None, _flag("SECONDS", "For one fit.")] = None,
    ram_limit: Annotated[
        str | None, _flag("2GiB", "For the data and the fit. By default, 80% of what is free.")
    ] = None,
    gpu_limit: Annotated[str | None, _flag("2GiB", "For the GPU's memory.")] = None,
    data: Annotated[str | None, _flag("FILE", "Sweep over samples of this table, as `scaleup fit` reads it.")] = None,
    y: Annotated[str | None, _flag("COLUMN", "The table's response.")] = None,
    x: Annotated[str | None, _flag("A,B", "The table's features. By default, its other numeric columns.")] = None,
    missing: Annotated[str | None, _flag("raise|drop", "What to do with the table's incomplete rows.")] = None,
    decimal: Annotated[str | None, _flag(".|,", "The table's decimal mark, if the file leaves it open.")] = None,
    sheet: Annotated[str | None, _flag("NAME", "The table's sheet, if it is in a workbook of several.")] = None,
    scheduler: Annotated[str | None, _flag("ADDRESS", "A running Dask scheduler, for the Dask backends.")] = None,
    out: Annotated[str | None, _flag("DIR", "The run folder. The same command resumes there.")] = None,
) -> None:
    """Time backends over growing data, under limits, checking every answer."""
    given = dict(locals())
    from scaleup.api import sweep

    try:
        finished = sweep(**given)
    except KeyboardInterrupt as stop:
        print(text.printable(" ".join(["Interrupted.", *getattr(stop, "__notes__", [])])), file=sys.stderr)
        raise Exit(130) from None
    finished.table()
    _point_to(finished.folder)


def backends() -> None:
    """List the backends, and what each unavailable one needs."""
    from scaleup.api import require_posix

    require_posix()
    from scaleup.harness.roster import everything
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
    from scaleup.records import store
    from scaleup.report.outputs import write_outputs
    from scaleup.report.terminal import print_results

    runs = [store.read(folder) for folder in folders]
    out = out or (folders[0] if len(folders) == 1 else Path("report"))
    if (out / store.HEADER).exists() and [folder.resolve() for folder in folders] != [out.resolve()]:
        raise InputError(f"{out} is a run folder, whose own report would be lost: choose another --out")
    write_outputs(runs, out)
    print_results(runs)
    _point_to(out)


def compare(
    base: Annotated[Path, Argument(help="A run folder, pytest-benchmark JSON, or a folder of such rounds.")],
    new: Annotated[Path, Argument(help="The same, for the new code.")],
    threshold: Annotated[float, Option(metavar="FRACTION", help="The smallest slowdown that counts.")] = 0.1,
    reference: Annotated[str | None, _flag("BACKEND", "Compare ratios to this backend, across machines.")] = None,
    markdown: Annotated[Path | None, _flag("FILE", "Append the table to this file, as Markdown.")] = None,
) -> None:
    """Judge NEW against BASE. Exits 0 for no regression, 1 for a regression, 2 if they cannot be compared."""
    from scaleup.gate import cases, judgement, output

    suites = [cases.read(path) for path in (base, new)]
    if reference:
        suites = [cases.relative_to(suite, reference) for suite in suites]
    raise Exit(output.publish(judgement.compare(suites[0], suites[1], threshold), markdown, bool(reference)))


def _point_to(folder: Path) -> None:
    print(
        f"Plot:   {text.printable(str(folder / 'scaling.png'))}\nReport: {text.printable(str(folder / 'report.html'))}"
    )
