"""Turn a planned cell into a finished one: skip it, or measure it in a worker and judge the answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self, TypeVar

import numpy as np

from scaleup import host, text
from scaleup.backends.registry import Reference
from scaleup.errors import InputError
from scaleup.harness import measuring, memory, reference
from scaleup.harness.messages import Failure
from scaleup.harness.prediction import forecast
from scaleup.harness.problems import Problem, StoredTable
from scaleup.harness.process import Worker
from scaleup.harness.scoring import FEWEST_DIGITS, WORST_ERROR_RATIO, Exact
from scaleup.records.model import BackendInfo, Cell, Settings

#: A worker that keeps more than this, or than a quarter of the RAM limit, after a cell is replaced.
_MOST_HELD_OVER = 512 << 20
_WARM_FROM = 256 << 20
_FEWEST_HELD_OUT = 10

T = TypeVar("T")


class Runner:
    """One backend's worker is alive at a time, beside an idle one that knows the exact answers and the floors."""

    def __init__(self, settings: Settings, table: StoredTable | None, earlier: Sequence[Cell]) -> None:
        self._settings, self._table = settings, table
        self._inherit = [table.descriptor] if table else []
        self._worker: Worker | None = None
        self._referee: Worker | None = None
        self._loaded: tuple[Reference, int] | None = None
        self._unloadable: dict[Reference, Failure] = {}
        self._exact: dict[Problem, Exact | None] = {}
        on_cpu = [cell for cell in earlier if cell.floor_seconds and cell.peak_gpu_bytes is None]
        self._floors = {(cell.data_bytes, cell.threads): cell.floor_seconds for cell in on_cpu}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in (self._worker, self._referee):
            if worker:
                worker.close()

    def run(self, cell: Cell, backend: Reference, info: BackendInfo, smaller: Sequence[Cell]) -> Cell:
        if info.obstacle:
            return replace(cell, status=info.obstacle_status, reason=info.obstacle)
        if reason := self._unsupported(cell, info):
            return replace(cell, status="skipped", reason=reason)
        ram_limit = min(self._settings.ram_limit, memory.usable())
        data_in_ram = cell.placement == "host" and not info.cluster
        cell = forecast(cell, smaller, self._settings.time_limit, ram_limit, data_in_ram)
        if cell.status == "skipped":
            return cell
        problem = Problem(cell.n, cell.features, cell.dtype, cell.condition, self._table)
        try:
            measured = self._measure(cell, problem, backend)
            return self._judge(measured, problem, info) if measured.cell.status == "ok" else measured.cell
        except Failure as failure:
            return replace(cell, status=failure.status, reason=failure.reason, peak_ram_bytes=failure.peak_bytes)

    def _unsupported(self, cell: Cell, info: BackendInfo) -> str:
        if info.max_features and cell.features > info.max_features:
            return f"takes at most {info.max_features} feature{'s' * (info.max_features > 1)}"
        if cell.dtype not in info.dtypes:
            return f"does not take {cell.dtype}"
        if cell.n <= cell.features:
            return "fewer rows than coefficients"
        if info.model == "network" and self._table and self._table.rows - cell.n < _FEWEST_HELD_OUT:
            return "no rows are left to hold out"
        room = self._settings.gpu_limit if cell.placement == "device" else (info.cluster or {}).get("memory_bytes")
        if room and cell.data_bytes > room:
            whose = "the cluster's memory" if info.cluster else "the GPU limit"
            return f"the data is {text.size(cell.data_bytes)}, over {whose} of {text.size(room)}"
        return ""

    def _measure(self, cell: Cell, problem: Problem, backend: Reference) -> measuring.Measurement:
        worker, limit = self._worker_for(backend, cell.threads), self._settings.ram_limit
        if (expected := min(cell.predicted_bytes or 0, limit, memory.usable() // 2)) > _WARM_FROM:
            worker.ask(memory.warm, expected, cell.threads)
        measured = worker.ask(measuring.measure, cell, problem, ram_limit=limit)
        # The worker's own mark is exact, and catches a spike between two polls. Only the polls see its children.
        peak = max(measured.cell.peak_ram_bytes or 0, worker.memory.peak * worker.memory.had_children)
        if worker.memory.held_over() > min(_MOST_HELD_OVER, limit // 4):
            worker.close()
        if measured.highest_bytes > limit:
            raise memory.over_limit(measured.highest_bytes, limit)
        return replace(measured, cell=replace(measured.cell, peak_ram_bytes=peak))

    def _worker_for(self, backend: Reference, threads: int) -> Worker:
        if backend in self._unloadable:
            raise self._unloadable[backend]
        if self._worker and self._worker.alive and self._loaded == (backend, threads):
            return self._worker
        if self._worker:
            self._worker.close()
        self._worker, self._loaded = Worker(threads, self._inherit), (backend, threads)
        try:
            self._worker.ask(measuring.load, backend, self._settings, threads)
        except (Failure, InputError) as error:
            self._unloadable[backend] = error if isinstance(error, Failure) else Failure("error", str(error))
            raise self._unloadable[backend] from None
        self._worker.memory.set_baseline()
        return self._worker

    def _judge(self, measured: measuring.Measurement, problem: Problem, info: BackendInfo) -> Cell:
        cell = measured.cell
        if info.runs_on != "dask" and problem not in self._exact:
            self._exact[problem] = self._ask_referee(reference.exact_answer, problem, host.cpu_count())
        exact = measured.exact if info.runs_on == "dask" else self._exact[problem]
        if exact is None:
            raise Failure(
                "skipped", "these rows have no one exact answer: a column is constant, dependent or too large"
            )
        if not info.on_gpu and not info.cluster:
            key = cell.data_bytes, cell.threads
            if key not in self._floors:
                self._floors[key] = self._ask_referee(reference.read_floor, *key)
            cell = replace(cell, floor_seconds=self._floors[key])
        if info.cluster:  # its memory is on other machines
            cell = replace(cell, peak_ram_bytes=None)
        if not all(np.isfinite(answer).all() for answer in measured.answers):
            digits = 0.0 if info.model == "linear" else None
            return replace(cell, status="wrong", reason="the answer has a NaN or an infinity", digits=digits)
        if info.model == "network":
            held_out = problem.held_out()
            ratio = min(max(exact.error_ratio(answer, *held_out) for answer in measured.answers), 1e300)
            cell = replace(cell, error_ratio=round(ratio, 4))
            reason = f"its held-out error is {ratio:.3g} times the line's" * (ratio > WORST_ERROR_RATIO)
        else:
            digits, needed = min(map(exact.digits, measured.answers)), FEWEST_DIGITS[cell.dtype]
            cell = replace(cell, digits=digits)
            reason = f"{math.floor(digits * 10) / 10} correct digits, of {needed} needed" * (digits < needed)
        return replace(cell, status="wrong", reason=reason) if reason else cell

    def _ask_referee(self, function: Callable[..., T], *arguments: object) -> T:
        if not (self._referee and self._referee.alive):
            self._referee = Worker(host.cpu_count(), self._inherit)
        return self._referee.ask(function, *arguments, seconds=math.inf)
