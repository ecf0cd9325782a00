"""Fitted values for new rows, with their intervals."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scaleup import host
from scaleup.errors import InputError
from scaleup.regression.inference import Inference
from scaleup.regression.model import Model
from scaleup.regression.sources.columns import Columns, small_copies
from scaleup.regression.sources.conversion import converted, names_of, selected
from scaleup.regression.sources.source import Data, Schema
from scaleup_kernels.block import Block, Floats, as_matrix, slices, to_host
from scaleup_kernels.libraries import library_of

#: What is converted at a time; and what is multiplied, for the result to be in cache when the intercept is added.
_VALUES_AT_A_TIME, _VALUES_IN_PLACE = 1 << 18, 1 << 21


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
    if interval is None:
        return model.arrays(fitted_values(given, table[:, 1:], table[:, 0]).T).T
    inference = get_inference()
    if np.isnan(inference.sigma).any():
        raise InputError("intervals are not valid for a fit with an active bound or with no residual freedom")
    results = [np.empty((len(table), given.rows)) for _ in Prediction._fields]
    for span, block in _blocks(given):
        out = [values[:, span] for values in results]
        inference.bands(block, level, interval == "prediction", host.default_threads(), out)
    return Prediction(*(model.arrays(values).T for values in results))


def fitted_values(given: Columns, coef: Floats, intercept: float | Floats) -> Floats:
    """`coef` has a row for each response, and the result a column. A row with a missing value gets NaN."""
    values = np.empty((given.rows, len(coef)))
    for span, block in _blocks(given):
        is_ready = len(block) == 1 and block[0].dtype == np.float64
        for start, piece in slices(block, _VALUES_IN_PLACE if is_ready else _VALUES_AT_A_TIME):
            rows = as_matrix(piece[0]) if is_ready else np.vstack([part.T for part in piece], dtype=np.float64).T
            out = values[span][start : start + len(rows)]
            np.matmul(rows, coef.T, out=out)
            out += intercept
    return values


def _blocks(given: Columns) -> Iterator[tuple[slice, Block]]:
    """In host memory: whole if they lie there as they are, and otherwise in small copies."""
    cuts = {0, given.rows, *given.cuts}
    if not isinstance(given.take(0, 0)[0], np.ndarray):
        cuts.update(small_copies(given.rows, len(given.precision)))
    for start, stop in pairwise(sorted(cuts)):
        yield slice(start, stop), [to_host(array) for array in given.take(start, stop)]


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
