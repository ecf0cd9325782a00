"""On a real GPU. These need nothing but scaleup's own libraries, pytest, torch and CuPy."""

import numpy as np
import pytest
import torch
from blocks import SHAPES, agrees_with_the_cpu, block_of, weights_for
from numpy.testing import assert_allclose
from oracles import LINE_X, LINE_Y, digits, noisy, same_fit
from scipy.linalg import hadamard

import scaleup
from scaleup.backends import catalog
from scaleup_kernels.block import to_host
from scaleup_kernels.passes import summed

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["torch", "cupy"])
def on_gpu(request):
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    return lambda array: torch.as_tensor(array, device="cuda")


@pytest.mark.parametrize("shape", [*SHAPES, (5_000_003, 1, 1), (1_000_003, 9, 1), (3000, 300, 1)])
@pytest.mark.parametrize(("dtype", "order"), [("float64", "C"), ("float32", "F")])
def test_sums(on_gpu, shape, dtype, order):
    block = block_of(*shape, dtype, order)
    for precise in (False, True):
        first, second = (summed([on_gpu(array) for array in block], 1, precise) for _ in range(2))
        agrees_with_the_cpu(first, block)
        assert first.gram.tobytes() == second.gram.tobytes()
        assert first.path.startswith("triton"), first.fallback


@pytest.mark.parametrize("features", [3, 40])
@pytest.mark.parametrize("has_triton", [True, False])
def test_weights_and_the_portable_path(monkeypatch, on_gpu, features, has_triton):
    if not has_triton:
        monkeypatch.setattr("scaleup_kernels.gpu.engine._has_triton", lambda: False)
    block = block_of(100_003, features, 1, "float64", "C")
    for precise in (False, True):
        agrees_with_the_cpu(summed([on_gpu(array) for array in block], 1, precise), block)
    block.append(weights_for(block))
    agrees_with_the_cpu(summed([on_gpu(array) for array in block], 1, is_weighted=True), block, is_weighted=True)


@pytest.mark.parametrize("features", [8, 32, 128])
def test_a_close_fit_is_refined_about_a_plane(on_gpu, features):
    X, y = noisy(200_000, features, noise=1e-10)
    fit, on_cpu = scaleup.fit(on_gpu(X), on_gpu(y)), scaleup.fit(X, y)
    assert fit.path == "triton", fit.fallback
    assert_allclose(fit.coef, on_cpu.coef, rtol=1e-12)
    assert_allclose(fit.rss, on_cpu.rss, rtol=1e-6)


def test_the_callers_data(on_gpu):
    x = on_gpu(np.repeat(np.tile(LINE_X, 500), 2))[::2]
    fit = scaleup.fit(x, on_gpu(np.tile(LINE_Y, 500)))
    assert_allclose([fit.coef[0], fit.intercept, fit.rss], [1.4, 0.5, 100])
    assert np.array_equal(to_host(x), np.tile(LINE_X, 500))


def test_dependent_columns(on_gpu):
    with pytest.warns(scaleup.RankWarning):
        fit = scaleup.fit(on_gpu(np.column_stack([LINE_X, 2 * LINE_X])), on_gpu(np.array([6.0, 9, 14, 21])), False)
    assert_allclose([*fit.coef, fit.rank, fit.rss], [1, 2, 1, 4])


@pytest.mark.parametrize("tf32", [False, True])
def test_tf32(on_gpu, monkeypatch, tf32):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", tf32)
    H = np.tile(hadamard(64)[:, 1:33], (1024, 1)).astype("float32")
    assert_allclose(scaleup.fit(on_gpu(H * np.float32(1 + 2**-12)), on_gpu(H.sum(1))).coef, 4096 / 4097, rtol=1e-14)
    assert torch.backends.cuda.matmul.allow_tf32 == tf32


def test_ill_conditioned_data_and_statistics(on_gpu):
    X, y = noisy(20_000, 4, condition=1e8)
    fit = scaleup.fit(on_gpu(X), on_gpu(y))
    assert digits(fit, X, y) >= 12
    same_fit(fit, scaleup.fit(X, y))


def test_the_callers_stream_is_respected():
    X, y = noisy(1_000_000, 3)
    source, target, late = (torch.as_tensor(array, device="cuda") for array in (X, y, np.zeros_like(X)))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        same_fit(scaleup.fit(late.copy_(source), target), scaleup.fit(X, y))


@pytest.mark.parametrize("condition", [1, 1e7])
def test_streaming_needs_little_device_memory(condition):
    X, y = noisy(10_000_000, 8, condition=condition)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    same_fit(scaleup.fit(X, y, device="cuda"), scaleup.fit(X, y))
    assert torch.cuda.max_memory_allocated() - before < 256e6


def test_every_gpu_backend(tmp_path):
    run = scaleup.sweep([backend.name for backend in catalog.GPU], [1e4], [3], out=tmp_path, progress=False)
    ran = [cell for cell in run.cells if cell.status != "unavailable"]
    assert {cell.placement for cell in ran} == {"device", "host"}
    assert all(cell.status == "ok" and cell.peak_gpu_bytes and cell.floor_seconds for cell in ran), ran


def test_the_gpu_limit_costs_one_cell(tmp_path):
    run = scaleup.sweep("torch-lstsq-gpu", [1e3, 1e7], [3], gpu_limit="500MB", out=tmp_path, progress=False)
    statuses = {(cell.n, cell.placement): cell.status for cell in run.cells}
    assert statuses == {(n, place): "ok" if n == 1000 else "oom" for n in (1000, 10**7) for place in ("device", "host")}


@pytest.mark.huge
def test_indexes_past_32_bits():
    X = torch.eye(64, device="cuda").repeat(2**19 + 1, 1)
    y = torch.arange(1.0, 65, device="cuda").repeat(2**19 + 1)
    y[-64:] += 524289
    assert_allclose(scaleup.fit(X, y, intercept=False).coef, np.arange(64) + 2, rtol=1e-14)
