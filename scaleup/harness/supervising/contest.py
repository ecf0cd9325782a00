"""Measure the cells of one problem. Their backends take turns, in rounds, with the floor among them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from scaleup.harness.measuring.referee import Referee
from scaleup.harness.messages import Failure, Floors
from scaleup.harness.planning import outcomes, visits
from scaleup.harness.planning.interference import is_disturbed
from scaleup.harness.supervising.allowance import Patience
from scaleup.harness.supervising.crew import Crew, Post
from scaleup.harness.supervising.entry import PATIENTLY, Entry, Venue, ask_referee, takes_shared_data
from scaleup.harness.supervising.memory import MachineFull
from scaleup.harness.supervising.process import OutOfBudget
from scaleup.records.model import BackendInfo, Cell

#: About what a backend takes to load, on average.
_LOADING_SECONDS = 1.0


class Contests:
    def __init__(
        self, crew: Crew, patience: Patience, backends: Mapping[str, BackendInfo], starting: Callable[[Cell], None]
    ) -> None:
        self._crew, self._patience, self._backends, self._starting = crew, patience, backends, starting
        #: The size of what is on the shelf.
        self.shelved_bytes = 0

    def measure(self, cells: Sequence[Cell]) -> Iterator[Cell]:
        """Each cell as soon as it is done. Those that the budget leaves no time for are left out."""
        sharing = [cell for cell in cells if takes_shared_data(cell, self._backends[cell.backend])]
        apart = [cell for cell in cells if cell not in sharing]
        fits_twice = 2 * cells[0].data_bytes <= self._crew.brief.settings.ram_limit
        for heat in [cells] if fits_twice else [sharing, apart]:
            with suppress(OutOfBudget):
                yield from self._heat(heat, share=any(cell in sharing for cell in heat))

    def _heat(self, cells: Sequence[Cell], share: bool) -> Iterator[Cell]:
        if not cells:
            return
        referee, waiting = self._crew.referee(), list(cells)
        problem = cells[0].problem
        limits = replace(PATIENTLY, until=self._crew.budget.until)
        try:
            for cell in cells:
                if obstacle := ask_referee(referee, Referee.obstacle, problem, self._backends[cell.backend].model):
                    waiting.remove(cell)
                    yield cell.skipped("shape", obstacle)
            if not waiting:
                return
            self._starting(waiting[0])
            if share:
                self._crew.make_room(cells[0].data_bytes - self.shelved_bytes)
            is_stocked = ask_referee(referee, Referee.take_up, problem, share, limits=limits)
            self.shelved_bytes = cells[0].data_bytes if is_stocked else 0
            is_judged_here = not all(self._backends[cell.backend].cluster for cell in waiting)
            if is_judged_here and not ask_referee(referee, Referee.solve, limits=limits):
                yield from map(outcomes.without_an_answer, waiting)
                return
        except Failure as failure:
            yield from (outcomes.failed(cell, failure) for cell in waiting)
            return
        venue = Venue(self._crew, self._patience, referee, is_stocked)
        yield from _Rounds([Entry(cell, self._backends[cell.backend], venue) for cell in waiting], venue).run(
            self._starting
        )


class _Rounds:
    def __init__(self, entries: Sequence[Entry], venue: Venue) -> None:
        self._entries, self._venue = entries, venue
        self._open = list(entries)
        self._floors: list[Floors] = []

    def run(self, starting: Callable[[Cell], None]) -> Iterator[Cell]:
        crew = self._venue.crew
        turns = {entry: entry.post(1) for entry in self._open}
        with suppress(OutOfBudget):
            while turns and crew.budget.left > 0:
                if crew.budget.left > _LOADING_SECONDS * len(turns):  # otherwise each has its turn once it is loaded
                    crew.start_early(turns.values())
                self._visit_floor()
                for entry, post in turns.items():
                    if not entry.visits:
                        starting(entry.cell)
                    if not entry.ended and crew.budget.left > 0:
                        self._visit(entry, post)
                    if entry.ended or (entry.visits and not self._next_turn(entry)):
                        yield from self._finish(entry)
                following = {entry: self._next_turn(entry) for entry in self._open if entry.visits}
                turns = {entry: post for entry, post in following.items() if post}
                for entry in following.keys() - turns.keys():
                    yield from self._finish(entry)
        for entry in list(self._open):
            yield from self._finish(entry)

    def _next_turn(self, entry: Entry) -> Post | None:
        """None once it has had its visits. Contenders go on together, so that they all see the same moments."""
        contenders = self._contenders(entry) if entry.is_ranked else []
        is_contender = entry in contenders
        effort = entry.effort(is_contender)
        is_unsettled = any(other.is_unsettled for other in (contenders if is_contender else [entry]))
        wanted = effort.most_visits if is_unsettled else effort.visits
        return entry.post(effort.processes) if len(entry.visits) < wanted else None

    def _contenders(self, entry: Entry) -> list[Entry]:
        """Each kind of hardware has its own, since their best are held against each other."""
        kind = entry.backend.on_gpu, entry.cell.placement
        alike = [other for other in self._entries if (other.backend.on_gpu, other.cell.placement) == kind]
        field = {other: visits.median_of(other.visits) for other in alike if other.is_ranked}
        return [other for other, seconds in field.items() if visits.is_contender(seconds, list(field.values()))]

    def _visit(self, entry: Entry, post: Post) -> None:
        crew = self._venue.crew
        crew.make_room(entry.extra_bytes, spared=[worker for other in self._open for worker in other.workers])
        try:
            entry.visit(post)
        except MachineFull:  # the others' processes may be what filled it
            for other in self._open:
                other.leave()
            crew.keep_only([])
            try:
                entry.visit(post)
            except MachineFull as failure:
                entry.ended = outcomes.failed(entry.cell, failure)

    def _visit_floor(self) -> None:
        """A floor that cannot be timed costs no cell."""
        if all(entry.backend.on_gpu or entry.backend.cluster for entry in self._open):
            return
        referee, threads = self._venue.referee, self._open[0].cell.threads
        with suppress(Failure):
            floors = ask_referee(referee, Referee.floors)
            while is_disturbed(referee.load, threads):
                if not self._venue.patience.grants_another_try(referee.load.wall, threads, waits=True):
                    break
                floors = ask_referee(referee, Referee.floors)
            self._floors.append(floors)

    def _finish(self, entry: Entry) -> Iterator[Cell]:
        self._open.remove(entry)
        if cell := entry.finish(self._floors):
            yield cell
