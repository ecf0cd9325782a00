"""What the Triton kernels share. They are compiled with no fusing, so every rounding is the one written.

Their grids are persistent: a program takes every G-th *run* of rows, and adds each run's sums to its own double-double
totals. `combine` then adds the programs' totals in a fixed order. Nothing is atomic, so results repeat bit for bit.

Triton cannot call plain Python, so the formulas of `doubledouble.py`, `dither.py` and `plane.py` are spelled again.
"""

# mypy: ignore-errors

import triton
import triton.language as tl

from scaleup_kernels import frame
from scaleup_kernels.cpu import dither

SHIFT, SCALE, PLANE = map(tl.constexpr, (frame.SHIFT, frame.SCALE, frame.PLANE))
_SCRAMBLER, _STEPS = tl.constexpr(dither.SCRAMBLER), tl.constexpr(1 << dither.FACTOR_BITS)
_UNUSED_BITS = tl.constexpr(64 - dither.FACTOR_BITS)


@triton.jit
def two_sum(a, b):
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@triton.jit
def factor_for(first_row):
    steps = (first_row * _SCRAMBLER >> _UNUSED_BITS) & (_STEPS - 1)
    return 1 + steps.to(tl.float64) / _STEPS


@triton.jit
def bank(high, low, dithered, factor):
    """Add a run's sums to the totals, with its dither undone."""
    square = factor * factor
    reciprocal = 1 / square
    quotient = dithered * reciprocal
    high, lost = two_sum(high, quotient)
    return high, low + (lost + tl.fma(-quotient, square, dithered) * reciprocal)


@triton.jit
def split_product(a, b, offset):
    """The product rounded to the last place of a far larger offset, and the rest. The first parts add exactly."""
    coarse = tl.fma(a, b, offset) - offset
    return coarse, tl.fma(a, b, -coarse)


@triton.jit
def load(x, x_down, x_across, y, y_down, y_across, rows, columns, valid, FEATURES, RESPONSES: tl.constexpr):
    """Columns of X, followed by those of Y if there are `RESPONSES`. As float64, and zero where not valid."""
    pointers = x + rows * x_down + columns.to(tl.int64) * x_across
    values = tl.load(pointers, valid & (columns < FEATURES), 0).to(tl.float64)
    if RESPONSES:
        pointers = y + rows * y_down + (columns - FEATURES).to(tl.int64) * y_across
        responses = tl.load(pointers, valid & (columns >= FEATURES), 0).to(tl.float64)
        values = tl.where(columns < FEATURES, values, responses)
    return values


@triton.jit
def place_of(tile):
    """The row and the column of a tile, where tiles count through a lower triangle row by row."""
    top = ((tl.sqrt(8.0 * tile + 2) - 1) / 2).to(tl.int32)
    return top, tile - top * (top + 1) // 2


@triton.jit
def own_totals(totals, ENTRIES: tl.constexpr):
    """Where this program's high halves go. Its low halves follow them."""
    slot = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)
    return totals + slot.to(tl.int64) * (2 * ENTRIES)


@triton.jit
def sum_of_pairs(high, low):
    """Over the first axis. Rounded to the last place of a number far above their sum, the high halves add exactly."""
    large = 4 * tl.sum(tl.abs(high), 0, keep_dims=True)
    large = (large.to(tl.int64, bitcast=True) >> 52 << 52).to(tl.float64, bitcast=True) * 3
    rounded = (high + large) - large
    return two_sum(tl.sum(rounded, 0), tl.sum((high - rounded) + low, 0))


@triton.jit(do_not_specialize=["programs"])
def combine(totals, out, programs, ENTRIES: tl.constexpr, PEAKS: tl.constexpr, GROUP: tl.constexpr, SPAN: tl.constexpr):
    """Add the programs' totals for SPAN entries of one tile. Of its last PEAKS entries, take the largest instead."""
    tile, tiles = tl.program_id(0), tl.num_programs(0)
    entries = tl.program_id(1) * SPAN + tl.arange(0, SPAN)
    group = tl.arange(0, GROUP)[:, None]
    high = tl.zeros((GROUP, SPAN), tl.float64)
    low = tl.zeros((GROUP, SPAN), tl.float64)
    largest = tl.zeros((GROUP, SPAN), tl.float64)
    for first in range(0, programs, GROUP):
        valid = (first + group < programs) & (entries[None, :] < ENTRIES)
        pointers = totals + ((first + group) * tiles + tile).to(tl.int64) * (2 * ENTRIES) + entries[None, :]
        term = tl.load(pointers, valid, 0.0)
        high, lost = two_sum(high, term)
        low += lost + tl.load(pointers + ENTRIES, valid, 0.0)
        largest = tl.maximum(largest, term)
    total_high, total_low = sum_of_pairs(high, low)
    is_peak = entries >= ENTRIES - PEAKS
    pointers = out + tile * (2 * ENTRIES) + entries
    tl.store(pointers, tl.where(is_peak, tl.max(largest, 0), total_high), entries < ENTRIES)
    tl.store(pointers + ENTRIES, tl.where(is_peak, 0.0, total_low), entries < ENTRIES)
