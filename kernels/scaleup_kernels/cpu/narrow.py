"""The fast pass over a few columns, specialised on the block's shape so that every pair of columns is one FMA a step.

A vector holds LANES consecutive rows of one column, and each pair of columns has a vector of running sums. While those
fit in registers, one sweep goes straight from memory into them. With more columns, the first sweep leaves the shifted
values in cache, and each later one takes a square of pairs. Every sweep prefetches a share of the next
rows, so memory never waits for arithmetic.
"""

from functools import cache, reduce

from scaleup_kernels import doubledouble
from scaleup_kernels.cpu import dither, parts, team, weights
from scaleup_kernels.cpu.layout import BY_COLUMN, BY_ROW, FIELDS, Group
from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.folding import clear_part, note_block
from scaleup_kernels.frame import FrameMemory
from scaleup_kernels.jit import Kernel
from scaleup_kernels.pairs import PairMatrix
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Value, Variable, lane_sums

#: Beyond this, the ones included, the tiled kernel is nearly as fast and needs no compilation for each shape.
MOST_COLUMNS = 34 if LANES == 8 else 26
#: The side of a square of accumulators that fits in the registers, with its operands.
_SQUARE = 5 if LANES == 8 else 3
#: Running sums move into double-double totals after this many rows, so the error does not grow with the row count.
_ROWS = 256
#: What loading and shifting a vector of one column costs, where an FMA costs half a cycle.
_LOAD_CYCLES = 1.8

_Pairs = list[tuple[int, int]]


@cache
def kernel(shapes: tuple[tuple[int, int], ...], variant: Variant) -> Kernel:
    """For arrays of these (kind, width)."""
    return team.kernel(_narrow, "i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, :, :, ::1]", shapes, variant)


def _sweeps(size: int) -> list[_Pairs]:
    """The pairs that each sweep accumulates. The first has the column sums, which are the pairs with the ones."""
    squares = [
        [(i, j) for i in range(top, min(top + _SQUARE, size)) for j in range(left, min(left + _SQUARE, i + 1))]
        for top in range(1, size, _SQUARE)
        for left in range(1, top + 1, _SQUARE)
    ]
    column_sums = [(i, 0) for i in range(1, size)]
    return [column_sums + squares[0]] if len(squares) == 1 else [column_sums, *squares]


def _narrow(
    code: Code,
    shapes: tuple[tuple[int, int], ...],
    variant: Variant,
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    out: Memory,
) -> None:
    builder = _Builder(code, shapes, variant, table, FrameMemory(frame))
    size = code.constant(builder.size)
    with parts.claim(code, shared, rows, part_rows) as (part, start, stop):
        clear_part(code, out, part)
        end_of_vectors = stop & -LANES
        checksum = _RunningChecksum(code)
        with code.loop(start, end_of_vectors, _ROWS) as first:
            builder.block(first, (end_of_vectors - first).min(_ROWS), out.row(part), checksum)
            note_block(code, out.row(part), size, head=size)
        checksum.report(shared, end_of_vectors)
        with code.loop(end_of_vectors, stop) as row:
            builder.single_row(row, out.row(part), shared)
        note_block(code, out.row(part), size, head=size)


class _RunningChecksum:
    """Fletcher's two running sums weigh each vector by its position without a multiplication."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._plain = Variable(code.zeros(I64))
        self._weighted = Variable(code.zeros(I64))

    def add(self, columns: list[Value]) -> None:
        self._plain.value += _bits_of_rows(columns)
        self._weighted.value += self._plain.value

    def report(self, shared: Memory, end: Value) -> None:
        """Those weights count vectors back from the `end`, and the checksum's count rows from the start."""
        past_the_end = self._code.lane_numbers() + end
        by_row = self._plain.value * (past_the_end * 2 + 1) - self._weighted.value * (2 * LANES)
        parts.add_to_checksum(shared, self._plain.value.reduce(), by_row.reduce())


