"""The sums that a pass yields, and the exact ways to combine them.

Column 0 is a column of ones; the block's columns follow. Column j enters as z_j = x_j / 2**exponent_j - shift_j, and
`gram` holds every sum of z_i * z_j. Its first row is therefore the count and the column sums, and eliminating that row
centres the rest. The shift lies near the column's mean, so that centring cancels no digits.

Products between responses are never needed. With many, a pass keeps only the matrix's *head*: its first rows, and under
those one row with the remaining columns' sums of squares.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import isfinite
from typing import TypeAlias

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import LANES, Code, Memory, Operand, Value, Variable

FAST_ERROR, PRECISE_ERROR = 2.0**-52, 2.0**-98
#: Zero rows and columns after the last, so that a whole tile or vector can always be written, and the solver has room.
_PADDING = 16
#: The sum of the values' float64 bits, plain and with row i weighted by 2i + 1, modulo 2**64. It tells a later pass
#: whether it sees the same rows in the same order, however either pass cut them up.
Checksum: TypeAlias = tuple[int, int]
#: The rows of `Sums.scales`.
MASS, NOISE, PLANE = range(3)
#: Independent errors add in squares. The margin is for repeated values, whose errors within one block add up plainly.
_NOISE_MARGIN = 1.5
#: There are only so many dithers, so beyond this the errors no longer average out.
_MOST_AVERAGING = 1024.0
#: A start and a stop in generated code.
_Range: TypeAlias = tuple[Value, Value]


def padded(size: int) -> int:
    return (size + _PADDING + 7) // 8 * 8


@dataclass(slots=True)
class Sums:
    rows: int
    #: The number of columns, with the ones.
    size: int
    #: Shape (2, padded, padded): the high and the low halves of a symmetric matrix of double-doubles.
    gram: Floats
    shift: Floats
    #: `mass`, `noise`, and the weights of the `Plane` that the last column was summed about, or zeros.
    scales: Floats
    #: None, unless the data would overflow or underflow as it is.
    exponent: Integers | None
    #: The error of a sum, as a fraction of sqrt(noise_i * noise_j).
    error: float
    checksum: Checksum
    #: The kernel that ran.
    path: str
    #: How many rows the head has, or 0 if the matrix is whole.
    head: int = 0
    #: The rows with a NaN that the kernel passed over. The checksum covers them too.
    skipped: int = 0

    @property
    def mass(self) -> Floats:
        """Each column's sum of squares as it was accumulated."""
        return self.scales[MASS]  # type: ignore[no-any-return]

    @property
    def noise(self) -> Floats:
        """What rounding errors are proportional to: the mass, or less where they are known to average out."""
        return self.scales[NOISE]  # type: ignore[no-any-return]

    @property
    def is_finite(self) -> bool:
        return isfinite(self.scales.item(MASS, -1))

    def exponents(self) -> Integers:
        return np.zeros(len(self.shift), np.int64) if self.exponent is None else self.exponent

    def frame(self) -> Frame:
        """For a later pass to see the same z."""
        frame = Frame(len(self.shift))
        frame.shift[:] = self.shift
        frame.scale[:] = np.ldexp(1.0, -self.exponents())
        return frame

    def whole(self) -> "Sums":
        """With a square matrix. What the head lacks is zero."""
        if not self.head:
            return self
        head, rest = self.head, np.arange(self.head, self.size)
        gram = np.zeros((2, len(self.shift), len(self.shift)))
        gram[:, :head] = self.gram[:, :head]
        gram[:, head:, :head] = self.gram[:, :head, head:].transpose(0, 2, 1)
        gram[:, rest, rest] = self.gram[:, head, rest]
        return replace(self, gram=gram, head=0)

    def shifted(self, shift: Floats) -> "Sums":
        """The same sums about another origin."""
        gram = self.whole().gram if self.head else self.gram.copy()
        _kernel(_reshift)((gram, np.array(doubledouble.two_sum(self.shift, -shift)), self.size))
        return replace(self, gram=gram, shift=shift, head=0)

    def unshifted(self) -> "Sums":
        """The sums about the true origin, for a model that has no intercept to absorb a shift."""
        moved = self.shifted(np.zeros(len(self.shift)))
        moved.scales = self.scales.copy()
        moved.scales[MASS] = np.maximum(self.mass, moved.gram[0].diagonal())
        shift = self.shift.copy()
        if self.scales[PLANE].any():  # a residual was summed with no shift
            shift[self.size - 1] = 0
        moved.scales[NOISE] += shift * shift * self.noise[0]
        return moved

    def subtracted(self, column: int, weights: Floats) -> "Sums":
        """The sums as if z_column had been z_column - sum_j weights_j * z_j. `weights[column]` must be zero."""
        gram, pairs = self.whole().gram.copy(), np.zeros((2, len(self.shift)))
        pairs[0, : len(weights)] = weights
        _kernel(_subtract_column, "i8")((gram, pairs, self.size, column))
        return replace(self, gram=gram, head=0)

    def centred(self) -> tuple[Floats, Floats]:
        """The columns' means, and their sums of products about those, in scaled units and without the ones."""
        mean = self.shift + self.gram[0, 0] / self.rows
        mean[0] = 0
        gram = self.shifted(mean).gram[0, : self.size, : self.size]
        return mean[1 : self.size], gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / self.rows)

    def merged(self, later: "Sums") -> "Sums":
        """The sums of these rows followed by the later ones."""
        first, later = self.whole(), later.whole()
        if first.exponent is not None or later.exponent is not None:
            exponent = _common_exponent(first, later)
            first, later = first._rescaled(exponent), later._rescaled(exponent)
        parts = np.stack([first.gram, later.shifted(first.shift).gram])
        error = max(first.error, later.error)
        scales = first.scales + later.scales
        # Two chunks may be alike, dithers and all, so their errors are not taken to average out.
        scales[NOISE] = first.noise * (first.error / error) + later.noise * (later.error / error)
        scales[PLANE] = (first if first.error == error else later).scales[PLANE]
        return replace(
            first,
            rows=first.rows + later.rows,
            gram=fold(parts, self.size)[0],
            scales=scales,
            error=error,
            checksum=join_checksums(first.checksum, first.rows + first.skipped, later.checksum),
            skipped=first.skipped + later.skipped,
        )

    def _rescaled(self, exponent: Integers) -> "Sums":
        change = self.exponents() - exponent
        gram = np.ldexp(self.gram, change[:, None] + change)
        scales = np.zeros_like(self.scales)
        scales[MASS] = scales[NOISE] = np.ldexp(self.mass, 2 * change)
        return replace(self, gram=gram, shift=np.ldexp(self.shift, change), scales=scales, exponent=exponent)


