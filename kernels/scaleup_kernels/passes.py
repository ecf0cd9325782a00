"""The two passes, for a block on any device. Engines do the arithmetic; this decides the frame that they do it in."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from scaleup_kernels.block import Block, Floats, Integers, as_matrix, slices, to_host
from scaleup_kernels.cpu.engine import CpuEngine
from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.frame import Frame
from scaleup_kernels.plane import Plane
from scaleup_kernels.sums import Sums

#: Between these magnitudes, products and their rounding errors neither overflow nor underflow.
SMALLEST, LARGEST = 2.0**-200, 2.0**200
#: On so few rows the precise pass costs microseconds, and there is no averaging to shrink the fast one's errors.
_ALWAYS_PRECISE_ROWS = 256
#: A column whose sample reaches this share of its shift is likely to have values at half or twice the shift.
_SAFE_SPREAD = 0.125
_SCAN_VALUES = 1 << 20


class Engine(Protocol):
    def sample(self, is_dithered: bool = False) -> Frame:
        """A frame chosen from a few rows."""

    def fast(self, frame: Frame) -> Sums:
        """Products rounded to float64. Every scale is one."""

    def precise(self, frame: Frame) -> tuple[Sums, Floats]:
        """Exact products, and each column's largest shifted magnitude."""


class NotFiniteError(ValueError):
    def __init__(self, row: int, column: int, value: float) -> None:
        super().__init__(row, column, value)
        self.row, self.column, self.value = row, column, value


def summed(block: Block, threads: int, precise: bool = False, head: int = 0) -> Sums:
    """One pass over a block that has rows. Raises `NotFiniteError` for its first NaN or infinity.

    If `head` is given, the products between the columns from there on may be left out.
    """
    precise = precise or len(block[0]) <= _ALWAYS_PRECISE_ROWS
    engine: Engine
    if isinstance(block[0], np.ndarray):
        engine = CpuEngine(block, threads, head)
    else:
        from scaleup_kernels.gpu.engine import GpuEngine

        engine = GpuEngine(block)
    frame = engine.sample(not precise)
    if not precise:
        sums = engine.fast(frame)
        if sums.is_finite:
            return sums
    return _precise(engine, block, frame, overflows=not precise)


@dataclass(frozen=True)
class FastPass:
    """It can be sent to where the data lies."""

    plane: Plane | None = None
    head: int = 0

    def __call__(self, block: Block, threads: int) -> Sums:
        if self.plane is None:
            return summed(block, threads, False, self.head)
        return self.on_host(block, threads) or summed(block, threads, precise=True)

    def on_host(self, block: Block, threads: int, skips_missing: bool = False, leading_rows: int = 0) -> Sums | None:
        """It can also pass over the rows that have a NaN, or stop after the first rows.

        None for few rows or a GPU's arrays, for a value that is not finite or beyond the plane's reach, or for no rows.
        """
        if len(block[0]) <= _ALWAYS_PRECISE_ROWS or not isinstance(block[0], np.ndarray):
            return None
        engine, plane = CpuEngine(block, threads, self.head), self.plane
        frame = engine.sample(is_dithered=True)
        if plane:
            frame.plane[: len(plane.weights)], frame.plane[-1] = plane.weights, plane.offset
        sums = engine.fast(frame, Variant(False, plane is not None, skips_missing), leading_rows)
        if not sums.is_finite or (plane and not plane.restore(sums)):
            return None
        whole_rows = round(sums.gram.item(0))
        sums.rows, sums.skipped = whole_rows, sums.rows - whole_rows
        return sums if whole_rows else None


def _precise(engine: Engine, block: Block, frame: Frame, overflows: bool) -> Sums:
    """Repeat the pass until its frame proves exact, which the first one nearly always does.

    The products are exact only if x * scale - shift is, and if nothing overflows or underflows. The subtraction is
    exact if x is within a factor of two of the shift (Sterbenz). Other columns go unshifted: they span as much as their
    mean, so centring them later costs few of the 32 digits.
    """
    frame.shift[frame.spread > np.abs(frame.shift) * _SAFE_SPREAD] = 0
    exponent = _scale_to_one(frame, block) if overflows else None
    while True:
        sums, peaks = engine.precise(frame)
        shifts, reaches = frame.shift[: sums.size].tolist(), peaks.tolist()
        if strayed := _too_far_from_their_shifts(shifts, reaches):
            frame.shift[strayed] = 0
        if exponent is None and not (_in_range(shifts, reaches) and sums.is_finite):
            exponent = _scale_to_one(frame, block)
        elif not strayed:
            sums.exponent = exponent
            return sums


def _too_far_from_their_shifts(shifts: list[float], reaches: list[float]) -> list[int]:
    return [column for column, shift in enumerate(shifts) if shift and reaches[column] >= abs(shift) / 2]


def _in_range(shifts: list[float], reaches: list[float]) -> bool:
    for shift, reach in zip(shifts, reaches, strict=False):
        magnitude = abs(shift) + reach
        if magnitude and not SMALLEST < magnitude < LARGEST:
            return False
    return True


def _scale_to_one(frame: Frame, block: Block) -> Integers:
    """Divide each column by the power of two that brings its largest value near one. Returns those powers."""
    largest = largest_magnitudes(block)
    exponent = np.zeros(len(frame.shift), np.int64)
    exponent[1 : len(largest) + 1] = np.frexp(largest)[1].clip(-1000, 1000)
    frame.scale[:] = np.ldexp(1.0, -exponent)
    frame.shift *= frame.scale
    return exponent


def largest_magnitudes(block: Block) -> Floats:
    """Each column's. Raises `NotFiniteError` for the first NaN or infinity."""
    largest = []
    for start, piece in slices(block, _SCAN_VALUES):
        values = np.hstack([as_matrix(to_host(array)) for array in piece], dtype=np.float64)
        finite = np.isfinite(values)
        if not finite.all():
            row, column = divmod(int(finite.argmin()), values.shape[1])
            raise NotFiniteError(start + row, column, float(values[row, column]))
        largest.append(np.abs(values).max(0))
    return np.asarray(np.max(largest, axis=0))
