"""The elimination of `pivoting.py` for every key's sums, in one compiled loop."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from scaleup.regression import pivoting
from scaleup_kernels import doubledouble
from scaleup_kernels.block import Flags, Floats
from scaleup_kernels.cpu import parts, team
from scaleup_kernels.cpu.keyed import KeyedSums, Record
from scaleup_kernels.folding import MASS, REMOVED
from scaleup_kernels.jit import Kernel
from scaleup_kernels.pairs import PairMatrix, PairVector
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable
from scaleup_kernels.sums import padded


class Solved(NamedTuple):
    """The first axis is the key. One with too few rows has NaNs."""

    #: As `Elimination.answers`.
    answers: Floats
    #: Each coefficient's variance over the noise's, or NaN where the data does not fix it.
    factors: Floats
    rank: Floats
    #: How many features are constant, or all zero if there is no intercept. Their coefficients are zero.
    constants: Floats

    def needs_care(self, unknowns: int) -> Flags:
        """Whether it has other dependences, which the minimum-norm fit has to settle."""
        return np.asarray(self.rank + self.constants < unknowns)


def solve_each(
    keyed: KeyedSums, precision: Floats, responses: int, penalty: float, fewest_rows: int, threads: int
) -> Solved:
    keys, size, side = len(keyed.counts), keyed.size, padded(keyed.size)
    candidates = size - responses
    answers, factors = np.full((keys, responses, candidates + 1), np.nan), np.full((keys, candidates), np.nan)
    outcomes, related = np.full((2, keys), np.nan), np.full(size, float(candidates))
    shared, cycles = parts.new_shared(), keys * (size**3 + 40 * size**2)
    threads = threads if cycles > parts.SHARED_FROM_CYCLES else 1
    given = keyed.counts, keyed.shifts, keyed.pairs, precision, related, penalty, float(fewest_rows)
    shapes = (2, side, side), (side,), (REMOVED + 1, side), (pivoting.VECTORS, side), (2, side)
    scratch = [team.scratch_for(threads, shape, np.zeros) for shape in shapes]
    scratch.append(team.scratch_for(threads, (size,), partial(np.empty, dtype=np.int64)))
    arguments = shared, 1 + keys // (16 * threads), *given, answers, factors, outcomes, *scratch
    team.run(_kernel(), arguments, shared, threads, cycles)
    return Solved(answers, factors, *outcomes)


@cache
def _kernel() -> Kernel:
    given = "f8[::1], f8[:, ::1], f8[:, :, ::1], f8[::1], f8[::1], f8, f8"
    scratch = "f8[:, :, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1]"
    results = "f8[:, :, ::1], f8[:, ::1], f8[:, ::1]"
    return team.kernel(_solve_each, f"u8[::1], i8, {given}, {results}, {scratch}", scratch=6)


def _solve_each(
    code: Code,
    shared: Memory,
    step: Value,
    counts: Memory,
    shifts: Memory,
    pairs: Memory,
    precision: Memory,
    related: Memory,
    penalty: Value,
    fewest_rows: Value,
    answers: Memory,
    factors: Memory,
    outcomes: Memory,
    gram: Memory,
    shift: Memory,
    scales: Memory,
    vectors: Memory,
    spare: Memory,
    order: Memory,
) -> None:
    size, candidates, matrix, change = order.shape[0], factors.shape[1], PairMatrix(gram), PairVector(spare)
    has_intercept = precision[0].equals(0.0)
    with parts.claim(code, shared, counts.shape[0], step) as (_, start, stop), code.loop(start, stop) as key:
        with code.when(counts[key] >= fewest_rows):
            with code.loop(0, size) as j:  # without an intercept, the sums go to the true origin
                own_shift = shifts.row(key)[j]
                shift[j] = has_intercept.select(own_shift, 0.0)
                change[j] = (own_shift - shift[j]).as_pair()
            record, constants = Record(code, pairs.row(key), size), Variable(code.constant(0.0))
            with code.loop(0, size) as i:
                with code.loop(i, size + LANES, LANES) as j:
                    matrix[i, j] = code.zeros(), code.zeros()
                with code.loop(i, size, LANES) as j:
                    matrix[i, j] = record.moved(change, i, j)
                with code.when((i > 0) & (i < candidates)):
                    matrix[i, i] = doubledouble.add(matrix[i, i], penalty.as_pair())
                    constants.value += matrix.rounded(i, i).equals(0.0).cast("uitofp", F64)
                scales.row(MASS)[i] = matrix.rounded(i, i)

            steps = pivoting.Steps(code, gram, shift, scales, vectors, order, size, counts[key], probes=0)
            steps.set_tolerances(precision, related)
            rank = steps.factor(has_intercept, shared)
            steps.back_substitute(rank, shared)
            with code.when(has_intercept):
                steps.move_intercepts(rank)
            with code.loop(0, answers.shape[1] * answers.shape[2]) as entry:
                answers.row(key)[entry] = 0.0
            steps.read_answers(rank, answers.row(key))
            outcomes.row(0)[key], outcomes.row(1)[key] = rank.cast("sitofp", F64), constants.value
            _variances(code, steps, rank, has_intercept, spare.row(0), factors.row(key))


def _variances(code: Code, steps: pivoting.Steps, rank: Value, has_intercept: Value, v: Memory, out: Memory) -> None:
    """For each pivot, a' inv(A) a, where `a` picks its coefficient. The intercept's is the true origin."""
    with code.loop(0, rank) as pivot:
        is_origin = has_intercept & pivot.equals(0)
        with code.loop(pivot, rank) as place:
            v[place] = is_origin.select(-steps.shift[steps.order[place]], 0.0)
        v[pivot] = 1.0
        total = Variable(code.constant(0.0))
        with code.loop(pivot, rank) as place:
            solved = v[place] * steps.remaining.high[place]
            total.value += solved * v[place]
            with code.loop(place + 1, rank, LANES) as later:
                v[later] = steps.matrix.vector(place, later)[0].fma(-solved, v.vector(later))
        out[steps.order[pivot]] = total.value
    with code.loop(rank, steps.size) as place:  # a constant other than zero stands in for the intercept
        column = steps.order[place]
        with code.when((column < out.shape[0]) & steps.shift[column].differs(0.0)):
            out[0] = float("nan")
    with code.loop(0, steps.size + LANES) as place:
        v[place] = 0.0
