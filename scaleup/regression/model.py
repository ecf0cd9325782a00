"""The fitted coefficients, as everything that is computed from them needs them."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.bounds import bounded
from scaleup.regression.dependence import minimum_norm, null_space
from scaleup.regression.design import Design
from scaleup.regression.solve import Solution
from scaleup.regression.sources.source import Schema
from scaleup_kernels.block import Floats, Integers

#: A number if y has one dimension, and otherwise an array with one for each response.
PerResponse: TypeAlias = float | Floats


class Robust(NamedTuple):
    #: For each response, the covariance of R @ coefficients, where R is the elimination's triangle.
    covariances: Floats
    #: None for errors that allow for unequal variances alone.
    clusters: int | None


@dataclass(slots=True)
class Model:
    """A table of coefficients has a row for each response, the intercept first, in the scaled units of the sums."""

    schema: Schema
    solution: Solution
    has_intercept: bool
    scaled: Floats
    #: The table as it would be without bounds.
    unbounded: Floats
    scaled_rss: Floats
    #: For each response, the coefficients that a bound holds, and at what value.
    held: list[dict[str, float]]
    #: The coefficients, the intercept being 0, that the data does not determine.
    undetermined: list[int]
    design: Design
    penalty: float = 0.0
    robust: Robust | None = None

    @property
    def n(self) -> int:
        return self.solution.sums.rows

    @property
    def rank(self) -> int:
        return self.solution.elimination.rank

    @property
    def parameters(self) -> int:
        """The rank with the absorbed intercepts."""
        return self.rank + (int(self.design.groups.is_used.sum()) - 1 if self.design.groups else 0)

    @property
    def undetermined_features(self) -> list[str]:
        return [self.schema.names[index - 1] for index in self.undetermined if index > 0]

    def coefficients(self) -> Floats:
        """The table in the user's units. Absorbed intercepts are given as their mean over the rows."""
        if groups := self.design.groups:
            return np.column_stack([groups.mean_effect(self.scaled[:, 1:]), self.scaled[:, 1:]])
        if self.solution.sums.exponent is None:
            return self.scaled
        table = self.unscaled(self.scaled)
        if not np.isfinite(table).all():
            raise InputError("a coefficient is too large for float64: rescale X or y")
        return table

    def unscaled(self, table: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(table, self.units()))

    def units(self) -> Integers:
        """For each coefficient, the power of two that takes it to the user's units."""
        exponent, count = self.solution.sums.exponents(), self.schema.features + 1
        return exponent[count : self.solution.sums.size, None] - exponent[:count]

    def numbers(self, per_response: Floats) -> PerResponse:
        return float(per_response[0]) if self.schema.single else per_response

    def arrays(self, per_response: Floats) -> Floats:
        """Without the first axis, that of the responses, if y had none."""
        return np.asarray(per_response[0]) if self.schema.single else per_response


def model_of(design: Design, schema: Schema, solution: Solution, has_intercept: bool, box: Floats | None) -> Model:
    """`box` has the lower and the upper limits of the coefficients."""
    answers = solution.elimination.answers
    table, rss = answers[:, :-1], answers[:, -1]
    undetermined, basis = [], None
    if solution.elimination.rank < schema.features + has_intercept:
        basis = null_space(solution.elimination, schema.features)
        table = minimum_norm(table, basis, solution.sums)
        undetermined = np.flatnonzero(basis.any(1)).tolist()
    held: list[dict[str, float]] = [{}] * schema.responses
    model = Model(schema, solution, has_intercept, table, table, rss, held, undetermined, design)
    if box is not None:
        _confine(model, box, basis)
    return model


def _confine(model: Model, box: Floats, basis: Floats | None) -> None:
    names, units = ["intercept", *model.schema.names], model.units()
    model.scaled, model.scaled_rss = model.scaled.copy(), model.scaled_rss.copy()
    for response, free in enumerate(model.unbounded):
        limits = lower, upper = np.ldexp(box, -units[response])
        if ((free < lower) | (free > upper) | (lower == upper)).any():
            point, rss, held = bounded(model.solution, response, free, limits, basis)
            model.scaled[response], model.scaled_rss[response] = point, rss
            values = np.ldexp(point[held], units[response, held]).tolist()
            model.held[response] = {names[i]: value for i, value in zip(np.flatnonzero(held), values, strict=True)}
