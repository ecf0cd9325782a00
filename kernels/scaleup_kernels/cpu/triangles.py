"""The pass that sums the products of all pairs of columns by key.

A window of rows is sorted by key into a buffer, by counting. Each key's rows are then summed in registers, so its
record is touched once a window and not once a row. A vector holds neighbouring columns of one row, so a key with few
rows wastes no lanes. Values are shifted into exact pairs, and their products are exact as in the precise pass.

While the records are small, threads share out the rows and have a table each. Otherwise they share out the keys.
"""

from functools import cache, partial

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import BadValueError, Block
from scaleup_kernels.cpu import parts, team
from scaleup_kernels.cpu.keyed import KeyedSums, Record, Sharing, larger_magnitude, record_bytes, record_length
from scaleup_kernels.cpu.layout import Group, describe, each_group, group_from_the_end
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import F64, I64, LANES, Code, Memory, Value, Variable

#: A window has about this many rows for each key, within these bytes or the table's own.
_ROWS_A_KEY, _SMALLEST_WINDOW, _LARGEST_WINDOW = 24, 256 << 10, 12 << 20
#: The rows that are copied into the buffer at a time, and those that are summed at a time.
_TILE, _BATCH = 128, 64
#: A panel has room for a row of zeros after a batch, and then for its columns' largest magnitudes.
_PEAKS = _BATCH + 1
_SAMPLE_ROWS, _CLOSE = 6, 1 / 16
#: The panels of a batch: z as a pair, and that times the weight.
_HIGH, _LOW, _WEIGHTED_HIGH, _WEIGHTED_LOW = _PANELS = range(4)


