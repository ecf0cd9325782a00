"""Weighted least squares, as statsmodels' WLS: `f(X, y, weights) -> (coef, intercept)`."""

from dataclasses import replace

from scaleup.tasks import traits
from scaleup.tasks.data import Draw, Rows
from scaleup.tasks.ols import LINEAR


def _rows(draw: Draw) -> Rows:
    """Weights run from 1/4 to 4, and the first slope grows with them."""
    X, y = draw.table()
    level = draw.rng.random(draw.count) - 0.5
    return X, y + 4 * traits.spread(y) * level * traits.standardised(X[:, 0]), 16**level


WEIGHTED = replace(LINEAR, name="weighted", rows=_rows, usage="coef, intercept = {}(X, y, weights)")
