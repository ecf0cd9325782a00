"""The fast pass over a few columns, in plain FMAs on the needed pairs alone. That suits a card without float64 tensor
cores, such as a T4, and is bound by memory on one that has them.

A program is one warp. Each thread takes whole rows, and keeps a running sum for every pair of columns in its registers.
A program's entries are the lower triangle row by row, and the count of rows, in TILE places; and then, for each, the
sum of the squares of its runs' sums, from which the noise is worked out.
"""

# mypy: ignore-errors
# ruff: noqa: RUF005 - Triton has no unpacking

import triton
import triton.language as tl

from scaleup_kernels.gpu.common import PLANE, SHIFT, bank, factor_for, own_totals, split_product


@triton.jit
def _row(x, x_down, x_across, y, y_down, y_across, rows, valid, FEATURES: tl.constexpr, COLUMNS: tl.constexpr):
    values = ()
    for j in tl.static_range(COLUMNS):
        if j < FEATURES:
            value = tl.load(x + rows * x_down + tl.full((), j, tl.int64) * x_across, valid, 0).to(tl.float64)
        else:
            value = tl.load(y + rows * y_down + tl.full((), j - FEATURES, tl.int64) * y_across, valid, 0).to(tl.float64)
        values = values + (value,)
    return values


@triton.jit
def _residual(values, plane, COLUMNS: tl.constexpr, SIDE: tl.constexpr):
    offset = tl.load(plane + SIDE - 1)
    coarse, rest = split_product(tl.load(plane), tl.full(values[0].shape, 1, tl.float64), offset)
    for j in tl.static_range(COLUMNS):
        more_coarse, more_rest = split_product(values[j], tl.load(plane + 1 + j), offset)
        coarse += more_coarse
        rest += more_rest
    return coarse + rest


@triton.jit
def _with_products(sums, z, COLUMNS: tl.constexpr, IS_WEIGHTED: tl.constexpr):
    """Without weights, the first sum is known already."""
    added = (tl.fma(z[0], z[0], sums[0]) if IS_WEIGHTED else sums[0],)
    for i in tl.static_range(1, COLUMNS + 1):
        for j in tl.static_range(i + 1):
            added = added + (tl.fma(z[i], z[j], sums[i * (i + 1) // 2 + j]),)
    return added


@triton.jit(do_not_specialize=["n"])
def accumulate(
    x,
    x_down,
    x_across,
    y,
    y_down,
    y_across,
    w,
    w_down,
    frame,
    totals,
    n: tl.int64,
    FEATURES: tl.constexpr,
    COLUMNS: tl.constexpr,
    SIDE: tl.constexpr,
    HAS_PLANE: tl.constexpr,
    IS_WEIGHTED: tl.constexpr,
    TILE: tl.constexpr,
    HEIGHT: tl.constexpr,
    STEPS: tl.constexpr,
):
    PAIRS: tl.constexpr = (COLUMNS + 1) * (COLUMNS + 2) // 2
    RUN: tl.constexpr = STEPS * HEIGHT
    entry = tl.arange(0, TILE)
    high = tl.zeros((TILE,), tl.float64)
    low = tl.zeros((TILE,), tl.float64)
    squares = tl.zeros((TILE,), tl.float64)
    present = tl.zeros((HEIGHT,), tl.int32)
    for run in range(tl.program_id(1), tl.cdiv(n, RUN).to(tl.int32), tl.num_programs(1)):
        first = tl.full((), RUN, tl.int64) * run
        factor = factor_for(first)
        offsets = ()
        for j in tl.static_range(COLUMNS):
            offsets = offsets + (tl.load(frame + SHIFT * SIDE + 1 + j) * -factor,)
        sums = ()
        for _ in tl.static_range(PAIRS):
            sums = sums + (tl.zeros((HEIGHT,), tl.float64),)

        for step in range(STEPS):
            rows = first + step * HEIGHT + tl.arange(0, HEIGHT)
            valid = rows < n
            values = _row(x, x_down, x_across, y, y_down, y_across, rows, valid, FEATURES, COLUMNS)
            if IS_WEIGHTED:
                root = tl.sqrt(tl.load(w + rows * w_down, valid, 0).to(tl.float64))
                present += (root > 0).to(tl.int32)
                z = (root * factor,)
            else:
                z = (tl.broadcast_to(factor, (HEIGHT,)),)
            for j in tl.static_range(COLUMNS):
                if HAS_PLANE and j == COLUMNS - 1:
                    shifted = _residual(values, frame + PLANE * SIDE, COLUMNS, SIDE) * factor
                else:
                    shifted = tl.fma(values[j], factor, offsets[j])
                z = z + (shifted * root if IS_WEIGHTED else tl.where(valid, shifted, 0.0),)
            sums = _with_products(sums, z, COLUMNS, IS_WEIGHTED)

        of_run = tl.zeros((TILE,), tl.float64)
        for pair in tl.static_range(0 if IS_WEIGHTED else 1, PAIRS):
            of_run = tl.where(entry == pair, tl.sum(sums[pair]), of_run)
        before = high
        high, low = bank(high, low, of_run, factor)
        squares += (high - before) * (high - before)

    mine = own_totals(totals, 2 * TILE) + entry
    tl.store(mine, tl.where(entry == PAIRS, tl.sum(present).to(tl.float64), high))
    tl.store(mine + TILE, squares)
    tl.store(mine + 2 * TILE, low)
    tl.store(mine + 3 * TILE, tl.zeros((TILE,), tl.float64))
