"""Statistics of the residuals, from one more pass over the data."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.design import OverPieces, counted_rows
from scaleup.regression.model import Model, PerResponse
from scaleup.regression.residuals import Residual
from scaleup.regression.sources.extras import Parts
from scaleup.regression.sources.source import Source
from scaleup_kernels.block import Floats
from scaleup_kernels.cpu.residuals import Residuals, residuals
from scaleup_kernels.frame import Frame
from scaleup_kernels.sums import Checksum, padded

#: Computing a residual in float64 leaves about this fraction of the size of its terms as noise.
_ROUNDING = 1e-15


@dataclass(frozen=True)
class ResidualStatistics:
    """NaN where undefined: all of them for an exact fit, and Omnibus on fewer than 8 rows."""

    skew: PerResponse
    kurtosis: PerResponse
    jarque_bera: PerResponse
    jarque_bera_p: PerResponse
    omnibus: PerResponse
    omnibus_p: PerResponse
    durbin_watson: PerResponse


def _moments(residual: Residual, units: Floats, parts: Parts, threads: int) -> Residuals | None:
    """With weights, of the residuals times their roots, whose mean is then left in."""
    if not parts.weights:
        return residuals(parts.values, residual.frame, residual.weights / units[:, None], threads)
    parts = counted_rows(parts)
    if not len(parts.weights[0]):
        return None
    weighted = residual.at(parts.values, units, threads) * np.sqrt(parts.weights[0].ravel(), dtype=np.float64)
    as_they_are = Frame(padded(len(units) + 1))
    as_they_are.scale[:] = 1
    return residuals([weighted.T], as_they_are, np.eye(len(units), len(units) + 1, 1), threads)


def residual_statistics(model: Model, source: Source) -> ResidualStatistics:
    """Each residual is taken about its mean and in units of its size, so its powers neither cancel nor overflow."""
    sums, n, expected = model.solution.sums, model.n, Residual.of(model)
    above_rounding = expected.norm > 1e3 * _ROUNDING * expected.terms
    unit = np.where(above_rounding, expected.norm, np.where(expected.terms > 0, expected.terms, 1)) / np.sqrt(n)
    found = source.reduce(OverPieces(model.design, partial(_moments, expected, unit)), on_host=True).value
    mean_left_out = 0 if model.design.extras.is_weighted else expected.mean
    with np.errstate(all="ignore"):
        squares = np.nan if found is None else found.powers[1] + n * (mean_left_out / unit) ** 2
        # The checksum cannot see columns that have changed places; the residual sum can.
        if (
            found is None
            or found.rows != n
            or (sums.checksum and _checksum(found, model, source) != sums.checksum)
            or not _agrees(np.sqrt(squares) * unit, expected, model)
        ):
            raise InputError("the data has changed since the fit: fit again, or use summary(residuals=False)")
        skew, kurtosis = _shape(np.where(above_rounding, found.powers / n, np.nan))
        jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
        omnibus = _skew_score(skew, n) ** 2 + _kurtosis_score(kurtosis, n) ** 2 if n >= 8 else skew * np.nan
        durbin_watson = np.where(above_rounding, found.steps / squares, np.nan)
    # Both tests are chi-squared with two degrees of freedom, whose tail is an exponential.
    return ResidualStatistics(
        skew=model.numbers(skew),
        kurtosis=model.numbers(kurtosis),
        jarque_bera=model.numbers(jarque_bera),
        jarque_bera_p=model.numbers(np.exp(-jarque_bera / 2)),
        omnibus=model.numbers(omnibus),
        omnibus_p=model.numbers(np.exp(-omnibus / 2)),
        durbin_watson=model.numbers(durbin_watson),
    )


def _checksum(found: Residuals, model: Model, source: Source) -> Checksum | None:
    """Where the fit's checksum covers incomplete rows too, it takes the same kind of pass to get it again."""
    if not model.solution.sums.skipped:
        return found.checksum
    again = source.reduce(model.solution.measure).value
    return again.checksum if again else None


def _agrees(norm: Floats, expected: Residual, model: Model) -> bool:
    """Whether the residuals have the norm that the fit found, to within the rounding of both."""
    sums = model.solution.sums
    terms_of_the_mean = np.sqrt(sums.weight) * np.abs(expected.weights) @ np.abs(sums.shift[: sums.size])
    terms = expected.terms + np.where(expected.mean != 0, terms_of_the_mean, 0)
    slack = 1e-6 * expected.norm + 1e3 * (model.schema.features + 1) * _ROUNDING * terms
    return bool((np.abs(norm - expected.norm) <= slack + 1e-300).all())


def _shape(raw_moments: Floats) -> tuple[Floats, Floats]:
    """The skew and the kurtosis, from the means of the first four powers."""
    mean, square, cube, fourth_power = raw_moments
    variance = np.where(square > 1e-20, square - mean**2, np.nan)
    third_central = cube - 3 * mean * square + 2 * mean**3
    fourth_central = fourth_power - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
    return third_central / variance**1.5, fourth_central / variance**2


def _skew_score(skew: Floats, n: int) -> Floats:
    """D'Agostino's transformation of a sample's skew to a standard normal."""
    standardised = skew * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    # Its own excess kurtosis, and W² - 1 of Johnson's curve, both written so that nothing cancels at large n.
    excess = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w2_less_one = 2 * excess / (np.sqrt(2 * excess + 4) + 2)
    return np.asarray(np.arcsinh(standardised * np.sqrt(w2_less_one / 2)) / np.sqrt(np.log1p(w2_less_one) / 2))


def _kurtosis_score(kurtosis: Floats, n: int) -> Floats:
    """Anscombe and Glynn's transformation of a sample's kurtosis to a standard normal."""
    mean = 3 * (n - 1) / (n + 1)
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    standardised = (kurtosis - mean) / np.sqrt(variance)
    # Its reciprocal is near a chi-squared with this many degrees of freedom, whose cube root is near a normal.
    freedom = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    cube_root = np.cbrt((1 - 2 / freedom) / (1 + standardised * np.sqrt(2 / (freedom - 4))))
    root_variance = 2 / (9 * freedom)
    return np.asarray((1 - root_variance - cube_root) / np.sqrt(root_variance))
