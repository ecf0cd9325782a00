"""Work through the cells that a run lacks, a problem at a time, and store each as it ends."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from scaleup.harness.planning import anchors, order, skips
from scaleup.harness.supervising import provenance
from scaleup.harness.supervising.allowance import Patience
from scaleup.harness.supervising.contest import Contests
from scaleup.harness.supervising.crew import Crew
from scaleup.records.model import Cell, Event, Key
from scaleup.records.problem import Problem
from scaleup.records.store import Writer


class Campaign:
    def __init__(
        self, writer: Writer, crew: Crew, cells: Sequence[Cell], is_growing: bool, observe: Callable[[Event], None]
    ) -> None:
        self._writer, self._crew, self._observe = writer, crew, observe
        run = writer.run
        self._backends = {info.name: info for info in run.backends}
        self._tasks = {info.name: info for info in run.tasks}
        self._pending = order.by_problem(cells)
        #: What an earlier command with other settings measured.
        self._earlier = list(run.cells) if is_growing else []
        self._curves: dict[Key, list[Cell]] = defaultdict(list)
        for cell in run.cells:
            self._curves[cell.curve].append(cell)
        self._begun: set[Problem] = {cell.problem for cell in run.cells}
        self._contests = Contests(crew, Patience(len(cells), crew.budget), self._backends, self._announce)
        curves = {cell.curve for cell in cells if self._screened(cell).status == "ok"}
        crew.budget.seconds_a_curve = crew.budget.seconds / max(1, len(curves))
        self._total = len(run.cells) + len(cells)
        self._started = time.monotonic()
        self._weight_done, self._weight_left = 0.0, sum(map(_weight, cells))

    def run(self, report: Callable[[], object]) -> None:
        budget = self._crew.budget
        while self._pending and budget.left > 0:
            room = self._ram_limit()
            chosen = self._next_cells(room)
            planned = [self._planned(cell, room) for cell in chosen]
            for cell in planned:
                if cell.status != "ok":
                    self._store(cell)
            for cell in self._anchored([cell for cell in planned if cell.status == "ok"]):
                self._store(cell)
            self._retire(chosen)
            if self._pending:
                budget.rehearse(report)
        self._store_what_needs_no_time()

    def _next_cells(self, room: int) -> list[Cell]:
        if self._crew.budget.seconds == math.inf:
            return next(iter(self._pending.values()))

        def cost(cell: Cell) -> float:
            planned = self._planned(cell, room)
            return order.cost_of(planned, self._curves[cell.curve]) if planned.status == "ok" else 0.0

        return order.within_budget(self._pending, self._begun, cost, self._crew.budget.left)

    def _retire(self, cells: Sequence[Cell]) -> None:
        problem, keys = cells[0].problem, {cell.key for cell in cells}
        self._begun.add(problem)
        self._pending[problem] = [cell for cell in self._pending[problem] if cell.key not in keys]
        if not self._pending[problem]:
            del self._pending[problem]
        needed = {(cell.backend, cell.threads) for cells in self._pending.values() for cell in cells}
        if not self._earlier:  # otherwise a leader is needed again and again
            self._crew.keep_only(needed)

    def _store_what_needs_no_time(self) -> None:
        """A cell that could never have run is not one that the budget left out."""
        for cells in self._pending.values():
            for cell in cells:
                screened = self._screened(cell)
                if screened.status != "ok":
                    self._store(screened)

    def _ram_limit(self) -> int:
        return min(self._writer.run.settings.ram_limit, self._crew.room() + self._contests.shelved_bytes)

    def _screened(self, cell: Cell) -> Cell:
        return skips.screened(cell, self._backends[cell.backend], self._tasks[cell.task], self._writer.run.settings)

    def _planned(self, cell: Cell, ram_limit: int) -> Cell:
        """The cell with its predictions. Its status is still "ok" if it is to be tried."""
        cell = self._screened(cell)
        if cell.status != "ok":
            return cell
        backend = self._backends[cell.backend]
        may_stream = cell.input == "parquet" and backend.takes(cell)
        data_in_ram = cell.placement == "host" and not backend.cluster and not may_stream
        time_limit = self._writer.run.settings.time_limit
        return skips.forecast(cell, self._curves[cell.curve], time_limit, ram_limit, data_in_ram)

    def _anchored(self, cells: Sequence[Cell]) -> Iterator[Cell]:
        """Measure cells. If others of their run were measured at another time, its leader is timed beside them."""
        if not cells:
            return
        problem = cells[0].problem
        stored = [*self._earlier, *(cell for cell in self._writer.run.cells if cell.problem == problem)]
        stored = [cell for cell in stored if cell.task in self._crew.brief.tasks]
        linear = [name for name in self._crew.references if self._backends[name].model == "linear"]
        leader = anchors.leader(stored, cells[0], linear)
        if leader is None:
            yield from (anchors.held_against_the_floor(cell, stored) for cell in self._contests.measure(cells))
            return
        anchor = leader.key.cell(leader.data_bytes)
        heats = [[anchor, *cells]] if leader.problem == problem else [[anchor], cells]
        again: Cell | None = None
        held = []
        for cell in (cell for heat in heats for cell in self._contests.measure(heat)):
            if cell.key == leader.key:
                again = cell
            else:
                held.append(cell)
            while again and held:
                yield anchors.held_against(held.pop(0), leader, again)
        yield from held

    def _store(self, cell: Cell) -> None:
        run = self._writer.run
        traced = provenance.with_imports(run, self._crew.new_imports())
        if (traced.backends, traced.tasks) != (run.backends, run.tasks):
            self._writer.save_header(replace(traced, cells=run.cells))
        self._writer.append(cell)
        self._curves[cell.curve].append(cell)
        self._weight_done += _weight(cell)
        self._weight_left -= _weight(cell)
        self._announce(cell, ended=True)

    def _announce(self, cell: Cell, ended: bool = False) -> None:
        remaining = None
        if self._weight_done > self._weight_left / 10:  # the first cells are mostly start-up
            remaining = (time.monotonic() - self._started) * self._weight_left / self._weight_done
            remaining = max(0.0, min(remaining, self._crew.budget.left))
        self._observe(Event(cell, ended, len(self._writer.run.cells), self._total, remaining))


def _weight(cell: Cell) -> float:
    """A cell's rough cost. It grows slowly with size, because large cells get few samples and many are skipped."""
    return 1 + math.sqrt(min(cell.data_bytes, 1e9) / 1e7)
