"""Which Triton kernel takes a pass, in what shape, and how its entries make up the matrix. Nothing is autotuned."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scaleup_kernels.block import Floats
from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.gpu.totals import Totals
from scaleup_kernels.sums import FAST_ERROR, PRECISE_ERROR

#: With more columns, a thread's running sums no longer fit in its registers.
_MOST_NARROW_COLUMNS = 10
_WARP = 32
#: A tensor core adds a run's 256 rows in one chain, where a thread of the narrow kernel, or a CPU's lane, adds 64.
_ERRORS = {"narrow": FAST_ERROR, "tiled": 4 * FAST_ERROR, "precise": PRECISE_ERROR}
#: No card holds fewer programs in a multiprocessor. Registers are handed out to a warp in units of this many.
_MOST_RESIDENT, _REGISTER_UNIT = 16, 256
#: The system's own share of shared memory for each program, and the schedulers among which registers are divided.
_RESERVED_SHARED, _SCHEDULERS = 1024, 4


@dataclass(frozen=True)
class Shape:
    """A step takes `height` rows, and a run `steps` of those. The kernels' docstrings say what a `tile` holds."""

    kernel: Literal["narrow", "tiled", "precise"]
    #: Without the ones.
    columns: int
    tile: int
    height: int
    steps: int
    warps: int

    @property
    def tiles(self) -> int:
        across = {"narrow": 1, "tiled": -(-(self.columns - 1) // self.tile), "precise": self.columns // self.tile + 1}
        return across[self.kernel] * (across[self.kernel] + 1) // 2

    @property
    def entries(self) -> int:
        return self.tile * {"narrow": 2, "tiled": self.tile + 4, "precise": self.tile + 1}[self.kernel]

    @property
    def peaks(self) -> int:
        """How many of the last entries are largest values, and not sums."""
        return self.tile if self.kernel == "precise" else 0

    def runs(self, rows: int) -> int:
        return -(-rows // (self.height * self.steps))

    def totals(self, entries: Floats, rows: int, is_weighted: bool) -> Totals:
        """From the combined entries, shape (tiles, 2, entries)."""
        size, error = self.columns + 1, _ERRORS[self.kernel]
        if self.kernel == "precise":
            gram, (peaks,) = _joined(entries, self.tile)
            return Totals(gram[:, :size, :size], rows, peaks[0, :size], error)
        gram, present, squares = (_of_narrow if self.kernel == "narrow" else _of_tiled)(entries, self.tile, size)
        if not is_weighted:
            gram[:, 0, 0], present = (rows, 0), rows
            squares[0] = rows * min(rows, self.height * self.steps)
        return Totals(gram, round(present), squares, error)


def candidates(columns: int, variant: Variant) -> list[Shape]:
    """The best first. A later one is for a card or a compiler that fails with it."""
    if variant.is_precise:
        return [Shape("precise", columns, 4, 64, 16, 4) if columns < 12 else Shape("precise", columns, 8, 16, 16, 4)]
    if columns <= _MOST_NARROW_COLUMNS:
        pairs = (columns + 1) * (columns + 2) // 2
        rows_a_thread = {2: 4, 3: 4, 4: 2, 5: 2}.get(columns, 1)  # for enough bytes to be on their way from memory
        return [Shape("narrow", columns, max(_WARP, 1 << pairs.bit_length()), _WARP * rows_a_thread, 64, 1)]
    #: For each side of a tile, the fewest warps on which its sums stay in registers.
    warps = {64: 8, 32: 8, 16: 4}
    needed = min(1 << (columns - 2).bit_length(), max(warps))
    return [Shape("tiled", columns, tile, 16, 16, warps[tile]) for tile in warps if min(needed, 32) <= tile <= needed]


@dataclass(frozen=True)
class Multiprocessor:
    registers: int
    threads: int
    shared_bytes: int

    def holds(self, warps: int, registers_a_thread: int, shared_bytes: int) -> int:
        """How many programs of a compiled kernel run on it at once."""
        registers_a_warp = -(-registers_a_thread * _WARP // _REGISTER_UNIT) * _REGISTER_UNIT
        by_registers = self.registers // _SCHEDULERS // registers_a_warp * _SCHEDULERS // warps
        by_memory = self.shared_bytes // (shared_bytes + _RESERVED_SHARED)
        return max(1, min(_MOST_RESIDENT, self.threads // (warps * _WARP), by_registers, by_memory))


def _of_narrow(entries: Floats, tile: int, size: int) -> tuple[Floats, float, Floats]:
    rows, columns = np.tril_indices(size)
    gram = np.zeros((2, size, size))
    gram[:, rows, columns] = entries[0, :, : len(rows)]
    return gram, entries[0, 0, len(rows)], entries[0, 0, tile + np.flatnonzero(rows == columns)]


def _of_tiled(entries: Floats, tile: int, size: int) -> tuple[Floats, float, Floats]:
    products, (of_z, of_zy, squares, scalars) = _joined(entries, tile)
    ones, y, yy, ones_squares, yy_squares, count = scalars.T[:6]
    tiled = size - 2
    gram = np.zeros((2, size, size))
    gram[:, 1:-1, 1:-1] = products[:, :tiled, :tiled]
    gram[:, 1:-1, 0], gram[:, -1, 1:-1] = of_z[:, :tiled], of_zy[:, :tiled]
    gram[:, 0, 0], gram[:, -1, 0], gram[:, -1, -1] = ones, y, yy
    return gram, count[0], np.concatenate([ones_squares[:1], squares[0, :tiled], yy_squares[:1]])


def _joined(entries: Floats, tile: int) -> tuple[Floats, Floats]:
    """The tiles as one matrix, (2, side, side); and the rows under the diagonal ones side by side, (rows, 2, side)."""
    across = int((2 * len(entries)) ** 0.5)
    tops, lefts = np.tril_indices(across)
    tiles = entries.reshape(len(entries), 2, -1, tile)
    matrix = np.zeros((2, across, tile, across, tile))
    matrix[:, tops, :, lefts] = tiles[:, :, :tile]
    under = tiles[tops == lefts, :, tile:].transpose(2, 1, 0, 3)
    return matrix.reshape(2, across * tile, -1), under.reshape(len(under), 2, -1)
