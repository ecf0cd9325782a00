"""A sweep's workers: the referee, and a few processes for each backend, kept from one problem to the next."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self
from weakref import WeakSet

from scaleup import host
from scaleup.errors import InputError
from scaleup.harness.measuring.contestant import Contestant
from scaleup.harness.measuring.referee import Referee
from scaleup.harness.messages import Brief, Failure, Imported
from scaleup.harness.supervising import memory, provenance
from scaleup.harness.supervising.allowance import Budget
from scaleup.harness.supervising.process import Limits, Worker
from scaleup.references import Reference

#: Enough for a worker to load any of the usual libraries.
_LOADING_BYTES = 600 << 20
#: Each has three open files, of which macOS allows 256.
_MOST_WORKERS = 60


class Post(NamedTuple):
    backend: str
    threads: int
    #: Which of the backend's processes, from 0.
    process: int


class Crew:
    def __init__(self, brief: Brief, references: Mapping[str, Reference], budget: Budget) -> None:
        self.brief, self.references, self.budget = brief, references, budget
        self._codes = {reference: provenance.code_of(reference) for reference in self._all_references}
        self._referee: Worker | None = None
        #: In the order of their last use.
        self._workers: dict[Post, Worker] = {}
        #: Those that have made a call on a GPU.
        self.rehearsed: WeakSet[Worker] = WeakSet()
        self._unloadable: dict[Post, Failure] = {}
        #: Every worker that may have imports to report, with the name of its backend.
        self._reporting: list[tuple[str, Worker]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _name, worker in self._reporting:
            worker.close()

    def referee(self) -> Worker:
        if not (self._referee and self._referee.alive):
            self._referee = self._hired("", host.cpu_count(), survives_errors=True)
            self._referee.ask(Referee, self.brief)
        return self._referee

    def worker(self, post: Post) -> Worker:
        """Raises `Failure` if the backend does not load."""
        self._start([post])
        if post in self._unloadable:
            raise self._unloadable[post]
        worker = self._workers[post] = self._workers.pop(post)
        return worker

    def start_early(self, posts: Iterable[Post]) -> None:
        """Load backends side by side, as far as there are cores and memory for that."""
        absent = [post for post in dict.fromkeys(posts) if self._is_absent(post)]
        cores = host.cpu_count()
        for first in range(0, len(absent), cores):
            if self._has_room((2 + cores) * _LOADING_BYTES):
                self._start(absent[first : first + cores])

    def room(self) -> int:
        """The memory that one cell could have, with every other worker gone."""
        return memory.usable() + sum(worker.memory.private() for worker in self._living().values())

    def make_room(self, size: int, spared: Collection[Worker] = ()) -> None:
        """End idle workers: further processes of a backend first, and of those the one whose next turn is last."""
        living = self._living()
        latest_first = list(reversed(living))
        for post in sorted(latest_first, key=lambda post: post.process == 0):
            if self._has_room(size + _LOADING_BYTES):
                return
            if living[post] not in spared:
                living[post].close()

    def keep_only(self, needed: Collection[tuple[str, int]]) -> None:
        """Those of these backends and thread counts."""
        for post, worker in self._living().items():
            if (post.backend, post.threads) not in needed:
                worker.close()

    def new_imports(self) -> list[tuple[str, Imported]]:
        found = [(name, imported) for name, worker in self._reporting for imported in worker.imported]
        for _, worker in self._reporting:
            worker.imported.clear()
        self._reporting = [(name, worker) for name, worker in self._reporting if worker.alive]
        return found

    @property
    def _all_references(self) -> list[Reference]:
        return [*self.references.values(), *self.brief.tasks.values()]

    def _living(self) -> dict[Post, Worker]:
        return {post: worker for post, worker in self._workers.items() if worker.alive}

    def _has_room(self, size: int) -> bool:
        return memory.usable() >= size and len(self._living()) < _MOST_WORKERS

    def _is_absent(self, post: Post) -> bool:
        return post not in self._living() and post not in self._unloadable

    def _hired(self, name: str, threads: int, survives_errors: bool = False) -> Worker:
        for reference in self._all_references:
            if reference.file and provenance.code_of(reference) != self._codes[reference]:
                raise provenance.changed(reference.name, reference.file.name)
        worker = Worker(threads, self.brief.descriptors, survives_errors=survives_errors)
        self._reporting.append((name, worker))
        return worker

    def _start(self, posts: Sequence[Post]) -> None:
        starting = {post: self._hired(post.backend, post.threads) for post in posts if self._is_absent(post)}
        for post, worker in starting.items():
            worker.send(Contestant, self.brief, self.references[post.backend], post.threads)
        try:
            for post, worker in list(starting.items()):
                self._admit(post, worker)
                del starting[post]
        finally:
            for worker in starting.values():
                worker.close()

    def _admit(self, post: Post, worker: Worker) -> None:
        try:
            worker.reply(Limits(until=self.budget.until))
        except Failure as failure:
            self._unloadable[post] = failure
        except InputError as error:
            self._unloadable[post] = Failure("error", str(error))
        else:
            worker.memory.set_baseline()
            self._workers[post] = worker
