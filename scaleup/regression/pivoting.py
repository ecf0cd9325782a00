"""The compiled steps of the elimination. See `elimination.py` for what they are for.

With the pivots first, the symmetric matrix of sums and what becomes of it are

    | A   B |        | D U   inv(A) B           |
    | B'  C |   ->   |       C - B' inv(A) B    |        where A = U' D U, and U is a unit upper triangle.

Only the upper triangle is kept, and every entry is a double-double. This is generated code (see `simd.py`).
"""

from functools import cache
from typing import NamedTuple

from scaleup_kernels import passes
from scaleup_kernels.cpu import parts
from scaleup_kernels.doubledouble import add, divide, multiply
from scaleup_kernels.folding import MASS, NOISE, PLANE, REMOVED
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.pairs import PairMatrix, PairVector, subtract_rows
from scaleup_kernels.simd import F64, I64, Code, Memory, Value, Variable

#: The fraction of a column's sum of squares that is within the noise of double-double elimination.
_RESOLUTION = 1e-28
_PROBES = 6
#: Slopes within this many standard errors of zero need no more digits than those at that distance.
_INSIGNIFICANT = 5.0
#: A response's products with the features partly cancel, so their sums and those sums' errors stay smaller.
_RESPONSE_SHARE = 1 / 16
#: The standard errors may be this many times less accurate than the coefficients.
_STANDARD_ERROR_SLACK = 100.0
#: Pivots applied together to the rest of the matrix, so that their rows stay in cache.
_PANEL = 32
#: Park and Miller's generator fills the probes, so that they are the same every time.
_MULTIPLIER, _MODULUS = 48271, 2147483647

#: The rows of the kernel's `vectors`. A double-double takes two.
TOLERANCE, OUTCOME, _STORED, REMAINING, _WEIGHTS, VECTORS = 0, 1, 2, 3, 5, 7
#: The kernel's stages, as bits. LAPACK can stand in for the second.
PREPARE, SOLVE, FINISH, EVERY_STAGE = 1, 2, 4, 7


@cache
def kernel() -> Kernel:
    arrays = (
        "f8[:, :, ::1], f8[::1], f8[:, ::1], f8[::1], f8[::1], f8[:, ::1], i8[::1], f8[:, ::1], u8[::1], f8, f8, i8, i8"
    )
    return generated(_eliminate, f"({arrays})")


def _eliminate(
    code: Code,
    gram: Memory,
    shift: Memory,
    scales: Memory,
    precision: Memory,
    related: Memory,
    vectors: Memory,
    order: Memory,
    answers: Memory,
    shared: Memory,
    error: Value,
    rows: Value,
    head: Value,
    stages: Value,
) -> None:
    """The outcome is the rank, then the errors that `read_answers` finds to come of the sums' `error`."""
    steps = Steps(code, gram, shift, scales, vectors, order, head, rows)
    has_intercept = precision[0].equals(0.0)
    outcome = vectors.row(OUTCOME)
    with code.when((stages & PREPARE).differs(0)):
        steps.set_tolerances(precision, related)
        steps.fill_probes()
    with code.when((stages & SOLVE).differs(0)):
        rank = steps.factor(has_intercept, shared)
        steps.back_substitute(rank, shared)
        outcome[0] = rank.cast("sitofp", F64)
    with code.when((stages & FINISH).differs(0)):
        _finish(code, steps, has_intercept, outcome, answers, error)


def _finish(code: Code, steps: "Steps", has_intercept: Value, outcome: Memory, answers: Memory, error: Value) -> None:
    rank = outcome[0].cast("fptosi", I64)
    with code.when(has_intercept):
        steps.move_intercepts(rank)
    outcome[1], outcome[2], outcome[3] = (gain * error for gain in steps.read_answers(rank, answers))
    mass = steps.mass
    with code.loop(0, steps.size) as column:
        in_range = (mass[column] > passes.SMALLEST**2) & (mass[column] < passes.LARGEST**2)
        outcome[1] = in_range.select(outcome[1], float("inf"))
        outcome[3] = in_range.select(outcome[3], float("inf"))


class _Norms(NamedTuple):
    """The squared norms of one column's coefficients."""

    #: All of them, scaled as stored.
    stored: Value
    #: The slopes, scaled about the shift.
    slopes: Value
    #: What the sums' errors are multiplied by: the slopes less the plane's, scaled by the noise.
    noise: Value


