"""Sum the last column as its residual from a plane, in its own place.

If the plane is near the fit, the sums then lose no digits to what it explains. That makes the residual sum of a close
fit accurate, and makes a second pass a step of iterative refinement.

Each residual is found almost exactly, by `doubledouble.add_product` from an offset several times the size of its terms.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats
from scaleup_kernels.folding import MASS, PLANE
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.pairs import PairMatrix, PairVector, subtract_column
from scaleup_kernels.simd import Code, Memory, Value, Variable
from scaleup_kernels.sums import Sums

#: No value is expected farther from its shift than this many times its column's root mean square.
_REACH = 2.0**16
#: The offset over the terms' total size: what is chosen, and the least for which the sums are exact.
_CHOSEN_MARGIN, _LEAST_MARGIN = 16, 4


@dataclass(frozen=True)
class Plane:
    #: Times a row as it is stored, the one first, these give its residual. The last is 1.
    weights: Floats
    offset: float
    #: The shifts of the pass that found it. A GPU takes them again, which spares it a wait.
    shift: Floats

    @staticmethod
    def through(coefficients: Floats, sums: Sums) -> "Plane":
        """From the intercept and the slopes that the sums gave."""
        weights = np.concatenate((-coefficients, [1.0]))
        return Plane(weights, _CHOSEN_MARGIN * _largest_terms(weights, sums, _REACH**2 / sums.weight), sums.shift)

    def entered(self, frame: Frame) -> Frame:
        frame.plane[: len(self.weights)], frame.plane[-1] = self.weights, self.offset
        return frame

    def frame(self) -> Frame:
        frame = Frame(len(self.shift))
        frame.shift[:] = self.shift
        return self.entered(frame)

    def restore(self, sums: Sums) -> bool:
        """Turn sums of the residual back into sums of the column. False if some value may have been out of reach."""
        sums.scales[PLANE, : sums.size] = self.weights
        _restoring_kernel()((sums.gram, sums.shift, sums.scales, np.zeros((2, len(sums.shift))), sums.size))
        return _LEAST_MARGIN * _largest_terms(self.weights, sums, sums.rows / sums.weight) < self.offset


def _largest_terms(weights: Floats, sums: Sums, share: float) -> float:
    """Their total size, in a row that has this share of each column's mass."""
    largest = np.abs(sums.shift) + np.sqrt(sums.mass * share)
    return float(np.abs(weights).dot(largest[: sums.size]))


@cache
def _restoring_kernel() -> Kernel:
    return generated(_restore, "(f8[:, :, ::1], f8[::1], f8[:, ::1], f8[:, ::1], i8)")


def _restore(code: Code, gram: Memory, shift: Memory, scales: Memory, pairs: Memory, size: Value) -> None:
    """The column is the residual less the plane's other terms. Their value at the shifts becomes its shift."""
    matrix, weights, plane = PairMatrix(gram), PairVector(pairs), scales.row(PLANE)
    last = size - 1
    high, low = Variable(plane[0]), Variable(code.constant(0.0))
    with code.loop(1, last) as column:
        weights[column] = plane[column].as_pair()
        term = doubledouble.product(weights[column], shift[column].as_pair())
        high.value, low.value = doubledouble.add((high.value, low.value), term)
    shift[last] = -high.value
    weights[0] = low.value.as_pair()
    subtract_column(code, matrix, weights, size, last)
    scales.row(MASS)[last] = matrix.rounded(last, last)
