import os
import platform
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from oracles import exact_gram

from scaleup_kernels.cpu.floor import read_once
from scaleup_kernels.passes import summed


def errors(sums, columns):
    """Of each sum, as a share of the two columns' norms."""
    size = sums.size
    exact = exact_gram(np.column_stack([np.ones(len(columns)), columns]))
    s = [Fraction(v) for v in sums.shift[:size]]
    worst = 0
    for i in range(size):
        for j in range(size):
            shifted = exact[i][j] - s[i] * exact[0][j] - s[j] * exact[0][i] + s[i] * s[j] * exact[0][0]
            error = abs(sum(map(Fraction, sums.gram[:, i, j])) - shifted)
            worst = max(worst, float(error) / np.sqrt(sums.noise[i] * sums.noise[j]))
    return worst


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize(("n", "p"), [(7, 1), (263, 9), (8195, 1), (8199, 7), (700, 21)])
@pytest.mark.parametrize("order", "CF")
def test_sums_are_within_their_stated_error(n, p, order, precise):
    data = np.random.default_rng(n).normal(size=(n, p + 1)) + 3
    data[:, 0] += 1e7
    sums = summed([np.array(data[:, :-1], order=order), data[:, -1].copy()], 2, precise)
    assert errors(sums, data) < 2 * sums.error


@pytest.mark.parametrize(("n", "p"), [(900, 401), (300, 193), (240_003, 21)])
def test_every_pair_is_summed_across_bands_and_sweeps(n, p):
    X, size = np.random.default_rng(0).integers(-9, 9, (n, p)).astype(float), p + 1
    for precise in (False, True):
        sums = summed([X], 2, precise)
        z = np.column_stack([np.ones(n), X]) - sums.shift[:size]
        assert np.abs(sums.gram.sum(0)[:size, :size] - z.T @ z).max() <= (0 if precise else 1e-7)
        assert not sums.gram[:, size:].any() and not sums.gram[:, :, size:].any()


def test_merged_sums_equal_one_pass_and_so_do_the_checksums():
    data = np.random.default_rng(1).normal(size=(20_011, 3)) + np.linspace(0, 1e5, 20_011)[:, None]
    merged = (
        summed([data[:100]], 1, True).merged(summed([data[100:9000]], 1, True)).merged(summed([data[9000:]], 2, True))
    )
    assert errors(merged, data) < 1e-29
    bits = data.view(np.uint64).sum(1)
    expected = int(bits.sum()), int((bits * (2 * np.arange(len(data), dtype=np.uint64) + 1)).sum())
    assert merged.checksum == summed([data], 2, False).checksum == expected


def test_a_shift_that_the_sample_missed_is_not_used():
    x = 1e9 + np.random.default_rng(2).random(3000)
    x[1501] = 1e-3 / 3
    assert errors(summed([x], 1, True), x) < 1e-29


def test_the_floor_reads_every_word():
    words = np.arange(1_000_003)
    assert read_once([words], 2) == words.sum()
    assert read_once([words], 2, repeats=3) == 3 * words.sum()


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
def test_no_read_past_the_end_of_an_array():
    """The arrays end where an unreadable page begins."""
    script = """
import ctypes, mmap, numpy as np, scaleup
size = 256 * mmap.PAGESIZE
memory = mmap.mmap(-1, size + mmap.PAGESIZE)
everything = np.frombuffer(memory, float, size // 8)
everything[:] = np.random.default_rng(0).random(size // 8)
assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(everything.ctypes.data + size), mmap.PAGESIZE, 0) == 0
for n, p in [(5, 3), (1000, 3), (1003, 11), (8200, 3)]:
    for X in (everything[-n * p:].reshape(n, p), everything[-n * p:].reshape(p, n).T):
        y = everything[:n]
        assert np.allclose(scaleup.fit(X, y, False).coef, np.linalg.lstsq(X, y)[0])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="an x86 target")
def test_the_avx2_kernels_agree():
    features = "+avx,+avx2,+fma,+sse4.2"
    environment = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "stated_error or bands or merged"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
