"""The precise pass: every product and every sum in double-double, by small tiles of the lower triangle.

The ones are a column like any other. A program's entries are its tile, and then its rows' columns' largest magnitudes.
"""

# mypy: ignore-errors

import triton
import triton.language as tl

from scaleup_kernels.gpu.common import SCALE, SHIFT, load, own_totals, place_of, sum_of_pairs, two_sum


@triton.jit
def _shifted(x, x_down, x_across, y, y_down, y_across, frame, rows, valid, places, FEATURES, COLUMNS, SIDE):
    inside = valid & (places > 0) & (places <= COLUMNS)
    raw = load(x, x_down, x_across, y, y_down, y_across, rows, places - 1, inside, FEATURES, True)
    z = raw * tl.load(frame + SCALE * SIDE + places) - tl.load(frame + SHIFT * SIDE + places)
    return tl.where(inside, z, (valid & (places == 0)).to(tl.float64))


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
    RUN: tl.constexpr = STEPS * HEIGHT
    ENTRIES: tl.constexpr = (TILE + 1) * TILE
    top, left = place_of(tl.program_id(0))
    lane = tl.arange(0, TILE)
    a_places, b_places = (top * TILE + lane)[None, :, None], (left * TILE + lane)[None, None, :]
    high, low = tl.zeros((HEIGHT, TILE, TILE), tl.float64), tl.zeros((HEIGHT, TILE, TILE), tl.float64)
    peaks = tl.zeros((HEIGHT, TILE, 1), tl.float64)
    for run in range(tl.program_id(1), tl.cdiv(n, RUN).to(tl.int32), tl.num_programs(1)):
        for step in range(STEPS):
            rows = tl.full((), RUN, tl.int64) * run + step * HEIGHT + tl.arange(0, HEIGHT)[:, None, None]
            valid = rows < n
            a = _shifted(
                x, x_down, x_across, y, y_down, y_across, frame, rows, valid, a_places, FEATURES, COLUMNS, SIDE
            )
            b = _shifted(
                x, x_down, x_across, y, y_down, y_across, frame, rows, valid, b_places, FEATURES, COLUMNS, SIDE
            )
            peaks = tl.maximum(peaks, tl.abs(a))
            product = a * b
            high, lost = two_sum(high, product)
            low += lost + tl.fma(a, b, -product)
        high, low = two_sum(high, low)

    total_high, total_low = sum_of_pairs(high, low)
    mine = own_totals(totals, ENTRIES)
    square = mine + lane[:, None] * TILE + lane[None, :]
    tl.store(square, total_high)
    tl.store(square + ENTRIES, total_low)
    tl.store(mine + TILE * TILE + lane[:, None], tl.max(peaks, 0))
    tl.store(mine + ENTRIES + TILE * TILE + lane, tl.zeros((TILE,), tl.float64))
