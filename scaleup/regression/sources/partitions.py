"""Dask arrays and frames. Each partition is measured where it lies, and only the results travel."""

import threading
from contextvars import copy_context
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Generic
from uuid import uuid4
from weakref import WeakValueDictionary

import dask
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from scaleup.errors import InputError
from scaleup.regression.sources.conversion import converted, paired
from scaleup.regression.sources.memory import chunks_of, schema_of
from scaleup.regression.sources.source import Data, Measure, Schema, Tally, tally
from scaleup_kernels.block import Result
from scaleup_kernels.libraries import library_of
from scaleup_kernels.threads import abandoned

#: Results merged by one task. The tree's shape is fixed, so the answer does not depend on who finishes first.
_FAN_IN = 64
#: For each reduction of this process, what tells the tasks on its own threads that nobody waits for them any more.
_ended: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()


@dataclass
class DaskSource:
    schema: Schema
    #: For X and for y, the partitions as Delayed objects.
    partitions: list[list[Delayed]]
    #: Each partition's first row, where that is known.
    starts: list[float]
    drop: bool
    costly: bool = False

    @staticmethod
    def of(collections: list[Data], drop: bool) -> "DaskSource":
        if any(library_of(data) != "dask" for data in collections):
            raise InputError("only one of X and y is a Dask collection: make both so, or compute that one")
        collections = [_whole_rows(data) for data in collections]
        lengths = [data.chunks[0] if hasattr(data, "chunks") else (np.nan,) for data in collections]
        if len(collections) == 2 and not np.isnan(totals := [sum(chunks) for chunks in lengths]).any():
            if totals[0] != totals[1]:
                raise InputError(f"X has {totals[0]:,} rows and y has {totals[1]:,}: they must match")
            collections[1] = collections[1].rechunk({0: lengths[0]})
        schema = schema_of([converted(_empty(data), role) for data, role in zip(collections, "Xy", strict=False)])
        # Optimising each graph apart would fuse away the tasks that X and y share, and read every file twice.
        partitions = [list(np.ravel(data.to_delayed(optimize_graph=False))) for data in collections]
        if len({len(side) for side in partitions}) > 1:
            counts = " and ".join(str(len(side)) for side in partitions)
            raise InputError(f"X and y have {counts} partitions of unknown length: take both from one collection")
        starts = [0, *accumulate(lengths[0])] + [np.nan] * len(partitions[0])
        return DaskSource(schema, partitions, starts, drop)

    def preview(self) -> None:
        """A partition may take long to make, and would be made twice."""

    def reduce(self, measure: Measure[Result], on_host: bool = False) -> Tally[Result]:
        name, tasks = f"scaleup-{uuid4().hex}", {}
        for index, sides in enumerate(zip(*self.partitions, strict=True)):
            job = _Job(name, measure, self.schema, self.drop, index, self.starts[index])
            tasks[name, 0, index] = Task((name, 0, index), job, *(TaskRef(side.key) for side in sides))
        level = list(tasks)
        while len(level) > 1:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = [(name, level[0][1] + 1, index) for index in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                tasks[key] = Task(key, _merge, *map(TaskRef, group))
        graph = HighLevelGraph.from_collections(name, tasks, dependencies=[side[0] for side in self.partitions])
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
    drop: bool
    index: int
    start: float

    def __call__(self, X: Data, y: Data | None = None) -> Tally[Result]:
        """On one thread: Dask runs as many tasks as a worker has threads."""
        return copy_context().run(self._measure, X, y)

    def _measure(self, X: Data, y: Data | None) -> Tally[Result]:
        abandoned.set(_ended.get(self.reduction))
        first, place = (0, f"partition {self.index}") if np.isnan(self.start) else (int(self.start), "")
        chunks = chunks_of(paired(X, y, f"in partition {self.index}, "), first, place)
        return _merge(*(tally(chunk, self.measure, self.schema, self.drop, 1, True) for chunk in chunks))


def _merge(*tallies: Tally[Result]) -> Tally[Result]:
    return reduce(Tally.merged, tallies)


def _whole_rows(data: Data) -> Data:
    return data.rechunk({1: -1}) if hasattr(data, "chunks") and data.ndim == 2 and data.numblocks[1] > 1 else data


def _empty(data: Data) -> Data:
    """A collection's type and columns, with no rows."""
    return np.empty((0, *data.shape[1:]), data.dtype) if hasattr(data, "chunks") else data._meta
