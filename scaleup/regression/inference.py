"""Standard errors, tests and criteria: everything that follows from the sums without reading the data again."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from scaleup_kernels.block import Floats

if TYPE_CHECKING:
    from scaleup.regression.result import Fit


@dataclass(frozen=True)
class Statistics:
    """Shaped like `coef` or `intercept`, and NaN where undefined. Intervals are 95%, as (lower, upper)."""

    t: Any
    p: Any
    interval: Any
    intercept_t: Any
    intercept_p: Any
    intercept_interval: Any
    adjusted_r2: Any
    f: Any
    f_p: Any
    log_likelihood: Any
    aic: Any
    bic: Any
    df_model: int
    df_residual: int
    #: RSS / (n - 1), the residuals' sample variance; and sqrt(RSS / df_residual), the estimate of the noise.
    residual_variance: Any
    residual_stderr: Any
    #: Pearson's, for one feature.
    correlation: Any
    #: Of the design matrix as it is stored, with its column of ones.
    condition_number: float


class Inference:
    """Arrays have a first axis for the responses. The work is in the sums' scaled units, where nothing overflows."""

    def __init__(self, fit: "Fit") -> None:
        self._fit, self._sums = fit, fit.solution.sums
        self._count = fit.schema.features + 1
        self.df_residual = fit.n - fit.rank
        self.response_exponent = self._sums.exponents()[self._count : self._sums.size]
        mean, self._cross = self._sums.centred()
        self._total = self._cross.diagonal()[self._count - 1 :]
        if not fit.has_intercept:
            self._total = self._total + fit.n * mean[self._count - 1 :] ** 2
        # With a bound active no estimate is normally distributed, so none of the classical formulas holds.
        bounded = np.array([bool(held) for held in fit.held])
        with np.errstate(all="ignore"):
            self.rss = np.ldexp(fit.scaled_rss, 2 * self.response_exponent)
            self._unexplained = np.where(self._total > 0, fit.scaled_rss / self._total, np.nan)
            self.r2 = 1 - self._unexplained
            self._variance = fit.scaled_rss / (self.df_residual or np.nan)
            #: The estimate of the noise, in scaled units.
            self.sigma = np.where(bounded, np.nan, np.sqrt(self._variance))

    @cached_property
    def _triangle(self) -> Floats:
        """R, where R.T @ R is the matrix of the pivots' sums."""
        rank, matrix = self._fit.rank, self._fit.solution.elimination.matrix
        return np.triu(matrix[:rank, :rank]) / np.sqrt(matrix.diagonal()[:rank, None])

    @cached_property
    def _inverse(self) -> Floats:
        # LU has nothing to pivot on in a triangle, so this is plain back substitution.
        return np.asarray(np.linalg.inv(self._triangle))

    def leverage(self, X: Floats) -> Floats:
        """The variance of the fitted value at each row, as a multiple of the noise's.

        It is infinite at a row that breaks a dependence among the columns: the data says nothing about such rows.
        """
        elimination = self._fit.solution.elimination
        pivots = elimination.order[: elimination.rank]
        rows = np.ldexp(np.column_stack([np.ones(len(X)), X]), -self._sums.exponents()[: self._count])
        leverage = np.square((rows[:, pivots] - elimination.sums.shift[pivots]) @ self._inverse).sum(1)
        if places := elimination.dependent_places:
            dependent, weights = elimination.order[places], elimination.matrix[: elimination.rank, places]
            departure = np.abs(rows[:, dependent] - rows[:, pivots] @ weights)
            # The dependence is known only to within the fitted rows' rounding, and this row has its own.
            fitted_rounding = np.sqrt(np.outer(1 + leverage, elimination.tolerance[places]))
            terms = np.abs(rows[:, dependent]) + np.abs(rows[:, pivots]) @ np.abs(weights)
            own_rounding = 4 * self._fit.solution.precision[dependent] * terms
            leverage[(departure > fitted_rounding + own_rounding).any(1)] = np.inf
        return np.asarray(leverage)

    @cached_property
    def stderr(self) -> Floats:
        fit = self._fit
        factor = np.full(self._count, np.nan)
        factor[fit.solution.elimination.order[: fit.rank]] = np.square(self._inverse).sum(1)
        if fit.has_intercept:
            factor[0] = self.leverage(np.zeros((1, self._count - 1)))[0]
        factor[fit.undetermined] = np.nan
        return fit.unscaled(self.sigma[:, None] * np.sqrt(factor))

    def quantile(self, level: float) -> float:
        from scipy import special

        return float(special.stdtrit(self.df_residual, (1 + level) / 2))

    def statistics(self) -> Statistics:
        from scipy import special

        fit, n, df = self._fit, self._fit.n, self.df_residual
        df_model, table, shaped = fit.rank - fit.has_intercept, fit.unscaled(fit.scaled), fit.shaped
        with np.errstate(all="ignore"):
            t, margin = table / self.stderr, self.quantile(0.95) * self.stderr
            p, interval = 2 * special.stdtr(df, -np.abs(t)), np.stack([table - margin, table + margin], -1)
            f = (self._total - fit.scaled_rss).clip(0) / (df_model or np.nan) / self.sigma**2
            likelihood = -n / 2 * (np.log(2 * np.pi * fit.scaled_rss / n) + np.log(4) * self.response_exponent + 1)
            spread = np.sqrt(self._cross.diagonal())
            simple = (self._cross[0, 1:] / spread[0] / spread[1:]).clip(-1, 1) if self._count == 2 else self.r2 * np.nan
            return Statistics(
                t=shaped(t[:, 1:]),
                p=shaped(p[:, 1:]),
                interval=shaped(interval[:, 1:]),
                intercept_t=shaped(t[:, 0]),
                intercept_p=shaped(p[:, 0]),
                intercept_interval=shaped(interval[:, 0]),
                adjusted_r2=shaped(1 - self._unexplained * (n - fit.has_intercept) / (df or np.nan)),
                f=shaped(f),
                f_p=shaped(special.fdtrc(df_model, df, f)),
                log_likelihood=shaped(likelihood),
                aic=shaped(2 * fit.rank - 2 * likelihood),
                bic=shaped(np.log(n) * fit.rank - 2 * likelihood),
                df_model=df_model,
                df_residual=df,
                residual_variance=shaped(self.rss / (n - 1)),
                residual_stderr=shaped(np.ldexp(np.sqrt(self._variance), self.response_exponent)),
                correlation=shaped(simple),
                condition_number=self._condition_number(),
            )

    def _condition_number(self) -> float:
        if self._fit.undetermined:
            return np.inf
        elimination = self._fit.solution.elimination
        pivots = elimination.order[: elimination.rank]
        exponent, shift = self._sums.exponents()[pivots], elimination.sums.shift[pivots]
        # The largest singular value of the inverse is accurate where the smallest of the matrix would not be.
        stored = np.ldexp(self._triangle + np.outer(self._triangle[:, 0], shift), exponent)
        inverse = self._inverse.copy()
        inverse[0] -= shift @ self._inverse
        inverse = np.ldexp(inverse, -exponent[:, None])
        if not (np.isfinite(stored).all() and np.isfinite(inverse).all()):
            return np.inf
        return float(np.linalg.norm(stored, 2) * np.linalg.norm(inverse, 2))
