"""The fast pass over many columns: z.T @ z by tiles of the lower triangle, on tensor cores if they take float64.

The programs of all tiles go through the runs together, so memory serves each row once and the cache the other times.
The ones and the last response stay out of the tiles, so that 32 or 128 features fill theirs exactly.

A program's entries are its tile and then four more rows. Those are used on the diagonal alone: the sums of z, of z * y,
and of the squares of each run's z * z; and a row that starts with the `SCALARS`.
"""

# mypy: ignore-errors

import triton
import triton.language as tl

from scaleup_kernels.gpu.common import PLANE, SHIFT, bank, factor_for, load, own_totals, place_of, split_product

#: The sums of 1 * 1, of y and of y * y; of the squares of each run's first and third of those; and the count of rows.
SCALARS = _ONES, _Y, _YY, _ONES_SQUARES, _YY_SQUARES, _COUNT = tuple(map(tl.constexpr, range(6)))


@triton.jit
def _terms(raw, columns, plane, offset, TILED: tl.constexpr):
    """These columns' part of each row's residual, as `split_product` gives it."""
    coarse, rest = split_product(raw, tl.load(plane + 1 + columns, columns < TILED, 0.0), offset)
    return tl.sum(coarse, 1, keep_dims=True), tl.sum(rest, 1, keep_dims=True)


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
    TILED: tl.constexpr = COLUMNS - 1
    OTHERS: tl.constexpr = TILED > FEATURES
    RUN: tl.constexpr = STEPS * HEIGHT
    ENTRIES: tl.constexpr = (TILE + 4) * TILE
    # Registers limit how many programs run at once, so each keeps the rows of several steps on their way from memory.
    STAGES: tl.constexpr = 6 if TILED <= TILE else 3
    top, left = place_of(tl.program_id(0))
    lane = tl.arange(0, TILE)
    a_columns, b_columns = (top * TILE + lane)[None, :], (left * TILE + lane)[None, :]
    shift, plane = frame + SHIFT * SIDE + 1, frame + PLANE * SIDE
    last = y + tl.full((), TILED - FEATURES, tl.int64) * y_across
    high, low = tl.zeros((TILE, TILE), tl.float64), tl.zeros((TILE, TILE), tl.float64)
    side = tl.arange(0, 4)[:, None]
    side_high, side_low = tl.zeros((4, TILE), tl.float64), tl.zeros((4, TILE), tl.float64)

    for run in range(tl.program_id(1), tl.cdiv(n, RUN).to(tl.int32), tl.num_programs(1)):
        first = tl.full((), RUN, tl.int64) * run
        factor = factor_for(first)
        a_offsets = tl.load(shift + a_columns, a_columns < TILED, 0.0) * -factor
        b_offsets = tl.load(shift + b_columns, b_columns < TILED, 0.0) * -factor
        y_offset = tl.load(shift + TILED) * -factor
        products = tl.zeros((TILE, TILE), tl.float64)
        z_sum, zy_sum = tl.zeros((HEIGHT, TILE), tl.float64), tl.zeros((HEIGHT, TILE), tl.float64)
        ones_sum, y_sum = tl.zeros((HEIGHT, 1), tl.float64), tl.zeros((HEIGHT, 1), tl.float64)
        yy_sum, present = tl.zeros((HEIGHT, 1), tl.float64), tl.zeros((HEIGHT, 1), tl.int32)

        for step in tl.range(STEPS, num_stages=STAGES):
            rows = first + step * HEIGHT + tl.arange(0, HEIGHT)[:, None]
            valid = rows < n
            if IS_WEIGHTED:
                root = tl.sqrt(tl.load(w + rows * w_down, valid, 0).to(tl.float64))
                present += (root > 0).to(tl.int32)
                ones_sum += (root * factor) * (root * factor)
            else:
                root = valid.to(tl.float64)
            inside = valid & (a_columns < TILED)
            raw = load(x, x_down, x_across, y, y_down, y_across, rows, a_columns, inside, FEATURES, OTHERS)
            a = tl.fma(raw, factor, a_offsets) * root
            if TILED <= TILE:
                b = a
            else:
                inside = valid & (b_columns < TILED)
                b = load(x, x_down, x_across, y, y_down, y_across, rows, b_columns, inside, FEATURES, OTHERS)
                b = tl.fma(b, factor, b_offsets) * root
            products = tl.dot(tl.trans(a), b, products, out_dtype=tl.float64)

            if TILED <= TILE or top == left:
                y_raw = tl.load(last + rows * y_down, valid, 0).to(tl.float64)
                if HAS_PLANE:
                    offset = tl.load(plane + SIDE - 1)
                    coarse, rest = _terms(raw, a_columns, plane, offset, TILED)
                    for other in range(1, (TILED + TILE - 1) // TILE):
                        columns = ((top + other) % ((TILED + TILE - 1) // TILE) * TILE + lane)[None, :]
                        more = valid & (columns < TILED)
                        raw = load(x, x_down, x_across, y, y_down, y_across, rows, columns, more, FEATURES, OTHERS)
                        more_coarse, more_rest = _terms(raw, columns, plane, offset, TILED)
                        coarse += more_coarse
                        rest += more_rest
                    y_coarse, y_rest = split_product(y_raw, tl.load(plane + COLUMNS), offset)
                    own_coarse, own_rest = split_product(tl.load(plane), tl.full((), 1, tl.float64), offset)
                    response = ((coarse + y_coarse + own_coarse) + (rest + y_rest + own_rest)) * factor * root
                else:
                    response = tl.fma(y_raw, factor, y_offset) * root
                z_sum = tl.fma(a, root * factor, z_sum)
                zy_sum = tl.fma(a, response, zy_sum)
                y_sum = tl.fma(response, root * factor, y_sum)
                yy_sum = tl.fma(response, response, yy_sum)

        high, low = bank(high, low, products, factor)
        ones, yy = tl.sum(ones_sum), tl.sum(yy_sum)
        scalars = tl.where(lane == _ONES, ones, tl.where(lane == _Y, tl.sum(y_sum), tl.where(lane == _YY, yy, 0.0)))
        of_z = tl.where(side == 0, tl.sum(z_sum, 0)[None, :], tl.sum(zy_sum, 0)[None, :])
        of_run = tl.where(side < 2, of_z, tl.where(side == 3, scalars[None, :], 0.0))
        side_high, side_low = bank(side_high, side_low, of_run, factor)

        diagonal = tl.sum(tl.where(lane[:, None] == lane[None, :], products, 0.0), 0)
        of_scalars = tl.where(lane == _ONES_SQUARES, ones, tl.where(lane == _YY_SQUARES, yy, 0.0))
        masses = tl.where(side == 2, diagonal[None, :], tl.where(side == 3, of_scalars[None, :], 0.0))
        masses *= 1 / (factor * factor)
        side_high += tl.where((side == 3) & (lane == _COUNT)[None, :], tl.sum(present).to(tl.float64), masses * masses)

    mine = own_totals(totals, ENTRIES)
    square, sides = mine + lane[:, None] * TILE + lane[None, :], mine + (TILE + side) * TILE + lane[None, :]
    tl.store(square, high)
    tl.store(square + ENTRIES, low)
    tl.store(sides, side_high)
    tl.store(sides + ENTRIES, side_low)