def join_checksums(first: Checksum, rows: int, later: Checksum) -> Checksum:
    """`rows` is the number of rows that come before the later ones."""
    return (first[0] + later[0]) % 2**64, (first[1] + later[1] + 2 * rows * later[0]) % 2**64


def _common_exponent(a: Sums, b: Sums) -> Integers:
    """The larger of each column's exponents. A column of zeros has no say."""
    zero_a, zero_b = ((side.mass == 0) & (side.shift == 0) for side in (a, b))
    larger = np.maximum(a.exponents(), b.exponents())
    return np.where(zero_a, b.exponents(), np.where(zero_b, a.exponents(), larger))


def fold(parts: Floats, size: int, head: int = 0) -> tuple[Floats, Floats]:
    """Add the lower triangles of (parts, 2, padded, padded) in order, in place. Returns the matrix and its scales."""
    scales = np.zeros((3, parts.shape[3]))
    _fold_kernel()((parts, scales, size, head or size))
    return parts[0] if len(parts) == 1 else parts[0].copy(), scales


class PairVector:
    """Generated code's view of double-doubles whose halves are two consecutive rows of an array."""

    def __init__(self, memory: Memory, first_row: int = 0) -> None:
        self.high, self.low = memory.row(first_row), memory.row(first_row + 1)

    def __getitem__(self, index: Operand) -> Pair[Value]:
        return self.high[index], self.low[index]

    def __setitem__(self, index: Operand, pair: Pair[Value]) -> None:
        self.high[index], self.low[index] = pair

    def vector(self, index: Operand) -> Pair[Value]:
        return self.high.vector(index), self.low.vector(index)


class PairMatrix:
    """Generated code's view of a (2, rows, columns) array of double-doubles."""

    def __init__(self, memory: Memory) -> None:
        self.high, self.low = memory.row(0), memory.row(1)

    def __getitem__(self, index: tuple[Operand, Operand]) -> Pair[Value]:
        row, column = index
        return self.high.row(row)[column], self.low.row(row)[column]

    def __setitem__(self, index: tuple[Operand, Operand], pair: tuple[Operand, Operand]) -> None:
        row, column = index
        self.high.row(row)[column], self.low.row(row)[column] = pair

    def rounded(self, row: Operand, column: Operand) -> Value:
        return self.high.row(row)[column]

    def vector(self, row: Operand, column: Operand) -> Pair[Value]:
        return self.high.row(row).vector(column), self.low.row(row).vector(column)


