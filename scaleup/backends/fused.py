"""scaleup's own solver."""

from scaleup.regression.fitting import fit
from scaleup_kernels.block import Array


def fused(X: Array, y: Array, device: str | None = None) -> tuple[Array, Array, dict[str, object]]:
    result = fit(X, y, device=device)
    details: dict[str, object] = {"path": result.path, "rank": result.rank}
    if device and result.fallback:
        details["fallback"] = result.fallback
    return result.coef, result.intercept, details
