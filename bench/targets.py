"""Measure what a sweep does not: `python bench/targets.py [SECTION ...]`, on a quiet machine."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from side_by_side import arrays_of, heading, process, race, row

import scaleup
from scaleup.harness.measuring import peak
from scaleup.harness.measuring.timing import timed
from scaleup.records.problem import Problem
from scaleup.text import seconds, size

ROOT = Path(__file__).parents[1]


def extra_memory(call):
    peak.trim()
    mark = peak.OwnPeak()
    call()
    return mark.bytes()


def start_up():
    heading("what", "time or memory")
    script = "import numpy, scaleup; X = numpy.random.rand({}, 8); scaleup.fit(X, X[:, 0] + numpy.random.rand(len(X)))"
    for n in (20, 100_000):
        with tempfile.TemporaryDirectory() as cache:
            run = process(sys.executable, "-c", script.format(n), env=os.environ | {"NUMBA_CACHE_DIR": cache})
            row(f"first process ever, {n:,} x 8", seconds(timed(run)[0]))
            row("a later process", seconds(race({"": run})[""]))
    help_page, numpy = process(sys.executable, "-m", "scaleup", "--help"), process(sys.executable, "-c", "import numpy")
    row(
        "`scaleup --help` and `import numpy`",
        " and ".join(map(seconds, race({"a": help_page, "b": numpy}, 9).values())),
    )
    scaleup.fit(*arrays_of(Problem(10**5, 1)))
    row("extra memory, 1e8 x 1", size(extra_memory(partial(scaleup.fit, *arrays_of(Problem(10**8, 1))))))


def harness():
    heading("a call of", "harness", "bare loop")
    for wait in (1e-3, 0.1):

        def busy(X, y, wait=wait):
            end = time.perf_counter() + wait
            while time.perf_counter() < end:
                pass
            return [0], 0

        with tempfile.TemporaryDirectory() as out:
            (cell,) = scaleup.sweep([busy], [100], [1], out=out, progress=False).cells
        bare = statistics.median(timed(partial(busy, 0, 0))[0] for _ in range(9))
        row(seconds(wait), f"{cell.seconds * 1e3:.4f} ms", f"{bare * 1e3:.4f} ms")


def report():
    from scaleup.report.outputs import write_outputs

    run = scaleup.load(ROOT / "results/reference-cpu")
    variants = [(dtype, threads) for dtype in ("float64", "float32") for threads in (1, 2, 4)]
    cells = [replace(cell, dtype=dtype, threads=threads) for dtype, threads in variants for cell in run.cells]
    with tempfile.TemporaryDirectory() as out:
        heading("what", "time")
        row(
            f"a report of {len(cells):,} cells",
            seconds(timed(partial(write_outputs, [replace(run, cells=cells)], Path(out)))[0]),
        )


def compared(what, ours, name, theirs, rounds=3):
    ours()
    times = race({"ours": ours, "theirs": theirs}, rounds)
    row(what, seconds(times["ours"]), f"{name} {seconds(times['theirs'])}", f"{times['theirs'] / times['ours']:.2f}x")


def fitting():
    import pandas as pd
    import polars as pl
    import statsmodels.api as sm
    from gekko import GEKKO
    from pyarrow import csv as arrow_csv
    from scipy.optimize import lsq_linear

    heading("work", "scaleup", "beside", "speed-up")
    X, y = arrays_of(Problem(10**7, 8))
    ours, theirs = lambda: scaleup.fit(X, y).summary(), lambda: sm.OLS(y, sm.add_constant(X)).fit().summary()
    compared("fit and summary, 1e7 x 8", ours, "statsmodels", theirs)
    row("their extra memory", size(extra_memory(ours)), f"statsmodels {size(extra_memory(theirs))}", "")
    bounds, limits = dict.fromkeys(range(8), (0, None)), ([0] * 8 + [-np.inf], np.inf)
    bounded, free = partial(scaleup.fit, X, y, bounds=bounds), partial(scaleup.fit, X, y)
    compared("bounded fit", bounded, "lsq_linear", lambda: lsq_linear(np.c_[X, np.ones(len(y))], y, limits, "bvls"), 2)
    compared("bounded fit", bounded, "the free fit", free, 9)

    def with_gekko():
        model = GEKKO(remote=False)
        unknowns = [model.FV(lb=0) for _ in range(8)] + [model.FV()]
        for unknown in unknowns:
            unknown.STATUS = 1
        line = sum(b * model.Param(x.tolist()) for b, x in zip(unknowns, X[:3000].T, strict=False))
        model.Minimize((line + unknowns[8] - model.Param(y[:3000].tolist())) ** 2)
        model.options.IMODE = 2
        model.solve(disp=False)
        model.cleanup()

    compared("bounded fit, 3000 x 8", lambda: scaleup.fit(X[:3000], y[:3000], bounds=bounds), "gekko", with_gekko, 1)
    columns = {f"x{j}": X[:, j].copy() for j in range(8)}
    for name, frame in (("pandas", pd.DataFrame(columns)), ("polars", pl.DataFrame(columns))):
        compared(f"{name} frame", partial(scaleup.fit, frame, y), "the array", free, 7)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pl.DataFrame(columns | {"y": y})[:2_320_000].write_csv(path)
        what = f"{size(path.stat().st_size)} CSV"
        ours, quoted_lines = partial(scaleup.fit_file, path, "y"), arrow_csv.ParseOptions(newlines_in_values=True)
        compared(what, ours, "Arrow reading it", partial(arrow_csv.read_csv, path, parse_options=quoted_lines), 5)
        compared(what, ours, "Arrow, with no line breaks in cells", partial(arrow_csv.read_csv, path), 5)
        compared(what, ours, "polars reading it", partial(pl.read_csv, path), 5)
    trees = ROOT / "examples/cherry-trees.csv"
    script = f"import pandas, statsmodels.api as sm; t = pandas.read_csv({str(trees)!r}); "
    script += "print(sm.OLS(t.Volume, sm.add_constant(t.Diameter)).fit().summary())"
    command = process(sys.executable, "-m", "scaleup", "fit", trees, "--y", "Volume")
    compared(
        "`scaleup fit` on the cherry trees", command, "pandas and statsmodels", process(sys.executable, "-c", script)
    )


def streams():
    import polars as pl

    heading("rows x 1 from Parquet", "scaleup", "polars scanning it", "ratio", "resident")
    with tempfile.TemporaryDirectory() as folder:
        X, y = arrays_of(Problem(5 * 10**7, 1))
        pl.DataFrame({"x": X[:, 0], "y": y}).write_parquet(first := Path(folder, "0.parquet"))
        del X, y
        for files in (2, 20):  # links to one file, so the page cache holds them all and the disk is not what is timed
            for index in range(len(list(Path(folder).iterdir())), files):
                Path(folder, f"{index}.parquet").hardlink_to(first)
            scan = pl.scan_parquet(folder).select(pl.all().sum())
            times = race(
                {"ours": partial(scaleup.fit_file, folder, "y"), "scan": partial(scan.collect, engine="streaming")}
            )
            script = f"import scaleup; scaleup.fit_file({folder!r}, 'y'); print(open('/proc/self/status').read())"
            resident = int(
                subprocess.check_output([sys.executable, "-c", script], text=True).split("VmHWM:")[1].split()[0]
            )
            ratio = f"{times['ours'] / times['scan']:.2f}x"
            row(f"{files * 5 * 10**7:,}", *map(seconds, times.values()), ratio, size(resident * 1024))


SECTIONS = [start_up, harness, report, fitting, streams]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    by_name = {section.__name__: section for section in SECTIONS}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
