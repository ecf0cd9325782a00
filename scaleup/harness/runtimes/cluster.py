"""Data on a Dask cluster: made by the workers, kept there, and solved exactly there."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from operator import getitem
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import distributed
import numpy as np
from dask.task_spec import Task, TaskRef

from scaleup import text
from scaleup.errors import InputError
from scaleup.harness.exact import solve_exactly
from scaleup.harness.problems import Problem, Rows
from scaleup.harness.runtimes.host import Runtime
from scaleup.harness.scoring import Exact
from scaleup.records.model import Cell, Placement
from scaleup_kernels.block import Floats

_CONNECT_SECONDS = 3
#: Dask's own default for a chunk.
_PARTITION_BYTES = 128 << 20


def connect(address: str) -> Any:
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


def resources(client: Any) -> dict[str, int]:

    workers = client.sync(client.scheduler.identity)["workers"].values()
    threads, memory = (sum(worker[key] or 0 for worker in workers) for key in ("nthreads", "memory_limit"))
    return {"workers": len(workers), "threads": threads, "memory_bytes": memory}


class ClusterRuntime(Runtime):
    def __init__(self, threads: int, scheduler: str | None) -> None:
        super().__init__(threads)
        # The sweep's RAM limit covers a local cluster. Dask's own would spill to disk in the middle of a timing.
        self._client = (
            connect(scheduler)
            if scheduler
            else distributed.Client(
                n_workers=threads,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                worker_dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                memory_limit=0,
                local_directory=tempfile.gettempdir(),
            )
        )
        self._resources = resources(self._client)
        self._client.run(_warm_up)

    def place(self, problem: Problem, placement: Placement) -> tuple[Any, Any]:
        """Partitions are whole blocks of the problem, so they hold the same values as on one machine."""
        blocks, threads = len(problem.block_starts), self._resources["threads"]
        size = problem.n * (problem.features + 1) * np.dtype(problem.dtype).itemsize
        count = min(blocks, threads * -(-size // (threads * _PARTITION_BYTES)))
        edges = [min(problem.n, blocks * i // count * problem.block_rows) for i in range(count + 1)]
        lengths, name = tuple(np.diff(edges).tolist()), uuid4().hex
        graph: dict[tuple[Any, ...], Any] = {}
        for i, (first, length) in enumerate(zip(edges, lengths, strict=False)):
            rows, x_key, y_key = (f"rows-{name}", i), (f"X-{name}", i, 0), (f"y-{name}", i)
            if problem.table:  # only this process has the user's table
                graph[rows] = self._client.scatter([problem.arrays(1, first, length)], hash=False)[0]
            else:
                graph[rows] = Task(rows, problem.arrays, 1, first, length)
            graph[x_key], graph[y_key] = Task(x_key, getitem, TaskRef(rows), 0), Task(y_key, getitem, TaskRef(rows), 1)
        X = da.Array(graph, f"X-{name}", (lengths, (problem.features,)), problem.dtype)
        y = da.Array(graph, f"y-{name}", (lengths,), problem.dtype)
        X, y = self._client.persist([X, y], optimize_graph=False)
        distributed.wait([X, y])
        return X, y

    def fingerprint(self, X: Any, y: Any) -> object:
        return _over_partitions(Runtime(1).fingerprint, X, y)

    def annotate(self, cell: Cell, X: Any, y: Any) -> Cell:
        details = {name: str(value) for name, value in self._resources.items()} | {"partitions": str(X.npartitions)}
        return replace(cell, details=details | cell.details)

    def exact(self, problem: Problem, X: Any, y: Any) -> Exact | None:
        def over_blocks(function: Callable[[Any, Any], Floats]) -> list[Floats]:
            def by_block(*rows: Any) -> Floats:
                starts = range(0, len(rows[1]), problem.block_rows)
                return np.vstack([function(*(side[i : i + problem.block_rows] for side in rows)) for i in starts])

            return _over_partitions(by_block, X, y)

        return solve_exactly(over_blocks)


def _over_partitions(function: Callable[..., Any], X: Any, y: Any) -> list[Any]:
    pairs: zip[Rows] = zip(X.to_delayed().ravel(), y.to_delayed(), strict=True)
    return list(dask.compute(*(dask.delayed(function)(*pair) for pair in pairs)))


def _warm_up() -> None:
    """Running this imports the module, and so numba, on a worker: that belongs to loading, not to a cell's memory."""
