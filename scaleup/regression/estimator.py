"""`scaleup.fit` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np

from scaleup.regression.fitting import fit_source, thread_count
from scaleup.regression.sources.columns import columns, library_of
from scaleup.regression.sources.memory import source_of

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

    def fit(self, X: Any, y: Any) -> Self:
        if _readable(X, y):  # scikit-learn's validation would copy a frame, and read y once more
            validate_data(self, X, y, skip_check_array=True)
            y = np.asarray(y)
        else:
            X, y = validate_data(self, X, y, multi_output=True, y_numeric=True)
        source = source_of(X, y, False, thread_count(None))
        bounds = dict.fromkeys(range(source.schema.features), (0, None)) if self.positive else None
        result = fit_source(source, self.fit_intercept, bounds, underdetermined=True)
        self.coef_, self.intercept_, self.rank_ = result.coef, result.intercept, result.rank - result.has_intercept
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_


def _readable(X: Any, y: Any) -> bool:
    """Whether this is a table of numbers with rows and columns. Anything else gets scikit-learn's own messages."""
    if not (isinstance(X, np.ndarray) or library_of(X) in ("pandas", "polars")) or not hasattr(y, "shape"):
        return False
    if len(X.shape) != 2 or not all(X.shape) or y.shape[:1] != X.shape[:1]:
        return False
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "fiub" and np.asarray(y).dtype.kind in "fiub"
    try:
        columns(X, "X")
    except ValueError:
        return False
    return np.asarray(y).dtype.kind in "fiub"
