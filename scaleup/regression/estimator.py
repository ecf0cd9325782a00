"""`scaleup.fit` as a scikit-learn estimator.

The data goes through scaleup's own conversion, which makes no copy and keeps masks. scikit-learn's validation reads it
only to word a refusal, as its contract asks.
"""

from numbers import Real
from typing import Self

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.fitting import fit_source, thread_count
from scaleup.regression.prediction import fitted_values
from scaleup.regression.request import Request
from scaleup.regression.sources.conversion import converted
from scaleup.regression.sources.extras import Roles
from scaleup.regression.sources.held import source_of
from scaleup.regression.sources.source import Data
from scaleup_kernels.block import Floats
from scaleup_kernels.libraries import library_of

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("scaleup.LinearRegression needs scikit-learn: pip install scikit-learn") from error


class LinearRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Ordinary least squares. `positive` keeps every slope at zero or above.

    Like scikit-learn's, it gives the minimum-norm fit where there are more features than rows, and its `rank_` leaves
    out the intercept. It keeps no reference to the data.
    """

    def __init__(self, *, fit_intercept: bool = True, positive: bool = False) -> None:
        self.fit_intercept = fit_intercept
        self.positive = positive

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        try:
            if y is None or _dimensions(X) != 2:
                raise InputError("X must be rows by columns, and y must be given")
            roles = None if sample_weight is None else Roles(_weights(X, sample_weight))
            source = source_of(X, _by_position(X, y), False, thread_count(None), None, roles)
            if source.schema.extras.categories:
                raise InputError("the estimator takes no categories: encode them, or use scaleup.fit")
            bounds = dict.fromkeys(range(source.schema.features), (0, None)) if self.positive else None
            result = fit_source(source, Request(bool(self.fit_intercept), bounds, underdetermined=True))
        except InputError:
            if library_of(X) != "dask":  # which that would gather into memory
                validate_data(self, X, y, multi_output=True, y_numeric=True)
            raise
        validate_data(self, X, skip_check_array=True)
        self.coef_ = result.coef
        self.intercept_ = result.intercept
        self.rank_ = result.rank - result.has_intercept
        return self

    def predict(self, X: Data) -> Floats:
        """A row with a masked value gets NaN. A NaN in X is refused, as by every scikit-learn estimator."""
        check_is_fitted(self)
        if library_of(X) == "dask":
            X = X.compute()
        try:
            if _dimensions(X) != 2:
                raise InputError("X must be rows by columns")
            given = converted(X, "X")
        except InputError:
            validate_data(self, X, reset=False)
            raise
        validate_data(self, X, reset=False, skip_check_array=True)
        values = fitted_values(given, np.atleast_2d(self.coef_), self.intercept_)
        if not np.isfinite(values).all():
            validate_data(self, X.filled(0) if isinstance(X, np.ma.MaskedArray) else X, reset=False)
        return values[:, 0] if self.coef_.ndim == 1 else values


def _dimensions(X: Data) -> int:
    return len(X.shape) if hasattr(X, "shape") else np.asarray(X[:1] if isinstance(X, list) else X).ndim


def _weights(X: Data, sample_weight: Data) -> Data:
    """A number stands for every row's weight."""
    if isinstance(sample_weight, Real):
        return np.broadcast_to(float(sample_weight), len(X))
    if _dimensions(sample_weight) != 1:
        raise InputError("sample_weight must have one dimension")
    return _by_position(X, sample_weight)


def _by_position(X: Data, y: Data) -> Data:
    """y without its index, if one side has lost its own: a transformer's output is often put in a fresh frame."""
    if not library_of(X) == library_of(y) == "pandas" or X.index.equals(y.index):
        return y
    fresh = any(np.array_equal(side.index, np.arange(len(side))) for side in (X, y))
    if fresh and len(X) == len(y) and not y.index.isin(X.index).all():
        return y.set_axis(X.index)
    return y
