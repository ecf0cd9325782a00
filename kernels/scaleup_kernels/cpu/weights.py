"""What a weighted pass learns of its weights.

The fast pass multiplies each row by its weight's square root. Rounding that root changes the weight by less than its
last digit, and rounding the products is one more error of the kind that dithers average out.
"""

from typing import NamedTuple

from scaleup_kernels.block import Floats
from scaleup_kernels.simd import F64, I64, Code, Memory, Value, Variable

_MANTISSA_BITS = 52
_MANTISSA, _BITS_OF_ONE = (1 << _MANTISSA_BITS) - 1, 1023 << _MANTISSA_BITS
_LOG_OF_TWO = 0.6931471805599453


class Census(NamedTuple):
    #: The rows that count, and those of weight zero.
    rows: float
    weightless: float
    #: Over the rows that count. The likelihood needs it.
    log_weight: float


def taken_from(parts: Floats, size: int) -> Census:
    """Each part keeps its own in its spare last row, after the columns' places. This clears them."""
    places = parts[:, 0, -1, size : size + len(Census._fields)]
    census = Census(*places.sum(0).tolist())
    places[:] = 0
    return census


class Counting:
    """The census of one block of rows, in generated code. Only the product of all its weights needs a logarithm."""

    def __init__(self, code: Code) -> None:
        self._rows, self._weightless = Variable(code.zeros()), Variable(code.zeros())
        self._mantissa, self._exponent = Variable(code.zeros() + 1.0), Variable(code.zeros(I64))

    def add(self, root: Value, is_weightless: Value) -> None:
        """A vector of rows. The root of the weight is zero for one that does not count."""
        counts = root > 0.0
        self._rows.value += counts.cast("uitofp", F64)
        self._weightless.value += is_weightless.cast("uitofp", F64)
        bits = counts.select(root, 1.0).bits()
        self._mantissa.value *= ((bits & _MANTISSA) | _BITS_OF_ONE).cast("bitcast", F64)
        self._exponent.value += (bits - _BITS_OF_ONE) >> _MANTISSA_BITS

    def report(self, part: Memory, size: Value) -> None:
        places = part.row(0).row(part.shape[1] - 1) + size
        log_root = self._mantissa.value.reduce(Value.__mul__).log()
        log_root += self._exponent.value.reduce().cast("sitofp", F64) * _LOG_OF_TWO
        for place, value in enumerate([self._rows.value.reduce(), self._weightless.value.reduce(), log_root * 2.0]):
            places[place] += value
