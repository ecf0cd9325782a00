"""The fast pass over a few columns, specialised on the block's shape so that every pair of columns is one FMA a step.

A vector holds LANES consecutive rows of one column, and each pair of columns has a vector of running sums. While those
fit in registers, one sweep goes straight from memory into them. With more columns, the first sweep leaves the shifted
values in cache, and each later one takes a square of pairs. Every sweep prefetches a share of the next
rows, so memory never waits for arithmetic.
"""

from functools import cache
from itertools import accumulate, pairwise

from scaleup_kernels import doubledouble
from scaleup_kernels.cpu import parts
from scaleup_kernels.cpu.layout import BY_COLUMN, BY_ROW, FIELDS, Group
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Value, Variable, lane_sums
from scaleup_kernels.sums import PairMatrix

#: Beyond this, the ones included, the tiled kernel is nearly as fast and needs no compilation for each shape.
MOST_COLUMNS = 34 if LANES == 8 else 11
#: The side of a square of accumulators that fits in the registers, with its operands.
_SQUARE = 5 if LANES == 8 else 3
#: Running sums move into double-double totals after this many rows, so the error does not grow with the row count.
_ROWS = 256

_Pairs = list[tuple[int, int]]


@cache
def kernel(shapes: tuple[tuple[int, int], ...]) -> Kernel:
    """For arrays of these (kind, width)."""
    return generated(_narrow, "(i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, :, :, ::1])", shapes)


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
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    out: Memory,
) -> None:
    groups = [(Group.read(code, table + FIELDS * i, kind), width) for i, (kind, width) in enumerate(shapes)]
    size = 1 + sum(width for _, width in shapes)
    sweeps, buffer = _sweeps(size), code.stack(F64, size * _ROWS)
    ahead = _ROWS if len(sweeps) > 1 else 2 * _ROWS
    cycles = list(accumulate([0, 1.8 * size, *(len(pairs) / 2 for pairs in sweeps[1:])]))
    shares = list(pairwise(elapsed / cycles[-1] for elapsed in cycles))
    with parts.claim(code, shared, rows, part_rows) as (part, start, stop):
        total, whole = PairMatrix(out.row(part)), stop & -LANES
        # Fletcher's running sums weigh each vector by its position without a multiplication.
        bits, weighted = Variable(code.zeros(I64)), Variable(code.zeros(I64))
        with code.loop(start, whole, _ROWS) as first:
            for sweep, pairs in enumerate(sweeps):
                sums = {pair: Variable(code.zeros()) for pair in pairs}
                with code.loop(0, (whole - first).min(_ROWS), LANES) as offset:
                    row, kept = first + offset, buffer + offset * size
                    for index, (group, width) in enumerate(groups):
                        # A lone column is prefetched in one sweep, and not every such column in the same one.
                        lone = (0.0, float(index % len(sweeps) == sweep))
                        _prefetch(group, width, first + ahead, offset, lone if width == 1 else shares[sweep])
                    if sweep:
                        z = {j: kept.vector(j * LANES) for j in range(1, size)}
                    else:
                        x = [vector for group, width in groups for vector in _load(group, width, row)]
                        bits.value += sum((vector.bits() for vector in x[1:]), x[0].bits())
                        weighted.value += bits.value
                        z = {j: vector - frame[j] for j, vector in enumerate(x, 1)}
                        for j in z if len(sweeps) > 1 else ():
                            kept[j * LANES] = z[j]
                    for (i, j), running in sums.items():
                        running.value = z[i].fma(z[j], running.value) if j else running.value + z[i]
                _bank(code, total, sums)
        by_row = bits.value * ((code.lane_numbers() + whole) * 2 + 1) - weighted.value * (2 * LANES)
        parts.add_to_checksum(shared, bits.value.reduce(), by_row.reduce())
        with code.loop(whole, stop) as row:
            x = [group.scalar(row, column) for group, width in groups for column in range(width)]
            buffer[0] = 1.0
            for j, value in enumerate(x, 1):
                buffer[j] = value - frame[j]
            row_bits = sum((value.bits() for value in x[1:]), x[0].bits())
            parts.add_to_checksum(shared, row_bits, row_bits * (row * 2 + 1))
            with code.loop(1, size) as left, code.loop(0, left + 1) as right:
                total[left, right] = doubledouble.accumulate(total[left, right], (buffer[left] * buffer[right]).as_pair())
        total[0, 0] = (stop - start).cast("sitofp", F64), 0.0


def _bank(code: Code, total: PairMatrix, sums: dict[tuple[int, int], Variable]) -> None:
    """Add running sums to the totals, a row of the square at a time."""
    for i in sorted({i for i, _ in sums}):
        columns = [j for row, j in sums if row == i]
        if len(columns) == 1:
            term = sums[i, columns[0]].value.reduce()
            total[i, columns[0]] = doubledouble.accumulate(total[i, columns[0]], term.as_pair())
        else:
            term = lane_sums([sums[i, j].value for j in columns] + [code.zeros()] * (LANES - len(columns)))
            total[i, columns[0]] = doubledouble.accumulate(total.vector(i, columns[0]), term.as_pair())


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
