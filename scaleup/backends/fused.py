"""scaleup's own solver."""

from typing import Any

from scaleup.regression.fitting import fit


def fused(X: Any, y: Any, device: str | None = None) -> tuple[Any, Any, dict[str, Any]]:
    result = fit(X, y, device=device)
    return result.coef, result.intercept, {"path": result.path, "rank": result.rank}
