"""Make the fast pass's rounding errors independent from one block of rows to the next, whatever the data.

Errors that are independent average out: over K blocks the sums gain a factor of sqrt(K) in accuracy. Repeated values
would round the same way every time. So each block is multiplied by a pseudo-random factor of its own, which gives all
its numbers new last bits, and its sums are divided by that factor's square. The multiplication is free, in the FMA that
subtracts the shift.
"""

from typing import NamedTuple

from scaleup_kernels.doubledouble import Pair
from scaleup_kernels.simd import F64, Code, Value

#: A factor has this many bits after the point, and a shift few enough for their product to be exact.
FACTOR_BITS = 20
_STEPS = 1 << FACTOR_BITS
#: 2**64 over the golden ratio, as a signed integer.
SCRAMBLER = 0x9E3779B97F4A7C15 - 2**64


def factor_for(first_row: Value) -> Value:
    """From 1 up to 2."""
    steps = (first_row * SCRAMBLER // (1 << (64 - FACTOR_BITS))) & (_STEPS - 1)
    return steps.cast("sitofp", F64) * (1 / _STEPS) + 1.0


class Divisor(NamedTuple):
    value: Value
    reciprocal: Value

    def dividing(self, total: Value) -> Pair[Value]:
        """As a double-double, so that a sum which was exact stays so. Those of dummies are."""
        quotient = total * self.reciprocal
        return quotient, (-quotient).fma(self.value, total) * self.reciprocal


def divisor(code: Code, value: Value) -> Divisor:
    return Divisor(value, code.constant(1.0) / value)


def shortened(shift: Value) -> Value:
    return (shift.bits() & -2 * _STEPS).cast("bitcast", F64)
