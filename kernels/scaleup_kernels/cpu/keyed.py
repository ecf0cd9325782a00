"""Sums for each value of a key, exact to about 30 digits, and the ways to combine them.

They are those of `sums.py`, with a shift for each key. Only the first `head` rows of the upper triangle are kept,
packed one after another: all of them, or one, which is the total weight and the columns' sums.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats
from scaleup_kernels.cpu.parts import SHARED_FROM_CYCLES
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.folding import fold
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.pairs import PairVector
from scaleup_kernels.simd import F64, LANES, Code, Memory, Operand, Value
from scaleup_kernels.sums import PRECISE_ERROR, Sums, padded

MOST_IN_TABLES = 128 << 20


def record_length(size: int, head: int) -> int:
    """Of each half, with room for a whole vector at the start of each row, and for one more entry."""
    if head == 1:
        return (size // LANES + 1) * LANES
    return head * size - head * (head - 1) // 2 + LANES


def record_bytes(size: int, head: int) -> int:
    return 8 * (1 + size + 2 * record_length(size, head))


class Sharing(NamedTuple):
    """A thread's job is the rows of one table, and one stripe of the keys."""

    tables: int
    stripes: int
    part_rows: int

    @staticmethod
    def of(rows: int, columns: int, table_bytes: int, cycles: float, threads: int) -> "Sharing":
        threads = max(1, min(threads, int(cycles // SHARED_FROM_CYCLES)))
        tables = threads if table_bytes * threads < min(MOST_IN_TABLES, 4 * rows * columns) else 1
        return Sharing(tables, threads // tables, -(-rows // tables))

    @property
    def jobs(self) -> int:
        return self.tables * self.stripes


def larger_magnitude(peak: Value, value: Value) -> Value:
    """In generated code. Compared as integers, a NaN is the largest of all."""
    return peak.bits().max(abs(value).bits()).cast("bitcast", F64)


@dataclass(frozen=True)
class KeyedSums:
    head: int
    #: The first axis of these three is the key. Rows of weight zero do not count.
    counts: Floats
    shifts: Floats
    #: Shape (keys, 2, record length): the high and the low halves.
    pairs: Floats
    #: Each column's largest magnitude, over all keys.
    peaks: Floats

    @property
    def size(self) -> int:
        return int(self.shifts.shape[1])

    def merged(self, later: "KeyedSums") -> "KeyedSums":
        peaks = np.maximum(self.peaks, later.peaks)
        total = KeyedSums(self.head, self.counts.copy(), self.shifts.copy(), self.pairs.copy(), peaks)
        total.take_in(later)
        return total

    def take_in(self, other: "KeyedSums", keeps_shifts: bool = False) -> None:
        """Add the other's sums, in place. A key that is new here brings its own shift, unless these are to be kept."""
        arrays = self.counts, self.shifts, self.pairs, other.counts, other.shifts, other.pairs
        signature = "f8[::1], f8[:, ::1], f8[:, :, ::1]"
        kernel = _kernel(_take_in, f"({signature}, {signature}, f8[:, ::1], i8, i8)")
        kernel((*arrays, np.zeros((2, self.size + LANES)), self.head, keeps_shifts))

    def about(self, shift: Floats) -> "KeyedSums":
        """With one shift for all keys."""
        shifts = np.tile(shift[: self.size], (len(self.counts), 1))
        moved = replace(self, counts=np.zeros(self.counts.shape), shifts=shifts, pairs=np.zeros(self.pairs.shape))
        moved.take_in(self, keeps_shifts=True)
        return moved

    def means(self) -> Floats:
        """Shape (keys, 2, size), as double-doubles. Zero for a key that has no rows."""
        means = np.zeros((len(self.counts), 2, self.size))
        _kernel(_means, "(f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1])")((self.shifts, self.pairs, means))
        return means

    def of_key(self, key: int) -> Sums:
        """From a whole triangle."""
        size, side = self.size, padded(self.size)
        rows, columns = np.triu_indices(size)
        parts, shift = np.zeros((1, 2, side, side)), np.zeros(side)
        parts[0][:, columns, rows] = self.pairs[key, :, : len(rows)]
        shift[:size] = self.shifts[key]
        gram, scales = fold(parts, size)
        return Sums(int(self.counts[key]), size, gram, shift, scales, None, PRECISE_ERROR, None, "keyed")


class Record:
    """Generated code's view of one key's sums."""

    def __init__(self, code: Code, pairs: Memory, size: Value) -> None:
        self._code, self._entries, self._size = code, PairVector(pairs), size

    def _place(self, row: Operand, column: Operand) -> Value:
        row = self._code.constant(row)
        return row * self._size - row * (row + 1) // 2 + column

    def vector(self, row: Operand, column: Value) -> Pair[Value]:
        """Lanes past the row's end hold other entries."""
        return self._entries.vector(self._place(row, column))

    def add(self, row: Value, column: Value, term: Pair[Value]) -> None:
        """The term must be zero past the row's end."""
        self._entries[self._place(row, column)] = doubledouble.add(self.vector(row, column), term)

    def moved(self, change: PairVector, row: Value, column: Value) -> Pair[Value]:
        """A vector as it would be for z + change, and zero past the row's end. The ones have no change."""
        moved_sum = doubledouble.add(self._entries[row], doubledouble.product(change[row], self._entries[0]))
        term = doubledouble.add(self.vector(row, column), doubledouble.product(self.vector(0, column), change[row]))
        high, low = doubledouble.add(term, doubledouble.product(change.vector(column), moved_sum))
        inside = self._code.lane_numbers() + column < self._size
        return inside.select(high, 0.0), inside.select(low, 0.0)


def _take_in(
    code: Code,
    counts: Memory,
    shifts: Memory,
    pairs: Memory,
    other_counts: Memory,
    other_shifts: Memory,
    other_pairs: Memory,
    scratch: Memory,
    head: Value,
    keeps_shifts: Value,
) -> None:
    size, change = shifts.shape[1], PairVector(scratch)
    with code.loop(0, counts.shape[0]) as key, code.when(other_counts[key] > 0.0):
        shift, other_shift = shifts.row(key), other_shifts.row(key)
        is_new = counts[key].equals(0.0) & keeps_shifts.equals(0)
        counts[key] += other_counts[key]
        with code.loop(1, size) as column:
            shift[column] = is_new.select(other_shift[column], shift[column])
            change[column] = doubledouble.two_sum(other_shift[column], -shift[column])
        record, other = Record(code, pairs.row(key), size), Record(code, other_pairs.row(key), size)
        with code.loop(0, head) as row, code.loop(row, size, LANES) as column:
            record.add(row, column, other.moved(change, row, column))


def _means(code: Code, shifts: Memory, pairs: Memory, out: Memory) -> None:
    with code.loop(0, shifts.shape[0]) as key:
        sums, means = PairVector(pairs.row(key)), PairVector(out.row(key))
        with code.when(sums.high[0] > 0.0):
            reciprocal = doubledouble.divide(code.constant(1.0).as_pair(), sums[0])
            with code.loop(1, shifts.shape[1]) as column:
                distance = doubledouble.product(sums[column], reciprocal)
                means[column] = doubledouble.add(distance, shifts.row(key)[column].as_pair())


@cache
def _kernel(emit: Callable[..., None], signature: str) -> Kernel:
    return generated(emit, signature)
