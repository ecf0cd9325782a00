"""scikit-learn."""

from sklearn import config_context
from sklearn.linear_model import LinearRegression, Ridge

from scaleup.backends.arrays import Answer
from scaleup_kernels.block import HostArray

_KEEP_EVERY_COLUMN = {"tol": 0} if "tol" in LinearRegression().get_params() else {}


def sklearn(X: HostArray, y: HostArray, weights: HostArray | None = None) -> Answer:
    """With `tol=0`, where the version has it: the default is a rank cut-off that drops real columns."""
    with config_context(assume_finite=True):
        model = LinearRegression(**_KEEP_EVERY_COLUMN).fit(X, y, weights)
    return model.coef_, model.intercept_


def ridge(X: HostArray, y: HostArray, penalty: float) -> Answer:
    with config_context(assume_finite=True):
        model = Ridge(penalty, solver="cholesky").fit(X, y)
    return model.coef_, model.intercept_
