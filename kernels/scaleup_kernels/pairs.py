"""Vectors and matrices of double-doubles in generated code, and the exact changes of variable of a matrix of sums."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

from scaleup_kernels import doubledouble
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import LANES, Code, Memory, Operand, Value, Variable

#: A start and a stop in generated code.
_Range: TypeAlias = tuple[Value, Value]


class PairVector:
    """Generated code's view of double-doubles whose halves are two consecutive rows of an array."""

    def __init__(self, memory: Memory, first_row: Operand = 0) -> None:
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


def subtract_from_column(code: Code, gram: Memory, pairs: Memory, size: Value, column: Value) -> None:
    subtract_column(code, PairMatrix(gram), PairVector(pairs), size, column)


def subtract_column(code: Code, matrix: PairMatrix, weights: PairVector, size: Value, column: Value) -> None:
    everything = code.constant(0), size
    subtract_rows(code, matrix, weights, column, everything, everything)
    with code.loop(0, size) as row:
        matrix[row, column] = matrix[column, row]
    subtract_rows(code, matrix, weights, column, everything, (column, column + 1))
    with code.loop(column + 1, size) as row:  # the vector above ran over these
        matrix[column, row] = matrix[row, column]


def reshift(code: Code, gram: Memory, pairs: Memory, size: Value) -> None:
    """z += change: add change_i times the first row to row i, then the same with the columns."""
    matrix, change = PairMatrix(gram), PairVector(pairs)
    with code.loop(1, size) as row, code.loop(0, size, LANES) as column:
        term = doubledouble.product(matrix.vector(0, column), change[row])
        matrix[row, column] = doubledouble.add(matrix.vector(row, column), term)
    with code.loop(0, size) as row, code.loop(1, size, LANES) as column:
        term = doubledouble.product(change.vector(column), matrix[row, 0])
        matrix[row, column] = doubledouble.add(matrix.vector(row, column), term)


def transform_rows(code: Code, gram: Memory, weights: Memory, size: Value) -> None:
    """Subtract weights @ (the first `size` rows) from the rows after those. Each weight has a low half after it."""
    everything = code.constant(0), size
    with code.loop(0, weights.shape[0] // 2) as row:
        subtract_rows(code, PairMatrix(gram), PairVector(weights, row * 2), size + row, everything, everything)


@cache
def kernel(emit: Callable[..., None], more: str = "") -> Kernel:
    """For a change to a matrix by a vector, given its size and `more` arguments."""
    return generated(emit, f"(f8[:, :, ::1], f8[:, ::1], i8, {more})")
