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
        self.df_residual = model.n - model.rank
        self.response_exponent = self._sums.exponents()[self._count : self._sums.size]
        mean, self._cross = self._sums.centred()
        self._total = self._cross.diagonal()[self._count - 1 :]
        if not model.has_intercept:
            self._total = self._total + model.n * mean[self._count - 1 :] ** 2
        # With a bound active no estimate is normally distributed, so none of the classical formulas holds.
        bounded = np.array([bool(held) for held in model.held])
        with np.errstate(all="ignore"):
            self.rss = np.ldexp(model.scaled_rss, 2 * self.response_exponent)
            self._unexplained = np.where(self._total > 0, model.scaled_rss / self._total, np.nan)
            self.r2 = 1 - self._unexplained
            self._variance = model.scaled_rss / (self.df_residual or np.nan)
            #: The estimate of the noise, in scaled units.
            self.sigma = np.where(bounded, np.nan, np.sqrt(self._variance))

    @lazy
    def _triangle(self) -> Floats:
        """R, where R.T @ R is the matrix of the pivots' sums."""
        rank, matrix = self._model.rank, self._model.solution.elimination.matrix
        return np.triu(matrix[:rank, :rank]) / np.sqrt(matrix.diagonal()[:rank, None])

    @lazy
    def _inverse(self) -> Floats:
        # LU has nothing to pivot on in a triangle, so this is plain back substitution.
        return np.asarray(lapack(np.linalg.inv, self._triangle))

    @lazy
    def _whitening(self) -> Floats:
        """Times a row in the elimination's frame, the one first, it gives a vector whose squares sum to leverage."""
        weights = np.zeros((self._model.rank, self._count))
        weights[:, self._model.solution.elimination.order[: self._model.rank]] = self._inverse.T
        return weights

    def bands(self, block: Block, level: float, of_new_rows: bool, threads: int, out: list[Floats]) -> None:
        """The fitted values and their intervals' edges, into three arrays with a row for each response.

        They have no limit at a row that breaks a dependence among the columns: the data says nothing about such rows.
        """
        elimination, table = self._model.solution.elimination, self._model.scaled
        frame = elimination.sums.frame()
        at_the_shifts = table[:, 0] + table[:, 1:] @ frame.shift[1 : self._count]
        weights = np.ldexp(np.column_stack([at_the_shifts, table[:, 1:]]), self.response_exponent[:, None])
        widths = self.quantile(level) * np.ldexp(self.sigma, self.response_exponent)
        evaluate(block, frame, weights, threads, out, Band(self._whitening, float(of_new_rows), widths))
        if not elimination.dependent_places:
            return
        _, lower, upper = out
        for start, piece in slices(block, _VALUES_AT_A_TIME):
            rows = np.column_stack([np.ones(len(piece[0])), *piece])
            shifted = rows * frame.scale[: self._count] - frame.shift[: self._count]
            leverage = np.square(shifted @ self._whitening.T).sum(1)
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
        factor = np.full(self._count, np.nan)
        factor[model.solution.elimination.order[: model.rank]] = np.square(self._inverse).sum(1)
        if model.has_intercept:  # the leverage of the true origin
            origin = np.append(1, -self._sums.shift[1 : self._count])
            factor[0] = np.square(self._whitening @ origin).sum()
        factor[model.undetermined] = np.nan
        return model.unscaled(self.sigma[:, None] * np.sqrt(factor))

    def quantile(self, level: float) -> float:
        with forks.postponed:
            from scipy import special

        return float(special.stdtrit(self.df_residual, (1 + level) / 2))

    def statistics(self) -> Statistics:
        with forks.postponed:
            from scipy import special

        model, n, df = self._model, self._model.n, self.df_residual
        df_model = model.rank - model.has_intercept
        table = model.coefficients()
        with np.errstate(all="ignore"):
            t = table / self.stderr
            p = 2 * special.stdtr(df, -np.abs(t))
            margin = self.quantile(0.95) * self.stderr
            interval = np.stack([table - margin, table + margin], -1)
            explained = (self._total - model.scaled_rss).clip(0)
            f = explained / (df_model or np.nan) / self.sigma**2
            log_variance = np.log(model.scaled_rss / n) + np.log(4) * self.response_exponent
            likelihood = -n / 2 * (np.log(2 * np.pi) + log_variance + 1)
            return Statistics(
                t=model.arrays(t[:, 1:]),
                p=model.arrays(p[:, 1:]),
                interval=model.arrays(interval[:, 1:]),
                intercept_t=model.numbers(t[:, 0]),
                intercept_p=model.numbers(p[:, 0]),
                intercept_interval=model.arrays(interval[:, 0]),
                adjusted_r2=model.numbers(1 - self._unexplained * (n - model.has_intercept) / (df or np.nan)),
                f=model.numbers(f),
                f_p=model.numbers(special.fdtrc(df_model, df, f)),
                log_likelihood=model.numbers(likelihood),
                aic=model.numbers(2 * model.rank - 2 * likelihood),
                bic=model.numbers(np.log(n) * model.rank - 2 * likelihood),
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


def _largest_singular_value(matrix: Floats) -> float:
    """From the eigenvalues of its square, which take a fraction of the time of an SVD."""
    scale = np.abs(matrix).max()
    return float(scale * np.sqrt(np.linalg.eigvalsh((matrix / scale).T @ (matrix / scale))[-1]))
