"""The source for X and y as a caller holds them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.sources.columns import READABLE, Columns, columns, library_of, precision_of
from scaleup.regression.sources.source import Chunk, LocalSource, Schema, Source

#: Ranges shorter than this are joined by copying, which is cheaper than a pass and a merge for each.
_SHORTEST_RANGE = 8192


def source_of(X: Any, y: Any, drop: bool, threads: int, device: str | None = None) -> Source:
    """y is None for a table with no response."""
    if (
        type(X) is type(y) is np.ndarray
        and 0 < X.ndim < 3
        and y.shape == X.shape[:1]
        and X.dtype in READABLE
        and y.dtype in READABLE
    ):  # the common case, whose few microseconds show on a small fit
        features, whole = X.shape[1] if X.ndim > 1 else 1, [Chunk((X, y))]
        schema = Schema(features, 1, [precision_of(X.dtype)] * features, True)
        return LocalSource(schema, whole.__iter__, drop, threads, False, device)
    given = {"X": X} if y is None else {"X": X, "y": y}
    libraries = {library_of(data) for data in given.values()}
    if "dask" in libraries:
        from scaleup.regression.sources.partitions import DaskSource

        if device:
            raise InputError("device cannot be set for Dask collections: their workers compute on the CPU")
        return DaskSource.of(list(given.values()), drop)
    sides = [columns(data, role) for role, data in given.items()]
    if len({side.rows for side in sides}) > 1:
        raise InputError(f"X has {sides[0].rows:,} rows and y has {sides[1].rows:,}: they must match")
    if libraries == {"pandas"} and y is not None and not X.index.equals(y.index):
        raise InputError("X and y have different indexes: align them, or pass y.to_numpy() to pair rows by position")
    places = {_place(data) for data in given.values()}
    if len(places) > 1:
        raise InputError(f"X is in {_place(X)} and y in {_place(y)}: put both in one place")
    on_host = places == {_place(None)}
    if not on_host and device and not str(X.device if "torch" in libraries else "cuda").startswith(str(device)):
        raise InputError(f"the data is in {_place(X)}, where it is fitted: leave device unset")

    source = LocalSource(schema_of(sides), lambda: chunks_of(sides), drop, threads, False, device if on_host else None)
    if any(isinstance(data, np.memmap) for data in given.values()):
        from scaleup.regression.sources.mapped import paged

        source.chunks = lambda: paged(chunks_of(sides), sides[0].rows)
    return source


def chunks_of(sides: Sequence[Columns], first_row: int = 0, place: str = "") -> Iterator[Chunk]:
    for start, stop in pairwise(_boundaries(sides)):
        yield Chunk([array for side in sides for array in side.take(start, stop)], first_row + start, place)


def schema_of(sides: Sequence[Columns]) -> Schema:
    x = sides[0]
    if len(sides) == 1:
        return Schema(len(x.precision), 0, x.precision, False, x.names)
    y = sides[1]
    if not y.precision:
        raise InputError("y has no columns: give at least one response")
    return Schema(len(x.precision), len(y.precision), x.precision, y.one_dimensional, x.names, y.names)


def _place(data: Any) -> str:
    library = library_of(data)
    return (
        f"{library} on {data.device}" if library == "cupy" or (library == "torch" and data.is_cuda) else "host memory"
    )


def _boundaries(sides: Sequence[Columns]) -> list[int]:
    rows, kept = sides[0].rows, [0]
    cuts = sorted({0, rows}.union(*(side.cuts for side in sides)))
    for cut, following in pairwise(cuts[1:]):
        if max(cut - kept[-1], following - cut) >= _SHORTEST_RANGE:
            kept.append(cut)
    return [*kept, rows]