class _Builder:
    """Writes the kernel's parts. Column 0 is the ones, which are never loaded."""

    def __init__(
        self, code: Code, shapes: tuple[tuple[int, int], ...], variant: Variant, table: Memory, frame: FrameMemory
    ) -> None:
        self._code, self._variant, self._frame = code, variant, frame
        self._arrays = [(Group.read(code, table + FIELDS * i, kind), width) for i, (kind, width) in enumerate(shapes)]
        self.size = 1 + sum(width for _, width in shapes) - variant.is_weighted
        self.sweeps = _sweeps(self.size)
        self._scales_rows = variant.is_weighted or variant.weighs_by_plane
        if self._scales_rows:
            self.sweeps[0].append((0, 0))
        #: The shifted values that the first sweep leaves for the others: a vector of each column in turn.
        self._kept = code.stack(F64, self.size * _ROWS)
        #: Minus each shift times the block's dither.
        self._offsets = code.stack(F64, self.size + LANES)

    def block(self, first: Value, count: Value, part: Memory, checksum: _RunningChecksum) -> None:
        """Add `count` rows from `first` on."""
        code, factor, total = self._code, dither.factor_for(first), PairMatrix(part)
        for column in range(0, self.size, LANES):
            self._offsets[column] = self._frame.shift.vector(column) * -factor
        undo = dither.divisor(code, factor * factor)
        present, counting = Variable(code.zeros()), weights.Counting(code)
        for sweep, pairs in enumerate(self.sweeps):
            sums = {pair: Variable(code.zeros()) for pair in pairs}
            with code.loop(0, count, LANES) as offset:
                self._prefetch_share(sweep, first, offset)
                kept = self._kept + offset * self.size
                if sweep == 0:
                    z = self._read(first + offset, factor, kept, checksum, counting)
                    present.value += z[0]
                    z[0] = z[0] * factor if self._scales_rows else factor
                else:
                    z = {j: kept.vector(j * LANES) for j in range(1, self.size)}
                for (i, j), running in sums.items():
                    running.value = z[i].fma(z[j], running.value)
            _bank(code, total, sums, undo)
        if self._variant.is_weighted:
            counting.report(part, code.constant(self.size))
        if self._scales_rows:
            return
        counted = present.value.reduce() if self._variant.skips_missing else count.cast("sitofp", F64)
        total[0, 0] = total.rounded(0, 0) + counted, 0.0

    def _read(
        self, row: Value, factor: Value, kept: Memory, checksum: _RunningChecksum, counting: weights.Counting
    ) -> dict[int, Value]:
        """A vector of each column from memory, shifted and dithered."""
        x = [vector for group, width in self._arrays for vector in _load(group, width, row)]
        shifted = [x[j - 1].fma(factor, self._offsets[j]) for j in range(1, self.size)]
        z = self._adjusted(x, shifted, factor)
        if self._variant.is_weighted:
            counting.add(z[0], x[-1].equals(0.0))
        else:
            checksum.add(x)
        if len(self.sweeps) > 1:
            for j in range(1, self.size):
                kept[j * LANES] = z[j]
        return dict(enumerate(z))

    def _adjusted(self, x: list[Value], shifted: list[Value], factor: Value) -> list[Value]:
        """The ones and the shifted values: with the residual in the last one's place, weighted, and zero if missing."""
        z = [self._code.constant(1.0), *shifted]
        if self._variant.has_plane:
            z[-1] = self._residual(x[: len(shifted)]) * factor
        if self._scales_rows:
            root = x[-1].sqrt() if self._variant.is_weighted else self._on_the_plane(shifted, factor)
            z = [root, *(value * root for value in z[1:])]
        if self._variant.skips_missing:
            twos = [x[j].is_ordered_with(x[min(j + 1, len(x) - 1)]) for j in range(0, len(x), 2)]
            is_whole = reduce(Value.__and__, twos)
            z = [is_whole.select(value.broadcast() if is_whole.is_vector else value, 0.0) for value in z]
        return z

    def _on_the_plane(self, shifted: list[Value], factor: Value) -> Value:
        total = shifted[0] * self._frame.plane[1]
        for j, value in enumerate(shifted[1:], 2):
            total = value.fma(self._frame.plane[j], total)
        return total.fma(self._code.constant(1.0) / factor, self._frame.plane[0])

    def _residual(self, x: list[Value]) -> Value:
        plane, offset = self._frame.plane, self._frame.plane_offset
        total = doubledouble.two_sum(offset, plane[0])
        for j, value in enumerate(x, 1):
            total = doubledouble.add_product(total, value, plane[j])
        return (total[0] - offset) + total[1]

    def _prefetch_share(self, sweep: int, first: Value, offset: Value) -> None:
        """Each sweep prefetches as much of the next rows as it takes of the time."""
        cycles = [_LOAD_CYCLES * self.size, *(len(pairs) / 2 for pairs in self.sweeps[1:])]
        share = sum(cycles[:sweep]) / sum(cycles), sum(cycles[: sweep + 1]) / sum(cycles)
        upcoming = first + (_ROWS if len(self.sweeps) > 1 else 2 * _ROWS)
        for index, (group, width) in enumerate(self._arrays):
            if width > 1:
                _prefetch(group, width, upcoming, offset, share)
            elif index % len(self.sweeps) == sweep:  # a lone column cannot be shared, so those take turns
                _prefetch(group, width, upcoming, offset, (0, 1))

    def single_row(self, row: Value, part: Memory, shared: Memory) -> None:
        """Add one of the last rows, which fill no vector."""
        code, total = self._code, PairMatrix(part)
        x = [group.scalar(row, column) for group, width in self._arrays for column in range(width)]
        bits = _bits_of_rows(x)
        parts.add_to_checksum(shared, bits, bits * (row * 2 + 1))
        z = self._kept
        shifted = [x[j - 1] - self._frame.shift[j] for j in range(1, self.size)]
        for column, value in enumerate(self._adjusted(x, shifted, code.constant(1.0))):
            z[column] = value
        with code.loop(0, self.size) as i, code.loop(0, i + 1) as j:
            total[i, j] = doubledouble.accumulate(total[i, j], (z[i] * z[j]).as_pair())
        if self._variant.is_weighted:
            counting, is_first = weights.Counting(code), code.lane_numbers().equals(0)
            counting.add(is_first.select(z[0].broadcast(), 0.0), is_first & x[-1].equals(0.0))
            counting.report(part, code.constant(self.size))


