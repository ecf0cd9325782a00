"""The fast pass in Triton.

The grid is persistent: program (g, t) walks every G-th run of rows and owns output tile t of the lower triangle. It
shifts a few rows at a time and adds z.T @ z, in float64 on the tensor cores. The last response stays out of the tiles,
so that 8, 32 or 128 features fill theirs exactly; its products, and the column sums, are plain elementwise sums.

A tile is at least 16 wide. Narrower data is folded: FOLD consecutive rows lie side by side as one row, and the wanted
sums are the tile's diagonal blocks. One feature needs no tile.

After each run, a program's sums join its double-double totals. A second kernel adds the programs'
totals in a fixed order. Nothing is atomic, so the result repeats bit for bit.
"""

# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def _two_sum(a, b):
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@triton.jit
def _bank(high, low, term):
    high, lost = _two_sum(high, term)
    return high, low + lost


@triton.jit
def _load(x, x_down, x_across, y, y_down, y_across, rows, columns, valid, FEATURES, OTHERS: tl.constexpr):
    """Columns of X followed by the responses other than the last, as float64; zero where not valid."""
    pointers = x + rows * x_down + columns.to(tl.int64) * x_across
    values = tl.load(pointers, valid & (columns < FEATURES), 0).to(tl.float64)
    if OTHERS:
        pointers = y + rows * y_down + (columns - FEATURES).to(tl.int64) * y_across
        others = tl.load(pointers, valid & (columns >= FEATURES), 0).to(tl.float64)
        values = tl.where(columns < FEATURES, values, others)
    return values


