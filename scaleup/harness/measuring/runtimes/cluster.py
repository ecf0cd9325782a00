"""Data on a Dask cluster: made by the workers, kept there, and solved exactly there."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import TypeVar
from uuid import uuid4

import dask
import dask.array as da
import distributed
import numpy as np
from dask.task_spec import Task, TaskRef

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.measuring.runtimes.host import Runtime
from scaleup.records.model import Placement
from scaleup.tasks.data import Data, Rows
from scaleup_kernels.block import HostArray

T = TypeVar("T")

_CONNECT_SECONDS = 3
#: Dask's own default for a chunk.
_PARTITION_BYTES = 128 << 20


def connect(address: str) -> distributed.Client:
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        cause = text.printable(str(error), 100)
        raise InputError(f"no Dask scheduler answers at {address} ({cause}): start it, or check the address") from None
    if not client.nthreads():
        raise InputError(f"the Dask scheduler at {address} has no workers: start some with `dask worker {address}`")
    try:
        client.run(__import__, "scaleup_kernels")
    except ImportError:
        raise InputError(f"the workers of {address} cannot import scaleup: install it on each") from None
    return client


def resources(client: distributed.Client) -> dict[str, int]:
    workers = client.sync(client.scheduler.identity)["workers"].values()
    threads, memory = (sum(worker[key] or 0 for worker in workers) for key in ("nthreads", "memory_limit"))
    return {"workers": len(workers), "threads": threads, "memory_bytes": memory}


def _local_cluster(processes: int) -> distributed.Client:
    """The sweep's RAM limit covers it: Dask's own would spill to disk in the middle of a timing.

    It is stopped between its visits, so its workers are not given up for dead when they fall silent.
    """
    dask.config.set({"distributed.scheduler.worker-ttl": None})
    return distributed.Client(
        n_workers=processes,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=0,
        local_directory=tempfile.gettempdir(),
    )


class ClusterRuntime(Runtime):
    def __init__(self, threads: int, scheduler: str | None) -> None:
        super().__init__(threads)
        self._client = connect(scheduler) if scheduler else _local_cluster(threads)
        self._resources = resources(self._client)
        self._client.run(_warm_up)

    def place(self, data: Data, placement: Placement) -> Sequence[da.Array]:
        """Partitions are whole blocks of the data, so they hold the same values as on one machine."""
        blocks, threads = len(data.block_starts), self._resources["threads"]
        count = min(blocks, threads * -(-data.nbytes // (threads * _PARTITION_BYTES)))
        edges = [min(data.problem.n, blocks * i // count * data.block_rows) for i in range(count + 1)]
        lengths, name = tuple(np.diff(edges).tolist()), uuid4().hex
        part = replace(data, threads=1).part
        sources: dict[tuple[object, ...], object] = {}
        for i, (first, length) in enumerate(zip(edges, lengths, strict=False)):
            key = f"rows-{name}", i
            if data.table:  # only this process has the user's table
                sources[key] = self._client.scatter([part(first, length)], hash=False)[0]
            else:
                sources[key] = Task(key, part, first, length)
        arrays = []
        for side, like in enumerate(data.specimen):
            graph = dict(sources)
            for i, source in enumerate(sources):
                piece = (f"array{side}-{name}", i, *[0] * (like.ndim - 1))
                graph[piece] = Task(piece, getitem, TaskRef(source), side)
            chunks = (lengths, *((extent,) for extent in like.shape[1:]))
            arrays.append(da.Array(graph, f"array{side}-{name}", chunks, like.dtype))
        arrays = self._client.persist(arrays, optimize_graph=False)
        distributed.wait(arrays)
        return list(arrays)

    def fingerprint(self, arrays: Sequence[da.Array]) -> object:
        return _over_partitions(_fingerprint, arrays)

    def details(self, arrays: Sequence[da.Array]) -> dict[str, str]:
        counts = self._resources | {"partitions": arrays[0].npartitions}
        return {name: str(count) for name, count in counts.items()}

    def where_placed(self, data: Data, arrays: Sequence[da.Array]) -> Data:
        return _OnCluster(data.problem, data.rows, data.table, arrays=arrays)


@dataclass(frozen=True)
class _OnCluster(Data):
    arrays: Sequence[da.Array] = ()

    def map(self, function: Callable[..., T]) -> list[T]:
        by_partition = _over_partitions(partial(_over_blocks, function, self.block_rows), self.arrays)
        return [result for results in by_partition for result in results]

    def whole(self) -> Rows:
        return tuple(dask.compute(*self.arrays))


def _over_partitions(function: Callable[..., T], arrays: Sequence[da.Array]) -> list[T]:
    partitions = zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
    return list(dask.compute(*(dask.delayed(function)(*rows) for rows in partitions)))


def _over_blocks(function: Callable[..., T], step: int, *rows: HostArray) -> list[T]:
    return [function(*(array[start : start + step] for array in rows)) for start in range(0, len(rows[0]), step)]


def _fingerprint(*rows: HostArray) -> object:
    return Runtime(1).fingerprint(rows)


def _warm_up() -> None:
    """On a worker, importing belongs to loading and not to a cell's memory."""
    import scaleup.tasks.exact  # noqa: F401
