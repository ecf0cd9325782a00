"""Fitted values for new rows, with their intervals."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.inference import Inference
from scaleup.regression.model import Model
from scaleup.regression.sources.columns import Columns
from scaleup.regression.sources.conversion import converted, names_of, selected
from scaleup.regression.sources.source import Data, Schema
from scaleup_kernels.block import Floats, as_matrix, to_host
from scaleup_kernels.libraries import library_of

_VALUES_AT_A_TIME = 1 << 18


class Prediction(NamedTuple):
    mean: Floats
    lower: Floats
    upper: Floats


def predict(
    model: Model, get_inference: Callable[[], Inference], X: Data, interval: str | None, level: float
) -> Floats | Prediction:
    if interval not in (None, "confidence", "prediction"):
        raise InputError(f"interval is {interval!r}: choose 'confidence' or 'prediction'")
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}: give a probability, such as 0.95")
    given, table = _arranged(X, model.schema), model.coefficients()
    mean = fitted_values(given, table[:, 1:], table[:, 0])
    if interval is None:
        return model.arrays(mean.T).T
    inference = get_inference()
    if np.isnan(inference.sigma).any():
        raise InputError("intervals are not valid for a fit with an active bound or with no residual freedom")
    variance = np.empty(given.rows)
    for span, rows in _pieces(given):
        variance[span] = inference.leverage(rows)
    if interval == "prediction":
        variance += 1
    sigma = np.ldexp(inference.sigma, inference.response_exponent)
    with np.errstate(invalid="ignore"):
        margin = inference.quantile(level) * np.outer(np.sqrt(variance), sigma)
    margin[np.isinf(variance)] = np.inf  # also where there is no noise
    return Prediction(*(model.arrays(values.T).T for values in (mean, mean - margin, mean + margin)))


def fitted_values(given: Columns, coef: Floats, intercept: float | Floats) -> Floats:
    """`coef` has a row for each response, and the result a column. A row with a missing value gets NaN."""
    values = np.empty((given.rows, len(coef)))
    for span, rows in _pieces(given):
        values[span] = rows @ coef.T + intercept
    return values


def _pieces(given: Columns) -> Iterator[tuple[slice, Floats]]:
    step = max(1, _VALUES_AT_A_TIME // max(1, len(given.precision)))
    for start in range(0, given.rows, step):
        stop = min(start + step, given.rows)
        arrays = [as_matrix(to_host(array)) for array in given.take(start, stop)]
        joined = arrays[0] if len(arrays) == 1 else np.hstack(arrays, dtype=np.float64)
        yield slice(start, stop), np.asarray(joined, np.float64)


def _arranged(X: Data, schema: Schema) -> Columns:
    """Named columns in the fit's order; a number, or one value for each of several features, as a row."""
    library = library_of(X)
    if library == "dask":
        raise InputError("X is a Dask collection: predict each part, with map_blocks or map_partitions")
    if library == "pandas" and X.ndim == 1 and schema.features > 1:
        X = X.to_frame().T
    elif np.isscalar(X) or getattr(X, "ndim", 1) == 0:
        X = np.atleast_1d(X) if library == "numpy" else X[None]
    if schema.feature_names and names_of(X):
        X = selected(X, schema.feature_names, "X")
    given = converted(X, "X")
    if given.one_dimensional and schema.features > 1:
        (row,) = given.take(0, given.rows)
        given = converted(row[None], "X")
    if len(given.precision) != schema.features:
        raise InputError(f"X has {len(given.precision)} columns, and the fit has {schema.features} features")
    return given
