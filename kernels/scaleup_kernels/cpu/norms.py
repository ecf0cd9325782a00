"""The pass behind a prediction's interval: the squared length of each row after a linear map."""

from functools import cache

import numpy as np

from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu import panel, parts
from scaleup_kernels.cpu.layout import describe
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable

#: A register tile: vectors of rows against rows of the map.
_VECTORS, _HEIGHT = 4, 3


def squared_norms(block: Block, frame: Frame, weights: Floats, threads: int, out: Floats) -> None:
    """|weights @ z|**2 into a contiguous array, for each row z in the frame, with z_0 = 1."""
    table, kinds, size = describe(block)
    whole_tiles = np.zeros((-(-len(weights) // _HEIGHT) * _HEIGHT, size))
    whole_tiles[: len(weights)] = weights
    rows, cycles = len(block[0]), size * (1 + len(weights) / (2 * LANES))
    count, step = parts.plan(rows, cycles, 1, threads)
    shared = parts.new_shared()
    arguments = table, rows, step, shared, frame.array, whole_tiles, out
    kernel = _kernel(kinds)

    def work(_kept_alive: Block = block) -> None:
        kernel((*arguments, panel.allocate(size)))

    parts.run(work, shared, min(threads, count), rows * cycles)


@cache
def _kernel(kinds: tuple[int, ...]) -> Kernel:
    return generated(_norms, "(i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, ::1], f8[::1], f8[::1])", kinds)


def _norms(
    code: Code,
    kinds: tuple[int, ...],
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    weights: Memory,
    out: Memory,
    memory: Memory,
) -> None:
    buffer = panel.Panel(code, kinds, table, frame, weights.shape[1], memory)
    squares = code.stack(F64, panel.ROWS)
    with parts.claim(code, shared, rows, part_rows) as (_, start, stop):
        first = Variable(start)
        with buffer.each(start, stop, shared) as count:
            with code.loop(0, count, _VECTORS * LANES) as i:
                _tile(code, buffer, weights, i, squares)
            whole = count & -LANES
            with code.loop(0, whole, LANES) as i:
                out[first.value + i] = squares.vector(i)
            with code.loop(whole, count) as i:
                out[first.value + i] = squares[i]
            first.value += count


def _tile(code: Code, buffer: panel.Panel, weights: Memory, i: Value, squares: Memory) -> None:
    places = [i + vector * LANES for vector in range(_VECTORS)]
    for place in places:
        squares[place] = code.zeros()
    with code.loop(0, weights.shape[1]) as column:
        address, step = buffer.upcoming(column)
        for place in places:
            Memory.at(address + step * (place // LANES), F64).prefetch()
    with code.loop(0, weights.shape[0], _HEIGHT) as top:
        totals = [[Variable(code.zeros()) for _ in range(_HEIGHT)] for _ in places]
        with code.loop(0, weights.shape[1]) as column:
            for place, of_vector in zip(places, totals, strict=True):
                z = buffer.column(column).vector(place)
                for k, total in enumerate(of_vector):
                    total.value = z.fma(weights.row(top + k)[column], total.value)
        for place, of_vector in zip(places, totals, strict=True):
            for total in of_vector:
                squares[place] = total.value.fma(total.value, squares.vector(place))
