"""Run a pass over host arrays: pick the kernel, share out the rows, add up the parts."""

import numpy as np

from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu import layout, narrow, panel, parts, shift, team, tiled, weights
from scaleup_kernels.cpu.variant import FAST, PRECISE, Variant
from scaleup_kernels.folding import fold
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import LANES
from scaleup_kernels.sums import FAST_ERROR, PRECISE_ERROR, Sums, padded

#: Below this, a kernel compiled for one shape would save microseconds. A wider one takes longer to compile, and waits
#: for the fourth power of its width.
_NARROW_FROM_ROWS = 4096
_NO_EXTENTS = np.zeros((1, 2, 1))


class CpuEngine:
    __slots__ = ("_block", "_head", "_is_weighted", "_kinds", "_rows", "_size", "_table", "_threads", "_wanted")

    def __init__(self, block: Block, threads: int, head: int = 0, is_weighted: bool = False) -> None:
        """With a `head`, the products between the columns from there on are not wanted."""
        self._block, self._threads, self._rows = block, threads, len(block[0])
        self._table, self._kinds, self._size = layout.describe(block)
        self._size -= is_weighted
        self._is_weighted, self._wanted = is_weighted, head
        if head:
            head = -(-head // tiled.HEAD_STEP) * tiled.HEAD_STEP
        self._head = head if head and self._size > max(head, narrow.MOST_COLUMNS) else 0

    def sample(self, is_dithered: bool = False) -> Frame:
        frame = Frame(padded(self._size))
        table = self._table[: -layout.FIELDS] if self._is_weighted else self._table
        shift.kernel(self._kinds)((table, self._rows, frame.array, is_dithered))
        return frame

    def fast(self, frame: Frame, variant: Variant = FAST, leading_rows: int = 0) -> Sums:
        """Of all rows or of the leading ones, by the same kernel."""
        size, rows = self._size, self._rows
        if self._is_weighted:
            variant = variant._replace(is_weighted=True)
        if size <= narrow.MOST_COLUMNS and rows >= _NARROW_FROM_ROWS and rows >= size**4:
            kernel, path = narrow.kernel(layout.shapes(self._table), variant), "narrow"
        else:
            kernel, path = tiled.kernel(self._kinds, variant), "tiled"
        sums = self._run(kernel, path, frame, leading_rows or rows)[0]
        if variant.skips_missing and not self._is_weighted and sums.is_finite:
            whole_rows = round(sums.weight)
            sums.rows, sums.skipped = whole_rows, sums.rows - whole_rows
        return sums

    def precise(self, frame: Frame) -> tuple[Sums, Floats]:
        variant = PRECISE._replace(is_weighted=True) if self._is_weighted else PRECISE
        sums, extents = self._run(tiled.kernel(self._kinds, variant), "precise", frame, self._rows)
        peaks = extents[0, 0] if len(extents) == 1 else extents[:, 0].max(0)
        return sums, peaks

    def _run(self, kernel: Kernel, path: str, frame: Frame, rows: int) -> tuple[Sums, Floats]:
        size, head, side = self._size, self._head, len(frame.shift)
        precise = path == "precise"
        cycles_per_row = size * (0.5 + (2 * head or size) / (LANES * (2 if precise else 4)))
        cycles = rows * cycles_per_row
        height = padded(head) if head else side
        is_brief = cycles < parts.SHARED_FROM_CYCLES
        count, step = (1, rows) if is_brief else parts.plan(rows, cycles_per_row, 16 * height * side, self._threads)
        shared = parts.new_shared()
        out = np.empty((count, 2, height, side))
        extents = np.zeros((count, 2, side)) if precise else _NO_EXTENTS
        threads = min(count, self._threads)
        arguments: tuple[object, ...] = self._table, rows, step, shared, frame.array, out
        if path != "narrow":
            wanted = self._wanted if head else size
            arguments += size, head or size, wanted, extents, panel.allocate(size, threads)
        team.run(kernel, arguments, shared, threads, cycles, self._block)
        census = weights.taken_from(out, size) if self._is_weighted else None
        gram, scales = fold(out, size, head)
        error = PRECISE_ERROR if precise else FAST_ERROR
        sums = Sums(rows, size, gram, frame.shift, scales, None, error, parts.checksum(shared), path, head)
        if census:
            sums.rows, sums.skipped = round(census.rows), round(rows - census.rows - census.weightless)
            sums.log_weight, sums.checksum = census.log_weight, None
        return sums, extents
