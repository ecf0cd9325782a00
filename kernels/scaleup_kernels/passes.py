"""The two passes, for a block on any device. Engines do the arithmetic; this decides the frame that they do it in."""

from math import isfinite
from typing import Protocol

import numpy as np

from scaleup_kernels.block import Block, Floats, as_matrix, slices, to_host
from scaleup_kernels.cpu.engine import CpuEngine
from scaleup_kernels.sums import Sums

#: Between these magnitudes, products and their rounding errors neither overflow nor underflow.
SMALLEST, LARGEST = 2.0**-200, 2.0**200
#: On so few rows the precise pass costs microseconds, and there is no averaging to shrink the fast one's errors.
_ALWAYS_PRECISE_ROWS = 256
_SCAN_VALUES = 1 << 20


class Engine(Protocol):
    """A frame has a row of shifts and a row of scales: column j is summed as x_j * scale_j - shift_j."""

    def sample(self) -> Floats:
        """A frame chosen from a few rows, with a third row: how far those rows reach from the shift."""

    def fast(self, frame: Floats) -> Sums:
        """Products rounded to float64. Every scale is one."""

    def precise(self, frame: Floats) -> tuple[Sums, Floats]:
        """Exact products, and each column's largest shifted magnitude."""


class NotFiniteError(ValueError):
    def __init__(self, row: int, column: int, value: float) -> None:
        super().__init__(row, column, value)
        self.row, self.column, self.value = row, column, value


def summed(block: Block, threads: int, precise: bool = False) -> Sums:
    """One pass over a block that has rows. Raises `NotFiniteError` for its first NaN or infinity."""
    precise = precise or len(block[0]) <= _ALWAYS_PRECISE_ROWS
    engine: Engine
    if isinstance(block[0], np.ndarray):
        engine = CpuEngine(block, threads)
    else:
        from scaleup_kernels.gpu.engine import GpuEngine

        engine = GpuEngine(block)
    frame = engine.sample()
    if precise:
        return _precise(engine, block, frame, rescale=False)
    sums = engine.fast(frame)
    return sums if _is_finite(sums) else _precise(engine, block, frame, rescale=True)


def _is_finite(sums: Sums) -> bool:
    return isfinite(sum(sums.mass[: sums.size].tolist()))


def _precise(engine: Engine, block: Block, frame: Floats, rescale: bool) -> Sums:
    """Repeat the pass until its frame proves exact, which the first one nearly always does.

    x - shift is exact if x is within a factor of two of the shift (Sterbenz). Other columns go unshifted: they span
    as much as their mean, so centring them costs few of the 32 digits.
    """
    shift, exponent = frame[0], None
    shift[frame[2] > np.abs(shift) * 0.125] = 0
    while True:
        if rescale:
            exponent, peaks = np.zeros(len(shift), np.int64), largest_magnitudes(block)
            exponent[1 : len(peaks) + 1] = np.frexp(peaks)[1].clip(-1000, 1000)
            frame[1] = np.ldexp(1.0, -exponent)
            shift *= frame[1]
        sums, peaks = engine.precise(frame)
        columns = list(zip(shift[: sums.size].tolist(), peaks.tolist(), strict=False))
        in_range = all(SMALLEST < (abs(origin) + peak or 1) < LARGEST for origin, peak in columns)
        rescale = exponent is None and not (in_range and _is_finite(sums))
        inexact = [j for j, (origin, peak) in enumerate(columns) if origin and peak >= abs(origin) / 2]
        if not rescale and not inexact:
            sums.exponent = exponent
            return sums
        shift[inexact] = 0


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
