"""The source for X and y in this process's memory, or on its GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from scaleup.errors import InputError
from scaleup.regression.sources.columns import READABLE, Columns, precision_of
from scaleup.regression.sources.extras import PLAIN, Extras, Key, finder_for
from scaleup.regression.sources.labels import declared_order
from scaleup.regression.sources.mapped import paged
from scaleup.regression.sources.roles import Cast
from scaleup.regression.sources.source import Chunk, Data, LocalSource, Schema
from scaleup_kernels.libraries import library_of

#: Ranges of fewer rows or values are joined by copying, which is cheaper than a pass and a merge for each.
_FEWEST_ROWS, _FEWEST_VALUES = 8192, 1 << 20
_ROWS_WITH_CODES = 1 << 23
_HOST = "host memory"


def plain_source(X: Data, y: Data, drop: bool, threads: int, device: str | None) -> LocalSource | None:
    """For two NumPy arrays that need no conversion, whose few microseconds would show on a small fit."""
    if type(X) is not np.ndarray or type(y) is not np.ndarray or X.dtype not in READABLE or y.dtype not in READABLE:
        return None
    shape = X.shape
    if not 0 < len(shape) < 3 or y.shape != shape[:1]:
        return None
    features = shape[1] if len(shape) == 2 else 1
    schema = Schema(features, 1, [precision_of(X.dtype)] * features, True)
    return LocalSource(schema, [Chunk((X, y))].__iter__, drop, threads, False, device, shape[0])


def cast_source(cast: Cast, drop: bool, threads: int, device: str | None) -> LocalSource:
    if any(library_of(member) == "dask" for member in cast.members):
        raise InputError("only some of the columns are Dask collections: make all so, or compute those")
    if cast.keys and (device or any(_place(member) != _HOST for member in cast.members)):
        use = {"category": "categorical", "by": "fit_groups"}.get(cast.keys[0].use, cast.keys[0].use)
        raise InputError(f"{use} is not supported on a GPU: fit on the CPU")
    sides, keys = cast.sides(), []
    for column, side in zip(cast.keys, sides[len(sides) - len(cast.keys) :], strict=True):
        finder = finder_for(column.use, column.name, declared_order(column.data))
        finder.add(*side.take(0, side.rows))
        keys.append(Key(column.use, column.name, finder.levels(), column.place))
    extras = Extras(cast.weights_name, tuple(keys))
    if keys:  # so that the codes take little memory
        sides[-1] = replace(sides[-1], cuts=range(0, sides[0].rows, max(_ROWS_WITH_CODES, extras.fewest_rows)))
    return memory_source(cast.members[:3], sides, schema_of(sides[0], sides[1], extras), drop, threads, device)


def memory_source(
    numbers: Sequence[Data], sides: Sequence[Columns], schema: Schema, drop: bool, threads: int, device: str | None
) -> LocalSource:
    """`numbers` are X, y and the weights as the caller holds them, or None."""
    X = numbers[0]
    place = _place(X)
    for role, data in zip(("y", "weights"), numbers[1:], strict=False):
        if data is not None and _place(data) != place:
            raise InputError(f"X is in {place} and {role} in {_place(data)}: put both in one place")
    if place != _HOST:
        if device and not str(X.device if library_of(X) == "torch" else "cuda").startswith(device):
            raise InputError(f"the data is in {place}, where it is fitted: leave device unset")
        device = None
    source = LocalSource(schema, partial(chunks_of, sides), drop, threads, False, device)
    if place == _HOST:
        source.rows_at_hand = sides[0].rows
    if any(isinstance(data, np.memmap) for data in numbers):
        source.chunks = lambda: paged(chunks_of(sides), sides[0].rows)
    return source


def chunks_of(sides: Sequence[Columns], first_row: int = 0, place: str = "") -> Iterator[Chunk]:
    for start, stop in pairwise(_boundaries(sides)):
        yield Chunk([array for side in sides for array in side.take(start, stop)], first_row + start, place)


def schema_of(x: Columns, y: Columns | None = None, extras: Extras = PLAIN) -> Schema:
    if y is None:
        return Schema(len(x.precision), 0, x.precision, False, x.names)
    if not y.precision:
        raise InputError("y has no columns: give at least one response")
    return Schema(len(x.precision), len(y.precision), x.precision, y.one_dimensional, x.names, y.names, extras=extras)


def _place(data: Data) -> str:
    library = library_of(data)
    if library == "cupy" or (library == "torch" and data.is_cuda):
        return f"{library} on {data.device}"
    return _HOST


def _boundaries(sides: Sequence[Columns]) -> list[int]:
    rows, kept = sides[0].rows, [0]
    shortest = max(_FEWEST_ROWS, _FEWEST_VALUES // max(1, sum(len(side.precision) for side in sides)))
    cuts = sorted({0, rows}.union(*(side.cuts for side in sides)))
    for cut, following in pairwise(cuts[1:]):
        if max(cut - kept[-1], following - cut) >= shortest:
            kept.append(cut)
    return [*kept, rows]
