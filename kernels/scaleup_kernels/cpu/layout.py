"""How kernels find a block's numbers: a table of addresses and strides, and the loads for each type and order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from llvmlite import ir

from scaleup_kernels.block import Block, Integers
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Operand, Value, transpose

DTYPES = tuple(np.dtype(name) for name in ("f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"))
#: Which neighbours are adjacent in memory: those in a column (Fortran order), those in a row (C order), or neither.
_ORDERS = BY_COLUMN, BY_ROW, SCATTERED = range(3)
_FIRST_KIND = {dtype: len(_ORDERS) * index for index, dtype in enumerate(DTYPES)}


#: The data pointer follows an array's object header, where NumPy's PyArray_DATA reads it, and so do the kernels.
#: `array.ctypes.data` gives the same number, but costs a tenth of a small fit.
_DATA_OFFSET = object.__basicsize__
#: The integers that describe one array: where its data pointer is, the fields of `Group` after `address`, its kind.
FIELDS = 6


def describe(block: Block) -> tuple[Integers, tuple[int, ...], int]:
    """The table that `Group` reads, the kinds (dtype and order) that it has, and the column count with the ones.

    The table holds for as long as these very array objects live.
    """
    table: list[int] = []
    size = 1
    for array in block:
        strides, item = array.strides, array.itemsize
        width = array.shape[1] if len(strides) > 1 else 1
        order = BY_COLUMN if strides[0] == item else BY_ROW if strides[-1] == item and width > 1 else SCATTERED
        table += id(array) + _DATA_OFFSET, strides[0], strides[-1], width, size, _FIRST_KIND[array.dtype] + order
        size += width
    return np.fromiter(table, np.int64, len(table)), _distinct(*table[FIELDS - 1 :: FIELDS]), size


def shapes(table: Integers) -> tuple[tuple[int, int], ...]:
    """Each array's kind and width."""
    fields = table.tolist()
    return tuple(zip(fields[FIELDS - 1 :: FIELDS], fields[3::FIELDS], strict=True))


@lru_cache
def _distinct(*kinds: int) -> tuple[int, ...]:
    return tuple(sorted(set(kinds)))


@dataclass(frozen=True)
class Group:
    """One array of the block, in generated code that knows its kind."""

    code: Code
    kind: int
    address: Value
    down: Value
    across: Value
    width: Value
    #: The index of its first column in the sums.
    first: Value

    @staticmethod
    def read(code: Code, entry: Memory, kind: int) -> "Group":
        return Group(code, kind, Memory.at(entry[0], I64)[0], entry[1], entry[2], entry[3], entry[4])

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return DTYPES[self.kind // len(_ORDERS)]

    @property
    def order(self) -> int:
        return self.kind % len(_ORDERS)

    def memory(self, row: Operand, column: Operand) -> Memory:
        floats = {8: F64, 4: ir.FloatType()}
        element = floats[self.dtype.itemsize] if self.dtype.kind == "f" else ir.IntType(8 * self.dtype.itemsize)
        down = self.code.constant(self.dtype.itemsize) if self.order == BY_COLUMN else self.down
        return Memory.at(self.address + down * row + self.across * column, element)

    def scalar(self, row: Value, column: Operand) -> Value:
        return self._as_float(self.memory(row, column)[0])

    def column(self, row: Value, column: Operand) -> Value:
        """LANES rows of one column."""
        if self.order == BY_COLUMN:
            return self._as_float(self.memory(row, column).vector())
        return self._as_float(self.code.gather([self.memory(row + lane, column)[0] for lane in range(LANES)]))

    def square(self, row: Value, column: Operand, width: Operand) -> list[Value]:
        """LANES rows of LANES columns of a C-order array, as columns. Those from `width` on are zero."""
        inside = self.code.lane_numbers() + column < width
        rows = [self.memory(row + lane, column).masked_vector(inside) for lane in range(LANES)]
        return transpose([self._as_float(vector) for vector in rows])

    def _as_float(self, value: Value) -> Value:
        if value.element == F64:
            return value
        if self.dtype.kind == "b":  # NumPy takes any byte but zero for true
            return value.differs(0).cast("uitofp", F64)
        return value.cast({"f": "fpext", "i": "sitofp"}.get(self.dtype.kind, "uitofp"), F64)


def each_group(
    code: Code, table: Memory, kinds: tuple[int, ...], emit: Callable[[Group], None], but_last: int = 0
) -> None:
    """Run `emit(group)` on the arrays in the table. Its code is generated once for each of the kinds."""
    with code.loop(0, table.shape[0] - but_last * FIELDS, FIELDS) as offset:
        _of_its_kind(code, table + offset, kinds, emit)


def group_from_the_end(
    code: Code, table: Memory, kinds: tuple[int, ...], emit: Callable[[Group], None], place: int = 1
) -> None:
    _of_its_kind(code, table + (table.shape[0] - place * FIELDS), kinds, emit)


def _of_its_kind(code: Code, entry: Memory, kinds: tuple[int, ...], emit: Callable[[Group], None]) -> None:
    for kind in kinds:
        with code.when(entry[FIELDS - 1].equals(kind)):
            emit(Group.read(code, entry, kind))
