"""One cell while it is measured: its backend's processes, their visits, and what came of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from scaleup.errors import InputError
from scaleup.harness.measuring.contestant import Contestant
from scaleup.harness.measuring.referee import Referee
from scaleup.harness.messages import Failure, Findings, Floors
from scaleup.harness.planning import outcomes, visits
from scaleup.harness.planning.interference import Load, is_disturbed
from scaleup.harness.planning.visits import Effort, Visit
from scaleup.harness.supervising import memory
from scaleup.harness.supervising.allowance import Patience
from scaleup.harness.supervising.crew import Crew, Post
from scaleup.harness.supervising.process import Limits, Worker
from scaleup.records.model import BackendInfo, Cell
from scaleup.tasks.scoring import Score, worst

T = TypeVar("T")

#: A worker that keeps more than this, or than a quarter of the RAM limit, after a cell is replaced.
_MOST_HELD_OVER = 512 << 20
#: Between its visits, a process may keep this much data of its own.
_MOST_KEPT = 64 << 20
#: A slower call is plainly doing work, and would be slow to probe.
_PROBED_UP_TO_SECONDS = 0.4
_MOST_PAUSES = 3
#: The referee's work takes as long as the data is large.
PATIENTLY = Limits(seconds=float("inf"))


@dataclass(frozen=True)
class Venue:
    """What the entries of one contest share."""

    crew: Crew
    patience: Patience
    referee: Worker
    #: Whether the problem's data is on the shelf.
    is_stocked: bool


def takes_shared_data(cell: Cell, backend: BackendInfo) -> bool:
    return cell.placement == "host" and backend.runs_on != "dask" and cell.input != "parquet"


class Entry:
    def __init__(self, cell: Cell, backend: BackendInfo, venue: Venue) -> None:
        self.cell, self.backend = cell, backend
        self._venue = venue
        self._is_shared = venue.is_stocked and takes_shared_data(cell, backend)
        self.visits: list[Visit] = []
        #: The cell, if it has ended without a time.
        self.ended: Cell | None = None
        #: The processes that have taken up the cell.
        self._seated: dict[int, Worker] = {}
        self._score: Score | None = None
        self._first: Findings | None = None
        self._calls: int | None = None
        self._device_floors: list[Floors] = []
        self._peak_ram: int | None = None
        self._details: dict[str, str] = {}
        self._is_bulky = not self._is_shared and cell.input != "parquet" and cell.data_bytes > _MOST_KEPT
        self._load = Load(0, 1)
        # Each process takes its own share of a GPU's memory, or starts its own cluster.
        self._most_processes = 1 if backend.cluster else 3 if backend.runs_on == "numpy" else 2

    @property
    def is_ranked(self) -> bool:
        is_right = self._score is not None and not self._score.fault
        return bool(self.visits) and is_right and not self.ended and self.backend.model == "linear"

    @property
    def workers(self) -> list[Worker]:
        return [worker for worker in self._seated.values() if worker.alive]

    @property
    def extra_bytes(self) -> int:
        """The memory that a visit is expected to take, beside the shelf. Without a trend, that is two copies."""
        shelved = self.cell.data_bytes if self._is_shared else 0
        if self._peak_ram is not None:
            return max(0, self._peak_ram - shelved)
        expected = self.cell.predicted_bytes or 0
        if self.cell.predicted_seconds is None and not self.backend.cluster:
            expected = min(3 * self.cell.data_bytes, self._ram_limit)
        return max(0, expected - shelved)

    def effort(self, is_contender: bool) -> Effort:
        wanted = visits.effort(visits.median_of(self.visits), is_contender)
        wanted = visits.hurried(wanted, self._venue.crew.budget.seconds_a_curve)
        if self._is_bulky:  # taking the cell up again for every visit costs far more than the visit
            wanted = wanted._replace(visits=wanted.processes, most_visits=wanted.processes)
        return wanted._replace(processes=min(wanted.processes, self._most_processes))

    @property
    def is_unsettled(self) -> bool:
        assert self._first
        return visits.disagree(self.visits, self._first.first_call_seconds)

    def post(self, processes: int) -> Post:
        """Whose turn is next."""
        return Post(self.cell.backend, self.cell.threads, len(self.visits) % processes)

    def visit(self, post: Post) -> None:
        """Add a visit, trying again while it is disturbed and there is patience. Raises only `MachineFull`."""
        tries = pauses = 0
        while True:
            self._load = Load(0, 1)
            try:
                result: Visit | Failure = self._attempt(post)
            except memory.MachineFull:
                raise
            except Failure as failure:
                result = failure
            is_timed = isinstance(result, Visit) or result.status == "timeout"
            disturbed = is_timed and self._was_disturbed()
            if not disturbed or self.ended:
                break
            if self._load.paused and pauses < _MOST_PAUSES:
                pauses += 1
                continue
            tries += 1
            if not self._venue.patience.grants_another_try(self._load.wall, self.cell.threads, waits=tries > 1):
                break
        if isinstance(result, Failure):
            self.ended = replace(outcomes.failed(self.cell, result), disturbed=disturbed)
        elif not self.ended:
            self._keep(replace(result, disturbed=disturbed))

    def leave(self) -> None:
        """Have its processes check their data and let go of it."""
        for worker in self.workers:
            try:
                self._ask(worker, Contestant.leave, within_budget=False)
            except Failure as failure:
                self.ended = self.ended or outcomes.failed(self.cell, failure)
            else:
                if worker.memory.held_over() > min(_MOST_HELD_OVER, self._ram_limit // 4):
                    worker.close()
        self._seated.clear()

    def finish(self, host_floors: Sequence[Floors]) -> Cell | None:
        """None if the budget left it no visit."""
        self.leave()
        if self.ended or not self.visits:
            return self.ended
        assert self._first and self._score
        cell = replace(
            visits.with_times(self.cell, self.visits),
            calls_per_sample=self._calls,
            first_call_seconds=self._first.first_call_seconds,
            peak_ram_bytes=self._peak_ram,
            peak_gpu_bytes=self._first.peak_gpu_bytes,
            details=self._details,
        )
        cell = outcomes.with_score(cell, self._score)
        if self.backend.cluster:  # its memory and its cores are on other machines
            return replace(cell, peak_ram_bytes=None, cores=None)
        return outcomes.with_floors(cell, self._device_floors or host_floors, self.backend.on_gpu)

    @property
    def _ram_limit(self) -> int:
        return self._venue.crew.brief.settings.ram_limit

    def _was_disturbed(self) -> bool:
        """An existing cluster's work is not the worker's own, and may well be on this machine."""
        return self._load.paused if self.backend.cluster else is_disturbed(self._load, self.cell.threads)

    def _attempt(self, post: Post) -> Visit:
        post, worker = self._seat(post)
        findings = self._ask(worker, Contestant.visit, self._calls if self.visits else None)
        load = self._load
        if (findings.highest_bytes or 0) > self._ram_limit:
            worker.close()
            raise memory.over_limit(findings.highest_bytes or 0, self._ram_limit)
        self._note(findings, worker, post)
        self._judge(findings, worker)
        self._load = load
        return Visit(post.process, findings.samples.seconds, load.own / load.wall)

    def _seat(self, post: Post) -> tuple[Post, Worker]:
        try:
            worker = self._venue.crew.worker(post)
        except Failure:
            if post.process == 0:
                raise
            self._most_processes = 1  # the backend cannot be loaded twice
            return self._seat(post._replace(process=0))
        if self.backend.on_gpu and worker not in self._venue.crew.rehearsed:
            worker.ask(Contestant.rehearse, self.cell, limits=Limits(until=self._venue.crew.budget.until))
            worker.memory.set_baseline()
            self._venue.crew.rehearsed.add(worker)
        if self._seated.get(post.process) is not worker:
            to_warm = 0 if worker.memory.had_children else self._bytes_to_warm()  # or polls would count it
            worker.memory.begin_cell()
            self._ask(worker, Contestant.enter, self.cell, self._is_shared, to_warm)
            self._seated[post.process] = worker
        return post, worker

    def _bytes_to_warm(self) -> int:
        """Well within the limit and the machine."""
        if self.cell.predicted_seconds is None or not self._is_shared:
            return 0
        room = min(self._ram_limit - self.cell.data_bytes, memory.usable())
        return min(self.extra_bytes, int(0.85 * room))

    def _note(self, findings: Findings, worker: Worker, post: Post) -> None:
        self._first = self._first or findings
        self._calls = findings.samples.calls
        self._details |= findings.details
        if findings.floors:
            self._device_floors.append(findings.floors)
        if post.process == 0 and not self.visits and findings.peak_ram_bytes is not None:
            # The worker's own mark is exact, and catches a spike between two polls. Only the polls see its children.
            polled = worker.memory.peak if worker.memory.had_children else 0
            self._peak_ram = max(findings.peak_ram_bytes, polled)

    def _judge(self, findings: Findings, worker: Worker) -> None:
        if not findings.answers:
            return
        if self.backend.cluster:
            score = self._ask(worker, Contestant.score, findings.answers)
        else:
            score = self._ask_referee(Referee.score, findings.answers, self.backend.model)
        if score is None:
            self.ended = outcomes.without_an_answer(self.cell)
        else:
            self._score = worst([score, self._score or score])

    def _keep(self, visit: Visit) -> None:
        self.visits.append(visit)
        worker = self._seated[visit.process]
        is_users = bool(self.backend.origin)
        if len(self.visits) == 1 and is_users and self._is_shared and self.is_ranked:
            try:
                self._probe(worker)
            except Failure as failure:
                self.ended = outcomes.failed(self.cell, failure)
        if worker.alive and worker.memory.held_over() > max(_MOST_HELD_OVER, self.cell.data_bytes // 2):
            self._is_bulky = True
        if self._is_bulky or self.backend.on_gpu:  # one GPU worker serves both placements
            self.leave()

    def _probe(self, worker: Worker) -> None:
        seconds = visits.median_of(self.visits)
        if seconds > _PROBED_UP_TO_SECONDS:
            return
        found = self._ask(worker, Contestant.probe, seconds)
        if found.slowdown:
            raise Failure("error", f"it remembers its answer: new data takes {found.slowdown:.0f} times as long")
        if found.unchanged is not None:
            assert self._score
            if_altered = self._ask_referee(Referee.score_if_altered, found.unchanged, self.backend.model)
            if outcomes.is_stale(self._score, if_altered):
                raise Failure("error", "it remembers its answer: other data gets the same one")

    def _ask(self, worker: Worker, method: Callable[..., T], *arguments: object, within_budget: bool = True) -> T:
        limits = Limits(ram=self._ram_limit, shared_bytes=self.cell.data_bytes if self._is_shared else 0)
        if within_budget:
            limits = replace(limits, until=self._venue.crew.budget.until)
        try:
            return worker.ask(method, *arguments, limits=limits)
        except InputError as error:
            raise Failure("error", str(error)) from None
        finally:
            self._load = worker.load

    def _ask_referee(self, method: Callable[..., T], *arguments: object) -> T:
        return ask_referee(self._venue.referee, method, *arguments)


def ask_referee(referee: Worker, method: Callable[..., T], *arguments: object, limits: Limits = PATIENTLY) -> T:
    try:
        return referee.ask(method, *arguments, limits=limits)
    except Failure as failure:
        raise Failure(failure.status, f"in making or checking the data, {failure.reason}") from None
    except InputError as error:
        raise Failure("error", str(error)) from None
