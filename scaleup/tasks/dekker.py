"""Arithmetic to about 32 digits for the exact answers. It uses no FMA, and shares no code with the solver."""

from typing import TypeVar

from numba.extending import register_jitable

from scaleup_kernels.block import Floats

Numbers = TypeVar("Numbers", float, Floats)
Long = tuple[float, float]


@register_jitable  # type: ignore[untyped-decorator]
def exact_sum(a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    rounded = a + b
    from_b = rounded - a
    return rounded, (a - (rounded - from_b)) + (b - from_b)


@register_jitable  # type: ignore[untyped-decorator]
def exact_product(a: Numbers, b: Numbers) -> tuple[Numbers, Numbers]:
    """Each factor is split into halves of 26 bits, whose products are exact."""
    a_wide, b_wide = a * 134217729.0, b * 134217729.0
    a_top, b_top = a_wide - (a_wide - a), b_wide - (b_wide - b)
    a_rest, b_rest = a - a_top, b - b_top
    rounded = a * b
    return rounded, ((a_top * b_top - rounded) + a_top * b_rest + a_rest * b_top) + a_rest * b_rest


@register_jitable  # type: ignore[untyped-decorator]
def less_product(total: Long, a: Long, b: Long) -> Long:
    """total - a * b."""
    term, lost = exact_product(a[0], b[0])
    rounded, dropped = exact_sum(total[0], -term)
    difference: Long = exact_sum(rounded, dropped + total[1] - (lost + a[0] * b[1] + a[1] * b[0]))
    return difference


@register_jitable  # type: ignore[untyped-decorator]
def quotient(a: Long, b: Long) -> Long:
    first = a[0] / b[0]
    result: Long = exact_sum(first, less_product(a, (first, 0.0), b)[0] / b[0])
    return result
