"""The portable path, streaming and the harness, as far as they can be checked without a GPU."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import nbclient
import nbformat
import numpy as np
import pytest
import torch
from blocks import agrees_with_the_cpu, block_of, weights_for
from conftest import ROOT
from oracles import digits, noisy, same_fit
from test_kernels import errors

import scaleup
from scaleup.harness.measuring.runtimes.gpu import GpuRuntime
from scaleup.harness.measuring.seat import Seat
from scaleup.harness.planning import outcomes, visits
from scaleup.records.model import Cell
from scaleup.records.problem import Problem
from scaleup.regression.fitting import fit_source
from scaleup.regression.sources.held import source_of
from scaleup.tasks.data import Data
from scaleup.tasks.ols import OLS
from scaleup_kernels.passes import summed


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("shape", [(9001, 1, 1), (5000, 3, 2), (7, 2, 1)])
def test_the_portable_path(monkeypatch, shape, precise):
    monkeypatch.setattr("scaleup_kernels.gpu.portable._BUFFER_VALUES", 20_000 if shape[1] > 1 else 1 << 22)
    block = block_of(*shape, "float64", "F")
    block[0] += 1e8
    sums = summed([torch.from_numpy(array) for array in block], 1, precise)
    assert sums.path.startswith("portable") and errors(sums, np.column_stack(block)) < sums.error
    assert "kernels need" in sums.fallback


def test_the_portable_path_with_weights():
    block = block_of(5003, 3, 1, "float32", "C")
    block.append(weights_for(block))
    sums = summed([torch.from_numpy(array) for array in block], 1, is_weighted=True)
    assert sums.path == "portable"
    agrees_with_the_cpu(sums, block, is_weighted=True)


@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_the_portable_path_averages_out_the_errors_of_repeated_values(offset):
    data = np.tile(np.random.default_rng(0).normal(size=(4, 3)) + offset, (30_000, 1))
    sums = summed([torch.from_numpy(data)], 1)
    assert errors(sums, data) < 2 * sums.error and (offset > 1e6 or (sums.noise < sums.mass / 10)[1:4].all())


@pytest.mark.parametrize(("condition", "scale"), [(1, 1), (1e8, 1), (1, 1e200)])
def test_streaming_from_the_host(monkeypatch, condition, scale):
    monkeypatch.setattr("scaleup_kernels.upload._PIECE_VALUES", 3000)
    X, y = noisy(4000, 3, condition=condition)
    X *= scale
    fit = fit_source(source_of(X, y, False, 2, "cpu"))  # torch's CPU stands in for the device
    same_fit(fit, scaleup.fit(X, y))
    assert fit.path.startswith("portable") and (scale != 1 or digits(fit, X, y) >= 12)
    X[3210, 2] = np.nan
    with pytest.raises(ValueError, match="column 'x2', row 3210"):
        fit_source(source_of(X, y, False, 2, "cpu"))


class QueueingDevice:
    """Work is only queued, and its time passes in `synchronize`. Reading an array takes 10 ms."""

    def __init__(self):
        self.queued, self.details = 0, {"tf32": "False"}

    def empty(self, shape, dtype):
        device = self

        class Slow(torch.Tensor):
            def sum(self):
                device.queued += 0.01
                return super().sum()

        return torch.zeros(shape, dtype=getattr(torch, dtype)).as_subclass(Slow)

    upload = staticmethod(torch.from_numpy)

    def pinned_copier(self, target):
        return lambda: time.sleep(0.03)

    def synchronize(self):
        time.sleep(self.queued)
        self.queued = 0

    @contextmanager
    def watching(self):
        yield lambda: 1000

    def release(self):
        pass


@pytest.mark.parametrize(
    ("placement", "work", "status"), [("device", 0.2, "ok"), ("host", 0.2, "ok"), ("device", 0, "error")]
)
def test_the_harness_on_an_asynchronous_device(monkeypatch, placement, work, status):
    device, seen = QueueingDevice(), set()

    def fit(X, y):
        seen.add(isinstance(X, torch.Tensor))
        device.queued += work
        return [1.0], 3.0

    monkeypatch.setattr("scaleup.harness.measuring.runtimes.gpu._PEAK_SIDE", 64)
    cell = Cell("b", 100, 1, placement=placement, data_bytes=1600)
    seat = Seat(scaleup.Backend("b", fit), fit, GpuRuntime(1, device), OLS, cell, Data(cell.problem), None, 5)
    seat.call_first()
    found = seat.visit(None)
    cell = visits.with_times(cell, [visits.Visit(0, found.samples.seconds)])
    cell = outcomes.with_floors(cell, [found.floors], on_gpu=True)
    assert (cell.status, seen, found.details["tf32"]) == (status, {placement == "device"}, "False")
    assert min(cell.samples) >= work and cell.floor_seconds >= 0.01 and ("beats the floor" in cell.reason) == (not work)
    assert (found.peak_gpu_bytes, cell.transfer_seconds is None) == (
        (2600, True) if placement == "device" else (1000, False)
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("target", ["bench-gpu", "gpu-check"])
def test_without_a_gpu(tmp_path, target):
    done = subprocess.run(
        ["make", target, f"VENV={tmp_path}/venv", f"PYTHON={sys.executable}"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode and "make bench-cpu" in done.stderr and not (tmp_path / "venv").exists()
    with pytest.raises(ValueError, match="no GPU"):
        scaleup.fit([1, 2], [1, 2], device="cuda")


def test_the_notebook_with_the_cpu_preset(tmp_path, monkeypatch):
    monkeypatch.setenv("COLAB_RELEASE_TAG", "test")
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")  # noqa: PTH120
    notebook = nbformat.read(ROOT / "bench/colab.ipynb", 4)
    flags = "--backends fused,numpy-normal --sizes 1e2,1e3 --features 1"
    notebook.cells[1].source += f"\nrepository, target, flags = {ROOT.as_uri()!r}, 'bench-cpu', {flags!r}"
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    plot, table = (output.data for output in notebook.cells[4].outputs)
    assert "image/png" in plot and "numpy-normal" in table["text/plain"] and list(tmp_path.glob("bench-cpu-*.zip"))
    assert not (tmp_path / "scaleup-checkout/.venv").exists()


def test_starting_a_gpus_libraries_is_charged_to_no_cell(monkeypatch, sweep):
    """The supervisor takes the backend for a GPU's, and its worker keeps the data on the host."""

    def fit(X, y, loaded=[]):  # noqa: B006
        loaded[:] = loaded or [np.ones(40_000_000)]
        return np.polyfit(X[:, 0], y, 1).tolist()

    monkeypatch.setattr("scaleup.records.model.BackendInfo.on_gpu", True)
    monkeypatch.setattr("scaleup.records.model.BackendInfo.placements", ["host"])
    monkeypatch.setattr("scaleup.harness.supervising.machine.gpu", lambda: ("a card", "1", "16 GB"))
    (cell,) = sweep(fit, [1000], ram_limit="200MB").cells
    assert cell.status == "ok" and cell.peak_ram_bytes < 50e6


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")