def _bits_of_rows(columns: list[Value]) -> Value:
    return sum((column.bits() for column in columns[1:]), columns[0].bits())


def _bank(code: Code, total: PairMatrix, sums: dict[tuple[int, int], Variable], undo: dither.Divisor) -> None:
    """Add running sums to the totals, a row of the square at a time."""
    for i in sorted({i for i, _ in sums}):
        columns = [j for row, j in sums if row == i]
        if len(columns) == 1:
            term = sums[i, columns[0]].value.reduce()
            total[i, columns[0]] = doubledouble.accumulate(total[i, columns[0]], undo.dividing(term))
        else:
            term = lane_sums([sums[i, j].value for j in columns] + [code.zeros()] * (LANES - len(columns)))
            total[i, columns[0]] = doubledouble.accumulate(total.vector(i, columns[0]), undo.dividing(term))


def _prefetch(group: Group, width: int, first: Value, offset: Value, share: tuple[float, float]) -> None:
    """One step's part of a share of the rows from `first` on. Memory serves lines fastest in order, evenly paced."""
    if group.order == BY_ROW:
        lines = -(-LANES * width * group.dtype.itemsize // 64)
        low, high = (round(edge * lines) for edge in share)
        start = group.memory(first, 0).address + (offset // LANES * (high - low) + low * _ROWS // LANES) * 64
        for line in range(high - low):
            Memory.at(start + line * 64, F64).prefetch(level=1)
    elif group.order == BY_COLUMN:
        low, high = (round(edge * width) for edge in share)
        for column in range(low, high):
            group.memory(first + offset, column).prefetch(level=1)


def _load(group: Group, width: int, row: Value) -> list[Value]:
    if group.order == BY_ROW:
        return [vector for column in range(0, width, LANES) for vector in group.square(row, column, width)][:width]
    return [group.column(row, column) for column in range(width)]
