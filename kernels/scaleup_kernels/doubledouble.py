"""Double-double arithmetic: a number is an unevaluated sum (high, low) of two floats, and carries about 32 digits.

The formulas (Knuth's two-sum, the two-product by FMA) are written on operators, so the same lines serve generated
scalars and vectors and, where no FMA is needed, any array library.
"""

from typing import Protocol, Self, TypeAlias, TypeVar


class Additive(Protocol):
    def __add__(self, other: Self, /) -> Self: ...
    def __sub__(self, other: Self, /) -> Self: ...


class Fusing(Additive, Protocol):
    def __mul__(self, other: Self, /) -> Self: ...
    def __truediv__(self, other: Self, /) -> Self: ...
    def __neg__(self) -> Self: ...
    def fma(self, factor: Self, addend: Self, /) -> Self: ...


A = TypeVar("A", bound=Additive)
F = TypeVar("F", bound=Fusing)
Pair: TypeAlias = tuple[A, A]


def two_sum(a: A, b: A) -> Pair[A]:
    """The rounded sum, and exactly what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def accumulate(total: Pair[A], term: Pair[A]) -> Pair[A]:
    """A sum that is not normalised: its low part may outgrow the last digit of its high part."""
    high, lost = two_sum(total[0], term[0])
    return high, total[1] + (lost + term[1])


def add(a: Pair[A], b: Pair[A]) -> Pair[A]:
    return two_sum(*accumulate(a, b))


def product(a: Pair[F], b: Pair[F]) -> Pair[F]:
    """A product that is not normalised."""
    high = a[0] * b[0]
    return high, a[1].fma(b[0], a[0].fma(b[1], a[0].fma(b[0], -high)))


def multiply(a: Pair[F], b: Pair[F]) -> Pair[F]:
    return two_sum(*product(a, b))


def add_product(total: Pair[F], a: F, b: F) -> Pair[F]:
    """In four instructions, for a total whose high part the product changes by less than a factor of two.

    The high part's change is then exact (Sterbenz), and the second FMA recovers what the first one rounded away.
    """
    high = a.fma(b, total[0])
    return high, total[1] + a.fma(b, total[0] - high)


def divide(a: Pair[F], b: Pair[F]) -> Pair[F]:
    first = a[0] / b[0]
    remainder = (-first).fma(b[1], (-first).fma(b[0], a[0]) + a[1])
    return two_sum(first, remainder / b[0])
