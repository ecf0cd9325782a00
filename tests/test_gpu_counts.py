"""What can be counted of the GPU's work without one: registers, launches, bytes and passes."""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import ROOT
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from scaleup.records.problem import Problem
from scaleup.regression.solve import solve
from scaleup.regression.sources.held import source_of
from scaleup.regression.sources.source import Tally
from scaleup.tasks.data import Data
from scaleup.tasks.patterns import PATTERNS
from scaleup_kernels.cpu.variant import FAST
from scaleup_kernels.folding import MASS, NOISE
from scaleup_kernels.frame import Frame
from scaleup_kernels.gpu import portable
from scaleup_kernels.gpu.shapes import Multiprocessor, candidates
from scaleup_kernels.sums import padded


def rows_for(features):
    return min(10**8, 6 * 10**9 // (8 * (features + 1)))


@pytest.mark.parametrize("capability", [75, 80, 89, 90, 100, 120])
def test_the_kernels_compile_and_up_to_32_features_spill_nothing(monkeypatch, capability):
    pytest.importorskip("triton")
    monkeypatch.setattr(sys, "path", [str(ROOT / "bench"), *sys.path])
    from compile_gpu import VARIANTS, usage

    cases = [(features, "fast") for features in (1, 8, 9, 16, 32, 33, 128)]
    for features, variant in [*cases, (8, "plane"), (16, "weighted"), (32, "plane"), (8, "precise")]:
        found = usage(capability, features, VARIANTS[variant])
        assert features > 32 or not found.spilled, (features, variant)
        has_tensor_cores = capability in (80, 90) and features > 9 and variant != "precise"
        assert "mma.sync" in found.ptx or not has_tensor_cores
        if (features, variant) == (8, "fast"):  # a row has 9 shifts, 9 sums and 45 products, and a run a few more
            assert 63 <= len(re.findall(r"fma\.rn\.f64", found.ptx)) < 70


def test_the_grid_follows_the_compiled_kernel():
    t4, h100 = Multiprocessor(65_536, 1024, 65_536), Multiprocessor(65_536, 2048, 233_472)
    assert [t4.holds(1, 198, 0), t4.holds(1, 79, 0), t4.holds(8, 255, 32_768), t4.holds(4, 40, 20_000)] == [8, 16, 1, 3]
    assert [h100.holds(4, 168, 17_152), h100.holds(4, 169, 17_152), h100.holds(8, 32, 0)] == [3, 2, 8]


class Counter(TorchDispatchMode):
    """An operation moves each distinct tensor that it reads, and what it writes."""

    launches = moved = 0

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        named = named or {}
        if named.get("device") == torch.device("cpu") and arguments[0].is_meta:
            result = torch.zeros(arguments[0].shape, dtype=arguments[0].dtype)
        else:
            result = operation(*arguments, **named)
        if not operation.is_view and not re.search("empty|_unsafe_view", str(operation)):
            read = {(id(t.untyped_storage()), t.numel()): t for t in tree_leaves(arguments) if torch.is_tensor(t)}
            self.launches += 1
            self.moved += sum(t.numel() * t.element_size() for t in [*read.values(), *tree_leaves(result)])
        return result


@pytest.mark.parametrize("features", [1, 8, 32, 128])
def test_the_portable_paths_launches_and_bytes(features):
    rows = rows_for(features)
    block = [torch.empty((rows, width), dtype=torch.float64, device="meta") for width in (features, 1)]
    frame = Frame(padded(features + 2))
    frame.scale[:] = 1
    with Counter() as fast:
        portable.fast(block, frame, is_weighted=False)
    with Counter() as precise:
        portable.precise(block, frame)
    assert fast.launches + precise.launches <= 500
    assert fast.moved <= 4 * 8 * rows * (features + 1)


class AsIfOnAGpu:
    """A sample's sums, scaled to stand for all the rows, with the error that a kernel would claim for those."""

    costly = False

    def __init__(self, problem):
        self.sample = source_of(*Data(replace(problem, n=30_000)).whole(), False, 1)
        self.schema, self.rows, self.passes = self.sample.schema, problem.n, []

    def preview(self):
        pass

    def reduce(self, measure):
        self.passes.append(measure)
        sums = self.sample.reduce(measure).value
        shape, repeats = candidates(sums.size - 1, FAST)[0], 2.0 ** round(np.log2(self.rows / sums.rows))
        scales = sums.scales.copy()
        scales[MASS] *= repeats
        scales[NOISE] = sums.noise * repeats * (sums.rows / 256 / shape.runs(self.rows)) ** 0.5
        error = shape.totals(np.zeros((shape.tiles, 2, shape.entries)), self.rows, False).error
        error = sums.error if measure.is_precise else error
        return Tally(replace(sums, rows=int(sums.rows * repeats), gram=sums.gram * repeats, scales=scales, error=error))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("features", [1, 8, 32, 128])
def test_a_kernel_reads_the_data_once_or_twice_if_it_refines(pattern, features):
    source = AsIfOnAGpu(Problem(rows_for(features), features, pattern=pattern))
    solve(source, intercept=True)
    assert len(source.passes) <= 2 and not any(measure.is_precise for measure in source.passes)
    assert len(source.passes) == 1 or pattern == "exact"
