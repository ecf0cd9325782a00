"""Choose among the equally good fits that dependent columns leave: the one whose slopes are shortest."""

from functools import partial

import numpy as np

from scaleup.regression.elimination import Elimination
from scaleup.regression.solve import lapack
from scaleup_kernels import forks
from scaleup_kernels.block import Floats, Integers
from scaleup_kernels.sums import Sums

#: The best fits may only touch a bound, so each is moved out by this share of the slopes' length.
_SLACK = 1e-11
#: How many times larger a fit's terms may become, for the sake of shorter slopes.
_MOST_GROWTH = 1e6


def null_space(result: Elimination, features: int) -> Floats:
    """A column for each dependent feature: a change to the intercept and slopes that leaves the fit as it is."""
    places = result.dependent_places
    basis = np.zeros((features + 1, len(places)))
    for index, place in enumerate(places):
        pivots = result.explaining(place)
        basis[result.order[pivots], index] = -result.matrix[pivots, place]
        basis[result.order[place], index] = 1
    return basis


def minimum_norm(coefficients: Floats, basis: Floats, sums: Sums) -> Floats:
    """Of all the best fits, the one whose slopes are shortest in the user's units. The intercept does not count."""
    basis = basis[:, np.count_nonzero(basis[1:], axis=0) > 1]  # a constant column's slope is zero already
    if not basis.size:
        return coefficients
    involved, units, basis = _in_the_users_units(basis, sums.exponents())
    steps = lapack(partial(np.linalg.lstsq, b=coefficients[:, involved].T * units), basis[involved] * units)[0]
    return _unless_it_cancels(coefficients - (basis @ steps).T, coefficients, sums)


def minimum_norm_within(box: Floats, point: Floats, basis: Floats, sums: Sums) -> Floats:
    """The same inside bounds, from one best fit there. It is right to about `_SLACK`.

    In an orthonormal basis this is the shortest z with G z >= h, which Lawson and Hanson reduce to one NNLS problem.
    """
    with forks.postponed:
        from scipy.linalg import solve_triangular
        from scipy.optimize import nnls

    involved, units, basis = _in_the_users_units(basis, sums.exponents())
    slopes = point[involved] * units[:, 0]
    orthonormal, triangle = np.linalg.qr(basis[involved] * units)
    length = float(np.hypot.reduce(np.abs(slopes)))
    if not (length and triangle.diagonal().all()):
        return point
    directions = solve_triangular(triangle, basis.T, trans="T").T * length
    if not np.isfinite(directions).all():
        return point
    reach = np.hypot.reduce(np.abs(directions), axis=1)
    start = orthonormal.T @ slopes / length

    moves = np.concatenate([directions, -directions])
    room = np.concatenate([point - box[0], box[1] - point])
    sizes = np.tile(reach, 2)
    in_reach = room < 2 * sizes  # neither the start nor the answer is longer than one
    normals = moves[in_reach] / sizes[in_reach, None]
    levels = normals @ start - room[in_reach] / sizes[in_reach] - _SLACK
    shortest = np.zeros(len(start))
    if (levels > 0).any():
        system, target = np.vstack([normals.T, levels]), np.append(shortest, 1)
        residual = system @ nnls(system, target, maxiter=30 * len(levels))[0] - target
        shortest = -residual[:-1] / residual[-1]

    found = point + directions @ (shortest - start)
    touches = np.abs(found - box) <= 100 * _SLACK * reach
    return _unless_it_cancels(np.select(list(touches), list(box), found.clip(*box)), point, sums)


def _unless_it_cancels(shorter: Floats, given: Floats, sums: Sums) -> Floats:
    """Among columns whose units are vastly different, rounding can make huge terms that cancel look short."""
    spread = np.sqrt(sums.mass[1 : given.shape[-1]])
    is_sound = np.abs(shorter[..., 1:]) @ spread <= _MOST_GROWTH * (np.abs(given[..., 1:]) @ spread)
    return np.where(is_sound[..., None], shorter, given)


def _in_the_users_units(basis: Floats, exponent: Integers) -> tuple[Integers, Floats, Floats]:
    """The slopes that the basis moves, their relative units, and the basis rescaled to about one in those."""
    involved = np.flatnonzero(basis[1:].any(1)) + 1
    units = np.ldexp(1.0, exponent[involved].min() - exponent[involved])[:, None]
    return involved, units, basis / np.abs(basis[involved] * units).max(0).clip(1e-300)
