"""Run a pass over host arrays: pick the kernel, share out the rows, add up the parts."""

import numpy as np

from scaleup_kernels.block import Block, Floats, columns_of
from scaleup_kernels.cpu import narrow, panel, parts, shift, tiled
from scaleup_kernels.cpu.layout import describe
from scaleup_kernels.simd import LANES
from scaleup_kernels.sums import FAST_ERROR, PRECISE_ERROR, Sums, fold, padded

#: Below this, a kernel compiled for one shape would save microseconds.
_NARROW_FROM_ROWS = 8192
_NO_EXTENTS = np.zeros((1, 2, 1))


class CpuEngine:
    __slots__ = ("_block", "_kinds", "_present", "_table", "_threads", "rows", "size")

    def __init__(self, block: Block, threads: int) -> None:
        self._block, self._threads, self.rows = block, threads, len(block[0])
        self._table, self._kinds, self.size = describe(block)
        self._present = tuple(sorted(set(self._kinds)))

    def sample(self) -> Floats:
        frame = np.zeros((3, padded(self.size)))
        shift.kernel(self._present)((self._table, self.rows, frame))
        return frame

    def fast(self, frame: Floats) -> Sums:
        return self._run(frame, False)[0]

    def precise(self, frame: Floats) -> tuple[Sums, Floats]:
        sums, extents = self._run(frame, True)
        return sums, extents[:, 0].max(0)

    def _run(self, frame: Floats, precise: bool) -> tuple[Sums, Floats]:
        rows, size, side = self.rows, self.size, frame.shape[1]
        cycles = size * (0.5 + size / (LANES * (2 if precise else 4)))
        count, step = parts.plan(rows, cycles, 16 * side * side, self._threads)
        shared, out = parts.new_shared(), np.zeros((count, 2, side, side))
        extents = np.zeros((count, 2, side)) if precise else _NO_EXTENTS
        is_narrow = not precise and size <= narrow.MOST_COLUMNS and rows >= _NARROW_FROM_ROWS
        if is_narrow:
            kernel = narrow.kernel(tuple(zip(self._kinds, map(columns_of, self._block), strict=True)))
        else:
            kernel = tiled.kernel(self._present, precise)

        def work() -> None:  # through `self`, a helper thread keeps the arrays alive even if the caller is interrupted
            arguments = self._table, rows, step, shared, frame, out
            kernel(arguments if is_narrow else (*arguments, size, panel.allocate(size), extents))

        if count == 1:
            work()
        else:
            parts.run(work, min(count, self._threads))
        gram, mass = fold(out, size)
        error, path = (PRECISE_ERROR, "precise") if precise else (FAST_ERROR, "narrow" if is_narrow else "tiled")
        return Sums(rows, size, gram, frame[0], mass, None, error, parts.checksum(shared), path), extents
