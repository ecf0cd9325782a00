"""The worker that loads one backend, and times it on one cell after another."""

import gc
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from scaleup.backends import registry
from scaleup.harness.measuring import imports, inputs, peak, runtimes, shelf
from scaleup.harness.measuring.seat import Seat
from scaleup.harness.messages import Brief, Findings, Probe
from scaleup.records.model import ANY_TASK, ARRAYS, Cell
from scaleup.references import Reference
from scaleup.tasks import catalog
from scaleup.tasks.data import Data
from scaleup.tasks.scoring import Score
from scaleup_kernels.block import Floats

_REHEARSED_ROWS = 5000


class Contestant:
    def __init__(self, brief: Brief, reference: Reference, threads: int) -> None:
        self._brief, self._is_users = brief, reference.target is not None
        self._tasks = cache(catalog.resolve)
        self._watch = imports.Watch()
        self._watch.credit(None, self._is_users)
        self._backend = registry.resolve(reference)
        forms = [ARRAYS, *brief.settings.inputs]
        self._fits = {
            (form, task): registry.timed_call(self._backend, task, form)
            for form, functions in registry.functions_of(self._backend).items()
            for task in functions
            if form in forms and task in (*brief.tasks, ANY_TASK)
        }
        inputs.load_libraries(brief.settings.inputs)
        self._runtime = runtimes.start(self._backend.runs_on, brief.settings, threads)
        self._seat: Seat | None = None
        gc.collect()
        gc.freeze()  # later collections, in the timed call and between cells, need not walk the libraries' objects

    def enter(self, cell: Cell, is_shared: bool, expected_bytes: int) -> None:
        """Take up a cell's data, and make the first call, which is expected to need this much more memory."""
        reference = self._brief.tasks[cell.task]
        self._watch.credit(cell.task, is_users=reference.target is not None)
        task = self._tasks(reference).for_model(self._backend.model)
        data = Data(cell.problem, task.rows, self._brief.table, threads=self._runtime.threads)
        borrowed = shelf.borrowed(self._brief.shelf, data) if is_shared else None
        self._watch.credit(None, self._is_users)
        limit = self._brief.settings.time_limit
        in_a_file = inputs.stored(self._brief.file, data) if cell.input == "parquet" else None
        self._seat = Seat(
            self._backend, self._fit_for(cell), self._runtime, task, cell, data, borrowed, limit, in_a_file
        )
        self._seat.call_first(expected_bytes)

    def _fit_for(self, cell: Cell) -> Callable[..., object]:
        if fit := self._fits.get((cell.input, cell.task)) or self._fits.get((cell.input, ANY_TASK)):
            return fit
        fit = self._fits.get((ARRAYS, cell.task)) or self._fits[ARRAYS, ANY_TASK]
        return fit if cell.input in ("c", "fortran") else inputs.through_arrays(fit)

    def rehearse(self, cell: Cell) -> None:
        """A call on a few rows. CUDA loads its libraries and compilers in it, and their memory is no cell's."""
        few = replace(cell, input="c", n=min(cell.n, _REHEARSED_ROWS + cell.features))
        with suppress(Exception):  # the cell itself will show what is wrong
            self.enter(few, is_shared=False, expected_bytes=0)
            self.leave()

    def visit(self, calls: int | None) -> Findings:
        assert self._seat
        return self._seat.visit(calls)

    def probe(self, usual_seconds: float) -> Probe:
        assert self._seat
        return self._seat.probe(usual_seconds)

    def score(self, answers: Sequence[Floats]) -> Score | None:
        """For data that lies beyond the referee's reach. None if it has no one exact answer."""
        assert self._seat
        judge = self._seat.judge
        return judge.score(answers, self._backend.model) if judge.has_answer else None

    def leave(self) -> None:
        assert self._seat
        self._seat.check_input()
        self._seat = None
        gc.collect()
        peak.trim()
        self._runtime.release()
