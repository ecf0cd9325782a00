"""Categories as features: a dummy for each level but the first. Sums by key give their sums, with no dummy made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeVar

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import precision_of
from scaleup.regression.sources.extras import MOST_LEVELS, Extras, Key, Parts
from scaleup.regression.sources.source import Schema, Source
from scaleup_kernels.block import Array, Block, Flags, Floats, HostArray, Integers, columns_between
from scaleup_kernels.cpu.keyed import KeyedSums
from scaleup_kernels.cpu.scatter import column_sums
from scaleup_kernels.folding import MASS
from scaleup_kernels.sums import Sums, padded

T = TypeVar("T")


@dataclass(frozen=True)
class Category:
    key: Key
    #: The codes of the levels that the fitted rows have. The first is the baseline.
    used: Integers

    @property
    def names(self) -> list[str]:
        return [f"{self.key.name}[{level}]" for level in self.key.levels.values[self.used[1:]]]

    def dummies(self, codes: HostArray) -> HostArray:
        """A row whose level is missing has NaNs."""
        dummies = (self.used[1:, None] == codes).T
        is_missing = np.isnan(codes)
        return np.where(is_missing[:, None], np.float32("nan"), dummies) if is_missing.any() else dummies


def categories_of(source: Source) -> list[Category]:
    categories = [
        Category(key, np.flatnonzero(is_used))
        for key, is_used in zip(source.schema.extras.categories, used_levels(source, "category"), strict=True)
    ]
    if sum(len(category.used) for category in categories) > MOST_LEVELS:
        names = text.listed(category.key.name for category in categories)
        raise InputError(f"{names} together have over the limit of {MOST_LEVELS:,} levels: absorb the largest instead")
    return categories


def used_levels(source: Source, use: str) -> list[Flags]:
    """For each key of this use, which levels have a row that counts. It takes a pass only if some rows may not."""
    extras = source.schema.extras
    indexes = [index for index, key in enumerate(extras.keys) if key.use == use]
    may_lack_some = indexes and (source.drop or extras.is_weighted)
    if may_lack_some and (seen := source.reduce(_Seeing(extras, indexes), on_host=True).value):
        return seen.levels
    return [np.ones(len(extras.keys[index].levels), bool) for index in indexes]


@dataclass(frozen=True)
class _Seen:
    levels: list[Flags]

    def merged(self, later: "_Seen") -> "_Seen":
        return _Seen([first | second for first, second in zip(self.levels, later.levels, strict=True)])


@dataclass(frozen=True)
class _Seeing:
    extras: Extras
    indexes: Sequence[int]

    def __call__(self, block: Block, _threads: int) -> _Seen:
        parts, found = self.extras.parts(block), []
        for index in self.indexes:
            codes, seen = parts.codes[index], np.zeros(len(self.extras.keys[index].levels), bool)
            counts = ~np.isnan(codes)
            for weights in parts.weights:
                counts &= weights.ravel() != 0
            seen[codes[counts].astype(np.intp)] = True
            found.append(seen)
        return _Seen(found)


def interleaved(numeric: Sequence[T], of_categories: Sequence[Sequence[T]], categories: Sequence[Category]) -> list[T]:
    """Something for each column, with each category's in the place that it had in X."""
    merged = list(numeric)
    for category, items in reversed(list(zip(categories, of_categories, strict=True))):
        merged[category.key.place : category.key.place] = items
    return merged


def with_dummies(schema: Schema, categories: Sequence[Category]) -> Schema:
    dummies = [category.names for category in categories]
    names = interleaved(schema.x_names, dummies, categories)
    if not names:
        raise InputError("there is no feature: X has only categories of one level")
    precision = interleaved(schema.precision, [[precision_of("float64")] * len(own) for own in dummies], categories)
    return replace(schema, features=len(names), precision=precision, feature_names=names)


def dense(values: Block, codes: Sequence[HostArray], categories: Sequence[Category]) -> Block:
    """For a few rows: the values with the dummies among them."""
    arrays: list[Array] = []
    done = 0
    for category, own in zip(categories, codes, strict=False):
        arrays += columns_between(values, done, category.key.place)
        arrays += columns_between([category.dummies(own)], 0, len(category.used))
        done = category.key.place
    return [*arrays, *columns_between(values, done, np.iinfo(np.int32).max)]


def keyed_sums(parts: Parts, categories: Sequence[Category], threads: int) -> Iterator[KeyedSums]:
    """Each category's sums of the values, and then each pair's cross-table of weights."""
    sizes, is_weighted = [len(category.key.levels) for category in categories], bool(parts.weights)
    for codes, size in zip(parts.codes, sizes, strict=False):
        yield column_sums([*parts.values, *parts.weights, codes], size, is_weighted, threads)
    for a, b in combinations(range(len(categories)), 2):
        cells = parts.codes[a] * np.float32(sizes[b]) + parts.codes[b]
        yield column_sums([*parts.weights, cells], sizes[a] * sizes[b], is_weighted, threads)


def expanded(sums: Sums, keyed: Sequence[KeyedSums], categories: Sequence[Category]) -> Sums:
    """The sums as they would be with the dummies among the columns. Those are exact, and have no shift."""
    sums, counts = sums.whole(), [len(category.used) - 1 for category in categories]
    size = sums.size + sum(counts)
    owners = [-1, *interleaved([-1] * (sums.size - 1), [[i] * count for i, count in enumerate(counts)], categories)]
    numeric, *dummies = (np.flatnonzero(np.equal(owners, owner)) for owner in range(-1, len(categories)))
    gram = np.zeros((2, padded(size), padded(size)))

    def put(rows: Integers, columns: Integers, entries: Floats) -> None:
        gram[:, rows[:, None], columns] = gram[:, columns, rows[:, None]] = entries

    put(numeric, numeric, sums.gram[:, : sums.size, : sums.size])
    for category, own, by_level in zip(categories, dummies, keyed, strict=False):
        entries = by_level.about(sums.shift).pairs[category.used[1:], :, : sums.size].swapaxes(0, 1)
        put(own, numeric, entries)
        gram[:, own, own] = entries[:, :, 0]
    for (a, b), table in zip(combinations(range(len(categories)), 2), keyed[len(categories) :], strict=True):
        cells = table.pairs[:, :, 0].T.reshape(2, len(categories[a].key.levels), -1)
        put(dummies[a], dummies[b], cells[:, categories[a].used[1:, None], categories[b].used[1:]])

    shift, scales = np.zeros(gram.shape[1]), np.zeros((len(sums.scales), gram.shape[1]))
    scales[MASS] = gram[0].diagonal()
    shift[numeric], scales[:, numeric] = sums.shift[: sums.size], sums.scales[:, : sums.size]
    return replace(sums, size=size, gram=gram, shift=shift, scales=scales, checksum=None)
