"""Both passes in plain array operations: for very wide data, for cards that Triton does not serve, and for precision.

A chunk of rows is shifted into a float64 buffer and cut into short batches. One batched matrix product gives each
batch's sums, and those are added in double-double, so the error does not grow with the row count.

The precise pass first splits each value into slices of 20 bits on its column's grid (Ozaki's scheme). The products of
two slices, and their sums over a batch, are exact in float64, whatever order the library adds them in.
"""

from types import ModuleType

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Block, DeviceArray, Floats, as_matrix, slices, to_host
from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.frame import Frame
from scaleup_kernels.gpu.arrays import namespace, on_device_of
from scaleup_kernels.sums import Checksum, join_checksums

#: The buffer is 32 MB, so that with its temporaries a pass stays under 256 MB.
_BUFFER_VALUES = 1 << 22
_FAST_BATCH, _PRECISE_BATCH = 256, 4096
#: Two slices' bits and a batch's together fit in 53. Three slices leave a remainder too small to need exactness.
_SLICE_BITS, _SLICES = 20, 3


def cross_products(block: Block, frame: Frame, size: int, precise: bool) -> tuple[Floats, Checksum, Floats]:
    """The (2, size, size) sums, the checksum, and for the precise pass each column's largest shifted magnitude."""
    xp, pieces = namespace(block[0]), _SLICES + 1 if precise else 1
    with on_device_of(block[0]), np.errstate(all="ignore"):
        shift, scale = (xp.asarray(row[:size].copy()) for row in (frame.shift, frame.scale))
        total = xp.zeros((size, size), dtype=xp.float64), xp.zeros((size, size), dtype=xp.float64)
        peaks, marks = xp.zeros(size, dtype=xp.float64), []
        for start, chunk in slices(block, _BUFFER_VALUES * (size - 1) // (size * pieces)):
            rows = len(chunk[0])
            batch = min(rows, _PRECISE_BATCH if precise else max(_FAST_BATCH, 4 * size))
            z, column = xp.zeros((-(-rows // batch) * batch, size), dtype=xp.float64), 1
            for array in map(as_matrix, chunk):
                z[:rows, column : column + array.shape[1]] = array
                column += array.shape[1]
            bits = z.view(xp.int64).sum(1)
            marks.append((start, xp.stack([bits.sum(), (bits * (2 * xp.arange(len(z)) + 1)).sum()])))
            z[:rows] *= scale
            z[:rows] -= shift
            z[:rows, 0] = 1
            if precise:
                peak = xp.amax(xp.abs(z), 0)
                peaks = xp.maximum(peaks, peak)
                parts = [part.reshape(-1, batch, size) for part in _split(z, peak, xp)]
            else:
                parts = [z.reshape(-1, batch, size)]
            for i, left in enumerate(parts):
                for j in range(i + 1):
                    high, low = _add_up(left.swapaxes(1, 2) @ parts[j], xp)
                    total = doubledouble.add(total, (high, low))
                    if i != j:
                        total = doubledouble.add(total, (high.T, low.T))
        checksum = 0, 0
        for (start, _), mark in zip(marks, to_host(xp.stack([mark for _, mark in marks])).tolist(), strict=True):
            checksum = join_checksums(checksum, start, mark)
        return to_host(xp.stack(total)), checksum, to_host(peaks)


def _split(z: DeviceArray, peak: DeviceArray, xp: ModuleType) -> list[DeviceArray]:
    """Adding and subtracting a large number rounds z to that number's last place. z is left holding the remainder."""
    power_of_two = (peak.view(xp.int64) >> 52 << 52).view(xp.float64)
    parts = []
    for index in range(1, _SLICES + 1):
        large = power_of_two * (1.5 * 2.0 ** (53 - index * _SLICE_BITS))
        parts.append((z + large) - large)
        z -= parts[-1]
    return [*parts, z]


def _add_up(terms: DeviceArray, xp: ModuleType) -> Pair[DeviceArray]:
    """The double-double sum over the first axis, as a tree."""
    high, low = terms, xp.zeros_like(terms)
    while (count := len(high)) > 1:
        half = count // 2
        last = slice(count - half, count)
        high[:half], low[:half] = doubledouble.accumulate((high[:half], low[:half]), (high[last], low[last]))
        high, low = high[: count - half], low[: count - half]
    return high[0], low[0]
