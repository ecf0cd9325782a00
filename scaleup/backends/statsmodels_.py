"""statsmodels."""

from statsmodels.regression.linear_model import OLS, WLS

from scaleup.backends.arrays import Answer, with_ones
from scaleup_kernels.block import HostArray


def ols(X: HostArray, y: HostArray) -> Answer:
    """`hasconst` saves a search for the constant column."""
    params = OLS(y, with_ones(X), hasconst=True).fit(method="qr").params
    return params[:-1], params[-1]


def weighted(X: HostArray, y: HostArray, weights: HostArray) -> Answer:
    params = WLS(y, with_ones(X), weights, hasconst=True).fit(method="qr").params
    return params[:-1], params[-1]


def robust(X: HostArray, y: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    """Its robust errors need the pseudo-inverse, so QR would be extra work."""
    result = OLS(y, with_ones(X), hasconst=True).fit(cov_type="HC1")
    return result.params[:-1], result.params[-1], result.bse[:-1]
