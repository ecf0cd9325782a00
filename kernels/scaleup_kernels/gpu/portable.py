"""Both passes in plain array operations, for wherever no Triton kernel runs.

A chunk of rows is shifted into a float64 buffer and cut into short batches. One batched matrix product gives each
batch's sums, and those are added exactly, so the error does not grow with the row count.

The fast pass dithers as the kernels do, but by adding, which is free: each batch's shift is off by a tiny amount of its
own. The precise pass splits each value into slices of 20 bits on its column's grid (Ozaki's scheme). The products of
two slices, and their sums over a batch, are exact in float64, whatever order the library adds them in.
"""

from collections.abc import Iterator
from functools import reduce
from types import ModuleType

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Block, DeviceArray, Floats, to_host
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.frame import Frame
from scaleup_kernels.gpu.arrays import namespace, on_device_of
from scaleup_kernels.gpu.totals import Totals
from scaleup_kernels.sums import FAST_ERROR, PRECISE_ERROR

#: The buffer is 32 MB, or that share of the rows which keeps the launches to a few hundred.
_BUFFER_VALUES, _MOST_CHUNKS = 1 << 22, 14
#: The batches' sums are read several times, so a batch has this many times more rows than columns.
_SHORTEST_BATCH, _ROWS_A_COLUMN = 256, 32
_PRECISE_BATCH = 4096
#: Two slices' bits and a batch's together fit in 53. Three slices leave a remainder too small to need exactness.
_SLICE_BITS, _SLICES = 20, 3
#: A dither over its column's spread: enough to change every rounding, and small enough for float64 to undo it.
_DITHER = 2.0**-16
#: A column is taken to be dithered only if its shift has room for this many different ones.
_FEWEST_DITHERS = 1024


