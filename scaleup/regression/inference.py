"""Standard errors, tests and criteria: everything that follows from the sums without reading the data again."""

from dataclasses import dataclass

import numpy as np

from scaleup.lazy import lazy
from scaleup.regression.model import Model, PerResponse
from scaleup.regression.solve import lapack
from scaleup_kernels import forks
from scaleup_kernels.block import Block, Flags, Floats, slices
from scaleup_kernels.cpu.linear import Band, evaluate

_VALUES_AT_A_TIME = 1 << 18
#: A covariance whose smallest eigenvalue is under this share of its largest allows no joint test.
_SINGULAR = 1e-12


@dataclass(frozen=True)
class Statistics:
    """Shaped like `coef` or `intercept`, and NaN where undefined. Intervals are 95%, as (lower, upper)."""

    t: Floats
    p: Floats
    interval: Floats
    intercept_t: PerResponse
    intercept_p: PerResponse
    intercept_interval: Floats
    adjusted_r2: PerResponse
    f: PerResponse
    f_p: PerResponse
    log_likelihood: PerResponse
    aic: PerResponse
    bic: PerResponse
    df_model: int
    df_residual: int
    #: RSS / (n - 1), the residuals' sample variance; and sqrt(RSS / df_residual), the estimate of the noise.
    residual_variance: PerResponse
    residual_stderr: PerResponse
    #: Pearson's, for one feature.
    correlation: PerResponse
    #: Of the design matrix as it is stored, with its column of ones.
    condition_number: float


