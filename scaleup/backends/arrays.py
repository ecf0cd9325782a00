"""The textbook methods on an array module: NumPy here, CuPy on a GPU."""

from types import ModuleType

import numpy as np

from scaleup_kernels.block import Array

#: The slopes and the intercept.
Answer = tuple[Array, Array]


def with_ones(X: Array, xp: ModuleType = np) -> Array:
    """The design matrix, in the column order that LAPACK works in."""
    design = xp.empty((len(X), X.shape[1] + 1), X.dtype, order="F")
    design[:, :-1], design[:, -1] = X, 1
    return design


def lstsq(X: Array, y: Array, xp: ModuleType = np) -> Answer:
    """By SVD. The default cut-off grows with the row count until it discards real columns, so one is given."""
    solution = xp.linalg.lstsq(with_ones(X, xp), y, rcond=np.finfo(np.float64).eps)[0]
    return solution[:-1], solution[-1]


def normal(X: Array, y: Array, xp: ModuleType = np) -> Answer:
    """The normal equations, with no copy of X."""
    return solve_normal(X.T @ X, y @ X, *column_sums(X, y, xp), len(X), xp)


def column_sums(X: Array, y: Array, xp: ModuleType = np) -> tuple[Array, Array]:
    """BLAS sums tall columns several times faster than `sum(axis=0)` does."""
    step = min(len(X), 1 << 18) if xp is np else len(X)  # on the CPU, a vector of ones that stays in cache
    ones, x_sum, y_sum = xp.ones(step, X.dtype), 0, 0
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        x_sum, y_sum = x_sum + ones[: len(X) - start] @ X[rows], y_sum + ones[: len(X) - start] @ y[rows]
    return x_sum, y_sum


def solve_normal(xx: Array, xy: Array, x_sum: Array, y_sum: Array, n: float, xp: ModuleType) -> Answer:
    """The normal equations with the intercept eliminated. They lose digits as the square of the condition number."""
    mean = x_sum / n
    coef = xp.linalg.solve(xx - x_sum[:, None] * mean, xy - mean * y_sum)
    return coef, y_sum / n - mean @ coef


def tsqr(X: Array, y: Array, xp: ModuleType = np, block_values: int = 1 << 25) -> Answer:
    """QR by blocks of rows, each small enough for a 32-bit solver. y rides along as a last column."""
    features = X.shape[1]
    step = max(block_values // (features + 2), 2 * features + 4)
    blocks = (slice(start, start + step) for start in range(0, len(X), step))
    triangles = [xp.linalg.qr(xp.column_stack([X[b], xp.ones_like(y[b]), y[b]]), mode="r") for b in blocks]
    r = xp.linalg.qr(xp.vstack(triangles), mode="r") if len(triangles) > 1 else triangles[0]
    solution = xp.linalg.solve(r[: features + 1, :-1], r[: features + 1, -1])
    return solution[:-1], solution[-1]


def covariance(X: Array, y: Array) -> Answer:
    x_mean, y_mean = X[:, 0].mean(), y.mean()
    dx = X[:, 0] - x_mean
    slope = dx @ (y - y_mean) / (dx @ dx)
    return [slope], y_mean - slope * x_mean


def polyfit(X: Array, y: Array) -> Answer:
    slope, intercept = np.polyfit(X[:, 0], y, 1, rcond=np.finfo(np.float64).eps)
    return [slope], intercept


def solve_each(grams: Array) -> Answer:
    """For each group, from the products of its columns 1, X and y. One with a constant feature gets no answer."""
    counts, means = grams[:, :1, :1], grams[:, :1, 1:] / grams[:, :1, :1]
    centred = grams[:, 1:, 1:] - counts * means * means.swapaxes(1, 2)
    xx, xy = centred[:, :-1, :-1], centred[:, :-1, -1:]
    xx[(np.diagonal(xx, 0, 1, 2) == 0).any(1)] = np.nan
    coef = np.linalg.solve(xx, xy)
    return coef[:, :, 0], means[:, 0, -1] - (means[:, :, :-1] @ coef)[:, 0, 0]


def solve_within(gram: Array, sums: Array, counts: Array) -> Array:
    """The slopes, from the products of the columns X and y, and each group's sums of those."""
    within = gram - sums.T @ (sums / counts.clip(1)[:, None])
    return np.linalg.solve(within[:-1, :-1], within[:-1, -1])


def sandwich(bread: Array, meat: Array, n: int) -> Array:
    """HC1 errors, from the centred features' products: as they are, and weighted by the squared residuals."""
    inverse = np.linalg.inv(bread)
    return np.sqrt(np.diagonal(inverse @ meat @ inverse) * n / (n - len(bread) - 1))
