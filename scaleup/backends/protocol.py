"""What a backend is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from scaleup.records.model import Model, RunsOn


@dataclass(frozen=True)
class Backend:
    """The full form. A plain function `f(X, y) -> (coef, intercept)` stands for `Backend(f.__name__, f)`."""

    name: str
    #: The timed call, or "module:function" to import it only in the worker. It returns (coef, intercept), with a dict
    #: of details to record as an optional third item. A network returns a function that predicts y from X.
    fit: Callable[..., Any] | str
    _: KW_ONLY
    #: Untimed, once a cell: turns (X, y) into the arguments of `fit`.
    prepare: Callable[[Any, Any], tuple[Any, ...]] | None = None
    #: Waits for work that `fit` left running. The clock stops after it.
    synchronize: Callable[[], object] | None = None
    #: Keyword arguments for `fit`.
    options: Mapping[str, Any] = field(default_factory=dict)
    model: Model = "linear"
    runs_on: RunsOn = "numpy"
    dtypes: Sequence[str] = ("float64", "float32")
    max_features: int | None = None
    #: Time that a cell's first call may take beyond the limit, for compilation.
    warmup_seconds: float = 0.0
    #: The modules that it needs, and the command that installs them.
    requires: Sequence[str] = ()
    install: str = ""
    #: Something that a reader of its timings should know.
    note: str = ""
