"""A cache-sized buffer of rows, converted, scaled and shifted, with each column contiguous.

Only this step knows the input's types and order; the kernels that follow it read aligned float64 vectors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats
from scaleup_kernels.cpu import dither, parts, team, weights
from scaleup_kernels.cpu.layout import BY_ROW, Group, each_group, group_from_the_end
from scaleup_kernels.cpu.variant import PRECISE, Variant
from scaleup_kernels.frame import FrameMemory
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Operand, Value, Variable

ROWS = 256
#: One cache line more than a power of two, so that columns fall in different cache sets.
_STRIDE = ROWS + 8
#: Kernels read and write whole tiles, which may end this many columns past the last.
_SPARE = 8
#: Sums that run side by side, so that none waits for another.
_SCALED_VECTORS = 4


def allocate(size: int, threads: int) -> Floats:
    """Each thread's memory for a panel of `size` columns."""
    return team.scratch_for(threads, ((size + _SPARE) * (_STRIDE + 2) + 8,))


class Panel:
    def __init__(
        self,
        code: Code,
        kinds: tuple[int, ...],
        table: Memory,
        frame: Memory,
        size: Value,
        memory: Memory,
        variant: Variant = PRECISE,
    ) -> None:
        self._code, self._kinds, self._table, self._size = code, kinds, table, size
        self._frame, self._variant = FrameMemory(frame), variant
        #: What the rows that are in the panel have been multiplied by.
        self.factor = code.constant(1.0)
        #: For each row: its residual so far, as a pair; and its multiplier, which a NaN in it turns to zero.
        self._residual_high, self._residual_low = code.stack(F64, ROWS), code.stack(F64, ROWS)
        self._multiplier = code.stack(F64, ROWS)
        #: Each row's weight, if there are any. The precise pass leaves it to its tiles to apply them.
        self.weights = code.stack(F64, ROWS)
        self._applies_roots = variant.is_weighted and not variant.is_precise
        self._values = Memory.at((memory.address + 63) & -64, F64)
        #: For each column, the address and the bytes per step at which to prefetch its share of the next panel.
        self._upcoming = Memory.at(self.column(size + _SPARE).address, I64)
        self._row_bits = code.stack(I64, ROWS)
        self._plain, self._weighted = Variable(code.zeros(I64)), Variable(code.zeros(I64))
        with code.loop(size * _STRIDE, (size + _SPARE) * _STRIDE, LANES) as i:
            self._values[i] = code.zeros()
        self._upcoming[0], self._upcoming[1] = self._values.address, 0

    def column(self, index: Operand) -> Memory:
        return self._values + self._code.constant(index) * _STRIDE

    def upcoming(self, index: Value) -> tuple[Value, Value]:
        """Where to prefetch for this column; somewhere harmless for an index past the last."""
        entry = self._upcoming + (index < self._size).select(index, 0) * 2
        return entry[0], entry[1]

    def prefetch(self, i: Value, vectors: int) -> None:
        """The next panel's share that goes with these vectors of rows."""
        with self._code.loop(1, self._size) as column:
            address, step = self.upcoming(column)
            for vector in range(vectors):
                Memory.at(address + step * (i // LANES + vector), F64).prefetch()

    @contextmanager
    def each(self, start: Value, stop: Value, shared: Memory) -> Iterator[Value]:
        """A loop that fills the panel with the next rows and gives their count. Zeros complete the last vector."""
        code = self._code
        with code.loop(start, stop, ROWS) as first, code.when(parts.goes_on(shared)):
            count = (stop - first).min(ROWS)
            if not self._variant.is_precise:
                self.factor = dither.factor_for(first)
            if self._variant.is_weighted:
                group_from_the_end(code, self._table, self._kinds, lambda group: self._weigh(group, first, count))
            with code.loop(0, count, LANES) as i:
                self._begin_rows(i, count)
            fill = partial(self._fill, first=first, count=count)
            each_group(code, self._table, self._kinds, fill, but_last=self._variant.is_weighted)
            with code.loop(0, count, LANES) as i:
                numbers = code.lane_numbers() + i
                self._finish_rows(i)
                self._plain.value += self._row_bits.vector(i)
                self._weighted.value += self._row_bits.vector(i) * ((numbers + first) * 2 + 1)
            if self._variant.skips_missing:
                self._clear_missing(count)
            if self._variant.weighs_by_plane:
                self._scale_by_the_plane(count)
            yield count

    def report_checksum(self, shared: Memory) -> None:
        parts.add_to_checksum(shared, self._plain.value.reduce(), self._weighted.value.reduce())

    def count_weights(self, count: Value, part: Memory) -> None:
        counting = weights.Counting(self._code)
        with self._code.loop(0, count, LANES) as i:
            weight = self.weights.vector(i)
            root = self._multiplier.vector(i) if self._applies_roots else weight.sqrt()
            counting.add(root, weight.equals(0.0) & (self._code.lane_numbers() + i < count))
        counting.report(part, self._size)

    def _weigh(self, group: Group, first: Value, count: Value) -> None:
        whole = count & -LANES
        with self._code.loop(0, whole, LANES) as i:
            self.weights[i] = group.column(first + i, 0)
            group.memory(first + i + ROWS, 0).prefetch()
        with self._code.when(whole < count):
            self.weights[whole] = self._code.zeros()
        with self._code.loop(whole, count) as i:
            self.weights[i] = group.scalar(first + i, 0)

    def _begin_rows(self, i: Value, count: Value) -> None:
        self._row_bits[i] = self._code.zeros(I64)
        self._multiplier[i] = (self._code.lane_numbers() + i < count).cast("uitofp", F64)
        if self._applies_roots:
            weight = self.weights.vector(i)
            if self._variant.skips_missing:
                weight = weight.equals(weight).select(weight, 0.0)
            self._multiplier[i] = weight.sqrt()
        if self._variant.has_plane:
            high, low = doubledouble.two_sum(self._frame.plane_offset, self._frame.plane[0])
            self._residual_high[i], self._residual_low[i] = high.broadcast(), low.broadcast()

    def _finish_rows(self, i: Value) -> None:
        ones = self._values[i] = self._multiplier.vector(i) * self.factor
        if self._variant.has_plane:
            residual = (self._residual_high.vector(i) - self._frame.plane_offset) + self._residual_low.vector(i)
            self.column(self._size - 1)[i] = residual * ones

    def _scale_by_the_plane(self, count: Value) -> None:
        code = self._code
        with code.loop(0, count, _SCALED_VECTORS * LANES) as i:
            totals = {i + vector * LANES: Variable(code.zeros()) for vector in range(_SCALED_VECTORS)}
            with code.loop(0, self._size) as column:
                for place, total in totals.items():
                    total.value = self.column(column).vector(place).fma(self._frame.plane[column], total.value)
            roots = {place: total.value / self.factor for place, total in totals.items()}
            with code.loop(0, self._size) as column:
                for place, root in roots.items():
                    self.column(column)[place] = self.column(column).vector(place) * root

    def _clear_missing(self, count: Value) -> None:
        with self._code.loop(0, count, LANES) as i:
            is_whole = self._multiplier.vector(i) > 0.0
            with self._code.when(is_whole.cast("uitofp", F64).reduce() < float(LANES)):
                with self._code.loop(1, self._size) as column:
                    self.column(column)[i] = is_whole.select(self.column(column).vector(i), 0.0)

    def _fill(self, group: Group, first: Value, count: Value) -> None:
        code, whole, bits = self._code, count & -LANES, self._row_bits
        if group.order == BY_ROW:
            with code.loop(0, whole, LANES) as i:
                row_bits = Variable(bits.vector(i))
                with code.loop(0, group.width, LANES) as column:
                    # Columns past the group's last are overwritten by the next group, or spare.
                    for lane, x in enumerate(group.square(first + i, column, group.width)):
                        self._store(group.first + column + lane, i, x)
                        row_bits.value += x.bits()
                bits[i] = row_bits.value
        with code.loop(0, group.width) as column:
            index = group.first + column
            if group.order != BY_ROW:
                with code.loop(0, whole, LANES) as i:
                    x = group.column(first + i, column)
                    self._store(index, i, x)
                    bits[i] = bits.vector(i) + x.bits()
            self.column(index)[whole] = code.zeros()
            with code.loop(whole, count) as i:
                x = group.scalar(first + i, column)
                self._store(index, i, x)
                bits[i] += x.bits()
            if group.order == BY_ROW:
                step = LANES * group.dtype.itemsize
                ahead = group.memory(first + ROWS, 0).address + column * (ROWS // LANES * step)
                self._upcoming[index * 2], self._upcoming[index * 2 + 1] = ahead, step
            else:
                ahead = group.memory(first + ROWS, column).address
                self._upcoming[index * 2], self._upcoming[index * 2 + 1] = ahead, group.down * LANES

    def _store(self, column: Value, row: Value, x: Value) -> None:
        def of_rows(memory: Memory) -> Value:
            return memory.vector(row) if x.is_vector else memory[row]

        scale = self._frame.scale[column] if self._variant.is_precise else self.factor
        z = x.fma(scale, self._frame.shift[column] * -self.factor)
        self.column(column)[row] = z * of_rows(self._multiplier) if self._applies_roots else z
        if self._variant.has_plane:
            total = of_rows(self._residual_high), of_rows(self._residual_low)
            total = doubledouble.add_product(total, x, self._frame.plane[column])
            self._residual_high[row], self._residual_low[row] = total
        if self._variant.skips_missing:
            self._multiplier[row] = x.equals(x).select(of_rows(self._multiplier), 0.0)
