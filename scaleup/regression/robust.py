"""Standard errors that allow for unequal variances (HC1), or for errors that are related within clusters.

Both are the sums again: with each squared residual as its row's weight, or by cluster with the residual as the weight.
The small-sample corrections are those of statsmodels and Stata.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.categories import used_levels
from scaleup.regression.design import Design, OverPieces, counted_rows, require_ordinary
from scaleup.regression.inference import Inference
from scaleup.regression.model import Model, Robust
from scaleup.regression.residuals import Residual
from scaleup.regression.sources.extras import Parts
from scaleup.regression.sources.source import Source
from scaleup_kernels.block import Floats
from scaleup_kernels.cpu.keyed import KeyedSums
from scaleup_kernels.passes import by_squared_residuals, summed
from scaleup_kernels.sums import PRECISE_ERROR, Sums

#: The estimated relative error of a variance at which the precise pass is taken.
_TOLERANCE = 1e-12


class _Meat(NamedTuple):
    """One of the two has something for each response."""

    sums: list[Sums]
    by_cluster: list[KeyedSums]

    def merged(self, later: "_Meat") -> "_Meat":
        sums = [first.merged(second) for first, second in zip(self.sums, later.sums, strict=True)]
        return _Meat(sums, [a.merged(b) for a, b in zip(self.by_cluster, later.by_cluster, strict=True)])


def robust(model: Model, source: Source) -> Robust:
    sums, n, cluster = model.solution.sums, model.n, model.design.extras.index("cluster")
    require_ordinary(sums)
    residual = Residual.of(model)
    # Residuals are taken in units that bring their products with the weights near one.
    units = np.maximum(residual.norm, 1e-16 * residual.terms + 1e-100) * np.sqrt(sums.weight) / n
    whitening = np.zeros((model.rank, sums.size))
    whitening[:, : model.schema.features + 1] = Inference(model).whitening
    shift = model.solution.elimination.sums.shift

    def meat(is_precise: bool) -> _Meat:
        measure = OverPieces(model.design, partial(_meat, model.design, residual, units, is_precise))
        if found := source.reduce(measure, on_host=True).value:
            return found
        raise InputError("the data changed while it was being read")

    correction = n / (n - model.parameters) if n > model.parameters else np.nan
    clusters = None
    if cluster is None:
        is_precise = sums.error <= PRECISE_ERROR
        found = [_whitened(own, whitening, shift) for own in meat(is_precise).sums]
        if not is_precise and max(error for _, error in found) > _TOLERANCE:
            found = [_whitened(own, whitening, shift) for own in meat(is_precise=True).sums]
        covariances = [covariance for covariance, _ in found]
    else:
        (is_used,) = used_levels(source, "cluster")
        if (clusters := int(is_used.sum())) < 2:
            raise InputError("clustered errors need at least 2 clusters, and the rows are all in one")
        correction *= clusters / (clusters - 1) * (n - 1) / n
        scores = [own.about(shift).pairs[:, 0, : sums.size] @ whitening.T for own in meat(False).by_cluster]
        covariances = [own.T @ own for own in scores]
    return Robust(np.array(covariances) * (correction * units**2)[:, None, None], clusters)


def _meat(
    design: Design, residual: Residual, units: Floats, is_precise: bool, parts: Parts, threads: int
) -> _Meat | None:
    parts, cluster = counted_rows(parts), design.extras.index("cluster")
    if not len(parts.values[0]):
        return None
    if cluster is None and not (is_precise or parts.weights):
        functions, shift = residual.functions(units), residual.frame.shift
        return _Meat([by_squared_residuals(parts.values, shift, own, threads) for own in functions], [])
    scores = residual.at(parts.values, units, threads)
    for weights in parts.weights:
        scores *= weights.ravel()
    if cluster is not None:
        return _Meat([], [design.keyed(parts._replace(weights=[own]), cluster, False, threads) for own in scores])
    squares = np.square(scores, out=scores)
    return _Meat([summed([*parts.values, own], threads, is_precise, is_weighted=True) for own in squares], [])


def _whitened(meat: Sums, whitening: Floats, shift: Floats) -> tuple[Floats, float]:
    """The covariance, and its estimated relative error."""
    meat = meat.unscaled()
    covariance = meat.shifted(shift).transformed(whitening)
    noise = meat.noise[: meat.size] + np.square(meat.shift - shift)[: meat.size] * meat.noise[0]
    return covariance, meat.error * float((np.square(whitening) @ noise).max()) / (
        covariance.diagonal().mean() + 1e-300
    )
