"""Add up the parts of a pass into one symmetric matrix, and say how large its rounding errors are likely to be."""

from functools import cache

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.pairs import PairMatrix
from scaleup_kernels.simd import LANES, Code, Memory, Operand, Value, Variable

#: The rows of `Sums.scales`.
MASS, NOISE, PLANE, REMOVED = range(4)
#: Independent errors add in squares. The margin is for repeated values, whose errors within one block add up plainly.
_NOISE_MARGIN = 1.5
#: There are only so many dithers, so beyond this the errors no longer average out.
_MOST_AVERAGING = 1024.0


def fold(parts: Floats, size: int, head: int = 0) -> tuple[Floats, Floats]:
    """Add the lower triangles of (parts, 2, padded, padded) in order, in place. Returns the matrix and its scales."""
    scales = np.zeros((REMOVED + 1, parts.shape[3]))
    _fold_kernel()((parts, scales, size, head or size))
    return parts[0] if len(parts) == 1 else parts[0].copy(), scales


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


def clear_part(code: Code, parts: Memory, part: Value) -> None:
    """A kernel begins a part with this. Of a square one after the first, only the lower triangle's tiles are used.

    `np.zeros` would not do: a fresh page that is read before it is written is mapped twice, and that stops every core.
    """
    _, _, height, side = parts.shape
    is_whole = part.equals(0) | (height < side)
    with code.when(is_whole):
        parts.row(part).clear(height * side * 2)
    with code.when(is_whole.differs(1)), code.loop(0, 2) as half, code.loop(0, height) as row:
        parts.row(part).row(half).row(row).clear(side.min(row + 2 * LANES))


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
def _fold_kernel() -> Kernel:
    return generated(_fold, "(f8[:, :, :, ::1], f8[:, ::1], i8, i8)")
