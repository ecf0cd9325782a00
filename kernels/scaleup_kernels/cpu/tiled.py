"""The fast and the precise pass over any number of columns: register tiles over a panel.

A tile is a few columns against LANES columns. Each pair has a vector of running sums along the rows; when the panel
ends, the lanes are added and join the double-double totals in the lower triangle.

The precise tile gets every product and sum exactly, by `doubledouble.add_product`. Its running sum starts at 3 |a| |b|,
the norms taken over the panel, and by Cauchy-Schwarz then stays between two and four times |a| |b|.
"""

from functools import cache

from scaleup_kernels import doubledouble
from scaleup_kernels.cpu import dither, parts
from scaleup_kernels.cpu.panel import ROWS, Panel
from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable, lane_sums
from scaleup_kernels.sums import PairMatrix, note_block

#: 3 x LANES accumulators and their operands fill the register file, on AVX-512 and on AVX2 alike.
_FAST_HEIGHT = 3
#: The columns whose panel stays in the second-level cache while the others pass by. A multiple of 3 and of LANES.
_BAND = 192
#: The columns of the next panel that a tile prefetches.
_STREAMS = 2


@cache
def kernel(kinds: tuple[int, ...], variant: Variant) -> Kernel:
    signature = "(i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, :, :, ::1], i8, f8[::1], f8[:, :, ::1])"
    return generated(_tiled, signature, kinds, variant)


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
    memory: Memory,
    extents: Memory,
) -> None:
    """The precise kernel leaves each part's largest |z| in extents[part, 0], and keeps norms in extents[part, 1]."""
    panel = Panel(code, kinds, table, frame, size, memory, variant)
    precise = variant.is_precise
    height = 1 if precise else _FAST_HEIGHT
    # Bursts of prefetches stall, so this many tiles share a column's, which spreads them over the panel's whole time.
    pace = ((size + 2 * LANES) * _STREAMS // (2 * LANES * height)).max(1)
    with parts.claim(code, shared, rows, part_rows) as (part, start, stop), panel.each(start, stop, shared) as count:
        total, tiles_done = PairMatrix(out.row(part)), Variable(code.constant(0))
        peaks, norms = extents.row(part).row(0), extents.row(part).row(1)
        if precise:
            _measure(code, panel, count, size, peaks, norms)
        undo = dither.divisor(code, panel.factor * panel.factor)
        with code.loop(0, size, _BAND) as band:
            end = size.min(band + _BAND)
            # Before the last band, tiles start at multiples of their height, so that none reaches into the next. What
            # they add above the diagonal is never read.
            grid = (end < size).select(code.constant(height), 1)
            with code.loop(0, end, LANES) as j, code.loop(band.max(j - j % grid), end, height) as i:
                ahead = [panel.upcoming(1 + tiles_done.value // pace * _STREAMS + k) for k in range(_STREAMS)]
                ahead = [
                    (at + step * (tiles_done.value % pace * (ROWS // LANES)) // pace, step // pace)
                    for at, step in ahead
                ]
                tiles_done.value += 1
                for k in range(height):
                    for half in (total.high, total.low):
                        (half.row(i + k) + j).prefetch()
                tile = _PreciseTile(code, norms, i, j) if precise else _FastTile(code, undo)
                with code.loop(0, count, LANES) as row:
                    for address, step in ahead:
                        Memory.at(address + step * (row // LANES), F64).prefetch()
                    left = [panel.column(i + k).vector(row) for k in range(height)]
                    for lane in range(LANES):
                        tile.add(lane, left, panel.column(j + lane).vector(row))
                for k, term in enumerate(tile.totals()):
                    summed = doubledouble.accumulate(total.vector(i + k, j), term)
                    total[i + k, j] = doubledouble.two_sum(*summed) if precise else summed
        if not precise:
            note_block(code, out.row(part), size)
    panel.report_checksum(shared)


class _FastTile:
    def __init__(self, code: Code, undo: dither.Divisor) -> None:
        self._undo = undo
        self._sums = [[Variable(code.zeros()) for _ in range(LANES)] for _ in range(_FAST_HEIGHT)]

    def add(self, lane: int, left: list[Value], right: Value) -> None:
        for a, sums in zip(left, self._sums, strict=True):
            sums[lane].value = a.fma(right, sums[lane].value)

    def totals(self) -> list[Pair[Value]]:
        return [self._undo.dividing(lane_sums([running.value for running in sums])) for sums in self._sums]


class _PreciseTile:
    def __init__(self, code: Code, norms: Memory, i: Value, j: Value) -> None:
        self._offsets = [(norms[i] * 3.0 * norms[j + lane]).broadcast() for lane in range(LANES)]
        self._high = [Variable(offset) for offset in self._offsets]
        self._low = [Variable(code.zeros()) for _ in range(LANES)]

    def add(self, lane: int, left: list[Value], right: Value) -> None:
        high, low = self._high[lane], self._low[lane]
        high.value, low.value = doubledouble.add_product((high.value, low.value), left[0], right)

    def totals(self) -> list[Pair[Value]]:
        # The high parts are multiples of one unit and sum to at most |a| |b|, so adding them is exact too.
        high = [running.value - offset for running, offset in zip(self._high, self._offsets, strict=True)]
        return [(lane_sums(high), lane_sums([running.value for running in self._low]))]


def _measure(code: Code, panel: Panel, count: Value, size: Value, peaks: Memory, norms: Memory) -> None:
    with code.loop(0, size) as column:
        squares, peak = Variable(code.zeros()), Variable(code.zeros())
        with code.loop(0, count, LANES) as row:
            z = panel.column(column).vector(row)
            squares.value += z * z
            peak.value = peak.value.max(abs(z))
        norms[column] = squares.value.reduce().sqrt() * (1 + 2.0**-30)  # rounded up, so that it is a bound
        peaks[column] = peaks[column].max(peak.value.reduce(Value.max))