class Inference:
    """Arrays have a first axis for the responses. The work is in the sums' scaled units, where nothing overflows."""

    def __init__(self, model: Model) -> None:
        self._model, self._sums = model, model.solution.sums
        self._count = model.schema.features + 1
        self.df_residual = model.n - model.parameters
        self._freedom = self.df_residual if self.df_residual > 0 and not model.penalty else np.nan
        self.response_exponent = self._sums.exponents()[self._count : self._sums.size]
        mean, self._cross = self._sums.centred()
        self._total = self._cross.diagonal()[self._count - 1 :]
        if groups := model.design.groups:
            self._total = groups.overall_squares[self._count - 1 :]
        if not model.has_intercept:
            self._total = self._total + self._sums.weight * mean[self._count - 1 :] ** 2
        # With a bound active no estimate is normally distributed, and with a penalty each is biased.
        has_no_errors = np.array([bool(held or model.penalty) for held in model.held])
        with np.errstate(all="ignore"):
            self.rss = np.ldexp(model.scaled_rss, 2 * self.response_exponent)
            self._unexplained = np.where(self._total > 0, model.scaled_rss / self._total, np.nan)
            self.r2 = 1 - self._unexplained
            self._variance = model.scaled_rss / self._freedom
            #: The estimate of the noise, in scaled units.
            self.sigma = np.where(has_no_errors, np.nan, np.sqrt(self._variance))

    @lazy
    def _triangle(self) -> Floats:
        return self._model.solution.elimination.triangle()

    @lazy
    def _inverse(self) -> Floats:
        # LU has nothing to pivot on in a triangle, so this is plain back substitution.
        return np.asarray(lapack(np.linalg.inv, self._triangle))

    @lazy
    def whitening(self) -> Floats:
        """Times a row in the elimination's frame, the one first, it gives a vector whose squares sum to leverage."""
        weights = np.zeros((self._model.rank, self._count))
        weights[:, self._model.solution.elimination.order[: self._model.rank]] = self._inverse.T
        return weights

    @lazy
    def _spreads(self) -> Floats:
        """Like the whitening, for the variance over `_scale` squared. Robust errors have one for each response."""
        if not self._model.robust:
            return self.whitening[None]
        variances, directions = np.linalg.eigh(np.nan_to_num(self._model.robust.covariances))
        return np.asarray(np.sqrt(variances.clip(0))[:, :, None] * (directions.swapaxes(1, 2) @ self.whitening))

    @property
    def _scale(self) -> Floats:
        return np.where(np.isnan(self.sigma), np.nan, 1.0) if self._model.robust else self.sigma

    def bands(self, block: Block, level: float, of_new_rows: bool, threads: int, out: list[Floats]) -> None:
        """The fitted values and their intervals' edges, into three arrays with a row for each response.

        They have no limit at a row that breaks a dependence among the columns: the data says nothing about such rows.
        """
        elimination, table = self._model.solution.elimination, self._model.scaled
        frame = elimination.sums.frame()
        at_the_shifts = table[:, 0] + table[:, 1:] @ frame.shift[1 : self._count]
        weights = np.ldexp(np.column_stack([at_the_shifts, table[:, 1:]]), self.response_exponent[:, None])
        widths = self.quantile(level) * np.ldexp(self._scale, self.response_exponent)
        for index, spread in enumerate(self._spreads):
            own = slice(index, index + 1) if self._model.robust else slice(None)
            band = Band(spread, float(of_new_rows), widths[own])
            evaluate(block, frame, weights[own], threads, [array[own] for array in out], band)
        if not elimination.dependent_places:
            return
        _, lower, upper = out
        for start, piece in slices(block, _VALUES_AT_A_TIME):
            rows = np.column_stack([np.ones(len(piece[0])), *piece])
            shifted = rows * frame.scale[: self._count] - frame.shift[: self._count]
            leverage = np.square(shifted @ self.whitening.T).sum(1)
            unknown = start + np.flatnonzero(self._breaks_a_dependence(rows, leverage))
            lower[:, unknown], upper[:, unknown] = -np.inf, np.inf

    def _breaks_a_dependence(self, stored_rows: Floats, leverage: Floats) -> Flags:
        elimination = self._model.solution.elimination
        rows = np.ldexp(stored_rows, -self._sums.exponents()[: self._count])
        pivots, places = elimination.order[: elimination.rank], elimination.dependent_places
        dependent, weights = elimination.order[places], elimination.matrix[: elimination.rank, places]
        departure = np.abs(rows[:, dependent] - rows[:, pivots] @ weights)
        # The dependence is known only to within the fitted rows' rounding, and this row has its own.
        fitted_rounding = np.sqrt(np.outer(1 + leverage, elimination.tolerance[places]))
        terms = np.abs(rows[:, dependent]) + np.abs(rows[:, pivots]) @ np.abs(weights)
        own_rounding = 4 * self._model.solution.precision[dependent] * terms
        return np.asarray((departure > fitted_rounding + own_rounding).any(1))

    @lazy
    def stderr(self) -> Floats:
        model = self._model
        factors = np.square(self._spreads).sum(1)
        factors[:, 0] = np.nan
        if model.has_intercept and not model.design.groups:  # the variance at the true origin
            factors[:, 0] = np.square(self._spreads @ np.append(1, -self._sums.shift[1 : self._count])).sum(1)
        factors[:, model.undetermined] = np.nan
        return model.unscaled(self._scale[:, None] * np.sqrt(factors))

    def quantile(self, level: float) -> float:
        return float(quantile(level, self.test_freedom))

    @property
    def test_freedom(self) -> float:
        """Robust errors hold only for many rows, and are tested against the normal distribution."""
        return np.inf if self._model.robust else self._freedom

    def _f_test(self, df_model: int) -> tuple[Floats, float]:
        """The statistic for all slopes being zero, and its denominator's freedom. With robust errors, it is Wald's."""
        model, first = self._model, int(self._model.has_intercept)
        if not model.robust:
            return (self._total - model.scaled_rss).clip(0) / (df_model or np.nan) / self.sigma**2, self._freedom
        freedom = model.robust.clusters - 1 if model.robust.clusters else self._freedom
        f = np.full(model.schema.responses, np.nan)
        if model.design.groups or not 0 < df_model <= (freedom if model.robust.clusters else np.inf):
            return f, freedom
        elimination = model.solution.elimination
        slopes = elimination.answers[:, elimination.order[first : model.rank]] @ self._triangle[first:, first:].T
        for response in np.flatnonzero(self.sigma > 0):
            variances, directions = np.linalg.eigh(model.robust.covariances[response, first:, first:])
            if variances[0] > _SINGULAR * variances[-1]:
                f[response] = (np.square(slopes[response] @ directions) / variances).sum() / df_model
        return f, freedom

    def statistics(self) -> Statistics:
        with forks.postponed:
            from scipy import special

        model, n, df = self._model, self._model.n, self.df_residual
        df_model = model.parameters - model.has_intercept
        table = model.coefficients()
        with np.errstate(all="ignore"):
            t, p, interval = tests(table, self.stderr, self.test_freedom)
            f, f_freedom = self._f_test(df_model)
            log_variance = np.log(model.scaled_rss / n) + np.log(4) * self.response_exponent
            likelihood = -n / 2 * (np.log(2 * np.pi) + log_variance + 1) + self._sums.log_weight / 2
            if model.penalty:
                likelihood *= np.nan
            return Statistics(
                t=model.arrays(t[:, 1:]),
                p=model.arrays(p[:, 1:]),
                interval=model.arrays(interval[:, 1:]),
                intercept_t=model.numbers(t[:, 0]),
                intercept_p=model.numbers(p[:, 0]),
                intercept_interval=model.arrays(interval[:, 0]),
                adjusted_r2=model.numbers(1 - self._unexplained * (n - model.has_intercept) / self._freedom),
                f=model.numbers(f),
                f_p=model.numbers(special.fdtrc(df_model, f_freedom, f)),
                log_likelihood=model.numbers(likelihood),
                aic=model.numbers(2 * model.parameters - 2 * likelihood),
                bic=model.numbers(np.log(n) * model.parameters - 2 * likelihood),
                df_model=df_model,
                df_residual=df,
                residual_variance=model.numbers(self.rss / (n - 1)),
                residual_stderr=model.numbers(np.ldexp(np.sqrt(self._variance), self.response_exponent)),
                correlation=model.numbers(self._correlation()),
                condition_number=self._condition_number(),
            )

    def _correlation(self) -> Floats:
        if self._model.schema.features > 1:
            return np.full(self._model.schema.responses, np.nan)
        spread = np.sqrt(self._cross.diagonal())
        return np.asarray(self._cross[0, 1:] / spread[0] / spread[1:]).clip(-1, 1)

    def _condition_number(self) -> float:
        if self._model.penalty:
            return np.nan
        if self._model.undetermined:
            return np.inf
        elimination = self._model.solution.elimination
        pivots = elimination.order[: elimination.rank]
        exponent, shift = self._sums.exponents()[pivots], elimination.sums.shift[pivots]
        # The largest singular value of the inverse is accurate where the smallest of the matrix would not be.
        stored = np.ldexp(self._triangle + np.outer(self._triangle[:, 0], shift), exponent)
        inverse = self._inverse.copy()
        inverse[0] -= shift @ self._inverse
        inverse = np.ldexp(inverse, -exponent[:, None])
        if not (np.isfinite(stored).all() and np.isfinite(inverse).all()):
            return np.inf
        return float(lapack(_largest_singular_value, stored) * lapack(_largest_singular_value, inverse))


def quantile(level: float, freedom: float | Floats) -> Floats:
    """Of Student's t, for an interval that reaches both ways."""
    with forks.postponed:
        from scipy import special

    return np.asarray(special.stdtrit(freedom, (1 + level) / 2))


def tests(coefficients: Floats, stderr: Floats, freedom: float | Floats) -> tuple[Floats, Floats, Floats]:
    """t, p and the 95% interval."""
    with forks.postponed:
        from scipy import special

    with np.errstate(all="ignore"):
        t, margin = coefficients / stderr, quantile(0.95, freedom) * stderr
        return t, 2 * special.stdtr(freedom, -np.abs(t)), np.stack([coefficients - margin, coefficients + margin], -1)


def _largest_singular_value(matrix: Floats) -> float:
    """From the eigenvalues of its square, which take a fraction of the time of an SVD."""
    scale = np.abs(matrix).max()
    return float(scale * np.sqrt(np.linalg.eigvalsh((matrix / scale).T @ (matrix / scale))[-1]))
