"""RAPIDS cuML."""

from cuml.linear_model import LinearRegression

from scaleup.backends.arrays import Answer
from scaleup_kernels.block import Array


def cuml(X: Array, y: Array) -> Answer:
    model = LinearRegression().fit(X, y)
    return model.coef_, model.intercept_
