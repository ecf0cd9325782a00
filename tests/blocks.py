"""Blocks for the GPU's passes, and their sums on the CPU."""

import numpy as np

from scaleup_kernels.passes import summed

#: Ragged tails, odd feature counts, several tiles and several responses, as (rows, features, responses).
SHAPES = [(20_011, 1, 1), (2500, 2, 1), (4301, 8, 1), (601, 5, 3), (1100, 17, 1), (300, 33, 2), (290, 131, 1)]


def block_of(n, p, k, dtype, order):
    data = (np.random.default_rng(n).normal(size=(n, p + k)) + 3).astype(dtype)
    return [np.array(data[:, :p], order=order), data[:, p].copy() if k == 1 else np.array(data[:, p:], order=order)]


def agrees_with_the_cpu(sums, block, is_weighted=False):
    cpu = summed(block, 1, True, is_weighted=is_weighted).shifted(sums.shift)
    scale = np.sqrt(np.outer(sums.mass, sums.mass))
    assert (np.abs((sums.gram - cpu.gram).sum(0)) <= 2 * sums.error * scale).all()
    assert sums.rows == cpu.rows and np.isclose(sums.log_weight, cpu.log_weight)


def weights_for(block):
    return np.random.default_rng(0).exponential(size=len(block[0])) * (np.arange(len(block[0])) % 7 > 0)
