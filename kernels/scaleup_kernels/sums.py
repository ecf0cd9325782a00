"""The sums that a pass yields, and the exact ways to combine them.

Column 0 is a column of ones; the block's columns follow. Column j enters as z_j = x_j / 2**exponent_j - shift_j, and
`gram` holds every sum of z_i * z_j. Its first row is therefore the count and the column sums, and eliminating that row
centres the rest. The shift lies near the column's mean, so that centring cancels no digits. With weights, each term is
multiplied by its row's.

Products between responses are never needed. With many, a pass keeps only the matrix's *head*: its first rows, and under
those one row with the remaining columns' sums of squares.
"""

from dataclasses import dataclass, replace
from math import isfinite
from typing import TypeAlias

import numpy as np

from scaleup_kernels import doubledouble, pairs
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.folding import MASS, NOISE, PLANE, fold
from scaleup_kernels.frame import Frame

FAST_ERROR, PRECISE_ERROR = 2.0**-52, 2.0**-98
#: Zero rows and columns after the last, so that a whole tile or vector can always be written, and the solver has room.
_PADDING = 16
#: The sum of the values' float64 bits, plain and with row i weighted by 2i + 1, modulo 2**64. It tells a later pass
#: whether it sees the same rows in the same order, however either pass cut them up.
Checksum: TypeAlias = tuple[int, int]


def padded(size: int) -> int:
    """Whole cache lines. With a round number of them in a row, a column would fall in a few sets of the cache."""
    lines = (size + _PADDING + 7) // 8
    return 8 * (lines + 1 if lines % 8 == 0 else lines)


