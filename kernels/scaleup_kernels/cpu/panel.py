"""A cache-sized buffer of rows, converted, scaled and shifted, with each column contiguous.

Only this step knows the input's types and order; the kernels that follow it read aligned float64 vectors.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from scaleup_kernels.block import Floats
from scaleup_kernels.cpu import parts
from scaleup_kernels.cpu.layout import BY_ROW, Group, each_group
from scaleup_kernels.frame import FrameMemory
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Operand, Value, Variable

ROWS = 256
#: One cache line more than a power of two, so that columns fall in different cache sets.
_STRIDE = ROWS + 8
#: Kernels read and write whole tiles, which may end this many columns past the last.
_SPARE = 8


def allocate(size: int) -> Floats:
    """One thread's memory for a panel of `size` columns."""
    return np.empty((size + _SPARE) * (_STRIDE + 2) + 8)


class Panel:
    def __init__(
        self, code: Code, kinds: tuple[int, ...], table: Memory, frame: Memory, size: Value, memory: Memory
    ) -> None:
        self._code, self._kinds, self._table, self._size = code, kinds, table, size
        self._frame = FrameMemory(frame)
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

    @contextmanager
    def each(self, start: Value, stop: Value, shared: Memory) -> Iterator[Value]:
        """A loop that fills the panel with the next rows and gives their count. Zeros complete the last vector."""
        code = self._code
        with code.loop(start, stop, ROWS) as first, code.when(parts.goes_on(shared)):
            count = (stop - first).min(ROWS)
            with code.loop(0, count, LANES) as i:
                self._row_bits[i] = code.zeros(I64)
            each_group(code, self._table, self._kinds, lambda group: self._fill(group, first, count))
            with code.loop(0, count, LANES) as i:
                numbers = code.lane_numbers() + i
                self._values[i] = (numbers < count).cast("uitofp", F64)
                self._plain.value += self._row_bits.vector(i)
                self._weighted.value += self._row_bits.vector(i) * ((numbers + first) * 2 + 1)
            yield count

    def report_checksum(self, shared: Memory) -> None:
        parts.add_to_checksum(shared, self._plain.value.reduce(), self._weighted.value.reduce())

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
        self.column(column)[row] = x.fma(self._frame.scale[column], -self._frame.shift[column])