def triangles(block: Block, keys: int, is_weighted: bool, threads: int) -> KeyedSums:
    """The block is as for `scatter.column_sums`. Raises `BadValueError`."""
    table, kinds, columns = describe(block)
    rows, size = len(block[0]), columns - 1 - is_weighted
    head, width = size, columns - 2
    table_bytes = keys * record_bytes(size, head)
    cycles = rows * (30 + size * (4 + head / 4))
    tables, stripes, part_rows = Sharing.of(rows, columns, table_bytes, cycles, threads)
    threads = tables * stripes
    window_bytes = min(max(8 * width * _ROWS_A_KEY * keys, _SMALLEST_WINDOW), max(_LARGEST_WINDOW, table_bytes // 2))
    window = max(1, min(part_rows, window_bytes // (8 * width)))

    counts, shifts = np.empty((tables, keys)), np.empty((tables, keys, size))
    pairs = np.empty((tables, keys, 2, record_length(size, head)))
    stride = (size // LANES + 2) * LANES
    peaks, shared = np.zeros((threads, stride)), parts.new_shared()
    scratch = (
        team.scratch_for(threads, (window + 2 * LANES, width)),
        team.scratch_for(threads, (window,), partial(np.empty, dtype=np.int32)),
        team.scratch_for(threads, (keys // stripes + 2,), partial(np.empty, dtype=np.int64)),
        team.scratch_for(threads, (len(_PANELS), _PEAKS + 1, stride), np.zeros),
    )
    arguments = table, rows, part_rows, shared, window, counts, shifts, pairs, peaks, *scratch
    team.run(_kernel(kinds, is_weighted), arguments, shared, threads, cycles, block)
    if not np.isfinite(peaks).all():
        raise BadValueError
    total, *others = (
        KeyedSums(head, *arrays, peaks.max(0)[:size]) for arrays in zip(counts, shifts, pairs, strict=True)
    )
    for other in others:
        total.take_in(other)
    return total


@cache
def _kernel(kinds: tuple[int, ...], is_weighted: bool) -> Kernel:
    results = "f8[:, ::1], f8[:, :, ::1], f8[:, :, :, ::1], f8[:, ::1]"
    scratch = "f8[:, ::1], i4[::1], i8[::1], f8[:, :, ::1]"
    signature = f"i8[::1], i8, i8, u8[::1], i8, {results}, {scratch}"
    return team.kernel(_triangles, signature, kinds, is_weighted, scratch=4)


def _triangles(
    code: Code,
    kinds: tuple[int, ...],
    is_weighted: bool,
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    window: Value,
    counts: Memory,
    shifts: Memory,
    pairs: Memory,
    peaks: Memory,
    buffer: Memory,
    places: Memory,
    ends: Memory,
    panels: Memory,
) -> None:
    """A job is one table's rows and one stripe of the keys. A key that is out of range makes its first peak a NaN."""
    tables, keys, size = shifts.shape
    stripes = peaks.shape[0] // tables
    buffer = buffer + 1  # the place of the first row's one
    with parts.claim(code, shared, peaks.shape[0], code.constant(1)) as (job, _, _):
        part, stripe = job // stripes, job % stripes
        first_key, last_key = stripe * keys // stripes, (stripe + 1) * keys // stripes
        for result, width in (counts, 1), (shifts, size), (pairs, pairs.shape[3] * 2):
            result.row(part).row(first_key).clear((last_key - first_key) * width)
        sorter = _Sorter(code, kinds, table, is_weighted, places, ends, first_key, last_key - first_key)
        summer = _Summer(code, is_weighted, size, panels, peaks.row(job))
        stop = rows.min((part + 1) * part_rows)
        with code.loop(part * part_rows, stop, window) as first, code.when(parts.goes_on(shared)):
            count = window.min(stop - first)
            with code.when(sorter.find_places(first, count, keys)):
                peaks.row(job)[0] = float("nan")
            sorter.copy_rows(first, count, buffer)
            begin = Variable(code.constant(0))
            with code.loop(first_key, last_key) as key:
                end = ends[key - first_key]
                with code.when(end > begin.value):
                    shift = shifts.row(part).row(key)
                    with code.when(counts.row(part)[key].equals(0.0)):
                        _choose_shift(code, buffer.row(begin.value), buffer.shape[1], end - begin.value, size, shift)
                    counts.row(part)[key] += (end - begin.value).cast("sitofp", F64)
                    record = Record(code, pairs.row(part).row(key), size)
                    with code.loop(begin.value, end, _BATCH) as start:
                        summer.add(buffer + start * buffer.shape[1], (end - start).min(_BATCH), shift, record)
                begin.value = end


def _choose_shift(code: Code, rows: Memory, width: Value, count: Value, size: Value, shift: Memory) -> None:
    """A column's first value, if a few others lie close to it. Any other column gains little, and keeps zero."""
    with code.loop(0, size - 1) as column:
        first, farthest = rows[column], Variable(code.constant(0.0))
        with code.loop(1, count.min(_SAMPLE_ROWS)) as row:
            farthest.value = farthest.value.max(abs(rows[row * width + column] - first))
        shift[column + 1] = (farthest.value > abs(first) * _CLOSE).select(code.constant(0.0), first)


class _Sorter:
    """A row's place is its key within the stripe, or the number of those keys if the row is not wanted."""

    def __init__(
        self,
        code: Code,
        kinds: tuple[int, ...],
        table: Memory,
        is_weighted: bool,
        places: Memory,
        ends: Memory,
        first_key: Value,
        keys: Value,
    ) -> None:
        self._code, self._kinds, self._table, self._is_weighted = code, kinds, table, is_weighted
        self._places, self._ends, self._first_key, self._keys = places, ends, first_key, keys

    def _place(self, i: Value) -> Value:
        return self._places[i].cast("sext", I64)

    def find_places(self, first: Value, count: Value, all_keys: Value) -> Value:
        """This leaves in `ends` where each key's rows begin. The result says whether a key is out of range."""
        code, places, ends, unwanted = self._code, self._places, self._ends, self._keys
        has_strays = Variable(code.constant(0))

        def read_keys(group: Group) -> None:
            with code.loop(0, count) as i:
                key = group.scalar(first + i, 0)
                is_key = (key >= 0.0) & (key < all_keys.cast("sitofp", F64))
                place = is_key.select(key, -1.0).cast("fptosi", I64) - self._first_key
                is_ours = (place >= 0) & (place < unwanted)
                places[i] = is_ours.select(place, is_key.select(unwanted, -1)).cast("trunc", places[0].element)

        def leave_out_the_weightless(group: Group) -> None:
            with code.loop(0, count) as i:
                places[i] = (
                    group.scalar(first + i, 0).equals(0.0).select(unwanted.cast("trunc", places[0].element), places[i])
                )

        group_from_the_end(code, self._table, self._kinds, read_keys)
        if self._is_weighted:
            group_from_the_end(code, self._table, self._kinds, leave_out_the_weightless, place=2)
        with code.loop(0, unwanted + 1) as place:
            ends[place] = 0
        with code.loop(0, count) as i:
            with code.when(self._place(i) < 0):
                has_strays.value = code.constant(1)
                places[i] = unwanted.cast("trunc", places[0].element)
            ends[self._place(i)] += 1
        total = Variable(code.constant(0))
        with code.loop(0, unwanted) as place:
            rows_before = total.value
            total.value += ends[place]
            ends[place] = rows_before
        ends[unwanted] = 0
        return has_strays.value > 0

    def copy_rows(self, first: Value, count: Value, buffer: Memory) -> None:
        """This leaves in `ends` where each key's rows end."""
        code, ends, width = self._code, self._ends, buffer.shape[1]
        sources, targets = code.stack(I64, _TILE + 1), code.stack(I64, _TILE + 1)
        with code.loop(0, count, _TILE) as start:
            wanted = Variable(code.constant(0))
            with code.loop(start, count.min(start + _TILE)) as i:
                place = self._place(i)
                step = (place < self._keys).cast("zext", I64)
                target = ends[place] * width
                sources[wanted.value], targets[wanted.value] = first + i, target
                (buffer + target).prefetch(level=1)
                (buffer + (target + width)).prefetch(level=1)
                ends[place] += step
                wanted.value += step

            def copy(group: Group, wanted: Value = wanted.value) -> None:
                with code.loop(0, group.width) as column, code.loop(0, wanted) as i:
                    (buffer + (group.first + column - 1))[targets[i]] = group.scalar(sources[i], column)

            each_group(code, self._table, self._kinds, copy, but_last=1)


class _Summer:
    def __init__(self, code: Code, is_weighted: bool, size: Value, panels: Memory, peaks: Memory) -> None:
        self._code, self._is_weighted, self._size, self._peaks = code, is_weighted, size, peaks
        self._right = panels.row(_HIGH), panels.row(_LOW)
        self._left = (panels.row(_WEIGHTED_HIGH), panels.row(_WEIGHTED_LOW)) if is_weighted else self._right

    def add(self, rows: Memory, count: Value, shift: Memory, record: Record) -> None:
        code, largest_low = self._code, Variable(self._code.zeros())
        with code.loop(0, self._size + int(self._is_weighted), LANES) as column:
            self._fill(rows, count, shift, column, largest_low)
        is_exact = largest_low.value.reduce(Value.max).equals(0.0)
        with code.when(is_exact):
            self._add_products(count, record, has_lows=False)
        with code.when(is_exact.differs(1)):
            self._add_products(count, record, has_lows=True)

    def _add_products(self, count: Value, record: Record, has_lows: bool) -> None:
        """Even and odd rows have sums of their own, so that no instruction waits for the one before."""
        code, (left_high, left_low), (right_high, right_low) = self._code, self._left, self._right
        with code.loop(0, self._size) as i:
            reach = left_high.row(_PEAKS)[i] * (count * 4).cast("sitofp", F64)
            with code.loop(i, self._size, LANES) as j:
                offset = right_high.row(_PEAKS).vector(j) * reach
                chains = [(Variable(offset), Variable(code.zeros())) for _ in range(2)]
                with code.loop(0, count, len(chains)) as first:
                    for step, (high, low) in enumerate(chains):
                        row = first + step
                        a, b = left_high.row(row)[i], right_high.row(row).vector(j)
                        rest = a.as_pair()[1]
                        if has_lows:
                            rest = right_low.row(row).vector(j) * a
                        if has_lows or self._is_weighted:
                            rest = b.fma(left_low.row(row)[i], rest)
                        high.value, lost = doubledouble.add_product((high.value, rest), b, a)
                        low.value += lost
                (even, even_low), (odd, odd_low) = chains
                record.add(i, j, ((even.value - offset) + (odd.value - offset), even_low.value + odd_low.value))

    def _fill(self, rows: Memory, count: Value, shift: Memory, column: Value, largest_low: Variable) -> None:
        """A vector of columns of the panels. In the buffer a row has no one, and its weight follows its values."""
        code, lanes = self._code, self._code.lane_numbers() + column
        is_value = (lanes > 0) & (lanes < self._size)
        is_stored = (lanes > 0) & (lanes < self._size + int(self._is_weighted))
        ones, origin = lanes.equals(0).cast("uitofp", F64), (shift + column).masked_vector(is_value)
        stored_peak = Variable(self._peaks.vector(column))
        peak, weighted_peak = Variable(code.zeros()), Variable(code.zeros())
        with code.loop(0, count) as row:
            stored = is_stored.select(rows.row(row).vector(column - 1), 0.0)
            stored_peak.value = larger_magnitude(stored_peak.value, stored)
            z = doubledouble.two_sum(is_value.select(stored, ones), -origin)
            self._right[0].row(row)[column], self._right[1].row(row)[column] = z
            peak.value = peak.value.max(abs(z[0]))
            largest_low.value = largest_low.value.max(abs(z[1]))
            if self._is_weighted:
                weight = rows.row(row)[self._size - 1]
                rounded = z[0] * weight
                self._left[0].row(row)[column] = rounded
                self._left[1].row(row)[column] = z[1].fma(weight, z[0].fma(weight, -rounded))
                weighted_peak.value = weighted_peak.value.max(abs(rounded))
        for half in (*self._right, *self._left):
            half.row(count)[column] = code.zeros()
        has_grown = (stored_peak.value.bits() > self._peaks.vector(column).bits()).cast("zext", I64).reduce() > 0
        with code.when(has_grown):  # the threads' peaks share cache lines
            self._peaks[column] = stored_peak.value
        self._right[0].row(_PEAKS)[column] = peak.value
        if self._is_weighted:
            self._left[0].row(_PEAKS)[column] = weighted_peak.value