@dataclass(slots=True)
class Sums:
    #: Without those of weight zero.
    rows: int
    #: The number of columns, with the ones.
    size: int
    #: Shape (2, padded, padded): the high and the low halves of a symmetric matrix of double-doubles.
    gram: Floats
    shift: Floats
    #: `mass`; `noise`; the weights of the `Plane` that the last column was summed about, or zeros; and the sum of
    #: squares that has been taken out of each column, by subtracting its groups' means.
    scales: Floats
    #: None, unless the data would overflow or underflow as it is.
    exponent: Integers | None
    #: The error of a sum, as a fraction of sqrt(noise_i * noise_j).
    error: float
    #: None from a GPU, and with weights.
    checksum: Checksum | None
    #: The kernel that ran.
    path: str
    #: How many rows the head has, or 0 if the matrix is whole.
    head: int = 0
    #: The rows with a NaN that the kernel passed over. The checksum covers them too.
    skipped: int = 0
    #: The sum of the logarithms of the rows' weights.
    log_weight: float = 0.0
    #: Why a GPU's kernels did not run, if they did not.
    fallback: str = ""

    @staticmethod
    def of_no_rows(size: int) -> "Sums":
        side = padded(size)
        gram, scales = fold(np.zeros((1, 2, side, side)), size)
        return Sums(0, size, gram, np.zeros(side), scales, None, PRECISE_ERROR, None, "precise")

    @property
    def weight(self) -> float:
        """Of all rows together. Without weights, their number."""
        return self.gram.item(0)

    @property
    def mass(self) -> Floats:
        """Each column's sum of squares as it was accumulated."""
        return self.scales[MASS]  # type: ignore[no-any-return]

    @property
    def noise(self) -> Floats:
        """What rounding errors are proportional to: the mass, or less where they are known to average out."""
        return self.scales[NOISE]  # type: ignore[no-any-return]

    @property
    def is_finite(self) -> bool:
        return isfinite(self.scales.item(MASS, -1))

    def exponents(self) -> Integers:
        return np.zeros(len(self.shift), np.int64) if self.exponent is None else self.exponent

    def frame(self) -> Frame:
        """For a later pass to see the same z."""
        frame = Frame(len(self.shift))
        frame.shift[:] = self.shift
        frame.scale[:] = np.ldexp(1.0, -self.exponents())
        return frame

    def whole(self) -> "Sums":
        """With a square matrix. What the head lacks is zero."""
        if not self.head:
            return self
        head, rest = self.head, np.arange(self.head, self.size)
        gram = np.zeros((2, len(self.shift), len(self.shift)))
        gram[:, :head] = self.gram[:, :head]
        gram[:, head:, :head] = self.gram[:, :head, head:].transpose(0, 2, 1)
        gram[:, rest, rest] = self.gram[:, head, rest]
        return replace(self, gram=gram, head=0)

    def shifted(self, shift: Floats) -> "Sums":
        """The same sums about another origin."""
        gram = self.whole().gram if self.head else self.gram.copy()
        pairs.kernel(pairs.reshift)((gram, np.array(doubledouble.two_sum(self.shift, -shift)), self.size))
        return replace(self, gram=gram, shift=shift, head=0)

    def unshifted(self) -> "Sums":
        """The sums about the true origin, for a model that has no intercept to absorb a shift."""
        moved = self.shifted(np.zeros(len(self.shift)))
        moved.scales = self.scales.copy()
        moved.scales[MASS] = np.maximum(self.mass, moved.gram[0].diagonal())
        shift = self.shift.copy()
        if self.scales[PLANE].any():  # a residual was summed with no shift
            shift[self.size - 1] = 0
        moved.scales[NOISE] += shift * shift * self.noise[0]
        return moved

    def subtracted(self, column: int, weights: Floats) -> "Sums":
        """The sums as if z_column had been z_column - sum_j weights_j * z_j. `weights[column]` must be zero."""
        gram, multiples = self.whole().gram.copy(), np.zeros((2, len(self.shift)))
        multiples[0, : len(weights)] = weights
        pairs.kernel(pairs.subtract_from_column, "i8")((gram, multiples, self.size, column))
        return replace(self, gram=gram, head=0)

    def products_with(self, weights: Floats) -> Floats:
        """The sums of products of weights @ z with each column of z. Only the result is rounded."""
        return np.asarray(_multiplied(weights, self.gram[:, : self.size, : self.size])[0, :, : self.size])

    def transformed(self, weights: Floats) -> Floats:
        """The sums of products of weights @ z, for no more than `size` rows of weights. Only the result is rounded."""
        half_way = _multiplied(weights, self.gram[:, : self.size, : self.size])[:, :, : self.size]
        return np.asarray(_multiplied(weights, half_way.transpose(0, 2, 1))[0, :, : len(weights)])

    def centred(self) -> tuple[Floats, Floats]:
        """The columns' means, and their sums of products about those, in scaled units and without the ones."""
        mean = self.shift + self.gram[0, 0] / self.weight
        mean[0] = 0
        gram = self.shifted(mean).gram[0, : self.size, : self.size]
        return mean[1 : self.size], gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / self.weight)

    def merged(self, later: "Sums") -> "Sums":
        """The sums of these rows followed by the later ones."""
        if not (self.rows and later.rows):  # their shifts would mean nothing
            return self if self.rows else later
        first, later = self.whole(), later.whole()
        if first.exponent is not None or later.exponent is not None:
            exponent = _common_exponent(first, later)
            first, later = first._rescaled(exponent), later._rescaled(exponent)
        parts = np.stack([first.gram, later.shifted(first.shift).gram])
        error = max(first.error, later.error)
        scales = first.scales + later.scales
        # Two chunks may be alike, dithers and all, so their errors are not taken to average out.
        scales[NOISE] = first.noise * (first.error / error) + later.noise * (later.error / error)
        scales[PLANE] = (first if first.error == error else later).scales[PLANE]
        checksum = None
        if first.checksum and later.checksum:
            checksum = join_checksums(first.checksum, first.rows + first.skipped, later.checksum)
        return replace(
            first,
            rows=first.rows + later.rows,
            gram=fold(parts, self.size)[0],
            scales=scales,
            error=error,
            checksum=checksum,
            log_weight=first.log_weight + later.log_weight,
            skipped=first.skipped + later.skipped,
        )

    def unscaled(self) -> "Sums":
        """With no exponents, for columns that need none."""
        if self.exponent is None:
            return self
        return replace(self.whole()._rescaled(np.zeros_like(self.exponent)), exponent=None)

    def _rescaled(self, exponent: Integers) -> "Sums":
        change = self.exponents() - exponent
        gram = np.ldexp(self.gram, change[:, None] + change)
        scales = np.zeros_like(self.scales)
        scales[MASS] = scales[NOISE] = np.ldexp(self.mass, 2 * change)
        return replace(self, gram=gram, shift=np.ldexp(self.shift, change), scales=scales, exponent=exponent)


def join_checksums(first: Checksum, rows: int, later: Checksum) -> Checksum:
    """`rows` is the number of rows that come before the later ones."""
    return (first[0] + later[0]) % 2**64, (first[1] + later[1] + 2 * rows * later[0]) % 2**64


def _common_exponent(a: Sums, b: Sums) -> Integers:
    """The larger of each column's exponents. A column of zeros has no say."""
    zero_a, zero_b = ((side.mass == 0) & (side.shift == 0) for side in (a, b))
    larger = np.maximum(a.exponents(), b.exponents())
    return np.where(zero_a, b.exponents(), np.where(zero_b, a.exponents(), larger))


def _multiplied(weights: Floats, matrix: Floats) -> Floats:
    """weights @ matrix, for a matrix of double-doubles with no more columns than rows."""
    count, size = weights.shape
    halves = np.zeros((2 * count, size))
    halves[::2] = -weights
    stacked = np.zeros((2, size + count, padded(size)))
    stacked[:, :size, : matrix.shape[2]] = matrix
    pairs.kernel(pairs.transform_rows)((stacked, halves, size))
    return stacked[:, size:]
