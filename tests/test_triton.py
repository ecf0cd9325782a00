"""The Triton kernels under Triton's interpreter, which runs them on the CPU."""

import os
import re
import subprocess
import sys
import traceback

import numpy as np
import pytest
import torch
from blocks import SHAPES, agrees_with_the_cpu, block_of, weights_for
from oracles import digits, exact_fit, noisy

import scaleup
from scaleup.regression.fitting import fit_source
from scaleup.regression.sources.held import source_of
from scaleup_kernels.passes import Pass, summed
from scaleup_kernels.plane import Plane

pytest.importorskip("triton", "3.9")  # earlier interpreters round an FMA twice
INTERPRETING = os.environ.get("TRITON_INTERPRET") == "1"
interpreted = pytest.mark.skipif(not INTERPRETING, reason="run by test_under_the_interpreter")


@pytest.mark.skipif(INTERPRETING, reason="this starts the others")
def test_under_the_interpreter():
    """The switch is read when Triton is imported."""
    command = [sys.executable, "-m", "pytest", "-q", __file__]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.fixture(autouse=True)
def few_programs(monkeypatch):
    """The interpreter runs them one by one."""
    monkeypatch.setattr("scaleup_kernels.gpu.launch._GROUP", 2)
    monkeypatch.setattr("scaleup_kernels.gpu.launch._SPAN", 2048)
    monkeypatch.setattr("scaleup_kernels.gpu.launch._TRIAL_RUNS", 0.1)
    monkeypatch.setattr("scaleup_kernels.gpu.launch._tried", {})


def tensors(block):
    return [torch.from_numpy(array) for array in block]


@interpreted
@pytest.mark.parametrize("shape", SHAPES)
def test_the_fast_pass(shape):
    block = block_of(*shape, *[("float64", "C"), ("float32", "F")][shape[0] % 2])
    sums = summed(tensors(block), 1)
    assert sums.path == "triton", sums.fallback
    agrees_with_the_cpu(sums, block)
    assert shape[0] not in (20_011, 1100) or (sums.noise < sums.mass)[: sums.size].all()


@interpreted
@pytest.mark.parametrize("shape", [(2100, 2, 1), (300, 17, 1), (290, 66, 2)])
def test_weights(shape):
    block = block_of(*shape, "float64", "F")
    block.append(weights_for(block))
    sums = summed(tensors(block), 1, is_weighted=True)
    assert sums.path == "triton", sums.fallback
    agrees_with_the_cpu(sums, block, is_weighted=True)


@interpreted
@pytest.mark.parametrize("shape", [(1100, 1, 1), (130, 3, 2), (70, 12, 1)])
def test_the_precise_pass(shape):
    block = block_of(*shape, "float64", "C")
    block[0] += 1e8
    sums = summed(tensors(block), 1, precise=True)
    assert sums.path == "triton-precise", sums.fallback
    agrees_with_the_cpu(sums, block)


@interpreted
@pytest.mark.parametrize("features", [3, 12, 66])
def test_a_pass_about_a_plane_finds_the_residual_sum_of_a_close_fit(features):
    X, y = noisy(300, features, noise=1e-11)
    fit = scaleup.fit(X, y)
    measure = Pass(plane=Plane.through(np.r_[fit.intercept, fit.coef], summed([X, y], 1)))
    sums = measure(tensors([X, y]), 1)
    residuals = sums.unshifted().subtracted(features + 1, np.r_[fit.intercept, fit.coef])
    assert sums.path == "triton", sums.fallback
    assert residuals.gram[0, features + 1, features + 1] == pytest.approx(fit.rss, rel=1e-4, abs=0)


@interpreted
def test_a_whole_fit():
    X, y = noisy(1500, 3, condition=1e7)
    fit = fit_source(source_of(X, y, False, 1, "cpu"))
    assert fit.path == "triton-precise" and digits(fit, X, y) >= 12
    assert fit.rss == pytest.approx(exact_fit(X, y)[1], rel=1e-10)


class Faulty:
    """In the place of a kernel."""

    def __init__(self, kernel, fault):
        self.kernel, self.fault, self.launches = kernel, fault, 0

    def __getitem__(self, grid):
        def launch(*arguments, **named):
            self.launches += 1
            self.kernel[grid](*arguments, **named)
            self.fault(named)

        return launch


def no_compiler(named):
    raise RuntimeError("Failed to find C compiler")


def off_in_the_twelfth_digit(named):
    named["totals"] *= 1 + 1e-12


@interpreted
@pytest.mark.parametrize(("fault", "reason"), [(no_compiler, "C compiler"), (off_in_the_twelfth_digit, "differ")])
def test_a_kernel_that_fails_is_tried_once_and_the_portable_path_taken(monkeypatch, fault, reason):
    from scaleup_kernels.gpu import launch

    faulty, block = Faulty(launch.KERNELS["narrow"], fault), block_of(1000, 2, 1, "float64", "C")
    monkeypatch.setitem(launch.KERNELS, "narrow", faulty)
    for _ in range(2):
        sums = summed(tensors(block), 1)
        assert sums.path == "portable" and reason in sums.fallback and faulty.launches == 1
        agrees_with_the_cpu(sums, block)


@interpreted
def test_a_smaller_tile_stands_in_for_one_that_fails(monkeypatch):
    from scaleup_kernels.gpu import launch

    faulty = Faulty(launch.KERNELS["tiled"], lambda named: named["TILE"] == 64 and no_compiler(named))
    monkeypatch.setitem(launch.KERNELS, "tiled", faulty)
    block = block_of(270, 33, 1, "float64", "C")
    sums = summed(tensors(block), 1)
    assert sums.path == "triton"
    agrees_with_the_cpu(sums, block)


@interpreted
@pytest.mark.parametrize("n", [300, 5000])
def test_a_fit_takes_ten_launches_at_most_even_if_it_is_refined(monkeypatch, n):
    """Copies to and from the host count as launches."""
    from scaleup_kernels.gpu import common, launch

    X, y = noisy(n, 3)
    block, plane = tensors([X, y]), Plane.through(np.ones(4), summed([X, y], 1))
    passes = [Pass(), Pass(plane=plane)]
    for measure in passes:
        measure(block, 1)  # the first use has its trial
    kernels = [Faulty(kernel, lambda _: None) for kernel in (launch.KERNELS["narrow"], common.combine)]
    monkeypatch.setitem(launch.KERNELS, "narrow", kernels[0])
    monkeypatch.setattr(common, "combine", kernels[1])
    with Transfers() as transfers:
        assert [measure(block, 1).path for measure in passes] == ["triton", "triton"]
    assert sum(kernel.launches for kernel in kernels) + len(transfers.calls) <= 10, transfers.calls
    assert transfers.calls.count("cpu") == 3


class Transfers(torch.overrides.TorchFunctionMode):
    """What scaleup itself asks torch to compute or move."""

    def __init__(self):
        self.calls = []

    def __torch_function__(self, function, types, arguments=(), named=None):
        callers = [frame.filename for frame in traceback.extract_stack()[:-1] if "/torch/" not in frame.filename]
        is_ours = "scaleup_kernels" in callers[-1]
        is_free = re.fullmatch(r"__\w+__|stride|data_ptr|empty|numpy|detach|dim|device", function.__name__)
        self.calls += [function.__name__] * (is_ours and not is_free)
        return function(*arguments, **named or {})
