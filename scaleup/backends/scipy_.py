"""SciPy."""

from typing import Any

from scipy import stats

from scaleup.backends.arrays import Answer


def linregress(X: Any, y: Any) -> Answer:
    result = stats.linregress(X[:, 0], y)
    return [result.slope], result.intercept