def subtract_rows(
    code: Code, matrix: PairMatrix, weights: PairVector, target: Value, rows: _Range, span: _Range
) -> None:
    """matrix[target, span] -= weights[rows] @ matrix[rows, span] in double-double. It may run on into the padding."""
    with code.loop(*span, LANES) as column:
        high, low = map(Variable, matrix.vector(target, column))
        with code.loop(*rows) as row:
            weight = -weights.high[row], -weights.low[row]
            term = doubledouble.product(matrix.vector(row, column), weight)
            high.value, low.value = doubledouble.accumulate((high.value, low.value), term)
        matrix[target, column] = doubledouble.two_sum(high.value, low.value)


def _subtract_column(code: Code, gram: Memory, pairs: Memory, size: Value, column: Value) -> None:
    subtract_column(code, PairMatrix(gram), PairVector(pairs), size, column)


def subtract_column(code: Code, matrix: PairMatrix, weights: PairVector, size: Value, column: Value) -> None:
    everything = code.constant(0), size
    subtract_rows(code, matrix, weights, column, everything, everything)
    with code.loop(0, size) as row:
        matrix[row, column] = matrix[column, row]
    subtract_rows(code, matrix, weights, column, everything, (column, column + 1))
    with code.loop(column + 1, size) as row:  # the vector above ran over these
        matrix[column, row] = matrix[row, column]


def _reshift(code: Code, gram: Memory, pairs: Memory, size: Value) -> None:
    """z += change: add change_i times the first row to row i, then the same with the columns."""
    matrix, change = PairMatrix(gram), PairVector(pairs)
    with code.loop(1, size) as row, code.loop(0, size, LANES) as column:
        term = doubledouble.product(matrix.vector(0, column), change[row])
        matrix[row, column] = doubledouble.add(matrix.vector(row, column), term)
    with code.loop(0, size) as row, code.loop(1, size, LANES) as column:
        term = doubledouble.product(change.vector(column), matrix[row, 0])
        matrix[row, column] = doubledouble.add(matrix.vector(row, column), term)


def _fold(code: Code, parts: Memory, scales: Memory, size: Value, head: Value) -> None:
    total, zero = PairMatrix(parts.row(0)), code.zeros()

    def add_later_parts(row: Value, start: Operand, stop: Operand) -> None:
        with code.loop(1, parts.shape[0]) as part, code.loop(start, stop, LANES) as column:
            term = PairMatrix(parts.row(part)).vector(row, column)
            total[row, column] = doubledouble.add(total.vector(row, column), term)

    with code.loop(0, head) as row:
        add_later_parts(row, 0, row + 1)
    with code.when(head < size), code.loop(0, head + 1) as row:
        add_later_parts(row, head, size)
        with code.loop(head, size, LANES) as column:
            total[row, column] = doubledouble.two_sum(*total.vector(row, column))
    with code.loop(0, head, LANES) as first, code.loop(first, head) as row:
        with code.loop(first, (first + LANES).min(row + 1)) as column:
            total[row, column] = total[column, row] = doubledouble.two_sum(*total[row, column])
    mass, last = scales.row(MASS), scales.shape[1] - 1
    with code.loop(0, size) as column:
        mass[column] = total.rounded(column.min(head), column)
        mass[last] += mass[column]  # for `is_finite`
        scales.row(NOISE)[column] = _noise(code, parts, column, mass[column])
    with code.loop(0, head) as row:
        total[row, size] = zero, zero  # tiles on the edge wrote here
    with code.when(head.equals(size)), code.loop(size, size + 3) as row, code.loop(0, size + 1, LANES) as column:
        total[row, column] = zero, zero


def note_block(code: Code, part: Memory, size: Value, head: Value) -> None:
    """After a dithered block, add the square of each column's mass in it to a tally, in the part's spare last row."""
    total, spare = PairMatrix(part), part.shape[1] - 1
    with code.loop(0, size) as column:
        squares, mass_before = total[spare, column]
        mass = total.rounded(column.min(head), column)
        total[spare, column] = (mass - mass_before).fma(mass - mass_before, squares), mass


def _noise(code: Code, parts: Memory, column: Value, mass: Value) -> Value:
    """From those tallies, which it clears. A pass without dithers has left none."""
    squares, spare = Variable(code.constant(0.0)), parts.shape[2] - 1
    with code.loop(0, parts.shape[0]) as part:
        tallies = PairMatrix(parts.row(part))
        squares.value += tallies.rounded(spare, column)
        tallies[spare, column] = 0.0, 0.0
    averaged = (squares.value.sqrt() * _NOISE_MARGIN).max(mass / _MOST_AVERAGING)
    return (squares.value > 0.0).select(averaged.min(mass), mass)


@cache
def _kernel(emit: Callable[..., None], more: str = "") -> Kernel:
    return generated(emit, f"(f8[:, :, ::1], f8[:, ::1], i8, {more})")


@cache
def _fold_kernel() -> Kernel:
    return generated(_fold, "(f8[:, :, :, ::1], f8[:, ::1], i8, i8)")