class Steps:
    """A column moves to another place when it becomes a pivot. `shift`, `mass` and `stored` go by column."""

    def __init__(
        self,
        code: Code,
        gram: Memory,
        shift: Memory,
        scales: Memory,
        vectors: Memory,
        order: Memory,
        head: Value,
        rows: Value,
        probes: int = _PROBES,
    ) -> None:
        self.code, self.shift, self.rows = code, shift, rows
        self.mass, self.noise, self.plane = scales.row(MASS), scales.row(NOISE), scales.row(PLANE)
        self.removed = scales.row(REMOVED)
        self.matrix = PairMatrix(gram)
        #: The column at each place.
        self.order = order
        self.size = order.shape[0]
        #: The matrix has no rows beyond these.
        self.head = head
        #: The probes follow the columns.
        self.end = self.size + probes
        self.tolerance = vectors.row(TOLERANCE)
        #: The sum of squares about the true origin, to which the rounding of the stored numbers is proportional.
        self.stored = vectors.row(_STORED)
        #: The sum of squares that the pivots leave unexplained. For a pivot, its reciprocal: the entry of inv(D).
        self.remaining = PairVector(vectors, REMAINING)
        #: The multiples of other rows that are about to be subtracted from one row.
        self.weights = PairVector(vectors, _WEIGHTS)

    def set_tolerances(self, precision: Memory, related: Memory) -> None:
        """Rounding the stored numbers leaves this much of a column that truly depends on its related ones.

        Each of those adds under a quarter of the column's own share, because the best columns are taken first.
        """
        weight = self.matrix.rounded(0, 0)
        with self.code.loop(0, self.size) as j:
            total, squares = self.matrix.rounded(0, j), self.matrix.rounded(j.min(self.head), j)
            self.order[j] = j
            self.remaining[j] = self.matrix[j.min(self.head), j]
            self.stored[j] = abs(squares + self.shift[j] * (2.0 * total + weight * self.shift[j]))
            own_rounding = precision[j] * precision[j] * (self.stored[j] + self.removed[j] + 1e-280)
            resolution = _RESOLUTION * (self.removed[j] > 0.0).select(self.mass[j], squares)
            self.tolerance[j] = own_rounding * (related[j] + 2.0) / 4.0 + resolution * related[j]

    def fill_probes(self) -> None:
        """Uniform numbers, whose variance in row j is noise[j]."""
        state = Variable(self.code.constant(1))
        with self.code.loop(0, self.head) as j, self.code.loop(self.size, self.end) as probe:
            state.value = state.value * _MULTIPLIER % _MODULUS
            uniform = state.value.cast("sitofp", F64) / float(_MODULUS) - 0.5
            self.matrix[j, probe] = (12.0 * self.noise[j]).sqrt() * uniform, 0.0

    def factor(self, has_intercept: Value, shared: Memory) -> Value:
        """Take pivots until no column stands above its tolerance, and return their number.

        The rows under the pivots are brought up to date lazily: the next pivot's at once, the others once a panel.
        """
        code = self.code
        rank, applied, best = (Variable(code.constant(0)) for _ in range(3))
        with code.repeat(lambda: (best.value >= 0) & (rank.value < self.size) & parts.goes_on(shared)):
            ones_come_first = rank.value.equals(0) & has_intercept
            best.value = ones_come_first.select(code.constant(0), self._best_pivot(rank.value))
            with code.when(best.value > rank.value):
                self._exchange(rank.value, best.value)
            updates_all = (best.value < 0) | (rank.value - applied.value).equals(_PANEL)
            self._update_rows(applied.value, rank.value, updates_all.select(self.head, rank.value + 1))
            applied.value = updates_all.select(rank.value, applied.value)
            with code.when(best.value >= 0):
                self._take_pivot(rank.value)
                rank.value += 1
        return rank.value

    def _best_pivot(self, rank: Value) -> Value:
        """The place of the column that stands farthest above its tolerance, or -1 if none is above it."""
        best, best_score = Variable(self.code.constant(-1)), Variable(self.code.constant(1.0))
        with self.code.loop(rank, self.size) as place:
            score = self.remaining.high[place] / self.tolerance[place]
            with self.code.when(score > best_score.value):
                best.value, best_score.value = place, score
        return best.value

    def _exchange(self, i: Value, j: Value) -> None:
        """Swap the places i < j, within the upper triangle."""
        code, matrix = self.code, self.matrix
        self.order[i], self.order[j] = self.order[j], self.order[i]
        self.tolerance[i], self.tolerance[j] = self.tolerance[j], self.tolerance[i]
        self.remaining[i], self.remaining[j] = self.remaining[j], self.remaining[i]
        matrix[i, i], matrix[j, j] = matrix[j, j], matrix[i, i]
        with code.loop(0, i) as k:
            matrix[k, i], matrix[k, j] = matrix[k, j], matrix[k, i]
        with code.loop(i + 1, j) as k:
            matrix[i, k], matrix[k, j] = matrix[k, j], matrix[i, k]
        with code.loop(j + 1, self.end) as k:
            matrix[i, k], matrix[j, k] = matrix[j, k], matrix[i, k]

    def _update_rows(self, applied: Value, rank: Value, stop: Value) -> None:
        """Subtract from the rows `rank` to `stop` what the pivots `applied` to `rank` explain of them."""
        with self.code.loop(rank, stop) as row:
            with self.code.loop(applied, rank) as pivot:
                self.weights[pivot] = multiply(self.matrix[pivot, row], self.remaining[pivot])
            subtract_rows(self.code, self.matrix, self.weights, row, (applied, rank), (row, self.end))

    def _take_pivot(self, pivot: Value) -> None:
        reciprocal = divide(self.code.constant(1.0).as_pair(), self.matrix[pivot, pivot])
        self.remaining[pivot] = reciprocal
        with self.code.loop(pivot + 1, self.size) as place:
            high, low = self.matrix[pivot, place]
            loss = multiply(multiply((high, low), reciprocal), (-high, -low))
            self.remaining[place] = add(self.remaining[place], loss)

    def back_substitute(self, rank: Value, shared: Memory) -> None:
        """Turn the pivots' rows, right of the pivots, into every other column's coefficients on them."""
        code, matrix = self.code, self.matrix
        with code.loop(0, rank) as solved, code.when(parts.goes_on(shared)):
            row = rank - 1 - solved
            with code.loop(row + 1, rank) as later:
                self.weights[later] = matrix[row, later]
            subtract_rows(code, matrix, self.weights, row, (row + 1, rank), (rank, self.end))
            with code.loop(rank, self.end) as place:
                matrix[row, place] = multiply(matrix[row, place], self.remaining[row])

    def move_intercepts(self, rank: Value) -> None:
        """From the shifted origin to the true one: add the column's own shift, and subtract slopes times shifts."""
        code, matrix = self.code, self.matrix
        with code.loop(0, self.size) as place:
            self.weights[place] = self.shift[self.order[place]].as_pair()
        with code.loop(rank, self.size) as place:
            matrix[0, place] = add(matrix[0, place], self.weights[place])
        subtract_rows(code, matrix, self.weights, code.constant(0), (code.constant(1), rank), (rank, self.end))

    def read_answers(self, rank: Value, answers: Memory) -> tuple[Value, Value, Value]:
        """Copy out each response's answer. Returns how much a relative error of the sums grows.

        That is in the coefficients, in the RSS, and in the coefficients after a pass about this fit.
        """
        code = self.code
        stored_gain, slope_gain, inverse_gain = (Variable(code.constant(0.0)) for _ in range(3))
        with code.loop(self.size, self.end) as probe:
            norms = self._squared_norms(rank, probe, about_the_plane=False)
            stored_gain.value += norms.stored / float(_PROBES)
            slope_gain.value += norms.slopes / float(_PROBES)
            inverse_gain.value += norms.noise / float(_PROBES)

        responses = answers.shape[0]
        first_response = self.size - responses
        squared_gain, residual_gain, squared_refined_gain = (Variable(code.constant(0.0)) for _ in range(3))
        with code.loop(first_response, self.size) as column:
            answer = answers.row(column - first_response)
            with code.loop(0, rank) as pivot:
                answer[self.order[pivot]] = self.matrix.rounded(pivot, column)
            norms = self._squared_norms(rank, column, about_the_plane=True)
            unexplained = self.remaining.high[column]
            resolution = _RESOLUTION * (self.mass[column] + norms.slopes)
            answer[first_response] = (unexplained > resolution).select(unexplained, 0.0)
            rss = unexplained.max(resolution)
            residual_gain.value = ((self.noise[column] + norms.noise) / rss).max(residual_gain.value)

            # Slopes near zero are held against their standard errors, whose squares add up to about this.
            variances = rss / self.rows * (slope_gain.value * self.mass[0] / self.noise[0]).sqrt()
            least_slopes = variances * _INSIGNIFICANT**2
            growth = stored_gain.value / norms.stored + slope_gain.value / (norms.slopes + least_slopes)
            squared_gain.value += (norms.noise + self.noise[column] * _RESPONSE_SHARE) * growth
            residual_noise = rss * (self.noise[0] / self.mass[0])
            squared_refined_gain.value += residual_noise * _RESPONSE_SHARE * growth

        def overall(squared: Variable) -> Value:
            of_standard_errors = inverse_gain.value.sqrt() / _STANDARD_ERROR_SLACK
            return of_standard_errors.max((squared.value / responses.cast("sitofp", F64)).sqrt())

        return overall(squared_gain), residual_gain.value, overall(squared_refined_gain)

    def _squared_norms(self, rank: Value, place: Value, about_the_plane: bool) -> _Norms:
        stored, slopes, noise = (Variable(self.code.constant(0.0)) for _ in range(3))
        with self.code.loop(0, rank) as pivot:
            column, coefficient = self.order[pivot], self.matrix.rounded(pivot, place)
            stored.value += coefficient * self.stored[column] * coefficient
            with self.code.when(column > 0):
                slopes.value += coefficient * self.mass[column] * coefficient
                step = coefficient + self.plane[column] if about_the_plane else coefficient
                noise.value += step * self.noise[column] * step
        return _Norms(stored.value, slopes.value, noise.value)
