"""The fast and the precise pass over any number of columns: register tiles over a panel.

A tile is a few columns against LANES columns. Each pair has a vector of running sums along the rows; when the panel
ends, the lanes are added and join the double-double totals in the lower triangle.

The precise tile gets every product and sum exactly, by `doubledouble.add_product`. Its running sum starts at 3 |a| |b|,
the norms taken over the panel, and by Cauchy-Schwarz then stays between two and four times |a| |b|.
"""

from functools import cache
from typing import TypeAlias

from scaleup_kernels import doubledouble
from scaleup_kernels.cpu import dither, parts, team
from scaleup_kernels.cpu.panel import ROWS, Panel
from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.folding import clear_part, note_block
from scaleup_kernels.jit import Kernel
from scaleup_kernels.pairs import PairMatrix
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable, lane_sums

#: 3 x LANES accumulators and their operands fill the register file, on AVX-512 and on AVX2 alike.
_FAST_HEIGHT = 3
#: The columns whose panel stays in the second-level cache while the others pass by. A multiple of 3 and of LANES.
_BAND = 192
#: The columns of the next panel that a tile prefetches.
_STREAMS = 2
#: A head is whole tiles, both ways.
HEAD_STEP = _FAST_HEIGHT * LANES


@cache
def kernel(kinds: tuple[int, ...], variant: Variant) -> Kernel:
    signature = "i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, :, :, ::1], i8, i8, i8, f8[:, :, ::1], f8[::1]"
    return team.kernel(_tiled, signature, kinds, variant, scratch=1)


