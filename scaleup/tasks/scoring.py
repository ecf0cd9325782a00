"""How right an answer is."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scaleup_kernels.block import Floats

#: An answer with fewer correct digits is wrong.
FEWEST_DIGITS = {"float64": 4, "float32": 2}
_MOST_DIGITS = 16.0


@dataclass(frozen=True)
class Score:
    digits: float | None = None
    #: For a model that is judged by its predictions: their error over that of the exact answer.
    error_ratio: float | None = None
    #: Why the answer is wrong, if it is.
    fault: str = ""


def correct_digits(error: Floats, exact: Floats) -> float:
    """-log10 of the relative error, in the Euclidean norm."""
    with np.errstate(all="ignore"):
        error_norm = np.hypot.reduce(np.abs(error))
        return float(-np.log10(error_norm / np.hypot.reduce(np.abs(exact)))) if error_norm else _MOST_DIGITS


def score_of(digits: float, dtype: str) -> Score:
    digits = round(float(np.clip(np.nan_to_num(digits), 0, _MOST_DIGITS)), 2)
    needed = FEWEST_DIGITS[dtype]
    if digits < needed:
        return Score(digits, fault=f"{math.floor(digits * 10) / 10} correct digits, of {needed} needed")
    return Score(digits)


def worst(scores: Iterable[Score]) -> Score:
    return max(scores, key=lambda score: (bool(score.fault), -(score.digits or 0), score.error_ratio or 0))
