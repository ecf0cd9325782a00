"""The worker that makes a problem's data, knows its exact answer, and times its floor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from threadpoolctl import threadpool_limits

from scaleup import host
from scaleup.harness.measuring import imports, inputs, probe, shelf
from scaleup.harness.measuring.peak import touched
from scaleup.harness.measuring.timing import sample
from scaleup.harness.messages import Brief, Floors
from scaleup.records.problem import Problem
from scaleup.tasks import catalog
from scaleup.tasks.data import Data
from scaleup.tasks.judge import Judge
from scaleup.tasks.protocol import Task
from scaleup.tasks.scoring import Score
from scaleup_kernels.block import Floats

#: The peak is the best of a few visits, each to calls of about a millisecond.
_PEAK_VISITS, _PEAK_OPERATIONS = 3, 30_000_000
#: Little data is read many times over. Waking the threads would otherwise count, which a backend whose threads spin
#: does not have to do.
_IN_CACHE, _BYTES_A_READING, _MOST_REPEATS = 20 << 20, 200 << 20, 50_000
#: For data that is not in memory, this much is read in its place.
_LARGEST_STAND_IN = 512 << 20


class Referee:
    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._watch = imports.Watch()
        self._resolve = cache(catalog.resolve)
        self._data: Data | None = None
        self._judge: Judge | None = None

    def sizes(self, problems: Sequence[Problem]) -> list[int]:
        """The bytes of each one's data."""
        return [self._data_of(problem).nbytes for problem in problems]

    def obstacle(self, problem: Problem, model: str) -> str:
        return self._task(problem).for_model(model).obstacle(self._data_of(problem))

    def take_up(self, problem: Problem, share: bool) -> bool:
        """Move on to a problem. The result says whether its data is on the shelf."""
        self._data = self._judge = None
        data = self._data_of(problem)
        try:
            data = replace(data, held=shelf.stocked(self._brief.shelf, data)) if share else data
        except OSError:  # no room for the file: each worker then makes its own data
            share = False
        if not share:
            shelf.clear(self._brief.shelf)
        if problem.input == "parquet":
            inputs.write_parquet(self._brief.file, data)
        for array in data.held or ():
            array.flags.writeable = False
        self._data = data
        return share

    def solve(self) -> bool:
        """Whether the problem has one exact answer."""
        assert self._data
        self._judge = self._judge or self._judge_of(self._data)
        return self._judge.has_answer

    def score(self, answers: Sequence[Floats], model: str) -> Score:
        assert self._judge
        return self._judge.score(answers, model)

    def score_if_altered(self, answer: Floats, model: str) -> Score | None:
        """Against the exact answer for the data that a probe gives a backend, if that has one."""
        assert self._data
        altered = replace(self._data, held=shelf.borrowed(self._brief.shelf, self._data))
        probe.alter(altered.block(0), self._data.block(0))
        judge = self._judge_of(altered)
        return judge.score([answer], model) if judge.has_answer else None

    def floors(self) -> Floors:
        from scaleup_kernels.cpu.floor import read_once

        assert self._data
        problem = self._data.problem
        stand_in = min(self._data.nbytes, _LARGEST_STAND_IN)
        arrays = self._data.held or [touched(stand_in, problem.threads)]
        repeats = min(_BYTES_A_READING // self._data.nbytes, _MOST_REPEATS) if self._data.nbytes <= _IN_CACHE else 1
        read = partial(read_once, arrays, problem.threads, repeats)
        if not self._data.held or repeats > 1:
            read()  # it may have to compile
        operations = self._task(problem).operations(problem)
        if problem.dtype == "float32":  # a vector holds twice as many
            operations /= 2
        arithmetic = operations / _peak(problem.threads) if operations else 0.0
        share = 1 if self._data.held else stand_in / self._data.nbytes
        return Floors(min(sample(read).seconds) / (repeats * share), arithmetic)

    def _task(self, problem: Problem) -> Task:
        reference = self._brief.tasks[problem.task]
        self._watch.credit(problem.task, is_users=reference.target is not None)
        return self._resolve(reference)

    def _data_of(self, problem: Problem) -> Data:
        return Data(problem, self._task(problem).rows, self._brief.table, threads=host.cpu_count())

    def _judge_of(self, data: Data) -> Judge:
        with threadpool_limits(1 if len(data.block_starts) > 1 else None):  # the blocks have the threads
            return Judge(self._task(data.problem), data)


@cache
def _peak(threads: int) -> float:
    """Multiply-adds of float64 a second."""
    from scaleup_kernels.cpu.floor import multiply_add

    work = partial(multiply_add, _PEAK_OPERATIONS * threads, threads)
    operations = work()
    return operations / min(min(sample(work).seconds) for _ in range(_PEAK_VISITS))
