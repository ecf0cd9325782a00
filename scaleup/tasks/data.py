"""The data of a problem. It comes in blocks, each the same wherever and whenever it is made."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from scaleup.errors import InputError
from scaleup.lazy import lazy
from scaleup.records.problem import Problem
from scaleup.tasks import patterns
from scaleup_kernels.block import Array, HostArray
from scaleup_kernels.threads import mapped

T = TypeVar("T")
#: Arrays with the same number of rows, such as (X, y).
Rows = tuple[HostArray, ...]

HELD_OUT_ROWS = 20_000
_SEED, _BLOCK_VALUES = 2027, 1 << 18
#: Enough rows to see what a task makes.
_SPECIMEN_ROWS = 4
_ROWS_A_GROUP = 500


def groups_of(problem: Problem) -> int:
    return problem.groups or max(2, problem.n // _ROWS_A_GROUP)


@dataclass(frozen=True)
class StoredTable:
    """A user's table in an open file that workers inherit: float64 rows in random order, y last."""

    descriptor: int
    rows: int

    def read(self, start: int, count: int, problem: Problem) -> Rows:
        width = 8 * (problem.features + 1)
        values = np.frombuffer(os.pread(self.descriptor, count * width, start * width))
        rows = values.reshape(count, problem.features + 1)
        return rows[:, :-1].astype(problem.dtype), rows[:, -1].astype(problem.dtype)


class Draw:
    """A request for `count` rows of a problem's data, from row `start` on."""

    def __init__(self, problem: Problem, start: int, count: int, seed: int, stored: StoredTable | None) -> None:
        self.problem, self.start, self.count = problem, start, count
        self._seed, self._stored = seed, stored
        self.used_table = self.used_groups = False

    @lazy
    def rng(self) -> np.random.Generator:
        """Seeded for these rows, and independent of the table."""
        return self._stream(2)

    @property
    def groups(self) -> int:
        """How many groups the rows should fall into."""
        self.used_groups = True
        return groups_of(self.problem)

    def table(self) -> Rows:
        """X and y: of the problem's pattern, or from the user's table."""
        self.used_table = True
        if self._stored:
            return self._stored.read(self.start, self.count, self.problem)
        return patterns.generate(self.problem, self.count, self._stream(0), self._stream(1))

    def _stream(self, number: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64([self._seed, self.start, number]))


@dataclass(frozen=True)
class Data:
    problem: Problem
    rows: Callable[[Draw], Rows] = Draw.table
    table: StoredTable | None = None
    seed: int = _SEED
    #: The threads that make and read the blocks.
    threads: int = 1
    #: The whole arrays, if they are in memory. Otherwise a block is made again whenever it is needed.
    held: Rows | None = None

    def whole(self) -> Rows:
        if self.held:
            return self.held
        if self.problem.n <= self.block_rows:
            return tuple(np.asarray(array, order=self.order) for array in self.block(0))
        return self.part(0, self.problem.n)

    def map(self, function: Callable[..., T]) -> list[T]:
        """A function's result for the arrays of each block. This needs no memory to speak of."""
        return self._in_parallel(lambda start: function(*self.block(start)), self.block_starts)

    def held_out(self) -> Rows:
        """Rows from the same source that no backend has seen."""
        return self._held_out

    @lazy
    def _held_out(self) -> Rows:
        if self.table:
            return self._drawn(self.draw(self.problem.n, self.spare_rows))
        return replace(self, problem=replace(self.problem, n=HELD_OUT_ROWS), seed=self.seed + 1, held=None).whole()

    @property
    def order(self) -> Literal["C", "F"]:
        """Of the whole arrays. A frame keeps each column together."""
        return "C" if self.problem.input == "c" else "F"

    @property
    def spare_rows(self) -> int:
        return min(HELD_OUT_ROWS, self.table.rows - self.problem.n) if self.table else HELD_OUT_ROWS

    @property
    def block_rows(self) -> int:
        return max(_BLOCK_VALUES // (self.problem.features + 1), 4 * self.problem.features)

    @property
    def block_starts(self) -> range:
        return range(0, self.problem.n, self.block_rows)

    @lazy
    def specimen(self) -> Rows:
        """A few rows, for the arrays' shapes and dtypes."""
        return self._drawn(self.draw(0, min(self.problem.n, _SPECIMEN_ROWS)))

    @property
    def nbytes(self) -> int:
        return self.problem.n * sum(array[:1].nbytes for array in self.specimen)

    def draw(self, start: int, count: int) -> Draw:
        return Draw(self.problem, start, count, self.seed, self.table)

    def block(self, start: int) -> Rows:
        if self.held:
            return tuple(array[start : start + self.block_rows] for array in self.held)
        return self._drawn(self.draw(start, min(self.block_rows, self.problem.n - start)))

    def part(self, first: int, count: int) -> Rows:
        """New arrays of whole blocks, from the one that starts at `first`."""
        arrays = tuple(np.empty((count, *array.shape[1:]), array.dtype, self.order) for array in self.specimen)
        self.fill(arrays, first=first)
        return arrays

    def fill(self, arrays: Sequence[Array], convert: Callable[[HostArray], Array] = np.asarray, first: int = 0) -> None:
        """Write the rows from `first` on into arrays of any library."""

        def write(start: int) -> None:
            for array, rows in zip(arrays, self.block(start), strict=True):
                array[start - first : start - first + len(rows)] = convert(rows)

        self._in_parallel(write, range(first, first + len(arrays[0]), self.block_rows))

    def _drawn(self, draw: Draw) -> Rows:
        made = self.rows(draw)
        arrays = tuple(map(np.asarray, made if isinstance(made, tuple | list) else [made]))
        if not arrays or any(array.shape[:1] != (draw.count,) or array.dtype.kind not in "biuf" for array in arrays):
            raise InputError(f"the rows of the task {self.problem.task} are not arrays of numbers, `draw.count` long")
        return tuple(
            array.astype(self.problem.dtype, copy=False) if array.dtype.kind == "f" else array for array in arrays
        )

    def _in_parallel(self, function: Callable[[int], T], starts: range) -> list[T]:
        if len(starts) < 2 or self.threads < 2:
            return [function(start) for start in starts]
        return list(mapped(function, starts, self.threads))
