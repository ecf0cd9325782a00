"""statsmodels."""

from statsmodels.regression.linear_model import OLS

from scaleup.backends.arrays import Answer, with_ones
from scaleup_kernels.block import HostArray


def ols(X: HostArray, y: HostArray) -> Answer:
    """`hasconst` saves a search for the constant column."""
    params = OLS(y, with_ones(X), hasconst=True).fit(method="qr").params
    return params[:-1], params[-1]
