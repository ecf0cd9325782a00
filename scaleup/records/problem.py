"""What a backend is asked to solve. A new axis is a field of `Problem`, and the list of its values in `Axes`."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Self, get_args

from scaleup import text

#: How the user holds the data when the clock starts. The first two are arrays.
INPUTS = ("c", "fortran", "pandas", "polars", "parquet")


@dataclass(frozen=True)
class Axis:
    #: The field of `Axes` that lists its values.
    setting: str
    #: How a value reads in a label.
    phrase: Callable[[Any], str] = str
    #: A value that goes without saying.
    usual: object = None


@dataclass(frozen=True)
class Problem:
    """It travels whole from the plan to the worker, the record, the plot and the comparison."""

    n: Annotated[int, Axis("sizes", lambda n: f"{text.rows(n)} rows")]
    features: Annotated[int, Axis("features", lambda count: text.counted(count, "feature"))]
    dtype: Annotated[str, Axis("dtypes")] = "float64"
    threads: Annotated[int, Axis("threads", lambda count: text.counted(count, "thread"))] = 1
    condition: Annotated[float | None, Axis("conditions", "condition {:g}".format)] = None
    task: Annotated[str, Axis("tasks", lambda name: f"task {text.printable(name, 40)}", usual="ols")] = "ols"
    #: None for a user's table, and for a task that makes data of its own.
    pattern: Annotated[str | None, Axis("patterns", "{} data".format)] = "independent"
    input: Annotated[str, Axis("inputs", "from {}".format, usual="c")] = "c"
    #: None is one for every 500 rows, or a task that has none.
    groups: Annotated[int | None, Axis("groups", lambda count: f"{text.rows(count)} groups")] = None

    @property
    def problem(self) -> "Problem":
        """The problem alone, without what a subclass adds."""
        return Problem(**{name: getattr(self, name) for name in AXES})

    @property
    def panel(self) -> "Problem":
        """What the points of a curve share: all but the size."""
        return replace(self.problem, n=0)

    @property
    def description(self) -> str:
        """In words. An axis that is None or 0 is left out."""
        values = ((axis, getattr(self, name)) for name, axis in AXES.items())
        return ", ".join(axis.phrase(value) for axis, value in values if value and value != axis.usual)

    @property
    def position(self) -> tuple[tuple[bool, object], ...]:
        """A key to sort by, in which the first axis changes fastest."""
        values = [getattr(self, name) for name in reversed(AXES)]
        return tuple((value is not None, _LEADING.get(value, value) or 0) for value in values)


AXES: dict[str, Axis] = {axis.name: get_args(axis.type)[1] for axis in fields(Problem)}
#: The defaults sort before the other names.
_LEADING: dict[object, str] = dict.fromkeys(("float64", "ols", "typical", "c"), " ")


@dataclass(frozen=True, kw_only=True)
class Axes:
    sizes: list[int]
    features: list[int]
    dtypes: list[str]
    threads: list[int]
    conditions: list[float | None]
    tasks: list[str]
    patterns: list[str | None]
    inputs: list[str]
    groups: list[int | None] = field(default_factory=lambda: [None])

    @property
    def values(self) -> dict[str, list[Any]]:
        return {axis.setting: getattr(self, axis.setting) for axis in AXES.values()}

    def problems(self) -> list[Problem]:
        return list(itertools.starmap(Problem, itertools.product(*self.values.values())))

    def widened(self, other: "Axes") -> Self:
        """With the other's values as well."""
        both = {name: list(dict.fromkeys(values + other.values[name])) for name, values in self.values.items()}
        both["sizes"].sort()
        return replace(self, **both)
