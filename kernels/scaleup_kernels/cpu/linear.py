"""Linear functions of each row, such as fitted values, and the bands around them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu import panel, parts, team
from scaleup_kernels.cpu.layout import describe
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable

#: A register tile: vectors of rows against rows of a matrix.
_VECTORS, _HEIGHT = 4, 3


class Band(NamedTuple):
    """Function k's reaches widths[k] * sqrt(floor + |whitening @ z|**2) either way."""

    whitening: Floats
    floor: float
    widths: Floats


def evaluate(block: Block, frame: Frame, weights: Floats, threads: int, out: list[Floats], band: Band | None) -> None:
    """weights @ z for each row z in the frame, with z_0 = 1.

    `out` has one array for the values, and with a band two more for its edges. Each has a row for each function, and
    those rows are contiguous.
    """
    table, kinds, size = describe(block)
    whitening, floor, widths = band or Band(np.zeros((0, size)), 0.0, np.zeros(0))
    whole_tiles = np.zeros((-(-len(whitening) // _HEIGHT) * _HEIGHT, size))
    whole_tiles[: len(whitening)] = whitening
    addresses = np.array([[row.ctypes.data for row in array] for array in out], np.int64)
    rows, cycles = len(block[0]), size * (1 + (len(whitening) + len(weights)) / (2 * LANES))
    count, step = parts.plan(rows, cycles, 1, threads)
    shared = parts.new_shared()
    arguments = table, rows, step, shared, frame.array, np.ascontiguousarray(weights), whole_tiles, floor, widths
    kernel = _kernel(kinds, has_band=band is not None)
    threads = min(threads, count)
    team.run(
        kernel, (*arguments, addresses, panel.allocate(size, threads)), shared, threads, rows * cycles, (block, out)
    )


@cache
def _kernel(kinds: tuple[int, ...], has_band: bool) -> Kernel:
    signature = "i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8, f8[::1], i8[:, ::1], f8[::1]"
    return team.kernel(_evaluate, signature, kinds, has_band, scratch=1)


def _evaluate(
    code: Code,
    kinds: tuple[int, ...],
    has_band: bool,
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    weights: Memory,
    whitening: Memory,
    floor: Value,
    widths: Memory,
    addresses: Memory,
    memory: Memory,
) -> None:
    buffer = panel.Panel(code, kinds, table, frame, weights.shape[1], memory)
    values, reach = code.stack(F64, panel.ROWS), code.stack(F64, panel.ROWS)

    def write(function: Value, row: Value, value: Value, margin: Value) -> None:
        edges = [value - margin * widths[function], value + margin * widths[function]] if has_band else []
        for side, result in enumerate([value, *edges]):
            Memory.at(addresses.row(side)[function], F64)[row] = result

    with parts.claim(code, shared, rows, part_rows) as (_, start, stop):
        first = Variable(start)
        with buffer.each(start, stop, shared) as count:
            with code.loop(0, count, _VECTORS * LANES) as i:
                buffer.prefetch(i, _VECTORS)
                if has_band:
                    _reach(code, buffer, whitening, floor, i, reach)
            whole = count & -LANES
            with code.loop(0, weights.shape[0]) as function:
                with code.loop(0, count, _VECTORS * LANES) as i:
                    for vector, (value,) in enumerate(_tile(code, buffer, [weights.row(function)], i)):
                        values[i + vector * LANES] = value
                with code.loop(0, whole, LANES) as i:
                    write(function, first.value + i, values.vector(i), reach.vector(i))
                with code.loop(whole, count) as i:
                    write(function, first.value + i, values[i], reach[i])
            first.value += count


def _reach(code: Code, buffer: panel.Panel, whitening: Memory, floor: Value, i: Value, out: Memory) -> None:
    squares = [Variable(floor.broadcast()) for _ in range(_VECTORS)]
    with code.loop(0, whitening.shape[0], _HEIGHT) as top:
        tile = _tile(code, buffer, [whitening.row(top + k) for k in range(_HEIGHT)], i)
        for total, values in zip(squares, tile, strict=True):
            for value in values:
                total.value = value.fma(value, total.value)
    for vector, total in enumerate(squares):
        out[i + vector * LANES] = total.value.sqrt()


def _tile(code: Code, buffer: panel.Panel, functions: list[Memory], i: Value) -> list[list[Value]]:
    """For each vector of rows from `i` on, each function's values."""
    totals = [[Variable(code.zeros()) for _ in functions] for _ in range(_VECTORS)]
    with code.loop(0, functions[0].shape[0]) as column:
        for vector, of_vector in enumerate(totals):
            z = buffer.column(column).vector(i + vector * LANES)
            for function, total in zip(functions, of_vector, strict=True):
                total.value = z.fma(function[column], total.value)
    return [[total.value for total in of_vector] for of_vector in totals]
