"""Ridge regression: a penalty on the slopes' squares, which is one more term on the diagonal of the sums."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from numbers import Real
from typing import Generic

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.elimination import Elimination, eliminate
from scaleup.regression.sources.source import Measure
from scaleup_kernels import doubledouble
from scaleup_kernels.block import Block, Floats, Result
from scaleup_kernels.folding import MASS
from scaleup_kernels.sums import Sums

FOLDS = 5
#: A penalty settles the coefficients of dependent columns, however those were rounded.
PRECISION = 2.0**-100
#: If the penalty is this many times the residual sum, subtracting it in float64 would lose too many digits.
_CANCELLATION = 1e3


def penalties_of(ridge: float | Iterable[float] | None) -> list[float]:
    if ridge is None:
        return [0.0]
    given = list(ridge) if isinstance(ridge, Iterable) and np.ndim(ridge) else [np.asarray(ridge).item()]  # type: ignore[arg-type]
    if not given or not all(isinstance(value, Real) and 0 <= value < np.inf for value in given):  # type: ignore[operator]
        raise InputError(f"ridge is {text.printable(repr(ridge), 60)}: give a penalty from 0 up, or a list of those")
    return list(dict.fromkeys(map(float, given)))


def penalised(sums: Sums, features: int, penalty: float) -> Sums:
    gram, scales, slopes = sums.gram.copy(), sums.scales.copy(), np.arange(1, features + 1)
    high, low = gram[:, slopes, slopes]
    gram[:, slopes, slopes] = doubledouble.add((high, low), (np.full(features, penalty), np.zeros(features)))
    scales[MASS, slopes] += penalty
    return replace(sums, gram=gram, scales=scales)


def residual_sums(sums: Sums, table: Floats, objective: Floats, penalty: float, is_centred: Sequence[bool]) -> Floats:
    """Each response's, from its coefficients and its residual sum with the penalty. The `sums` have none."""
    rss = objective - penalty * np.square(table[:, 1:]).sum(1)
    for response in np.flatnonzero(rss * _CANCELLATION < objective).tolist():
        column = table.shape[1] + response
        gram = sums.unshifted().subtracted(column, table[response]).gram[0]
        rss[response] = gram[column, column] - (gram[0, column] ** 2 / sums.weight if is_centred[response] else 0)
    return np.asarray(rss.clip(0))


@dataclass(frozen=True)
class Folds(Generic[Result]):
    results: list[Result | None]

    def merged(self, later: "Folds[Result]") -> "Folds[Result]":
        pairs = zip(self.results, later.results, strict=True)
        return Folds([first.merged(second) if first and second else first or second for first, second in pairs])


class Folding(Generic[Result]):
    """A measure for each of the consecutive folds. It counts the rows that it is given."""

    def __init__(self, measure: Measure[Result], first: int, rows: int) -> None:
        self._measure, self._seen = measure, first
        self._edges = [fold * (rows // FOLDS) + min(fold, rows % FOLDS) for fold in range(FOLDS + 1)]

    def __call__(self, block: Block, threads: int) -> Folds[Result]:
        rows, results = len(block[0]), []
        for start, stop in pairwise(min(max(edge - self._seen, 0), rows) for edge in self._edges):
            results.append(self._measure([array[start:stop] for array in block], threads) if start < stop else None)
        self._seen += rows
        return Folds(results)


def best_penalty(folds: Sequence[Sums], penalties: Sequence[float], intercept: bool, responses: int) -> float:
    """The one whose fits on the other folds have the least mean squared error on each, on average."""
    folds = [fold.whole().shifted(folds[0].shift) if intercept else fold.unshifted() for fold in folds]
    size = folds[0].size
    precision = np.array([0.0 if intercept else np.inf] + [PRECISION] * (size - 1 - responses) + [np.inf] * responses)
    high, low = reduce(doubledouble.add, ((fold.gram[0], fold.gram[1]) for fold in folds))
    scales, errors = np.sum([fold.scales for fold in folds], axis=0), np.zeros(len(penalties))
    for fold in folds:
        others = np.array(doubledouble.add((high, low), (-fold.gram[0], -fold.gram[1])))
        training = eliminate(replace(fold, gram=others, scales=scales), precision, responses)
        slopes = _path(training, np.array(penalties), intercept)
        errors += _squared_errors(fold, slopes, others[0, 0, 1:size] / others[0, 0, 0] * intercept) / fold.weight
    return penalties[int(np.argmin(errors))]


def _path(plain: Elimination, penalties: Floats, intercept: bool) -> Floats:
    """The slopes for every penalty, (penalties, features, responses), from one SVD of the plain fit's triangle."""
    first, rank, size, responses = int(intercept), plain.rank, plain.sums.size, len(plain.answers)
    pivots = plain.triangle()[first:, first:]
    root = np.zeros((rank - first, size))
    root[:, plain.order[first:]] = np.hstack([pivots, pivots @ plain.matrix[first:rank, rank:size]])
    features = root[:, 1 : size - responses]
    largest_first = np.argsort(
        -np.square(features).sum(0)
    )  # in this order, the small singular values keep their digits
    left, singular, right = np.linalg.svd(features[:, largest_first], full_matrices=False)
    shrinking = singular / (singular**2 + penalties[:, None])
    slopes = right.T @ (shrinking[:, :, None] * (left.T @ root[:, size - responses :]))
    return np.asarray(slopes[:, np.argsort(largest_first)])


def _squared_errors(fold: Sums, slopes: Floats, training_mean: Floats) -> Floats:
    """For each penalty, over all responses."""
    gram, features = fold.gram[0, : fold.size, : fold.size], slopes.shape[1]
    mean = gram[0, 1:] / fold.weight
    cross, drift = gram[1:, 1:] - np.outer(gram[0, 1:], mean), mean - training_mean
    of_features, with_responses = cross[:features, :features], cross[:features, features:]
    about_the_mean = (slopes * (of_features @ slopes - 2 * with_responses)).sum((1, 2)) + cross.diagonal()[
        features:
    ].sum()
    return np.asarray(about_the_mean + fold.weight * np.square(drift[features:] - drift[:features] @ slopes).sum(1))