def test_the_check_goes_on_past_a_failure_and_keeps_everything(bench, tmp_path):
    from gpu_check import Step, check

    steps = [
        Step("fails", ["-c", "print('begun'); 1 / 0"], 60),
        Step("hangs", ["-c", "import time; time.sleep(99)"], 0.5),
        Step("works", ["-c", "print('figures')"], 60),
    ]
    assert not check(steps, tmp_path) and check(steps[2:], tmp_path / "again")
    assert all(words in (tmp_path / "fails.txt").read_text() for words in ("begun", "ZeroDivisionError"))
    assert (tmp_path / "works.txt").read_text() == "figures\n"
    assert "stopped" in (tmp_path / "summary.txt").read_text().splitlines()[1]


def test_the_speed_table_with_the_cpu_in_a_gpus_place(bench):
    from gpu_speed import measure

    calls = {"fused": lambda X, y: scaleup.fit(X, y), "peer": lambda X, y: torch.linalg.lstsq(X, y), "broken": None}
    found = measure(Problem(20_000, 2, pattern="typical"), calls, QueueingDevice(), lambda *_: 0.001)
    assert found.peer == "peer" and found.digits > 12 and found.seconds > 0


def test_the_tests_for_a_gpu_need_only_pytest_and_torch():
    absent = ["hypothesis", "xdist", "nbclient", "nbformat", "polars", "pandas", "pyarrow", "dask", "sklearn", "bs4"]
    script = f"import sys, pytest; sys.modules.update(dict.fromkeys({absent})); sys.exit(pytest.main(sys.argv[1:]))"
    command = [sys.executable, "-c", script, "--collect-only", "tests/test_gpu.py"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
