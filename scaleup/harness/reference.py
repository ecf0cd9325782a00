"""What cells are held against: the exact answer, and the time to read the data once."""

import statistics
from functools import partial

from threadpoolctl import threadpool_limits

from scaleup.harness.memory import touched
from scaleup.harness.problems import Problem, in_parallel
from scaleup.harness.scoring import Exact
from scaleup.harness.timing import sample


def exact_answer(problem: Problem, threads: int) -> Exact | None:
    """The blocks are made again for each pass, so this needs no memory to speak of."""
    from scaleup.harness.exact import solve_exactly

    with threadpool_limits(1 if len(problem.block_starts) > 1 else threads):
        return solve_exactly(
            lambda f: in_parallel(lambda start: f(*problem.block(start)), problem.block_starts, threads)
        )


def read_floor(size: int, threads: int) -> float:
    from scaleup_kernels.cpu.floor import read_once

    read = partial(read_once, [touched(size, threads)], threads)
    read()
    return statistics.median(sample(read).seconds)