@triton.jit
def accumulate(
    x,
    x_down,
    x_across,
    y,
    y_down,
    y_across,
    last,
    shift,
    totals,
    checksums,
    n,
    FEATURES: tl.constexpr,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
    FOLD: tl.constexpr,
    HEIGHT: tl.constexpr,
    STEPS: tl.constexpr,
    DIAGONAL: tl.constexpr,
):
    """`shift` has the tiled columns' shifts and then the last response's, which `last` points to.

    A program's `totals` are its high halves and then its low ones. Each has TILE rows of z.T @ z, and on the diagonal
    four more: the sums of z, of z * y, of y and of y * y. One launch does the diagonal tiles and another the rest.
    """
    TILE: tl.constexpr = WIDTH * FOLD
    RUN: tl.constexpr = STEPS * HEIGHT * FOLD
    HALF: tl.constexpr = (TILE + 4) * TILE
    tile = tl.program_id(0)
    program, programs = tl.program_id(1), tl.num_programs(1)
    if DIAGONAL:
        top, left = tile, tile
    else:  # the strict lower triangle, row by row
        top = ((1 + tl.sqrt(8.0 * tile + 2)) / 2).to(tl.int32)
        left = tile - top * (top - 1) // 2
    lane = tl.arange(0, TILE)
    offsets = tl.arange(0, HEIGHT)[:, None] * FOLD + (lane // WIDTH)[None, :]
    a_columns, b_columns = (top * WIDTH + lane % WIDTH)[None, :], (left * WIDTH + lane % WIDTH)[None, :]
    a_shift = tl.load(shift + a_columns, a_columns < COLUMNS, 0.0)
    b_shift = tl.load(shift + b_columns, b_columns < COLUMNS, 0.0)
    y_shift = tl.load(shift + COLUMNS)
    slot = program * tl.num_programs(0) + tile
    mine = totals + slot.to(tl.int64) * (2 * HALF)
    high, low = tl.zeros((TILE, TILE), tl.float64), tl.zeros((TILE, TILE), tl.float64)
    side = tl.arange(0, 4)[:, None]
    side_high, side_low = tl.zeros((4, TILE), tl.float64), tl.zeros((4, TILE), tl.float64)
    plain = tl.zeros((HEIGHT, TILE), tl.int64)
    weighted = tl.zeros((HEIGHT, TILE), tl.int64)

    for run in range(program, tl.cdiv(n, RUN).to(tl.int32), programs):
        first = tl.full((), RUN, tl.int64) * run
        products = tl.zeros((HEIGHT, 1) if TILE == 1 else (TILE, TILE), tl.float64)
        z_sum = tl.zeros((HEIGHT, TILE), tl.float64)
        zy_sum = tl.zeros((HEIGHT, TILE), tl.float64)
        y_sum = tl.zeros((HEIGHT, 1 if FOLD == 1 else TILE), tl.float64)
        yy_sum = tl.zeros((HEIGHT, 1 if FOLD == 1 else TILE), tl.float64)
        for step in range(STEPS):
            rows = first + step * (HEIGHT * FOLD) + offsets
            valid = (rows < n) & (a_columns < COLUMNS)
            raw = _load(x, x_down, x_across, y, y_down, y_across, rows, a_columns, valid, FEATURES, COLUMNS > FEATURES)
            a = tl.where(valid, raw - a_shift, 0.0)
            if DIAGONAL:
                b = a
                # Unfolded, it is one value a row, broadcast across the tile.
                y_rows = first + step * HEIGHT + tl.arange(0, HEIGHT)[:, None] if FOLD == 1 else rows
                y_raw = tl.load(last + y_rows * y_down, y_rows < n, 0).to(tl.float64)
                response = tl.where(y_rows < n, y_raw - y_shift, 0.0)
                z_sum += a
                zy_sum += a * response
                y_sum += response
                yy_sum += response * response
                bits = raw.to(tl.int64, bitcast=True) + tl.where(a_columns == 0, y_raw.to(tl.int64, bitcast=True), 0)
                plain += bits
                weighted += bits * (2 * rows + 1)
            else:
                inside = (rows < n) & (b_columns < COLUMNS)
                b = _load(
                    x, x_down, x_across, y, y_down, y_across, rows, b_columns, inside, FEATURES, COLUMNS > FEATURES
                )
                b = tl.where(inside, b - b_shift, 0.0)
            if TILE == 1:
                products += a * b
            else:
                products = tl.dot(tl.trans(a), b, products, out_dtype=tl.float64)
        if TILE == 1:
            high, low = _bank(high, low, tl.sum(products, 0)[None, :])
        else:
            high, low = _bank(high, low, products)
        if DIAGONAL:
            of_z = tl.where(side == 0, tl.sum(z_sum, 0)[None, :], tl.sum(zy_sum, 0)[None, :])
            of_y = tl.where(side == 2, tl.sum(y_sum, 0)[None, :], tl.sum(yy_sum, 0)[None, :])
            side_high, side_low = _bank(side_high, side_low, tl.where(side < 2, of_z, of_y))

    square, sides = mine + lane[:, None] * TILE + lane[None, :], mine + (TILE + side) * TILE + lane[None, :]
    tl.store(square, high)
    tl.store(square + HALF, low)
    tl.store(sides, side_high)
    tl.store(sides + HALF, side_low)
    if DIAGONAL:
        tl.store(checksums + 2 * slot, tl.sum(plain))
        tl.store(checksums + 2 * slot + 1, tl.sum(weighted))


@triton.jit
def combine(totals, out, programs, HALF: tl.constexpr, GROUP: tl.constexpr, SPAN: tl.constexpr):
    """Add the programs' totals for SPAN entries of one tile: GROUP programs at a time, and then those GROUP sums."""
    tile, tiles = tl.program_id(0), tl.num_programs(0)
    entries = tl.program_id(1) * SPAN + tl.arange(0, SPAN)
    group = tl.arange(0, GROUP)[:, None]
    high = tl.zeros((GROUP, SPAN), tl.float64)
    low = tl.zeros((GROUP, SPAN), tl.float64)
    for first in range(0, programs, GROUP):
        valid = (first + group < programs) & (entries[None, :] < HALF)
        pointers = totals + ((first + group) * tiles + tile).to(tl.int64) * (2 * HALF) + entries[None, :]
        high, low = _bank(high, low + tl.load(pointers + HALF, valid, 0.0), tl.load(pointers, valid, 0.0))
    # Rounded to the last place of a number far above their sum, the high halves add exactly in any order.
    large = 4 * tl.sum(tl.abs(high), 0)[None, :]
    large = (large.to(tl.int64, bitcast=True) >> 52 << 52).to(tl.float64, bitcast=True) * 3
    rounded = (high + large) - large
    pointers = out + tile * (2 * HALF) + entries
    tl.store(pointers, tl.sum(rounded, 0), entries < HALF)
    tl.store(pointers + HALF, tl.sum((high - rounded) + low, 0), entries < HALF)
