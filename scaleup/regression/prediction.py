"""Fitted values for new rows, with their intervals."""

from typing import Any, NamedTuple

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.result import Fit
from scaleup.regression.sources.columns import columns, library_of
from scaleup_kernels.block import Floats, as_matrix, to_host

_VALUES_AT_A_TIME = 1 << 18


class Prediction(NamedTuple):
    mean: Floats
    lower: Floats
    upper: Floats


def predict(fit: Fit, X: Any, interval: str | None, level: float) -> Any:
    if interval not in (None, "confidence", "prediction"):
        raise InputError(f"interval is {interval!r}: choose 'confidence' or 'prediction'")
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}: give a probability, such as 0.95")
    if interval and np.isnan(fit.inference.sigma).any():
        raise InputError("intervals are not valid for a fit with an active bound or with no residual freedom")
    if library_of(X) == "dask":
        raise InputError("X is a Dask collection: predict each part, with map_blocks or map_partitions")
    given, features = columns(_arranged(fit, X), "X"), fit.schema.features
    if len(given.precision) != features:
        raise InputError(f"X has {len(given.precision)} columns, and the fit has {features} features")

    coef = np.atleast_2d(fit.coef)
    mean = np.empty((given.rows, len(coef)))
    variance, step = np.empty(given.rows if interval else 0), max(1, _VALUES_AT_A_TIME // features)
    for start in range(0, given.rows, step):
        arrays = [as_matrix(to_host(array)) for array in given.take(start, min(start + step, given.rows))]
        rows = np.asarray(arrays[0] if len(arrays) == 1 else np.hstack(arrays, dtype=np.float64), np.float64)
        mean[start : start + step] = rows @ coef.T + fit.intercept
        if interval:
            variance[start : start + step] = fit.inference.leverage(rows) + (interval == "prediction")
    if not interval:
        return fit.shaped(mean.T).T
    sigma = np.ldexp(fit.inference.sigma, fit.inference.response_exponent)
    margin = fit.inference.quantile(level) * np.outer(np.sqrt(variance), sigma)
    return Prediction(*(fit.shaped(values.T).T for values in (mean, mean - margin, mean + margin)))


def _arranged(fit: Fit, X: Any) -> Any:
    """A frame's columns in the fit's order; a number, or one value for each of several features, as a row."""
    if hasattr(X, "columns"):
        labels = {str(label): label for label in X.columns}
        if not fit.schema.feature_names or [str(label) for label in X.columns] == fit.features:
            return X
        if absent := [name for name in fit.features if name not in labels]:
            raise InputError(f"X lacks the column {text.listed(absent)}")
        return X[[labels[name] for name in fit.features]]
    if library_of(X) == "pandas" and fit.schema.features > 1:
        return _arranged(fit, X.to_frame().T)
    if np.ndim(X) == 0 or (np.ndim(X) == 1 and fit.schema.features > 1):
        return to_host(X).reshape(1, -1)
    return X
