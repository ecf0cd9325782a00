"""The generated tables. Sums go through `einsum`, which unlike BLAS rounds the same way on any number of threads."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from scaleup.records.problem import Problem
from scaleup_kernels.block import Floats, HostArray

#: The first is the default.
PATTERNS = ("typical", "independent", "exact", "noise")

_INTERCEPT = 3
#: The standard deviation of a uniform number in [0, 1); and the mean and deviation of its cube.
_SPREAD = 12**-0.5
_CUBE_MEAN, _CUBE_SPREAD = 1 / 4, (9 / 112) ** 0.5
#: Its multiples, modulo 1, are spread evenly however many are taken.
_GOLDEN = 0.618034

#: The traits of `typical`, which are those of a third of the public tables that statsmodels and scikit-learn ship.
_CONDITION, _R_SQUARED = 150, 0.9
_SCALES, _FAR_MEANS = (0.01, 100.0), (30.0, 100.0)
_DUMMY, _UNRELATED, _SHARE_OF_ONES = 2, 3, 0.3


def generate(problem: Problem, count: int, x_stream: Generator, y_stream: Generator) -> tuple[HostArray, HostArray]:
    noise = y_stream.random(count) - 0.5
    if problem.pattern == "independent":
        X = _mixed(x_stream.random((count, problem.features)), problem.condition)
        y = np.einsum("ij,j->i", X, _slopes(problem.features))
        y += noise * np.sqrt(problem.features / 4) + _INTERCEPT
        return X, y
    design = _typical_design(problem.features)
    columns = _typical_columns(design, count, x_stream).astype(problem.dtype, copy=False)
    y = np.full(count, float(_INTERCEPT))
    if problem.pattern != "noise":
        y += np.einsum("ji,j->i", columns, design.slopes)
    if problem.pattern != "exact":
        y += noise * (design.noise / _SPREAD)
    return columns.T, y


def _slopes(features: int) -> Floats:
    """From 1 to 2, with alternating signs."""
    index = np.arange(features)
    return np.asarray((1 + index * _GOLDEN % 1) * (-1.0) ** index)


def _mixed(uniform: Floats, condition: float | None) -> Floats:
    """Independent columns, made to have this condition number together with a column of ones."""
    if condition is None:
        return uniform
    if uniform.shape[1] == 1:  # one feature is ill-conditioned only through its offset
        offset = _SPREAD * (condition - 1 / condition) / 2
        return uniform + (offset - 0.5)
    return np.asarray(np.einsum("ij,jk->ik", uniform - 0.5, _mixing(uniform.shape[1], condition)))


@cache
def _mixing(features: int, condition: float) -> Floats:
    """Singular values from 1 down to 1 / condition, spread over the columns by a cosine transform."""
    index = np.arange(features)
    rotation = np.cos(np.pi * np.outer(index, index + 0.5) / features)
    rotation[0] /= np.sqrt(2)
    mixing = np.geomspace(1, 1 / condition, features)[:, None] * rotation
    return np.asarray(mixing / np.linalg.norm(mixing, axis=0))


@dataclass(frozen=True)
class _Design:
    """Column j is mean + scale * (shared * factor + own * u), where a row's factor and each u are standardised."""

    mean: Floats
    scale: Floats
    shared: Floats
    own: Floats
    slopes: Floats
    #: The standard deviation of y about the plane.
    noise: float


@cache
def _typical_design(features: int) -> _Design:
    index = np.arange(features)
    own = _own_shares(features)
    shared = np.sqrt(1 - own**2)

    scale = np.ones(features)
    continuous = index[index != _DUMMY]
    shuffled = continuous[np.argsort(continuous * _GOLDEN % 1)]
    scale[shuffled] = np.geomspace(*_SCALES, len(continuous))
    scale[index == _DUMMY] = np.sqrt(_SHARE_OF_ONES * (1 - _SHARE_OF_ONES))

    distance = np.full(features, 2.0)
    distance[::3] = np.geomspace(*_FAR_MEANS, len(distance[::3]))

    effects = _slopes(features)
    if features > _DUMMY:
        effects[min(_UNRELATED, features - 1)] = 0
    signal = np.sum(effects * shared) ** 2 + np.sum((effects * own) ** 2)
    noise = float(np.sqrt(signal * (1 - _R_SQUARED) / _R_SQUARED))
    return _Design(distance * scale, scale, shared, own, effects / scale, noise)


def _own_shares(features: int) -> Floats:
    """How little each column follows the factor. The first two nearly coincide, which sets the condition number.

    The correlations' smallest eigenvalue is the square of that pair's share, and the largest is that of the factor.
    """
    own = np.ones(features)
    own[:_DUMMY] = 0
    own[_UNRELATED + 1 :] = np.geomspace(0.8, min(0.8, 2 * features**0.5 / _CONDITION), len(own[_UNRELATED + 1 :]))
    loads = 1 - own**2
    largest = loads.sum() + np.sum(loads * own**2) / loads.sum()
    own[:_DUMMY] = np.sqrt(largest) / _CONDITION
    return own


def _typical_columns(design: _Design, count: int, stream: Generator) -> Floats:
    """A column to a row. The factor is the cube of a uniform number, which skews the columns that follow it."""
    uniform = stream.random(count)
    factor = (uniform * uniform * uniform - _CUBE_MEAN) / _CUBE_SPREAD
    columns = stream.random((len(design.mean), count))
    for j, column in enumerate(columns):
        if j == _DUMMY:
            column[:] = column < _SHARE_OF_ONES
            column[:2] = np.arange(len(column[:2]))  # so that no sample is too small to have both values
            continue
        width = design.scale[j] * design.own[j] / _SPREAD
        column *= width
        column += factor * (design.scale[j] * design.shared[j])
        column += design.mean[j] - width / 2
    return columns
