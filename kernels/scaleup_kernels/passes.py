"""The two passes, for a block on any device. Engines do the arithmetic; this decides the frame that they do it in."""

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from scaleup_kernels.block import BadValueError, Block, Floats, Integers, as_matrix, columns_of, slices, to_host
from scaleup_kernels.cpu.engine import CpuEngine
from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.frame import Frame
from scaleup_kernels.plane import Plane
from scaleup_kernels.sums import Sums

if TYPE_CHECKING:
    from scaleup_kernels.gpu.engine import GpuEngine

Engine: TypeAlias = "CpuEngine | GpuEngine"

#: Between these magnitudes, products and their rounding errors neither overflow nor underflow.
SMALLEST, LARGEST = 2.0**-200, 2.0**200
#: On so few rows the precise pass costs microseconds, and there is no averaging to shrink the fast one's errors.
_ALWAYS_PRECISE_ROWS = 256
_SCAN_VALUES, _COPY_VALUES = 1 << 20, 1 << 22


def summed(block: Block, threads: int, precise: bool = False, head: int = 0, is_weighted: bool = False) -> Sums:
    """One pass over a block that has rows, and whose last array may be their weights. Raises `BadValueError`.

    If `head` is given, the products between the columns from there on may be left out.
    """
    precise = precise or len(block[0]) <= _ALWAYS_PRECISE_ROWS
    if precise and is_weighted:
        return _precise_and_weighted(block, threads, head)
    engine = _engine(block, threads, head, is_weighted)
    if not precise:
        sums = engine.fast(engine.sample(is_dithered=True))
        if sums and sums.is_finite:
            return sums
        if is_weighted:
            return _precise_and_weighted(block, threads, head)
    return _precise(engine, block, overflows=not precise)


def by_squared_residuals(block: Block, shift: Floats, weights: Floats, threads: int) -> Sums:
    """The fast pass on the host, with (weights @ z)**2 as each row's weight. z is about `shift`, and starts with 1."""
    engine = CpuEngine(block, threads)
    frame = engine.sample(is_dithered=True)
    frame.plane[: len(weights)] = weights
    frame.plane[0] += weights @ (frame.shift - shift)[: len(weights)]
    sums = engine.fast(frame, Variant(weighs_by_plane=True))
    if not sums.is_finite:
        raise BadValueError
    return sums


def _engine(block: Block, threads: int, head: int, is_weighted: bool) -> Engine:
    if isinstance(block[0], np.ndarray):
        return CpuEngine(block, threads, head, is_weighted)
    from scaleup_kernels.gpu.engine import GpuEngine

    return GpuEngine(block, is_weighted)


@dataclass(frozen=True)
class Pass:
    """It can be sent to where the data lies."""

    is_precise: bool = False
    head: int = 0
    is_weighted: bool = False
    #: For a fast pass.
    plane: Plane | None = None

    def __call__(self, block: Block, threads: int) -> Sums:
        if self.plane and (sums := self.attempt(block, threads)):
            return sums
        return summed(block, threads, self.is_precise or self.plane is not None, self.head, self.is_weighted)

    def attempt(self, block: Block, threads: int, skips_missing: bool = False, leading_rows: int = 0) -> Sums | None:
        """The fast pass alone. On the host it can also pass over the rows that have a NaN, or stop after the first.

        None for few rows, for a value that is not finite or beyond the plane's reach, and if no row counts.
        """
        if self.is_precise or len(block[0]) <= _ALWAYS_PRECISE_ROWS:
            return None
        engine, plane = _engine(block, threads, self.head, self.is_weighted), self.plane
        variant = Variant(has_plane=plane is not None, skips_missing=skips_missing)
        sums: Sums | None = None
        if isinstance(engine, CpuEngine):
            frame = engine.sample(is_dithered=True)
            sums = engine.fast(plane.entered(frame) if plane else frame, variant, leading_rows)
        elif plane and not skips_missing:
            sums = engine.fast(plane.frame(), variant)
        if not (sums and sums.is_finite and sums.rows):
            return None
        return sums if not plane or plane.restore(sums) else None


def _precise_and_weighted(block: Block, threads: int, head: int) -> Sums:
    """On the host, and without the rows of weight zero, whose values may be anything."""
    if isinstance(block[0], np.ndarray) and 0 < block[-1].min() <= float(block[-1].max()) < LARGEST:
        engine = CpuEngine(block, threads, head, is_weighted=True)
        return _precise(engine, block[:-1], overflows=False)
    parts = [Sums.of_no_rows(sum(map(columns_of, block)))]
    for _, piece in slices(block, _COPY_VALUES):
        weights = to_host(piece[-1]).astype(np.float64).ravel()
        if not ((weights >= 0) & (weights < LARGEST)).all():
            raise BadValueError
        if weights.any():
            parts.append(_precise_and_weighted([to_host(array)[weights > 0] for array in piece], threads, head))
            parts = [reduce(Sums.merged, parts)]
    return parts[0]


def _precise(engine: Engine, block: Block, overflows: bool) -> Sums:
    """Repeat the pass until its frame proves exact, which the first one nearly always does.

    The products are exact only if x * scale - shift is, and if nothing overflows or underflows. The subtraction is
    exact if x is within a factor of two of the shift (Sterbenz). Other columns go unshifted: they span as much as their
    mean, so centring them later costs few of the 32 digits.
    """
    frame = engine.sample()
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
    """Each column's. Raises `BadValueError` if one is not finite."""
    largest = np.zeros(sum(map(columns_of, block)))
    for _, piece in slices(block, _SCAN_VALUES):
        values = np.vstack([as_matrix(to_host(array)).T for array in piece], dtype=np.float64)
        largest = np.maximum(largest, np.abs(values, order="C").max(1))
        if not np.isfinite(largest).all():
            raise BadValueError
    return largest
