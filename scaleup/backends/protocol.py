"""What a backend is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

from scaleup.records.model import Model, RunsOn

#: One of a task's arguments as the user holds it: an array, a frame or series of any library, or `Stored`.
Held: TypeAlias = Any
#: A function, or "module:function" to import it only in the worker.
Function: TypeAlias = Callable[..., object] | str
#: One for whichever task is asked for, or one for each task by name.
Fit: TypeAlias = Function | Mapping[str, Function]


@dataclass(frozen=True)
class Stored:
    """With the input `parquet`, this stands for each array: its columns in a file."""

    path: str
    columns: list[str]
    #: 1 or 2, as the array's.
    ndim: int

    @property
    def name(self) -> str:
        return self.columns[0]


@dataclass(frozen=True)
class Backend:
    """The full form. A plain function `f(X, y) -> (coef, intercept)` stands for `Backend(f.__name__, f)`."""

    name: str
    #: The timed call, on arrays. For least squares it returns (coef, intercept), then optionally a dict of details to
    #: record. A network returns a function that predicts y from X.
    fit: Fit
    _: KW_ONLY
    #: The timed call for "pandas", "polars" or "parquet", if it takes those as they are. Otherwise they are converted.
    inputs: Mapping[str, Fit] = field(default_factory=dict)
    #: Untimed, before a cell's first call in a process. Turns the task's arguments, (X, y), into those of `fit`.
    prepare: Callable[..., Sequence[object]] | None = None
    #: Waits for work that `fit` left running. The clock stops after it.
    synchronize: Callable[[], object] | None = None
    #: Keyword arguments for `fit`.
    options: Mapping[str, object] = field(default_factory=dict)
    #: The names of the tasks that it solves. None is those that `fit` names, or else whichever is asked for.
    tasks: Sequence[str] | None = None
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
