"""What is asked of a fit beside its data, and which options go together."""

from dataclasses import dataclass, field
from typing import Literal

from scaleup.errors import InputError
from scaleup.regression.bounds import Bounds
from scaleup.regression.sources.extras import Roles

Errors = Literal["classical", "hc1"]


@dataclass(frozen=True, slots=True)
class Request:
    intercept: bool = True
    bounds: Bounds | None = None
    #: Several are chosen among.
    penalties: list[float] = field(default_factory=lambda: [0.0])
    errors: str = "classical"
    #: Whether fewer rows than coefficients get the minimum-norm fit, and not an error.
    underdetermined: bool = False

    def check(self, roles: Roles[object]) -> None:
        """Before any data is read."""
        if self.errors not in ("classical", "hc1"):
            raise InputError(f"errors is {self.errors!r}: choose 'classical' or 'hc1', or give cluster")
        asked = {
            "ridge": any(self.penalties),
            "a list of ridge penalties": len(self.penalties) > 1,
            "errors": self.errors != "classical",
            "cluster": roles.cluster is not None,
            "absorb": roles.absorb is not None,
            "a fit by group": roles.by is not None,
            "bounds": bool(self.bounds),
            "a bound on the intercept": bool(self.bounds) and "intercept" in (self.bounds or ()),
            "no intercept": not self.intercept,
        }
        for (first, second), reason in _REFUSED.items():
            if asked[first] and asked[second]:
                raise InputError(f"{first} does not go with {second}: {reason}")


_BIASED, _ALONE = "a ridge fit is biased, and has no standard errors", "fit the group alone for that"
_REFUSED = {
    ("ridge", "errors"): _BIASED,
    ("ridge", "cluster"): _BIASED,
    ("a list of ridge penalties", "absorb"): "a fold may have groups that the others lack; give one penalty",
    ("a list of ridge penalties", "bounds"): "give one penalty",
    ("absorb", "no intercept"): "it gives each group an intercept",
    ("absorb", "a bound on the intercept"): "it gives each group an intercept",
    ("a fit by group", "a list of ridge penalties"): "give one penalty",
    **{("a fit by group", other): _ALONE for other in ("errors", "cluster", "absorb", "bounds")},
}
