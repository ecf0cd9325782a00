"""Dask arrays and frames. Each partition is measured where it lies, and only the results travel."""

import threading
from collections import Counter
from collections.abc import Callable
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from typing import Generic
from uuid import uuid4
from weakref import WeakValueDictionary

import dask
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.extras import Extras, Key, finder_for
from scaleup.regression.sources.labels import declared_order, labels_of
from scaleup.regression.sources.levels import Labels, distinct
from scaleup.regression.sources.memory import chunks_of, schema_of
from scaleup.regression.sources.roles import Cast, KeyColumn
from scaleup.regression.sources.source import Data, Measure, Numbered, Schema, Tally, tally
from scaleup_kernels.block import Block, Result
from scaleup_kernels.libraries import library_of
from scaleup_kernels.threads import abandoned

#: Results merged by one task. The tree's shape is fixed, so the answer does not depend on who finishes first.
_FAN_IN, _FAN_IN_WITH_KEYS = 64, 4
#: For each reduction of this process, what tells the tasks on its own threads that nobody waits for them any more.
_ended: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()


@dataclass
class DaskSource:
    schema: Schema
    #: With no data: it says what the partitions are.
    cast: Cast
    #: For each member of the cast, its partitions as Delayed objects, or None.
    partitions: list[list[Delayed] | None]
    #: Each partition's first row, where that is known.
    starts: list[float]
    drop: bool
    costly: bool = False
    threads: int = 1

    @staticmethod
    def of(cast: Cast, drop: bool) -> "DaskSource":
        if any(data is not None and library_of(data) != "dask" for data in cast.members):
            raise InputError("only one of X and y is a Dask collection, or not all that go with them: make all so")
        members: list[Data] = [None if data is None else _whole_rows(data) for data in cast.members]
        lengths = _lengths(members[0])
        for index, role in enumerate(["y", "weights", *(text.listed([key.name]) for key in cast.keys)], 1):
            if members[index] is None or np.isnan(totals := [sum(lengths), sum(_lengths(members[index]))]).any():
                continue
            if totals[0] != totals[1]:
                raise InputError(f"X has {totals[0]:,} rows and {role} has {totals[1]:,}: they must match")
            members[index] = members[index].rechunk({0: lengths})
        # Optimising each graph apart would fuse away the tasks that X and y share, and read every file twice.
        partitions = [
            None if data is None else list(np.ravel(data.to_delayed(optimize_graph=False))) for data in members
        ]
        if len({len(side) for side in partitions if side}) > 1:
            counts = " and ".join(str(len(side)) for side in partitions if side)
            raise InputError(f"X and y have {counts} partitions of unknown length: take both from one collection")
        empty = cast.with_members([None if data is None else _empty(data) for data in members])
        x, *others = empty.sides()
        keys = [_key(column, side or []) for column, side in zip(empty.keys, partitions[3:], strict=True)]
        extras = Extras(empty.weights_name, tuple(keys))
        schema = schema_of(x, None if cast.y is None else others[0], extras)
        starts = [0, *accumulate(lengths)] + [np.nan] * len(partitions[0] or ())
        return DaskSource(schema, cast.with_members([None] * len(members)), partitions, starts, drop)

    def preview(self) -> None:
        """A partition may take long to make, and would be made twice."""

    def reduce(self, measure: Measure[Result], on_host: bool = False) -> Tally[Result]:
        return self._reduced(lambda _: measure)

    def reduce_numbered(self, make: Numbered[Result]) -> Tally[Result]:
        counts = self._reduced(lambda index: partial(_Counts.of, index)).value or _Counts(Counter())
        starts = [0, *accumulate(counts.rows[index] for index in range(len(self.partitions[0] or ())))]
        return self._reduced(lambda index: make(starts[index], starts[-1]))

    def _reduced(self, measure_of: Callable[[int], Measure[Result]]) -> Tally[Result]:
        name, tasks = f"scaleup-{uuid4().hex}", {}
        present = [side for side in self.partitions if side]
        for index in range(len(present[0])):
            job = _Job(name, measure_of(index), self.schema, self.cast, self.drop, index, self.starts[index])
            members = (side and TaskRef(side[index].key) for side in self.partitions)
            tasks[name, 0, index] = Task((name, 0, index), job, *members)
        level = list(tasks)
        fan_in = _FAN_IN_WITH_KEYS if self.schema.extras.keys else _FAN_IN
        while len(level) > 1:
            groups = [level[start : start + fan_in] for start in range(0, len(level), fan_in)]
            level = [(name, level[0][1] + 1, index) for index in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                tasks[key] = Task(key, _merge, *map(TaskRef, group))
        graph = HighLevelGraph.from_collections(name, tasks, dependencies=[side[0] for side in present])
        ended = _ended[name] = threading.Event()
        try:
            total: Tally[Result] = dask.compute(Delayed(level[0], graph, layer=name))[0]
        finally:
            ended.set()
        return total


@dataclass(frozen=True)
class _Job(Generic[Result]):
    reduction: str
    measure: Measure[Result]
    schema: Schema
    cast: Cast
    drop: bool
    index: int
    start: float

    def __call__(self, *members: Data) -> Tally[Result]:
        """On one thread: Dask runs as many tasks as a worker has threads."""
        return copy_context().run(self._measure, self.cast.with_members(members))

    def _measure(self, cast: Cast) -> Tally[Result]:
        abandoned.set(_ended.get(self.reduction))
        first, place = (0, f"partition {self.index}") if np.isnan(self.start) else (int(self.start), "")
        chunks = chunks_of(cast.sides(f"in partition {self.index}, "), first, place)
        measure = copy(self.measure)  # one that counts its rows starts afresh if Dask runs the task again
        return _merge(*(tally(chunk, measure, self.schema, self.drop, 1, True) for chunk in chunks))


@dataclass(frozen=True)
class _Counts:
    #: By partition.
    rows: Counter[int]

    @staticmethod
    def of(index: int, block: Block, _threads: int) -> "_Counts":
        return _Counts(Counter({index: len(block[0])}))

    def merged(self, later: "_Counts") -> "_Counts":
        return _Counts(self.rows + later.rows)


def _key(column: KeyColumn, partitions: list[Delayed]) -> Key:
    finder = finder_for(column.use, column.name, declared_order(column.data))
    for labels in dask.compute(*(dask.delayed(_distinct)(partition, column.name) for partition in partitions)):
        finder.add(labels)
    return Key(column.use, column.name, finder.levels(), column.place)


def _distinct(partition: Data, name: str) -> Labels:
    return distinct(labels_of(partition, name))


def _lengths(data: Data) -> tuple[float, ...]:
    return tuple(data.chunks[0]) if hasattr(data, "chunks") else (np.nan,)


def _merge(*tallies: Tally[Result]) -> Tally[Result]:
    return reduce(Tally.merged, tallies)


def _whole_rows(data: Data) -> Data:
    return data.rechunk({1: -1}) if hasattr(data, "chunks") and data.ndim == 2 and data.numblocks[1] > 1 else data


def _empty(data: Data) -> Data:
    """A collection's type and columns, with no rows."""
    return np.empty((0, *data.shape[1:]), data.dtype) if hasattr(data, "chunks") else data._meta
