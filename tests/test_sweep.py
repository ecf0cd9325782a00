import csv
import json
import os
import resource
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import EXAMPLES, wait_until

import scaleup
from scaleup.backends import catalog

UNRULY = Path(__file__).with_name("unruly.py")


def nothing_is_left(pid_file):
    worker, child, _, scratch = pid_file.read_text().split()
    return not (psutil.pid_exists(int(worker)) or psutil.pid_exists(int(child)) or Path(scratch).exists())


def test_every_cpu_backend_is_right(sweep):
    run = sweep(catalog.solving(["ols"], catalog.CPU), [300], features=[1, 3], time_limit=60)
    for cell in run.cells:
        one_feature = catalog.BUILT_IN[cell.backend].max_features == 1
        absent = cell.backend == "sklearnex" and not find_spec("sklearnex")  # not built for every platform
        assert cell.status == ("unavailable" if absent else "skipped" if one_feature and cell.features > 1 else "ok"), (
            cell
        )
        if cell.status == "ok":
            assert cell.seconds == np.median(cell.samples) and cell.first_call_seconds and cell.floor_seconds
            assert cell.low < cell.seconds < cell.high and cell.pattern == "typical"
            assert cell.error_ratio < 1.2 if cell.backend == "torch-mlp" else cell.digits > 4
    assert max(len(cell.visits) for cell in run.cells) == 3
    assert scaleup.load(run.folder) == run and run._repr_png_().startswith(b"\x89PNG")
    assert {file.name for file in run.folder.iterdir()} == {
        "run.json",
        "cells.jsonl",
        "results.csv",
        "scaling.png",
        "scaling.svg",
        "report.html",
    }
    assert len(list(csv.DictReader((run.folder / "results.csv").read_text().splitlines()))) == len(run.cells) == 36


MISDEEDS = {
    "segfault": ("error", "signal 11"),
    "hard_exit": ("error", "status 3"),
    "soft_exit": ("error", "SystemExit: bye"),
    "raises": ("error", "ZeroDivisionError"),
    "wrong": ("wrong", "correct digits"),
    "wrong_later": ("wrong", "correct digits"),
    "nan": ("wrong", "NaN"),
    "misshapen": ("error", "3 slopes"),
    "writes": ("error", "read-only"),
    "sneaks": ("error", "changed its input"),
    "flood": ("ok", ""),
    "hog": ("oom", "RAM limit"),
    "child_hog": ("oom", "RAM limit"),
}


def test_a_misdeed_costs_one_cell(sweep, capfd):
    run = sweep([f"{UNRULY}:{name}" for name in MISDEEDS], ram_limit="300MB", time_limit=20)
    for name, (status, reason) in MISDEEDS.items():
        before, cell, after = (cell for cell in run.cells if cell.backend == name)
        assert (before.status, cell.status, after.status) == ("ok", status, "ok") and reason in cell.reason, cell
        assert abs(before.peak_ram_bytes - after.peak_ram_bytes) < 20e6
    assert capfd.readouterr() == ("", "")


def test_a_hang_is_ended_with_its_children(sweep, tmp_path):
    run = sweep(f"{UNRULY}:hang", time_limit=1.5)
    assert [cell.status for cell in run.cells] == ["ok", "timeout", "ok"]
    assert nothing_is_left(tmp_path / "pids")


def test_the_clock_waits_for_an_asynchronous_device(sweep):
    (cell,) = sweep(f"{UNRULY}:asynchronous", [100]).cells
    assert min(cell.samples) >= 0.05 and cell.first_call_seconds >= 1.05 and cell.first_call_seconds not in cell.samples


def test_a_local_function_and_a_peak_that_is_not_the_callers(sweep):
    held, size = np.ones(50_000_000), 8_000_000

    def closure(X, y):
        np.ones(size * (len(y) > 100))
        slope, intercept = np.polyfit(X[:, 0], y, 1)
        return slope, intercept

    small, large = sweep([closure], [100, 200]).cells
    assert (small.backend, small.status) == ("closure", "ok")
    assert small.peak_ram_bytes < 30e6 < 8 * size * 0.9 < large.peak_ram_bytes < held.nbytes / 2


def test_what_cannot_run_is_recorded(sweep, tmp_path):
    (tmp_path / "absent.py").write_text("import no_such_library\n")
    declared = scaleup.Backend("declared", print, requires=["no_such_library"], install="pip install it")
    run = sweep([declared, f"{tmp_path}/absent.py:f", "numpy-lstsq"], [1, 1e15])
    assert [cell.status for cell in run.cells] == ["unavailable"] * 4 + ["skipped"] * 2
    assert "pip install it" in run.cells[0].reason and run.cells[-1].predicted_bytes == 16e15


def test_axes_from_a_toml_file(cli, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'backends = ["fused", "numpy-normal"]\nsizes = [1e6]\nfeatures = 4\ndtype = "float64,float32"\nthreads = 1\n'
    )
    done = cli("run", "mine.toml", "--sizes", "2000", "--condition", "1,1e5")
    (folder,) = (tmp_path / "results").iterdir()
    status = {
        (c.backend, c.dtype, c.condition): c.status for c in scaleup.load(folder).cells if (c.n, c.threads) == (2000, 1)
    }
    assert len(status) == 8 and [key for key in status if status[key] != "ok"] == [("numpy-normal", "float32", 1e5)]
    assert done.returncode == 0 and "numpy-normal: wrong from 1e5" in done.stdout and "[8/8]" in done.stderr


def test_the_users_own_table(sweep):
    run = sweep(["fused", "numpy-lstsq"], [10, 1e3, 1e4], features=None, data=EXAMPLES / "cherry-trees.csv", y="volume")
    assert [(cell.n, cell.features, cell.status) for cell in run.cells] == [(10, 1, "ok"), (31, 1, "ok")] * 2
    assert run.settings.data["columns"] == ["Diameter", "Volume"]


