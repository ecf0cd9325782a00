"""Hold answers against the exact one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scaleup import text
from scaleup.tasks.data import Data
from scaleup.tasks.protocol import Task
from scaleup.tasks.scoring import Score, score_of, worst
from scaleup_kernels.block import Floats


class Judge:
    def __init__(self, task: Task, data: Data) -> None:
        self._task, self._data = task, data
        self._exact = task.exact(data)

    @property
    def has_answer(self) -> bool:
        return self._exact is not None

    def score(self, answers: Sequence[Floats], model: str) -> Score:
        """That of the worst answer."""
        return worst(self._score(answer, self._task.for_model(model)) for answer in answers)

    def _score(self, answer: Floats, task: Task) -> Score:
        with np.errstate(all="ignore"):
            score = task.score(answer, self._exact, self._data)
        if not isinstance(score, Score):
            score = score_of(score, self._data.problem.dtype)
        if score.fault and not np.isfinite(answer).all():
            return replace(score, error_ratio=None, fault="the answer has a NaN or an infinity")
        return replace(score, fault=text.printable(score.fault, 300))
