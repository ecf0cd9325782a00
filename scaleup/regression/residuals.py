"""A model's residuals as a linear function of its rows."""

from dataclasses import dataclass

import numpy as np

from scaleup.regression.model import Model
from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu.linear import evaluate
from scaleup_kernels.frame import Frame


@dataclass(frozen=True)
class Residual:
    """What the sums already tell of each response's residuals, in their scaled units."""

    frame: Frame
    #: Times the shifted columns, the ones first, these give the residuals less their mean.
    weights: Floats
    mean: Floats
    norm: Floats
    #: The norms of the terms that cancel in a residual, added up.
    terms: Floats

    @staticmethod
    def of(model: Model) -> "Residual":
        sums = model.solution.sums.whole()
        high, shift = sums.gram[0, : sums.size, : sums.size], sums.shift[: sums.size]
        weights = np.hstack([-model.scaled, np.eye(len(model.scaled))])
        shifted_mean = weights[:, 1:] @ high[0, 1:] / sums.weight
        weights[:, 0] = -shifted_mean
        mean = weights[:, 1:] @ shift[1:] + shifted_mean - model.scaled[:, 0]
        if model.has_intercept:  # a free one makes the mean exactly zero
            mean = np.where(["intercept" in held for held in model.held], mean, 0)
        terms = np.abs(weights) @ np.sqrt(high.diagonal().clip(0))
        return Residual(sums.frame(), weights, mean, np.sqrt(model.scaled_rss), terms)

    def at(self, values: Block, units: Floats, threads: int) -> Floats:
        """A row for each response, in a unit for each."""
        out = np.empty((len(units), len(values[0])))
        evaluate(values, self.frame, self.functions(units), threads, [out], None)
        return out

    def functions(self, units: Floats) -> Floats:
        """The weights, with the mean left in."""
        weights = self.weights.copy()
        weights[:, 0] += self.mean
        return weights / units[:, None]
