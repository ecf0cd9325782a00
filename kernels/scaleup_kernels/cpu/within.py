"""Take the groups' means out of a matrix of sums, in double-double.

A group of weight w, whose mean lies d from the shift, adds w d d' to the sums beyond what its rows add about that mean.
"""

from functools import cache, partial

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats
from scaleup_kernels.cpu import parts
from scaleup_kernels.cpu.keyed import KeyedSums
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.pairs import PairMatrix, PairVector, subtract_rows
from scaleup_kernels.simd import LANES, Code, Memory, Value
from scaleup_kernels.sums import Sums

#: The groups that are taken out together, so that their means stay in cache.
_BATCH = 32


def less_the_means(sums: Sums, keyed: KeyedSums, means: Floats) -> tuple[Floats, Floats]:
    """From whole sums: their matrix about the groups' means, and each column's weighted sum of those means' squares."""
    size, side = sums.size, len(sums.shift)
    stacked, removed = np.zeros((2, side + _BATCH, side)), np.zeros(side)
    stacked[:, 1:size] = sums.gram[:, 1:size]
    shared = parts.new_shared()
    work = partial(_kernel(), (keyed.pairs, means, sums.shift, stacked, removed, np.empty((2, side + _BATCH)), shared))
    if len(means) * size**2 < parts.LONGEST_OWN_SHARE:
        work()
    else:
        parts.run_stoppably(work, shared)
    gram = stacked[:, :side].copy()
    gram[:, :, 0] = 0
    gram[:, 0, 0] = sums.gram[:, 0, 0]
    return gram, removed


@cache
def _kernel() -> Kernel:
    signature = "(f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, :, ::1], f8[::1], f8[:, ::1], u8[::1])"
    return generated(_take_out_the_means, signature)


def _take_out_the_means(
    code: Code,
    pairs: Memory,
    means: Memory,
    shift: Memory,
    stacked: Memory,
    removed: Memory,
    scratch: Memory,
    shared: Memory,
) -> None:
    """A batch's distances d stand in rows of their own, under the matrix. A key with no rows has no weight."""
    (keys, _, size), side = means.shape, shift.shape[0]
    matrix, multiples = PairMatrix(stacked), PairVector(scratch)
    with code.loop(0, keys, _BATCH) as first, code.when(parts.goes_on(shared)):
        batch = side, side + (keys - first).min(_BATCH)

        def weight_at(row: Value) -> doubledouble.Pair[Value]:
            return PairVector(pairs.row(first + row - side))[0]

        with code.loop(*batch) as row, code.loop(0, size, LANES) as column:
            is_inside = code.lane_numbers() + column < size
            high, low = ((means.row(first + row - side).row(half) + column).masked_vector(is_inside) for half in (0, 1))
            matrix[row, column] = doubledouble.add((high, low), (-shift.vector(column)).as_pair())
            removed[column] = (high * high).fma(weight_at(row)[0], removed.vector(column))
        with code.loop(1, size) as target:
            with code.loop(*batch) as row:
                multiples[row] = doubledouble.multiply(matrix[row, target], weight_at(row))
            subtract_rows(code, matrix, multiples, target, batch, (target, size))
    with code.loop(1, size) as row, code.loop(1, row) as column:
        matrix[row, column] = matrix[column, row]