def test_an_entry_point_adds_a_backend(cli, tmp_path):
    (tmp_path / "plug.py").write_text(UNRULY.read_text())
    (tmp_path / "plug-1.dist-info").mkdir()
    (tmp_path / "plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    (tmp_path / "plug-1.dist-info/entry_points.txt").write_text(
        "[scaleup.backends]\nplugged = plug:good\nbroken = nowhere:f\n"
    )
    listing = {
        line.split()[0]: line.split()[1] for line in cli("backends").stdout.splitlines() if len(line.split()) > 1
    }
    assert (listing["plugged"], listing["broken"], listing["fused"]) == ("yes", "no", "yes")
    cli("run", "--backends", "plugged", "--sizes", "100", "--features", "1", "--out", "run")
    assert [(cell.backend, cell.status) for cell in scaleup.load(tmp_path / "run").cells] == [("plugged", "ok")]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_leaves_nothing_and_resumes(cli, tmp_path, stop):
    pids, cells = tmp_path / "pids", tmp_path / "run/cells.jsonl"
    arguments = [
        "run",
        "--backends",
        f"{UNRULY}:hang",
        "--sizes",
        "100,200,1000,2000",
        "--features",
        "1",
        "--time-limit",
        "99",
        "--out",
        "run",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "scaleup", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PID_FILE": str(pids)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        wait_until(lambda: pids.exists() and pids.read_text())
        assert "another sweep is writing" in cli(*arguments).stderr
        first.send_signal(stop)
        assert (b"--out run to resume" in first.stderr.read()) == (stop == signal.SIGINT)
    wait_until(lambda: nothing_is_left(pids))
    kept = cells.read_bytes()
    cells.write_bytes(kept + b'{"backend": "ha')
    assert len(scaleup.load(cells.parent).cells) == 2
    assert cli(*arguments).returncode == 0  # with no PID_FILE, the hang is an error
    assert cells.read_bytes().startswith(kept)
    assert [(cell.n, cell.status) for cell in scaleup.load(cells.parent).cells] == [
        (100, "ok"),
        (200, "ok"),
        (1000, "error"),
        (2000, "ok"),
    ]


def test_a_run_is_never_mixed_or_overwritten(sweep, tmp_path):
    source, folder = tmp_path / "mine.py", tmp_path / "run"
    source.write_text("from helper import good\n")
    (tmp_path / "helper.py").write_text(UNRULY.read_text())
    first = sweep(f"{source}:good", [100])
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert sweep(f"{source}:good", [100]) == first
    with pytest.raises(ValueError, match="time_limit was 5"):
        sweep(f"{source}:good", [100], time_limit=9)
    (tmp_path / "helper.py").write_text(UNRULY.read_text() + "# changed\n")
    with pytest.raises(ValueError, match="the code of good has changed"):
        sweep(f"{source}:good", [100])
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
    header = json.loads((folder / "run.json").read_text())
    header["machine"]["cpu"] = "another"
    (folder / "run.json").write_text(json.dumps(header))
    with pytest.raises(ValueError, match="cpu was another"):
        sweep(f"{source}:good", [100])
    (folder / "run.json").unlink()
    with pytest.raises(ValueError, match="would be lost"):
        sweep("fused", [100])


def test_a_full_disk_keeps_the_earlier_cells(cli, tmp_path):
    arguments = "run", "--backends", "covariance", "--sizes", "1e2:1e15", "--features", "2", "--out", "run"
    done = cli(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)))
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "cells.jsonl" in done.stderr
    assert 0 < len(scaleup.load(tmp_path / "run").cells) < 27
    assert cli(*arguments).returncode == 0 and len(scaleup.load(tmp_path / "run").cells) == 27


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": "numpy-lsqts"}, "did you mean numpy-lstsq"),
        ({"backends": "nowhere.py:f"}, "does not exist"),
        ({"backends": f"{UNRULY}:nothing"}, "has no 'nothing'"),
        ({"backends": "no_module:f"}, "no module"),
        ({"backends": [lambda X, y: 0, lambda X, y: 1]}, "two backends"),
        ({"backends": []}, "empty"),
        ({"sizes": "1e5:1e2"}, "smaller first"),
        ({"sizes": "ten"}, "not a number"),
        ({"sizes": [2.5]}, "whole"),
        ({"sizes": "nan"}, "from 1"),
        ({"features": 1e6}, "up to 4095"),
        ({"dtype": "half"}, "unknown dtype"),
        ({"time_limit": 0}, "positive"),
        ({"ram_limit": "2"}, "with its unit"),
        ({"threads": 10_000}, "threads"),
        ({"preset": "fast"}, "neither"),
        ({"pattern": "odd"}, "unknown pattern"),
        ({"pattern": "exact", "condition": 10}, "leave out either"),
        ({"task": "mode"}, "unknown task"),
        ({"task": f"{UNRULY}:good"}, "not a task"),
        ({"task": scaleup.Task("mine", exact=print)}, "none of the backends solves"),
        ({"budget": "soon"}, "positive time"),
        ({"sises": 5}, "unknown setting"),
        ({"y": "price"}, "give data too"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "no Dask backend"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(sweep, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        sweep(**{"backends": "fused"} | options)
    assert not (tmp_path / "run").exists()


def test_the_supervisor_and_the_help_load_no_heavy_library(tmp_path):
    script = """
import sys, scaleup.cli
assert "numpy" not in sys.modules
import scaleup
scaleup.sweep("fused,torch-lstsq-gpu,sklearn", [1], [1], progress=False)
assert not {"torch", "numba", "sklearn", "polars", "dask"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
