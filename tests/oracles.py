"""Right answers, and data that has them, from code that shares nothing with scaleup."""

from fractions import Fraction

import mpmath
import numpy as np

LINE_X, LINE_Y = np.array([1.0, 2, 3, 4]), np.array([2.0, 3, 5, 6])
PLANE = {"a": [1, 2, 3, 4, 1, 2, 3, 4], "b": [0, 0, 0, 0, 1, 1, 1, 1], "y": [4, 4, 6, 10, 5, 9, 11, 11]}


def is_the_plane(fit):
    np.testing.assert_allclose([fit.intercept, *fit.coef, fit.rss / fit.n], [1, 2, 3, 1], rtol=1e-13)
    return fit.features == ["a", "b"]


def exact_gram(columns):
    """Sums of products as fractions, by way of whole numbers."""
    scale = [2 ** (53 - int(np.frexp(c[c != 0])[1].min(initial=0))) for c in columns.T]
    whole = np.array(
        [[int(Fraction(v) * s) for v in c.tolist()] for c, s in zip(columns.T, scale, strict=True)], object
    )
    gram = whole @ whole.T
    return [[Fraction(gram[i, j], a * b) for j, b in enumerate(scale)] for i, a in enumerate(scale)]


def exact_fit(X, y, intercept=True):
    """The coefficients, the intercept first, rounded from 120 digits; and the residual sum."""
    columns = np.column_stack([np.ones(len(y))] * intercept + [X, y]).astype(float)
    with mpmath.workdps(120):
        gram = _as_mpmath(exact_gram(columns))
        k = gram.rows - 1
        solution = mpmath.lu_solve(gram[:k, :k], gram[:k, k])
        return np.array([float(v) for v in solution]), float(gram[k, k] - (gram[k, :k] * solution)[0])


def exact_inverse_diagonal(design):
    with mpmath.workdps(120):
        inverse = _as_mpmath(exact_gram(design)) ** -1
        return np.array([float(inverse[i, i]) for i in range(inverse.rows)])


def _as_mpmath(fractions):
    return mpmath.matrix([[mpmath.mpf(v.numerator) / v.denominator for v in row] for row in fractions])


def digits(fit, X, y):
    """In the column-scaled norm."""
    exact = exact_fit(X, y, fit.has_intercept)[0]
    norms = np.linalg.norm(np.column_stack([np.ones(len(y))] * fit.has_intercept + [X]).astype(float), axis=0)
    found = np.r_[[fit.intercept] * fit.has_intercept, fit.coef]
    return -np.log10(max(np.linalg.norm((found - exact) * norms) / np.linalg.norm(exact * norms), 1e-17))


def noisy(n, p, seed=0, condition=1.0, noise=0.5):
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(p, p)))[0]
    X = rng.normal(size=(n, p)) * np.geomspace(1, 1 / condition, p) @ rotation
    return X, 2 + X @ rng.uniform(1, 2, p) + noise * rng.normal(size=n)


def same_fit(a, b, rtol=1e-12):
    """Coefficients and every statistic, those of the residuals included."""
    first, second = a.to_dict(residuals=True), b.to_dict(residuals=True)
    for key in first.keys() - {"features", "responses", "left_out", "active_bounds", "dropped"}:
        tolerance = rtol if key in ("coef", "intercept", "n", "rank") else 1e-6
        values = (np.array(side[key], float) for side in (first, second))
        np.testing.assert_allclose(*values, rtol=tolerance, atol=1e-12 * (tolerance > rtol), err_msg=key)


def exact_weighted_fit(design, y, weights=None, penalties=None):
    """Coefficients for the design's own columns, from fractions. `penalties` go on its diagonal."""
    weights = np.ones(len(y)) if weights is None else weights
    columns = np.array([[Fraction(v) for v in column] for column in np.column_stack([design, y]).T.tolist()], object)
    with mpmath.workdps(120):
        gram = _as_mpmath(((columns * [Fraction(v) for v in weights.tolist()]) @ columns.T).tolist())
        k = gram.rows - 1
        matrix = gram[:k, :k] + mpmath.diag([0] * k if penalties is None else list(penalties))
        return np.array([float(v) for v in mpmath.lu_solve(matrix, gram[:k, k])])
