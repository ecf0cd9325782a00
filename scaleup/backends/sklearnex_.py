"""The oneDAL extension for scikit-learn."""

from sklearnex import config_context
from sklearnex.linear_model import LinearRegression, Ridge

from scaleup.backends.arrays import Answer
from scaleup.host import default_threads
from scaleup_kernels.block import HostArray


def sklearnex(X: HostArray, y: HostArray) -> Answer:
    """oneDAL solves the normal equations and leaves X as it is, so it needs no copy."""
    with config_context(assume_finite=True):
        model = LinearRegression(copy_X=False, n_jobs=default_threads()).fit(X, y)
    return model.coef_, model.intercept_


def ridge(X: HostArray, y: HostArray, penalty: float) -> Answer:
    with config_context(assume_finite=True):
        model = Ridge(penalty, copy_X=False, n_jobs=default_threads()).fit(X, y)
    return model.coef_, model.intercept_
