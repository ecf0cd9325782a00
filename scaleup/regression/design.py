"""From a source's blocks, with their weights and keys, to the columns that a model is fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

import numpy as np

from scaleup.errors import InputError
from scaleup.regression import absorption, categories
from scaleup.regression.absorption import Groups
from scaleup.regression.categories import Category
from scaleup.regression.sources.extras import Extras, Parts
from scaleup.regression.sources.source import Schema, Source
from scaleup_kernels.block import BadValueError, Block, Result
from scaleup_kernels.cpu.demeaning import demeaned
from scaleup_kernels.cpu.keyed import KeyedSums, record_bytes
from scaleup_kernels.cpu.scatter import column_sums
from scaleup_kernels.cpu.triangles import triangles
from scaleup_kernels.passes import LARGEST, SMALLEST, Pass
from scaleup_kernels.sums import Sums

#: A piece that has to be copied has about this many values, so that it stays in the last cache.
_PIECE_VALUES, _ROWS_IN_PLACE = 1 << 21, 1 << 20
_ROWS_A_KEY = 8
_MOST_IN_RECORDS = 16 << 30


@dataclass(slots=True)
class Design:
    #: As the source has it, before any dummies.
    stored: Schema
    categories: Sequence[Category] = ()
    #: Those of an absorbed key, once a pass has found them.
    groups: Groups | None = None

    @staticmethod
    def of(source: Source) -> "Design":
        return Design(source.schema, categories.categories_of(source) if source.schema.extras.keys else ())

    @property
    def extras(self) -> Extras:
        return self.stored.extras

    @property
    def schema(self) -> Schema:
        return categories.with_dummies(self.stored, self.categories) if self.categories else self.stored

    @property
    def columns(self) -> int:
        """With the dummies and the responses."""
        return self.stored.features + self.stored.responses + sum(len(c.used) - 1 for c in self.categories)

    def pieces(self, block: Block, threads: int) -> Iterator[Parts]:
        """The rows as the model sees them: with their dummies, and less their groups' means."""
        step = max(_PIECE_VALUES // self.columns, 1024) if self.categories or self.groups else _ROWS_IN_PLACE
        step = max(step, *(_ROWS_A_KEY * len(key.levels) for key in self.extras.keys if key.use != "category"), 0)
        absorbed = self.extras.index("absorb")
        for start in range(0, len(block[0]), step):
            parts = self.extras.parts([array[start : start + step] for array in block])
            values = categories.dense(parts.values, parts.codes, self.categories) if self.categories else parts.values
            if self.groups and absorbed is not None:
                values = [demeaned([*values, parts.codes[absorbed]], self.groups.means, threads)]
            yield parts._replace(values=values)

    def keyed(self, parts: Parts, index: int, is_whole: bool, threads: int) -> KeyedSums:
        keys, size = len(self.extras.keys[index].levels), self.columns + 1
        if keys * record_bytes(size, size if is_whole else 1) > _MOST_IN_RECORDS:
            raise InputError(f"the sums of {keys:,} groups of {size} columns pass the limit of 16 GiB: use fewer")
        summing = triangles if is_whole else column_sums
        return summing([*parts.values, *parts.weights, parts.codes[index]], keys, bool(parts.weights), threads)

    def summing(self, measure: Pass) -> "Summing":
        """A plane would need the keys' effects on each row, so the precise pass stands in for it."""
        return Summing(
            replace(self, groups=None), replace(measure, is_precise=True, plane=None) if measure.plane else measure
        )

    def finished(self, found: "Summed") -> Sums:
        """The sums of the model's columns."""
        if not found.sums.rows:
            return found.sums
        for keyed in found.keyed:
            require_ordinary(keyed)
        if found.keyed:
            found = found._replace(sums=found.sums.unscaled())
        if self.extras.index("absorb") is not None:
            sums, self.groups = absorption.within(found.sums, found.keyed[0])
            return sums
        return categories.expanded(found.sums, found.keyed, self.categories) if self.categories else found.sums


def require_ordinary(sums: Sums | KeyedSums) -> None:
    """Only the plain and the weighted fit rescale columns whose squares float64 cannot hold."""
    if isinstance(sums, KeyedSums):
        magnitudes = sums.peaks
    else:
        magnitudes = np.ldexp(np.abs(sums.shift) + np.sqrt(sums.mass / sums.weight), sums.exponents())[: sums.size]
    if not (((magnitudes > SMALLEST) & (magnitudes < LARGEST)) | (magnitudes == 0)).all():
        raise InputError(f"a column's values are beyond {LARGEST:.0e} or all under {SMALLEST:.0e}: rescale it")


class Summed(NamedTuple):
    sums: Sums
    keyed: Sequence[KeyedSums]

    def merged(self, later: "Summed") -> "Summed":
        keyed = [first.merged(second) for first, second in zip(self.keyed, later.keyed, strict=True)]
        return Summed(self.sums.merged(later.sums), keyed)


@dataclass(frozen=True)
class Summing:
    design: Design
    measure: Pass

    def __call__(self, block: Block, threads: int) -> Summed | None:
        design = self.design
        if design.categories and design.extras.index("absorb") is not None:
            return OverPieces(design, self._of)(block, threads)
        return self._of(design.extras.parts(block), threads)

    def _of(self, parts: Parts, threads: int) -> Summed:
        design, absorbed = self.design, self.design.extras.index("absorb")
        sums = self.measure([*parts.values, *parts.weights], threads)
        cluster = design.extras.index("cluster")
        may_be_missing = cluster is not None and parts.codes[cluster].dtype.kind == "f"
        if may_be_missing and np.isnan(counted_rows(parts).codes[cluster or 0]).any():
            raise BadValueError
        if absorbed is not None:
            return Summed(sums, [design.keyed(parts, absorbed, False, threads)])
        return Summed(sums, list(categories.keyed_sums(parts, design.categories, threads)))


@dataclass(frozen=True)
class OverPieces(Generic[Result]):
    """A measure from a function of the model's rows."""

    design: Design
    function: Callable[[Parts, int], Result | None]

    def __call__(self, block: Block, threads: int) -> Result | None:
        total = None
        for parts in self.design.pieces(block, threads):
            result = self.function(parts, threads)
            total = total.merged(result) if total and result else total or result
        return total


def counted_rows(parts: Parts) -> Parts:
    """Without those of weight zero."""
    if not parts.weights or parts.weights[0].all():
        return parts
    counts = parts.weights[0].ravel() != 0
    return Parts(*([array[counts] for array in arrays] for arrays in parts))
