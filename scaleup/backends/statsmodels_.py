"""statsmodels."""

from typing import Any

from statsmodels.regression.linear_model import OLS

from scaleup.backends.arrays import Answer, with_ones


def ols(X: Any, y: Any) -> Answer:
    """`hasconst` saves a search for the constant column."""
    params = OLS(y, with_ones(X), hasconst=True).fit(method="qr").params
    return params[:-1], params[-1]
