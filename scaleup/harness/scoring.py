"""How right an answer is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scaleup_kernels.block import Floats

#: An answer with fewer correct digits is wrong.
FEWEST_DIGITS = {"float64": 4, "float32": 2}
#: A network whose held-out error is more times the exact line's has not converged.
WORST_ERROR_RATIO = 1.5
_MOST_DIGITS = 16.0


@dataclass(frozen=True)
class Exact:
    """The intercept and the slopes, as high + low; and the norms of their columns."""

    high: Floats
    low: Floats
    norms: Floats

    def digits(self, answer: Floats) -> float:
        """In the column-scaled norm, so that units do not matter. `answer` has the intercept first."""
        with np.errstate(all="ignore"):
            error = np.hypot.reduce(np.abs((answer - self.high) - self.low) * self.norms)
            size = np.hypot.reduce(np.abs(self.high) * self.norms)
            digits = -np.log10(error / size) if error else _MOST_DIGITS
        return round(float(np.clip(np.nan_to_num(digits), 0, _MOST_DIGITS)), 2)

    def error_ratio(self, predicted: Floats, X: Any, y: Any) -> float:
        """Where the line is exact, a hundredth of y's spread stands in for its error."""
        line = np.sqrt(np.mean((X @ self.high[1:] + self.high[0] - y) ** 2))
        return float(np.sqrt(np.mean((predicted - y) ** 2)) / max(line, 0.01 * np.std(y), 1e-300))
