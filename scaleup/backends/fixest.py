"""pyfixest and fereg, which take the same formulas and arguments."""

from collections.abc import Callable
from typing import Protocol

from scaleup.backends.arrays import Answer
from scaleup.backends.frames import feature_names, pandas_table
from scaleup.backends.protocol import Held


class Model(Protocol):
    def coef(self) -> Held: ...
    def se(self) -> Held: ...


def fitted(feols: Callable[..., Model], X: Held, columns: dict[str, Held], effects: str = "", **options: str) -> Model:
    """Nothing is copied or kept, and the tolerance that would drop a real column of correlated data is lowered."""
    formula = f"y ~ {' + '.join(feature_names(X))}{effects}"
    lean = {"copy_data": False, "store_data": False, "lean": True, "fixef_rm": "none", "collin_tol": 1e-30}
    return feols(formula, pandas_table(X, **columns), **{"vcov": "iid"} | lean | options)


def weighted_by(feols: Callable[..., Model], X: Held, y: Held, weights: Held) -> Answer:
    intercept, *coef = fitted(feols, X, {"y": y, "w": weights}, weights="w").coef()
    return coef, intercept


def robust_by(feols: Callable[..., Model], X: Held, y: Held) -> tuple[Held, Held, Held]:
    model = fitted(feols, X, {"y": y}, vcov="HC1")
    intercept, *coef = model.coef()
    return coef, intercept, model.se().to_numpy()[1:]


def absorbed_by(feols: Callable[..., Model], X: Held, y: Held, groups: Held) -> Held:
    return fitted(feols, X, {"y": y, "g": groups}, " | g").coef().to_numpy()
