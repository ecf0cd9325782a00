"""The GPU code as far as it can be checked without a GPU."""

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
from conftest import ROOT
from oracles import digits, noisy, same_fit
from test_kernels import errors

import scaleup
from scaleup.harness.measuring.runtimes.gpu import GpuRuntime
from scaleup.harness.measuring.seat import Seat
from scaleup.harness.planning import outcomes, visits
from scaleup.records.model import Cell
from scaleup.regression.fitting import fit_source
from scaleup.regression.sources.held import source_of
from scaleup.tasks.data import Data
from scaleup.tasks.ols import OLS
from scaleup_kernels.passes import summed

INTERPRETING = os.environ.get("TRITON_INTERPRET") == "1"
#: Ragged tails, odd feature counts, several tiles and several responses, as (rows, features, responses).
SHAPES = [
    (20_011, 1, 1),
    (2500, 2, 1),
    (1501, 3, 1),
    (1100, 8, 1),
    (601, 5, 3),
    (530, 17, 1),
    (300, 33, 2),
    (290, 131, 1),
]


def block_of(n, p, k, dtype, order):
    data = (np.random.default_rng(n).normal(size=(n, p + k)) + 3).astype(dtype)
    return [np.array(data[:, :p], order=order), data[:, p].copy() if k == 1 else np.array(data[:, p:], order=order)]


def agrees_with_the_cpu(sums, block):
    cpu = summed(block, 1, True).shifted(sums.shift)
    scale = np.sqrt(np.outer(sums.mass, sums.mass))
    assert (np.abs((sums.gram - cpu.gram).sum(0)) <= 2 * sums.error * scale).all() and sums.checksum == cpu.checksum


def test_triton_under_its_interpreter(monkeypatch):
    pytest.importorskip("triton", "3.7")  # older interpreters fail with a current NumPy
    if not INTERPRETING:  # the switch is read when Triton is imported
        command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_triton_under_its_interpreter"]
        done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return
    for shape in SHAPES:
        if shape[1] > 3:  # fewer and larger programs, which the interpreter runs one by one
            monkeypatch.setattr("scaleup_kernels.gpu.launch._GROUP", 2)
            monkeypatch.setattr("scaleup_kernels.gpu.launch._SPAN", 2048)
        for dtype, order in [("float64", "C"), ("float32", "F"), ("float32", "C"), ("float64", "F")]:
            block = block_of(*shape, dtype, order)
            sums = summed([torch.from_numpy(array) for array in block], 1, False)
            assert sums.path == "triton"
            agrees_with_the_cpu(sums, block)


@pytest.mark.parametrize("capability", [75, 80, 89, 90])
def test_triton_compiles(capability):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from scaleup_kernels.gpu import kernel, launch

    def compile_(function, pointers, constants, warps):
        signature = {
            name: "constexpr" if name in constants else pointers.get(name, "i32") for name in function.arg_names
        }
        source = ASTSource(function, signature, constants)
        return triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": warps}).asm

    for features, columns, dtype, diagonal in [
        (1, 1, 64, True),
        (8, 8, 32, True),
        (30, 32, 64, True),
        (128, 128, 64, False),
    ]:
        shape = launch.Shape.of(columns)
        pointers = dict.fromkeys(("x", "y", "last"), f"*fp{dtype}") | {
            "shift": "*fp64",
            "totals": "*fp64",
            "checksums": "*i64",
        }
        constants = shape.constants(features, columns, diagonal) | {"x_across": 1}
        made = compile_(kernel.accumulate, pointers, constants, shape.warps)
        assert made["cubin"] and ("mma.sync" in made["ptx"] or columns == 1 or capability not in (80, 90))
    assert compile_(kernel.combine, {"totals": "*fp64", "out": "*fp64"}, {"HALF": 320, "GROUP": 128, "SPAN": 8}, 4)[
        "cubin"
    ]


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("shape", [(9001, 1, 1), (5000, 3, 2), (7, 2, 1)])
def test_the_portable_path(monkeypatch, shape, precise):
    monkeypatch.setattr("scaleup_kernels.gpu.portable._BUFFER_VALUES", 20_000 if shape[1] > 1 else 1 << 22)
    block = block_of(*shape, "float64", "F")
    block[0] += 1e8
    sums = summed([torch.from_numpy(array) for array in block], 1, precise)
    assert sums.path.startswith("portable") and errors(sums, np.column_stack(block)) < sums.error
    assert sums.checksum == summed(block, 1, False).checksum


@pytest.mark.parametrize(("condition", "scale"), [(1, 1), (1e8, 1), (1, 1e200)])
def test_streaming_from_the_host(monkeypatch, condition, scale):
    monkeypatch.setattr("scaleup_kernels.upload._PIECE_VALUES", 3000)
    X, y = noisy(4000, 3, condition=condition)
    X *= scale
    fit = fit_source(source_of(X, y, False, 2, "cpu"), True, None)  # torch's CPU stands in for the device
    same_fit(fit, scaleup.fit(X, y))
    assert fit.path.startswith("portable") and (scale != 1 or digits(fit, X, y) >= 12)
    X[3210, 2] = np.nan
    with pytest.raises(ValueError, match="column 'x2', row 3210"):
        fit_source(source_of(X, y, False, 2, "cpu"), True, None)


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
def test_without_a_gpu(tmp_path):
    done = subprocess.run(
        ["make", "bench-gpu", f"VENV={tmp_path}/venv", f"PYTHON={sys.executable}"],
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
