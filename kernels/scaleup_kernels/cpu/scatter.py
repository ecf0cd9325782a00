"""The pass that sums each column by key, in double-double and with no shift.

Rows of a panel are transposed into vectors, and added straight into their keys' records. While those are small, threads
share out the rows and have a table each. Otherwise each reads every row, and keeps a stripe of the keys.
"""

from functools import cache
from math import prod

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import BadValueError, Block, Floats
from scaleup_kernels.cpu import panel, parts, team
from scaleup_kernels.cpu.keyed import KeyedSums, Sharing, larger_magnitude, record_bytes, record_length
from scaleup_kernels.cpu.layout import describe
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Value, Variable, transpose
from scaleup_kernels.sums import padded

#: How many rows ahead a record is prefetched.
_AHEAD = 4 * LANES


def column_sums(block: Block, keys: int, is_weighted: bool, threads: int) -> KeyedSums:
    """The block's last array has each row's key, from 0 up to `keys`. Before that may stand weights, of either sign.

    Raises `BadValueError`.
    """
    table, kinds, columns = describe(block)
    rows, size = len(block[0]), columns - 1 - is_weighted
    cycles = rows * (10 + 2 * size)
    sharing = Sharing.of(rows, columns, keys * record_bytes(size, 1), cycles, threads)
    # Each stripe has one more record, for the rows that are not its own.
    pairs = _aligned((sharing.tables, keys + sharing.stripes, 2, record_length(size, 1)))
    frame, peaks, shared = Frame(padded(columns)), np.zeros((sharing.jobs, size)), parts.new_shared()
    frame.scale[:] = 1
    arguments = table, rows, sharing.part_rows, shared, frame.array, keys, pairs, peaks
    panels = panel.allocate(columns, sharing.jobs)
    team.run(_kernel(kinds, is_weighted), (*arguments, panels), shared, sharing.jobs, cycles, block)
    if not np.isfinite(peaks).all():
        raise BadValueError
    counts, shifts = pairs[:, :keys, 0, size].copy(), np.zeros((keys, size))
    total, *others = (KeyedSums(1, n, shifts, own[:keys], peaks.max(0)) for n, own in zip(counts, pairs, strict=True))
    for other in others:
        total.take_in(other)
    return total


def _aligned(shape: tuple[int, ...]) -> Floats:
    memory = np.empty(prod(shape) + LANES)
    first = -memory.ctypes.data // 8 % LANES
    return memory[first : first + len(memory) - LANES].reshape(shape)


@cache
def _kernel(kinds: tuple[int, ...], is_weighted: bool) -> Kernel:
    signature = "i8[::1], i8, i8, u8[::1], f8[:, ::1], i8, f8[:, :, :, ::1], f8[:, ::1], f8[::1]"
    return team.kernel(_scatter, signature, kinds, is_weighted, scratch=1)


def _scatter(
    code: Code,
    kinds: tuple[int, ...],
    is_weighted: bool,
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    keys: Value,
    pairs: Memory,
    peaks: Memory,
    memory: Memory,
) -> None:
    """After its sums, a record has the count of its rows. A key that is out of range makes the first peak a NaN."""
    size, length = peaks.shape[1], pairs.shape[3]
    stripes = peaks.shape[0] // pairs.shape[0]
    buffer = panel.Panel(code, kinds, table, frame, size + (1 + is_weighted), memory)
    weights, starts = code.stack(F64, panel.ROWS), code.stack(I64, panel.ROWS + _AHEAD)
    with code.loop(0, panel.ROWS + _AHEAD) as i:
        starts[i] = 0

    def prepare(i: Value, first_key: Value, last_key: Value, spare: Value) -> None:
        """For a vector of rows: their weights and records. A bad weight or key turns the row's one into a NaN."""
        weight = buffer.column(0).vector(i)
        if is_weighted:
            weight = weight * buffer.column(size).vector(i)
        weights[i] = weight
        is_idle, key = weight.equals(0.0), buffer.column(size + int(is_weighted)).vector(i)
        is_key = (key >= 0.0) & (key < keys.cast("sitofp", F64))
        number = is_key.select(key, -1.0).cast("fptosi", I64)
        is_ours = (number >= first_key) & (number < last_key)
        starts[i] = is_idle.select(spare.broadcast(), is_ours.select(number, spare)) * (length * 2)
        buffer.column(0)[i] = (is_key | is_idle).select(weight * 0.0 + 1.0, float("nan"))

    def note_peaks(own_peaks: Memory, count: Value) -> None:
        """The threads' peaks share cache lines, so one is written only when it grows."""
        with code.loop(0, size) as column:
            peak = Variable(code.zeros())
            with code.loop(0, count, LANES) as i:
                values = buffer.column(column).vector(i)
                if is_weighted:
                    values = weights.vector(i).equals(0.0).select(code.zeros(), values)
                peak.value = larger_magnitude(peak.value, values)
            largest = peak.value.reduce(larger_magnitude)
            with code.when(largest.bits() > own_peaks[column].bits()):
                own_peaks[column] = largest

    def add(records: Memory, i: Value, column: Value) -> None:
        lanes = code.lane_numbers() + column
        ones = lanes.equals(size).cast("uitofp", F64)
        for lane, row in enumerate(transpose([buffer.column(column + j).vector(i) for j in range(LANES)])):
            later, record = (records + (starts[i + (lane + ahead)] + column) for ahead in (_AHEAD, 0))
            later.prefetch(level=1)
            (later + length).prefetch(level=1)
            values = (lanes < size).select(row, 0.0)
            term = values.as_pair()
            if is_weighted:
                rounded = values * weights[i + lane]
                term = rounded, values.fma(weights[i + lane], -rounded)
            high, low = doubledouble.accumulate((record.vector(), record.vector(length)), (term[0] + ones, term[1]))
            record[0] = total = high + low
            record[length] = low - (total - high)

    with parts.claim(code, shared, peaks.shape[0], code.constant(1)) as (job, _, _):
        part, stripe = job // stripes, job % stripes
        first_key, last_key = stripe * keys // stripes, (stripe + 1) * keys // stripes
        pairs.row(part).row(first_key).clear((last_key - first_key) * length * 2)
        pairs.row(part).row(keys + stripe).clear(length * 2)
        with buffer.each(part * part_rows, rows.min((part + 1) * part_rows), shared) as count:
            with code.loop(0, count, LANES) as i:
                prepare(i, first_key, last_key, keys + stripe)
            note_peaks(peaks.row(job), count)
            with code.loop(0, count, LANES) as i:
                buffer.prefetch(i, 1)
                with code.loop(0, length, LANES) as column:
                    add(pairs.row(part), i, column)
