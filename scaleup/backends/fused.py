"""scaleup's own solver. It takes arrays and frames alike, and streams a file."""

from scaleup.backends.arrays import Answer
from scaleup.backends.protocol import Stored
from scaleup.regression.fitting import fit, fit_file, fit_groups
from scaleup_kernels.block import Array


def fused(X: Array, y: Array, device: str | None = None) -> tuple[Array, Array, dict[str, object]]:
    result = fit(X, y, device=device)
    details: dict[str, object] = {"path": result.path, "rank": result.rank}
    if device and result.fallback:
        details["fallback"] = result.fallback
    return result.coef, result.intercept, details


def weighted(X: Array, y: Array, weights: Array, device: str | None = None) -> Answer:
    result = fit(X, y, weights=weights, device=device)
    return result.coef, result.intercept


def ridge(X: Array, y: Array, penalty: float, device: str | None = None) -> Answer:
    result = fit(X, y, ridge=penalty, device=device)
    return result.coef, result.intercept


def robust(X: Array, y: Array) -> tuple[Array, Array, Array]:
    result = fit(X, y, errors="hc1")
    return result.coef, result.intercept, result.stderr


def grouped(X: Array, y: Array, groups: Array) -> Answer:
    results = fit_groups(X, y, groups)
    return results.coef, results.intercept


def absorbed(X: Array, y: Array, groups: Array) -> Array:
    return fit(X, y, absorb=groups).coef


def ols_of_file(X: Stored, y: Stored) -> Answer:
    result = fit_file(X.path, y.name, X.columns)
    return result.coef, result.intercept


def weighted_of_file(X: Stored, y: Stored, weights: Stored) -> Answer:
    result = fit_file(X.path, y.name, X.columns, weights=weights.name)
    return result.coef, result.intercept


def ridge_of_file(X: Stored, y: Stored, penalty: float) -> Answer:
    result = fit_file(X.path, y.name, X.columns, ridge=penalty)
    return result.coef, result.intercept


def robust_of_file(X: Stored, y: Stored) -> tuple[Array, Array, Array]:
    result = fit_file(X.path, y.name, X.columns, errors="hc1")
    return result.coef, result.intercept, result.stderr


def grouped_of_file(X: Stored, y: Stored, groups: Stored) -> Answer:
    results = fit_file(X.path, y.name, X.columns, by=groups.name)
    return results.coef, results.intercept


def absorbed_of_file(X: Stored, y: Stored, groups: Stored) -> Array:
    return fit_file(X.path, y.name, X.columns, absorb=groups.name).coef
