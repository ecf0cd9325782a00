"""The result of a fit. Only the coefficients are computed at once; the rest waits until it is asked for."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.lazy import lazy
from scaleup.regression.diagnostics import ResidualStatistics, residual_statistics
from scaleup.regression.inference import Inference, Statistics
from scaleup.regression.model import Model, PerResponse
from scaleup.regression.prediction import Prediction, predict
from scaleup.regression.sources.source import Data, Source
from scaleup.regression.summary import Summary, summarise
from scaleup.regression.tabulation import coefficient_table
from scaleup_kernels import forks
from scaleup_kernels.block import Floats

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

Interval = Literal["confidence", "prediction"]


class Fit:
    """With one response, `coef` has shape (p,) and `intercept` is a number; with k, they have (k, p) and (k,)."""

    coef: Floats
    intercept: PerResponse

    def __init__(self, model: Model, source: Source | None) -> None:
        self._model = model
        self._source = source
        table = model.coefficients()
        if model.schema.single:
            self.coef, self.intercept = table[0, 1:].copy(), table.item(0)
        else:
            self.coef, self.intercept = table[:, 1:].copy(), table[:, 0].copy()

    @property
    def model(self) -> Model:
        """For scaleup's own modules."""
        return self._model

    @property
    def n(self) -> int:
        """The rows that were used."""
        return self._model.n

    @property
    def rank(self) -> int:
        """Of the design matrix, the column of ones and any absorbed levels included."""
        return self._model.parameters

    @property
    def ridge(self) -> float:
        """The penalty that was used, or 0."""
        return self._model.penalty

    @property
    def effects(self) -> dict[object, PerResponse]:
        """The intercept of each absorbed level."""
        design, index = self._model.design, self._model.design.extras.index("absorb")
        if not design.groups or index is None:
            return {}
        levels, is_used = design.extras.keys[index].levels.values, design.groups.is_used
        effects = design.groups.effects(self._model.scaled[:, 1:])[:, is_used]
        return dict(
            zip(levels[is_used].tolist(), effects[0].tolist() if self._model.schema.single else effects.T, strict=True)
        )

    @property
    def has_intercept(self) -> bool:
        return self._model.has_intercept

    @property
    def features(self) -> list[str]:
        return self._model.schema.x_names

    @property
    def responses(self) -> list[str]:
        return self._model.schema.y_names

    @property
    def left_out(self) -> dict[str, str]:
        """The columns of a file that were not used, and why."""
        return self._model.schema.left_out

    @property
    def dropped(self) -> int:
        """The rows that `missing="drop"` left out."""
        return self._model.solution.dropped

    @property
    def path(self) -> str:
        """The kernel whose sums gave the answer."""
        return self._model.solution.sums.path

    @property
    def fallback(self) -> str:
        """On a GPU's portable path, why no kernel ran."""
        return self._model.solution.sums.fallback

    @property
    def active_bounds(self) -> dict[str, float] | list[dict[str, float]]:
        """The coefficients that a bound holds, by name, with their values; a list of those for several responses."""
        held = [dict(values) for values in self._model.held]
        return held[0] if self._model.schema.single else held

    @property
    def rss(self) -> PerResponse:
        return self._model.numbers(self._inference.rss)

    @property
    def r2(self) -> PerResponse:
        """Uncentred if the model has no intercept."""
        return self._model.numbers(self._inference.r2)

    @property
    def stderr(self) -> Floats:
        """NaN where it is invalid: with a penalty, an active bound, no residual freedom, or a dependent column."""
        return self._model.arrays(self._inference.stderr[:, 1:])

    @property
    def intercept_stderr(self) -> PerResponse:
        return self._model.numbers(self._inference.stderr[:, 0])

    @lazy
    def statistics(self) -> Statistics:
        """The tests and criteria that follow from the sums."""
        return self._inference.statistics()

    @lazy
    def residual_statistics(self) -> ResidualStatistics:
        """These read the data once more. Raises `ValueError` if it has changed since the fit."""
        return residual_statistics(self._model, self._data())

    @overload
    def predict(self, X: Data, interval: None = None, level: float = 0.95, *, absorb: Data = None) -> Floats: ...
    @overload
    def predict(self, X: Data, interval: Interval, level: float = 0.95) -> Prediction: ...
    def predict(
        self, X: Data, interval: Interval | None = None, level: float = 0.95, *, absorb: Data = None
    ) -> Floats | Prediction:
        """The fitted values; with `interval`, a named tuple (mean, lower, upper). Frames are matched by column name.

        A fit with an absorbed key needs each row's: in `absorb`, or as a column of X.
        """
        return predict(self._model, lambda: self._inference, X, interval, level, absorb)

    def table(self) -> "pl.DataFrame":
        """A polars frame with a row for each coefficient: term, coef, stderr, t, p, lower and upper."""
        model, inference = self._model, self._inference
        arrays = model.coefficients()[None], inference.stderr[None], np.array([inference.test_freedom])
        return coefficient_table(model.schema, model.has_intercept, *arrays, {})

    def summary(self, residuals: bool = True) -> Summary:
        """The regression table, as text that draws itself in a notebook. Without `residuals`, no data is read."""
        of_residuals = self.residual_statistics if residuals else None
        return summarise(self._model, self._inference, self.statistics, of_residuals)

    def plot(self, path: str | Path | None = None) -> "Figure":
        """The points with the line or the plane; for more than two features, the residuals."""
        with forks.postponed:
            from scaleup.regression.plots import plot_fit

        _ = self.residual_statistics  # refuses data that is no longer what was fitted
        return plot_fit(self._model, self._data(), path)

    def to_dict(self, residuals: bool = False) -> dict[str, Any]:
        """Plain values for JSON, with None where a statistic is undefined."""
        names = "coef intercept n rank rss r2 stderr intercept_stderr ridge"
        names += " features responses dropped active_bounds left_out"
        values = {name: getattr(self, name) for name in names.split()} | asdict(self.statistics)
        if residuals:
            values |= asdict(self.residual_statistics)
        return text.jsonable(values)

    @lazy
    def _inference(self) -> Inference:
        return Inference(self._model)

    def _data(self) -> Source:
        if self._source is None:
            raise InputError("a pickled fit does not keep its data: use summary(residuals=False), or fit again")
        return self._source

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_source": None}

    def __repr__(self) -> str:
        return f"Fit(coef={self.coef!r}, intercept={self.intercept!r}, n={self.n}, rank={self.rank})"
