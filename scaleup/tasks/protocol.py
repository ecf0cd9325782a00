"""What a task is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from scaleup.records.problem import Problem
from scaleup.tasks.data import Data, Draw, Rows
from scaleup.tasks.scoring import Score, correct_digits
from scaleup_kernels.block import Array, Floats, to_host


def in_host_memory(answer: object) -> object:
    return tuple(map(to_host, answer)) if isinstance(answer, tuple) else to_host(answer)


def _as_given(arrays: Sequence[Array], _problem: Problem) -> Sequence[object]:
    return arrays


def _flattened(answer: object, _data: Data) -> Floats:
    parts = answer if isinstance(answer, tuple) else [answer]
    return np.concatenate([np.array(part, np.float64).ravel() for part in parts])


def _digits(answer: Floats, exact: object, data: Data) -> float | Score:
    expected = _flattened(exact, data)
    if len(answer) != len(expected):
        return Score(fault=f"the answer has {len(answer)} numbers, not {len(expected)}")
    return correct_digits(answer - expected, expected)


@dataclass(frozen=True)
class Task:
    """Something to time backends on. `Any` is the task's own choice: its backends' answer, or its exact one."""

    name: str
    _: KW_ONLY
    #: The exact answer for the data, or None if there is no one answer. It shares no code with a backend.
    exact: Callable[[Data], Any]
    #: One block of the data: arrays of `draw.count` rows each. By default the sweep's table, (X, y).
    rows: Callable[[Draw], Rows] = Draw.table
    #: What a backend is called with, given the whole arrays. By default, the arrays.
    arguments: Callable[[Sequence[Array], Problem], Sequence[object]] = _as_given
    #: The last step of the timed call. By default it brings the answer into host memory.
    finish: Callable[[Any], object] = in_host_memory
    #: Untimed: from the finished answer to its numbers. By default all of them, in a row.
    decode: Callable[[Any, Data], Floats] = _flattened
    #: From those numbers and the exact answer to their correct digits, or to a whole `Score`.
    score: Callable[[Floats, Any, Data], float | Score] = _digits
    #: Why this data cannot be used, if there is a reason.
    obstacle: Callable[[Data], str] = lambda _data: ""
    #: The multiply-adds that no backend can avoid, for the floor.
    operations: Callable[[Problem], float] = lambda _problem: 0
    #: A line that calls a backend, with {} for its name. It ends the scripts that reports and advice show.
    usage: str = ""
    #: The same task for backends of another `model`, with its own way to decode and score their answers.
    models: Mapping[str, "Task"] = field(default_factory=dict)

    @property
    def usages(self) -> dict[str, str]:
        return {"linear": self.usage} | {model: variant.usage for model, variant in self.models.items()}

    def for_model(self, model: str) -> "Task":
        return self.models.get(model, self)
