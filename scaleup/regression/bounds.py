"""Least squares with bounds on the coefficients, solved from the sums.

This is the active-set method of Stark and Parker's BVLS. Its steps go through the same double-double elimination as a
free fit, so units, offsets and conditioning do not affect which bounds it finds active.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from numbers import Integral
from typing import TypeAlias

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.dependence import minimum_norm_within
from scaleup.regression.elimination import eliminate
from scaleup.regression.solve import Solution
from scaleup_kernels.block import Flags, Floats

_MOST_LEAPS = 50

_Limits: TypeAlias = tuple[float | None, float | None]
#: By name or by position.
Bounds: TypeAlias = Mapping[str, _Limits] | Mapping[int, _Limits] | Mapping[str | int, _Limits]


def limits(bounds: Bounds, features: Sequence[str], intercept: bool) -> Floats:
    """The lower and the upper limits, shape (2, 1 + features), the intercept first."""
    if not isinstance(bounds, Mapping):
        raise InputError("bounds must map 'intercept', feature names or positions to (lower, upper)")
    table = np.array([[-inf], [inf]]).repeat(1 + len(features), 1)
    for key, pair in bounds.items():
        if key == "intercept" and intercept:
            index = 0
        elif isinstance(key, Integral) and -len(features) <= int(key) < len(features):
            index = 1 + int(key) % len(features)
        elif isinstance(key, str) and key in features:
            index = 1 + features.index(key)
        else:
            known = text.listed(["intercept", *features] if intercept else features)
            raise InputError(f"a bound names {text.listed([key])}, which is not among the coefficients: {known}")
        try:
            lower, upper = (
                side if given is None else float(given) for given, side in zip(pair, (-inf, inf), strict=True)
            )
        except (TypeError, ValueError):
            raise InputError(
                f"the bound on {text.listed([key])} must be (lower, upper), with None for no limit"
            ) from None
        table[:, index] = lower, upper = np.maximum(lower, table[0, index]), np.minimum(upper, table[1, index])
        if not (lower <= upper and lower < inf and upper > -inf):
            raise InputError(f"contradictory bounds: {text.listed([key])} cannot be from {lower:g} up to {upper:g}")
    return table


def bounded(
    solution: Solution, response: int, free_fit: Floats, box: Floats, basis: Floats | None
) -> tuple[Floats, float, Flags]:
    """One response's best coefficients inside the box, its residual sum, and which coefficients a bound holds.

    Everything is in the scaled units of the sums. `basis` is the null space, if columns are dependent.
    """
    point, rss, held = _descend(solution, response, *_good_start(solution, response, free_fit, box), box)
    if basis is None:
        return point, rss, held
    point = minimum_norm_within(box, point, basis, solution.sums)
    return _descend(solution, response, point, (point == box).any(0), box)


def _descend(solution: Solution, response: int, point: Floats, held: Flags, box: Floats) -> tuple[Floats, float, Flags]:
    lower, upper = box
    tried: defaultdict[tuple[bytes, bytes], list[int]] = defaultdict(list)
    while True:
        target, rss, pull = _solve_rest(solution, response, point, held)
        outside = (target < lower) | (target > upper)
        if outside.any():  # go as far as the first bound in the way, and hold that coefficient there
            edge = target.clip(lower, upper)
            share = np.where(outside, (edge - point) / np.where(outside, target - point, 1), inf)
            first = share.argmin()
            point = (point + share[first] * (target - point)).clip(lower, upper)
            point[first], held[first] = edge[first], True
            continue
        point = target
        inward = _inward(pull, point, held, box)
        # In exact arithmetic no state comes twice. If one does, what was freed from it was pulled only by rounding.
        freed_before = tried[held.tobytes(), (point == lower).tobytes()]
        inward[freed_before] = 0
        if inward.max() <= 0:
            return point, rss, held
        freed_before.append(int(inward.argmax()))
        held[freed_before[-1]] = False


def _good_start(solution: Solution, response: int, free_fit: Floats, box: Floats) -> tuple[Floats, Flags]:
    """A point in the box, and which coefficients are held there.

    Each step holds every coefficient that has left the box, and frees every one that is pulled inward. That usually
    finds the answer in a few steps, however many bounds are active. It may also go in a circle, and is then given up.
    """
    lower, upper = box
    point = free_fit.clip(lower, upper)
    held = (point != free_fit) | (lower == upper)
    seen: set[tuple[bytes, bytes]] = set()
    while len(seen) < _MOST_LEAPS and (state := (held.tobytes(), (point == lower).tobytes())) not in seen:
        seen.add(state)
        target, _, pull = _solve_rest(solution, response, point, held)
        point = target.clip(lower, upper)
        held = (point != target) | (held & (_inward(pull, point, held, box) <= 0))
    return point, held


def _inward(pull: Floats, point: Floats, held: Flags, box: Floats) -> Floats:
    lower, upper = box
    return np.where(held & (lower < upper), np.where(point == lower, pull, -pull), 0)


def _solve_rest(solution: Solution, response: int, point: Floats, held: Flags) -> tuple[Floats, float, Floats]:
    """The best fit with some coefficients held, its residual sum, and the residual's pull on each held one."""
    count, responses = len(point), len(solution.elimination.answers)
    column, precision = count + response, solution.precision.copy()
    precision[:count][held] = inf
    sums = solution.sums if precision[0] == 0 else solution.sums.unshifted()
    while True:
        weights = np.where(np.isinf(precision[:count]), point, 0)
        shift = sums.shift.copy()
        shift[column] -= weights @ shift[:count]
        result = eliminate(replace(sums.subtracted(column, weights), shift=shift), precision, responses)
        rest = result.order[result.rank : count]
        if np.isinf(precision[rest]).all():
            break
        precision[rest] = inf  # columns that depend on the pivots stay where they are
    pull = np.zeros(count)
    unexplained = result.matrix.diagonal()[result.rank : count]
    free_fit = solution.elimination
    is_own = unexplained > free_fit.tolerance[np.argsort(free_fit.order)][rest]  # or moving it would change nothing
    pull[rest[is_own]] = result.matrix[result.rank : count, column][is_own] / np.sqrt(unexplained[is_own])
    return weights + result.answers[response, :count], result.answers[response, count], pull