def fast(block: Block, frame: Frame, is_weighted: bool) -> Totals:
    """The block's arrays have two dimensions. With weights, those are the last."""
    xp, arrays = namespace(block[0]), block[:-1] if is_weighted else block
    rows, size = len(block[0]), 1 + sum(array.shape[1] for array in arrays)
    batch = max(_SHORTEST_BATCH, _ROWS_A_COLUMN * size)
    batches = _batches_a_chunk(rows, batch, size)
    shift, reach = frame.shift[:size], frame.spread[:size] * _DITHER
    with on_device_of(block[0]), np.errstate(all="ignore"):
        origin = xp.asarray(shift.copy())
        # The sines of whole numbers serve as pseudo-random ones.
        shifts = origin + xp.sin(xp.arange(-(-rows // batch), dtype=xp.float64))[:, None] * xp.asarray(reach)
        products = xp.empty((len(shifts), size, size), dtype=xp.float64)
        for first, chunk, z in _chunks(block, xp.ones((batches, size, batch), dtype=xp.float64)):
            span = slice(first, first + len(z))
            _subtract(chunk[: len(arrays)], shifts[span], z, xp)
            if is_weighted:
                z[:, :1] = 1
                z *= xp.sqrt(xp.asarray(chunk[-1], dtype=xp.float64))
            xp.matmul(z, z.swapaxes(1, 2), out=products[span])
        dithers = shifts - origin
        undoing = dithers.T @ (products[:, 0] + dithers * (products[:, :1, 0] / 2))
        gram = _total(to_host(xp.stack([*_added_exactly(products, xp), undoing, undoing.T])))
        squares = to_host(xp.square(products.diagonal(0, 1, 2)).sum(0))
        present = int(xp.count_nonzero(block[-1])) if is_weighted else rows
    squares[reach < _FEWEST_DITHERS * np.spacing(np.abs(shift))] = 0
    return Totals(gram, present, squares, 4 * FAST_ERROR * (min(rows, batch) / _SHORTEST_BATCH + 1) ** 0.5)


def precise(block: Block, frame: Frame) -> Totals:
    xp, pieces = namespace(block[0]), _SLICES + 1
    rows, size = len(block[0]), 1 + sum(array.shape[1] for array in block)
    batches = _batches_a_chunk(rows, _PRECISE_BATCH, pieces * size)
    is_scaled = (frame.scale[1:size] != 1).any()
    with on_device_of(block[0]), np.errstate(all="ignore"):
        shifts, scale = xp.asarray(frame.shift[None, :size].copy()), xp.asarray(frame.scale[1:size, None].copy())
        grids = xp.asarray(1.5 * 2.0 ** (53 - _SLICE_BITS * np.arange(1, pieces)))[:, None, None]
        buffer = xp.empty((batches, pieces * size, min(rows, _PRECISE_BATCH)), dtype=xp.float64)
        found: list[DeviceArray] = []
        peaks = []
        for _, chunk, slices in _chunks(block, buffer):
            z = slices[:, -size:]
            z[:, 0] = 1
            _subtract([xp.concatenate(chunk, 1) * scale] if is_scaled else chunk, shifts, z, xp)
            peaks.append(xp.amax(xp.abs(z), (0, 2)))
            _split(z, _power_of_two(peaks[-1], xp)[:, None] * grids, slices, xp)
            found.extend(_added_exactly(slices @ slices.swapaxes(1, 2), xp))
        blocks = to_host(xp.stack(found)).reshape(-1, pieces, size, pieces, size).swapaxes(2, 3)
        return Totals(_total(blocks.reshape(-1, size, size)), rows, to_host(xp.stack(peaks)).max(0), PRECISE_ERROR)


def _batches_a_chunk(rows: int, batch: int, width: int) -> int:
    whole = max(1, rows // batch)
    return min(whole, max(_BUFFER_VALUES // (batch * width), -(-whole // _MOST_CHUNKS)))


def _chunks(block: Block, buffer: DeviceArray) -> Iterator[tuple[int, list[DeviceArray], DeviceArray]]:
    """For each: the number of its first batch, its arrays as (batches, columns, rows), and as much of the buffer."""
    batches, _, batch = buffer.shape
    whole, rest = divmod(len(block[0]), batch)
    spans = [(first, min(batches, whole - first), batch) for first in range(0, whole, batches)]
    for first, count, rows in [*spans, (whole, 1, rest)] if rest else spans:
        pieces = [array[first * batch :][: count * rows].reshape(count, rows, -1).swapaxes(1, 2) for array in block]
        yield first, pieces, buffer[:count, :, :rows]


def _subtract(chunk: list[DeviceArray], shifts: DeviceArray, z: DeviceArray, xp: ModuleType) -> None:
    """Into the columns after the ones."""
    column = 1
    for array in chunk:
        span = slice(column, column + array.shape[1])
        numbers = xp.asarray(array, dtype=xp.float64) if array.dtype == xp.bool else array
        xp.subtract(numbers, shifts[:, span, None], out=z[:, span])
        column = span.stop


def _split(z: DeviceArray, larges: DeviceArray, slices: DeviceArray, xp: ModuleType) -> None:
    """Adding and subtracting a large number rounds z to that number's last place. z is left holding the remainder."""
    size = z.shape[1]
    for index, large in enumerate(larges):
        part = slices[:, index * size : (index + 1) * size]
        xp.add(z, large, out=part)
        part -= large
        z -= part


def _power_of_two(values: DeviceArray, xp: ModuleType) -> DeviceArray:
    """The largest that is not above each."""
    return (values.view(xp.int64) & (-1 << 52)).view(xp.float64)


def _added_exactly(terms: DeviceArray, xp: ModuleType) -> Pair[DeviceArray]:
    """Over the first axis. Rounded to the last place of a number far above their sum, they add in any order."""
    large = xp.abs(terms).sum(0) * 8
    rounded = (terms + large) - large
    return rounded.sum(0), (terms - rounded).sum(0)


def _total(terms: Floats) -> Floats:
    zero = np.zeros_like(terms[0])
    with np.errstate(all="ignore"):
        return np.array(reduce(doubledouble.add, ((term, zero) for term in terms)))
