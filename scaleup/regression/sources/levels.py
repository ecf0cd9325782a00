"""Keys, such as a category or a group: their distinct values, and each row's code among those."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.lazy import lazy
from scaleup_kernels import forks
from scaleup_kernels.block import HostArray, Integers

if TYPE_CHECKING:
    import pyarrow as pa

#: A key for each row. Whole numbers of which none is missing are NumPy's, and need no Arrow.
Labels: TypeAlias = "HostArray | pa.ChunkedArray"

_ROWS_AT_A_TIME = 1 << 18
#: Whole numbers are looked up by position if they span no more than this, or this many times their number.
_SMALL_SPAN, _SPARSEST = 1 << 16, 16


@dataclass(frozen=True)
class Levels:
    """In order. A level's code is its position."""

    #: Whole numbers, or an Arrow array.
    _values: Integers | pa.Array

    def __len__(self) -> int:
        return len(self._values)

    @lazy
    def values(self) -> HostArray:
        if isinstance(self._values, np.ndarray):
            return self._values
        return np.asarray(self._values.to_numpy(zero_copy_only=False))

    def read_as_numbers(self) -> Levels:
        """A file's levels as whole numbers, if that is how they are all written. Their text is still looked up."""
        import pyarrow as pa

        if not isinstance(self._values, np.ndarray) and self._values.type == pa.large_string():
            with suppress(pa.ArrowException):
                numbers = self._values.cast(pa.int64())
                if numbers.cast(pa.large_string()).equals(self._values):
                    return Levels(np.sort(numbers.to_numpy()))
        return self

    def codes(self, labels: Labels) -> HostArray:
        """Whole numbers; or floats, if any row's label is missing or no level. Those are NaN."""
        if isinstance(labels, np.ndarray) and self._codes_by_position is not None:
            first, table = int(self._values[0]), self._codes_by_position
            if not len(labels) or (first <= labels.min() and labels.max() <= self._values[-1]):
                if first == 0 and len(table) == len(self):
                    return labels
                codes = table.take(np.subtract(labels, first, dtype=np.int64))
                return codes if codes.min(initial=0) >= 0 else np.where(codes < 0, np.nan, codes)
        return np.concatenate([self._looked_up(piece) for piece in _for_lookups(as_arrow(labels))])

    @lazy
    def _codes_by_position(self) -> HostArray | None:
        values = self._values
        if not isinstance(values, np.ndarray) or not len(values):
            return None
        span = int(values[-1]) - int(values[0]) + 1
        if span > max(_SMALL_SPAN, _SPARSEST * len(values)):
            return None
        table = np.full(span, -1, np.int32)
        table[values - values[0]] = np.arange(len(values))
        return table

    def _looked_up(self, labels: pa.Array | pa.ChunkedArray) -> HostArray:
        import pyarrow as pa
        import pyarrow.compute as pc

        if pa.types.is_dictionary(labels.type):
            found = pa.array(self._looked_up(labels.dictionary), from_pandas=True).take(labels.indices)
            return np.asarray(found.to_numpy(zero_copy_only=False))
        levels = as_arrow(self._values).combine_chunks()
        with suppress(pa.ArrowException):  # labels of another type are no levels
            return np.array(pc.index_in(_plain(labels).cast(levels.type), levels).to_numpy(zero_copy_only=False))
        return np.full(len(labels), np.nan)


class LevelFinder:
    """It takes a key's labels a piece at a time, and keeps only the distinct ones."""

    def __init__(self, name: str, most: int, advice: str, order: pa.Array | None = None) -> None:
        """`order` is that of a categorical dtype. Otherwise levels are sorted, as numbers if they read as such."""
        self._name, self._most, self._advice, self._order = name, most, advice, order
        self._found: list[Labels] = []

    def add(self, labels: Labels) -> None:
        start, step = 0, _ROWS_AT_A_TIME
        while start < len(labels):  # a small first piece refuses too many levels quickly
            self._found.append(distinct(labels[start : start + step]))
            if sum(map(len, self._found)) > min(self._most, 2 * len(self._found[0])):
                self._merge()
            start, step = start + step, 32 * _ROWS_AT_A_TIME

    def levels(self) -> Levels:
        self._merge()
        (values,) = self._found
        if isinstance(values, np.ndarray) and self._order is None:
            return Levels(values)
        return Levels(_in_order(as_arrow(values).combine_chunks(), self._order))

    def _merge(self) -> None:
        self._found = [distinct(joined(self._found))] if len(self._found) != 1 else self._found
        if len(self._found[0]) > self._most:
            raise InputError(f"{text.listed([self._name])} has over the limit of {self._most:,} levels: {self._advice}")


def distinct(labels: Labels) -> Labels:
    """Without the missing ones. Whole numbers come sorted."""
    if not isinstance(labels, np.ndarray):
        import pyarrow.compute as pc

        found = [_plain(pc.unique(piece)) for piece in _for_lookups(labels)]
        return from_arrow(pc.unique(joined([as_arrow(piece) for piece in found])).drop_null())
    if not len(labels):
        return np.empty(0, np.int64)
    first = int(labels.min())
    span = int(labels.max()) - first + 1
    if span > max(_SMALL_SPAN, _SPARSEST * len(labels)):
        return np.unique(labels).astype(np.int64)
    is_seen = np.zeros(span, bool)
    for start in range(0, len(labels), _ROWS_AT_A_TIME):
        is_seen[np.subtract(labels[start : start + _ROWS_AT_A_TIME], first, dtype=np.int64)] = True
        if is_seen.all():
            break
    return np.flatnonzero(is_seen) + first


def joined(pieces: Sequence[Labels]) -> Labels:
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate([np.empty(0, np.int64), *pieces])
    import pyarrow as pa

    tables = [pa.table({"labels": _plain(as_arrow(piece))}) for piece in pieces if len(piece)]
    return pa.concat_tables(tables, promote_options="permissive")[0] if tables else as_arrow(pieces[0])


def from_arrow(labels: pa.Array | pa.ChunkedArray) -> Labels:
    """A NaN counts as missing."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_integer(labels.type) and labels.type != pa.uint64() and not labels.null_count:
        return np.asarray(labels.to_numpy())
    if pa.types.is_floating(labels.type):
        numbers = pc.add(labels.cast(pa.float64()), 0.0)  # minus zero becomes zero
        labels = pc.if_else(pc.is_nan(numbers), None, numbers)
    return as_arrow(labels)


def as_arrow(labels: Labels | pa.Array) -> pa.ChunkedArray:
    with forks.postponed:
        import pyarrow as pa

    return labels if isinstance(labels, pa.ChunkedArray) else pa.chunked_array([labels])


def _for_lookups(labels: pa.ChunkedArray) -> list[pa.Array | pa.ChunkedArray]:
    """Each chunk may have a dictionary of its own."""
    import pyarrow as pa

    return labels.chunks if pa.types.is_dictionary(labels.type) and labels.num_chunks else [_plain(labels)]


def _plain(labels: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Without a dictionary, and with one type for all text."""
    import pyarrow as pa

    if pa.types.is_dictionary(labels.type):
        labels = labels.cast(labels.type.value_type)
    return labels.cast(pa.large_string()) if labels.type in (pa.string(), pa.string_view()) else labels


def _in_order(values: pa.Array, order: pa.Array | None) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    keys = {}
    with suppress(pa.ArrowException):
        if order is not None:
            keys["declared"] = pc.index_in(values, _plain(order).cast(values.type))
        elif values.type == pa.large_string():
            keys["number"] = values.cast(pa.float64())
    keys["value"] = values
    return values.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))
