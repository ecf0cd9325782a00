"""The result of a fit. Only the coefficients are computed at once; the rest waits until it is asked for."""

import warnings
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from scaleup import text
from scaleup.errors import InputError, RankWarning
from scaleup.regression.bounds import bounded
from scaleup.regression.inference import Inference, Statistics
from scaleup.regression.solve import Solution, minimum_norm, null_space
from scaleup.regression.sources.source import Source
from scaleup_kernels.block import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from scaleup.regression.diagnostics import ResidualStatistics
    from scaleup.regression.summary import Summary


class Fit:
    """With one response, `coef` has shape (p,) and `intercept` is a number; with k, they have (k, p) and (k,)."""

    def __init__(self, source: Source, solution: Solution, has_intercept: bool, box: Floats | None) -> None:
        self.schema, self.solution, self.has_intercept = source.schema, solution, has_intercept
        self._source: Source | None = source
        answers, count = solution.elimination.answers, source.schema.features + 1
        #: The rows that were used, and the rank of the design matrix, the column of ones included.
        self.n, self.rank = solution.sums.rows, solution.elimination.rank
        #: A row for each response, the intercept first, in the scaled units of the sums: as fitted, and without bounds.
        self.scaled = self.unbounded = answers[:, :count]
        self.scaled_rss = answers[:, count]
        #: For each response, the coefficients that a bound holds, and at what value.
        self.held: list[dict[str, float]] = [{} for _ in range(len(answers))]
        #: The coefficients, the intercept being 0, that the data does not determine.
        self.undetermined: list[int] = []
        if self.rank < count - 1 + has_intercept:
            self._settle_dependence()
        if box is not None:
            self._apply(box)
        table = self.scaled if solution.sums.exponent is None else self.unscaled(self.scaled)
        if solution.sums.exponent is not None and not np.isfinite(table).all():
            raise InputError("a coefficient is too large for float64: rescale X or y")
        self.coef: Floats = table[0, 1:].copy() if self.schema.single else table[:, 1:].copy()
        self.intercept: Any = table.item(0) if self.schema.single else table[:, 0].copy()

    @property
    def features(self) -> list[str]:
        return self.schema.names[: self.schema.features]

    @property
    def responses(self) -> list[str]:
        return self.schema.names[self.schema.features :]

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self.solution.dropped

    @property
    def path(self) -> str:
        """The kernel whose sums gave the answer."""
        return self.solution.sums.path

    @property
    def active_bounds(self) -> Any:
        """The coefficients that a bound holds, by name, with their values; a list of those for several responses."""
        return self.held[0] if self.schema.single else self.held

    @property
    def rss(self) -> Any:
        return self.shaped(self.inference.rss)

    @property
    def r2(self) -> Any:
        """Uncentred if the model has no intercept."""
        return self.shaped(self.inference.r2)

    @property
    def stderr(self) -> Any:
        """NaN where it would be invalid: with an active bound, no residual freedom, or a dependent column."""
        return self.shaped(self.inference.stderr[:, 1:])

    @property
    def intercept_stderr(self) -> Any:
        return self.shaped(self.inference.stderr[:, 0])

    @cached_property
    def inference(self) -> Inference:
        return Inference(self)

    @cached_property
    def statistics(self) -> Statistics:
        """The tests and criteria that follow from the sums."""
        return self.inference.statistics()

    @cached_property
    def residual_statistics(self) -> "ResidualStatistics":
        """These read the data once more. Raises `ValueError` if it has changed since the fit."""
        from scaleup.regression.diagnostics import residual_statistics

        return residual_statistics(self)

    def predict(self, X: Any, interval: Literal["confidence", "prediction"] | None = None, level: float = 0.95) -> Any:
        """The fitted values; with `interval`, a named tuple (mean, lower, upper). Frames are matched by column name."""
        from scaleup.regression.prediction import predict

        return predict(self, X, interval, level)

    def summary(self, residuals: bool = True) -> "Summary":
        """The regression table, as text that draws itself in a notebook. Without `residuals`, no data is read."""
        from scaleup.regression.summary import summarise

        return summarise(self, self.residual_statistics if residuals else None)

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The points with the line or the plane; for more than two features, the residuals."""
        from scaleup.regression.plots import plot_fit

        return plot_fit(self, path)

    def to_dict(self, residuals: bool = False) -> dict[str, Any]:
        """Plain values for JSON, with None where a statistic is undefined."""
        names = "coef intercept n rank rss r2 stderr intercept_stderr features responses dropped active_bounds"
        values = {name: getattr(self, name) for name in names.split()} | {"left_out": self.schema.left_out}
        values |= asdict(self.statistics) | (asdict(self.residual_statistics) if residuals else {})
        return text.jsonable(values)  # type: ignore[no-any-return]

    def source(self) -> Source:
        if self._source is None:
            raise InputError("a pickled fit does not keep its data: use summary(residuals=False), or fit again")
        return self._source

    def shaped(self, per_response: Any) -> Any:
        """Without the axis of the responses, if y had none."""
        if not self.schema.single:
            return per_response
        return per_response[0].item() if per_response.ndim == 1 else per_response[0]

    def unscaled(self, table: Floats) -> Floats:
        """A row of coefficients for each response, from the units of the sums into the user's."""
        with np.errstate(over="ignore"):
            return np.asarray(np.ldexp(table, self._units()))

    def _units(self) -> Any:
        exponent, count = self.solution.sums.exponents(), self.schema.features + 1
        return exponent[count : self.solution.sums.size, None] - exponent[:count]

    def _settle_dependence(self) -> None:
        basis = null_space(self.solution.elimination, self.schema.features)
        self.scaled = self.unbounded = minimum_norm(self.scaled, basis, self.solution.sums.exponents())
        self.undetermined = np.flatnonzero(basis.any(1)).tolist()
        names = text.listed(self.features[index - 1] for index in self.undetermined if index)
        message = f"linearly dependent or constant columns (rank {self.rank}): {names}. The minimum-norm fit is given"
        warnings.warn(message, RankWarning, stacklevel=5)

    def _apply(self, box: Floats) -> None:
        names, units = ["intercept", *self.features], self._units()
        self.scaled, self.scaled_rss = self.scaled.copy(), self.scaled_rss.copy()
        for response, free in enumerate(self.unbounded):
            limits = np.ldexp(box, -units[response])
            if ((free < limits[0]) | (free > limits[1]) | (limits[0] == limits[1])).any():
                point, self.scaled_rss[response], held = bounded(self.solution, response, free, limits)
                self.scaled[response] = point
                self.held[response] = {
                    names[i]: np.ldexp(point[i], units[response, i]).item() for i in np.flatnonzero(held)
                }

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_source": None}

    def __repr__(self) -> str:
        return f"Fit(coef={self.coef!r}, intercept={self.intercept!r}, n={self.n}, rank={self.rank})"
