"""Each row less the means of its key."""

from functools import cache

import numpy as np

from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu import parts, team
from scaleup_kernels.cpu.layout import Group, describe, each_group, group_from_the_end
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import F64, I64, Code, Memory, Value

_TILE = 128
_CYCLES_A_VALUE = 4


def demeaned(block: Block, means: Floats, threads: int) -> Floats:
    """The block's last array has each row's key, and `means` is as `KeyedSums` gives it. A stray key counts as 0."""
    table, kinds, columns = describe(block)
    rows, cycles = len(block[0]), _CYCLES_A_VALUE * columns
    out = np.empty((columns - 2, rows))
    count, step = parts.plan(rows, cycles, 1, threads)
    shared = parts.new_shared()
    team.run(_kernel(kinds), (table, rows, step, shared, means, out), shared, min(threads, count), rows * cycles, block)
    return out.T


@cache
def _kernel(kinds: tuple[int, ...]) -> Kernel:
    return team.kernel(_demean, "i8[::1], i8, i8, u8[::1], f8[:, :, ::1], f8[:, ::1]", kinds)


def _demean(
    code: Code,
    kinds: tuple[int, ...],
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    means: Memory,
    out: Memory,
) -> None:
    keys, _, size = means.shape
    starts = code.stack(I64, _TILE)
    with parts.claim(code, shared, rows, part_rows) as (_, start, stop), code.loop(start, stop, _TILE) as first:
        count = (stop - first).min(_TILE)

        def find_means(group: Group) -> None:
            with code.loop(0, count) as i:
                key = group.scalar(first + i, 0)
                is_key = (key >= 0.0) & (key < keys.cast("sitofp", F64))
                starts[i] = is_key.select(key, 0.0).cast("fptosi", I64) * size * 2
                for half in range(3):
                    (means + (starts[i] + size * half)).prefetch(level=1)

        def subtract(group: Group) -> None:
            with code.loop(0, group.width) as column, code.loop(0, count) as i:
                mean = means + (starts[i] + group.first + column)
                out.row(group.first + column - 1)[first + i] = (group.scalar(first + i, column) - mean[0]) - mean[size]

        group_from_the_end(code, table, kinds, find_means)
        each_group(code, table, kinds, subtract, but_last=1)
