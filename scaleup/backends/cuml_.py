"""RAPIDS cuML."""

from typing import Any

from cuml.linear_model import LinearRegression

from scaleup.backends.arrays import Answer


def cuml(X: Any, y: Any) -> Answer:
    model = LinearRegression().fit(X, y)
    return model.coef_, model.intercept_