def _tiled(
    code: Code,
    kinds: tuple[int, ...],
    variant: Variant,
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    out: Memory,
    size: Value,
    head: Value,
    wanted: Value,
    extents: Memory,
    memory: Memory,
) -> None:
    """Of the `head`, only the `wanted` rows are filled beyond it.

    The precise kernel leaves each part's largest |z| in extents[part, 0], and keeps norms in extents[part, 1].
    """
    panel = Panel(code, kinds, table, frame, size, memory, variant)
    precise = variant.is_precise
    height = 1 if precise else _FAST_HEIGHT
    weights = panel.weights if variant.is_weighted else None
    # Bursts of prefetches stall, so this many tiles share a column's, which spreads them over the panel's whole time.
    pace = ((wanted + 2 * LANES) * _STREAMS // (2 * LANES * height)).max(1)

    def add_panel(part: Value, count: Value) -> None:
        total, tiles_done = PairMatrix(out.row(part)), Variable(code.constant(0))
        peaks, norms = extents.row(part).row(0), extents.row(part).row(1)
        if precise:
            _measure(code, panel, count, size, peaks, norms, variant.is_weighted)
        if variant.is_weighted:
            panel.count_weights(count, out.row(part))
        undo = dither.divisor(code, panel.factor * panel.factor)

        def add_tile(i: Value, j: Value) -> None:
            ahead = _share_of_the_next_panel(panel, tiles_done.value, pace)
            tiles_done.value += 1
            for k in range(height):
                for half in (total.high, total.low):
                    (half.row(i + k) + j).prefetch()
            tile = new_tile([norms[i] * norms[j + lane] for lane in range(LANES) if precise], height)
            with code.loop(0, count, LANES) as row:
                for address, step in ahead:
                    Memory.at(address + step * (row // LANES), F64).prefetch()
                left = tile.left([panel.column(i + k).vector(row) for k in range(height)], row)
                for lane in range(LANES):
                    tile.add(lane, left, panel.column(j + lane).vector(row))
            bank(tile, i, j)

        def add_squares(j: Value) -> None:
            tile = new_tile([norms[j + lane] * norms[j + lane] for lane in range(LANES) if precise], 1)
            with code.loop(0, count, LANES) as row:
                for lane in range(LANES):
                    z = panel.column(j + lane).vector(row)
                    tile.add(lane, tile.left([z], row), z)
            bank(tile, head, j)

        def new_tile(bounds: list[Value], height: int) -> _Tile:
            return _PreciseTile(code, bounds, weights) if precise else _FastTile(code, undo, height)

        def bank(tile: _Tile, i: Value, j: Value) -> None:
            for k, term in enumerate(tile.totals()):
                summed = doubledouble.accumulate(total.vector(i + k, j), term)
                total[i + k, j] = doubledouble.two_sum(*summed) if precise else summed

        with code.loop(0, head, _BAND) as band:
            end = head.min(band + _BAND)
            # Before the last band, tiles start at multiples of their height, so that none reaches into the next. What
            # they add above the diagonal is never read.
            grid = (end < size).select(code.constant(height), 1)
            # The columns beyond the head come after the band's own part of the lower triangle.
            beside = (size - head) + end
            with code.loop(0, beside, LANES) as place:
                j = (place < end).select(place, place - end + head)
                top = (place < end).select(band.max(j - j % grid), band)
                with code.loop(top, (place < end).select(end, end.min(wanted)), height) as i:
                    add_tile(i, j)
        with code.loop(head, size, LANES) as j:
            add_squares(j)
        if not precise:
            note_block(code, out.row(part), size, head)

    with parts.claim(code, shared, rows, part_rows) as (part, start, stop):
        clear_part(code, out, part)
        with panel.each(start, stop, shared) as count:
            add_panel(part, count)
    panel.report_checksum(shared)


def _share_of_the_next_panel(panel: Panel, tiles_done: Value, pace: Value) -> list[tuple[Value, Value]]:
    """For each stream, where a tile starts to prefetch, and the bytes for each step."""
    columns = [panel.upcoming(1 + tiles_done // pace * _STREAMS + stream) for stream in range(_STREAMS)]
    steps_done = tiles_done % pace * (ROWS // LANES)
    return [(address + step * steps_done // pace, step // pace) for address, step in columns]


class _FastTile:
    def __init__(self, code: Code, undo: dither.Divisor, height: int) -> None:
        self._undo = undo
        self._sums = [[Variable(code.zeros()) for _ in range(LANES)] for _ in range(height)]

    def left(self, columns: list[Value], _row: Value) -> list[Value]:
        return columns

    def add(self, lane: int, left: list[Value], right: Value) -> None:
        for a, sums in zip(left, self._sums, strict=True):
            sums[lane].value = a.fma(right, sums[lane].value)

    def totals(self) -> list[Pair[Value]]:
        return [self._undo.dividing(lane_sums([running.value for running in sums])) for sums in self._sums]


class _PreciseTile:
    def __init__(self, code: Code, bounds: list[Value], weights: Memory | None) -> None:
        """`bounds` has |a| |b| for each lane."""
        self._weights = weights
        self._offsets = [(bound * 3.0).broadcast() for bound in bounds]
        self._high = [Variable(offset) for offset in self._offsets]
        self._low = [Variable(code.zeros()) for _ in range(LANES)]

    def left(self, columns: list[Value], row: Value) -> list[Value]:
        """Its one column; or that times the weights, as a high and a low part."""
        if self._weights is None:
            return columns
        weight = self._weights.vector(row)
        rounded = columns[0] * weight
        return [rounded, columns[0].fma(weight, -rounded)]

    def add(self, lane: int, left: list[Value], right: Value) -> None:
        high, low = self._high[lane], self._low[lane]
        high.value, low.value = doubledouble.add_product((high.value, low.value), left[0], right)
        for rest in left[1:]:
            low.value = rest.fma(right, low.value)

    def totals(self) -> list[Pair[Value]]:
        # The high parts are multiples of one unit and sum to at most |a| |b|, so adding them is exact too.
        high = [running.value - offset for running, offset in zip(self._high, self._offsets, strict=True)]
        return [(lane_sums(high), lane_sums([running.value for running in self._low]))]


_Tile: TypeAlias = _FastTile | _PreciseTile


def _measure(
    code: Code, panel: Panel, count: Value, size: Value, peaks: Memory, norms: Memory, is_weighted: bool
) -> None:
    with code.loop(0, size) as column:
        squares, peak = Variable(code.zeros()), Variable(code.zeros())
        with code.loop(0, count, LANES) as row:
            z = panel.column(column).vector(row)
            squares.value += z * z * panel.weights.vector(row) if is_weighted else z * z
            peak.value = peak.value.max(abs(z))
        norms[column] = squares.value.reduce().sqrt() * (1 + 2.0**-30)  # rounded up, so that it is a bound
        peaks[column] = peaks[column].max(peak.value.reduce(Value.max))
