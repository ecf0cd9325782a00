"""Statistics of the residuals, from one more pass over the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.result import Fit
from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu.residuals import Residuals, residuals

#: Computing a residual in float64 leaves about this fraction of the size of its terms as noise.
_ROUNDING = 1e-15


@dataclass(frozen=True)
class ResidualStatistics:
    """NaN where undefined: all of them for an exact fit, and Omnibus on fewer than 8 rows."""

    skew: Any
    kurtosis: Any
    jarque_bera: Any
    jarque_bera_p: Any
    omnibus: Any
    omnibus_p: Any
    durbin_watson: Any


@dataclass(frozen=True)
class _Pass:
    frame: Floats
    weights: Floats

    def __call__(self, block: Block, threads: int) -> Residuals:
        return residuals(block, self.frame, self.weights, threads)


def residual_statistics(fit: Fit) -> ResidualStatistics:
    sums, n, count = fit.solution.sums, fit.n, fit.schema.features + 1
    weights = np.hstack([-fit.scaled, np.eye(len(fit.scaled))])
    # The pass takes each residual about its mean, and in units of its size, so its powers neither cancel nor overflow.
    weights[:, 0] = -weights[:, 1:] @ sums.gram[0, 0, 1 : sums.size] / n
    mean = weights[:, 1:] @ sums.shift[1 : sums.size] - weights[:, 0] - fit.scaled[:, 0]
    if fit.has_intercept:
        mean *= ["intercept" in held for held in fit.held]
    size = np.abs(weights) @ np.sqrt(sums.gram[0].diagonal()[: sums.size])
    length = np.sqrt(fit.scaled_rss)
    defined = length > 1e3 * _ROUNDING * size
    unit = np.where(defined, length, np.where(size > 0, size, 1)) / np.sqrt(n)
    frame = np.array([sums.shift, np.ldexp(1.0, -sums.exponents())])
    found = fit.source().reduce(_Pass(frame, weights / unit[:, None]), on_host=True).value

    changed = InputError("the data has changed since the fit: fit again, or use summary(residuals=False)")
    if found is None or found.checksum != sums.checksum:
        raise changed

    with np.errstate(all="ignore"):
        m1, m2, m3, m4 = found.powers / n
        squares = n * (m2 + (mean / unit) ** 2)
        # The checksum cannot see columns that have changed places; the residual sum can.
        offsets = np.sqrt(n) * (np.abs(weights) @ np.abs(sums.shift[: sums.size])) * (mean != 0)
        slack = 1e-6 * length + 1e3 * count * _ROUNDING * (size + offsets)
        if not (np.abs(np.sqrt(squares) * unit - length) <= slack + 1e-300).all():
            raise changed
        variance = np.where(defined & (m2 > 1e-20), m2 - m1**2, np.nan)
        skew = (m3 - 3 * m1 * m2 + 2 * m1**3) / variance**1.5
        kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / variance**2
        jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
        omnibus = _omnibus(skew, kurtosis, float(n))
        durbin_watson = np.where(defined, found.steps / squares, np.nan)
    # Both tests are chi-squared with two degrees of freedom, whose tail is an exponential.
    tests = jarque_bera, np.exp(-jarque_bera / 2), omnibus, np.exp(-omnibus / 2)
    return ResidualStatistics(*map(fit.shaped, (skew, kurtosis, *tests, durbin_watson)))


def _omnibus(skew: Floats, kurtosis: Floats, n: float) -> Floats:
    """D'Agostino and Pearson's K²: the skew and the kurtosis, each transformed to a standard normal."""
    if n < 8:
        return skew * np.nan
    y = skew * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    # The kurtosis of the skew less 3, expanded so that nothing cancels at large n.
    excess = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w2_less_one = 2 * excess / (np.sqrt(2 * excess + 4) + 2)
    skew_score = np.arcsinh(y * np.sqrt(w2_less_one / 2)) / np.sqrt(np.log1p(w2_less_one) / 2)

    x = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5)))
    third = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / third * (2 / third + np.sqrt(1 + 4 / third**2))
    kurtosis_score = (1 - 2 / (9 * a) - np.cbrt((1 - 2 / a) / (1 + x * np.sqrt(2 / (a - 4))))) / np.sqrt(2 / (9 * a))
    return np.asarray(skew_score**2 + kurtosis_score**2)
