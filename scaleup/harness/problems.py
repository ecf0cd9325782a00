"""The data of a cell. It comes in blocks, each the same wherever and whenever it is made."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Rows = tuple[NDArray[Any], NDArray[Any]]

HELD_OUT_ROWS = 20_000
_SEED, _BLOCK_VALUES = 2027, 1 << 18
_SPREAD = 12**-0.5  # of a uniform number in [0, 1)


@dataclass(frozen=True)
class StoredTable:
    """A user's table in an open file that workers inherit: float64 rows in random order, y last."""

    descriptor: int
    rows: int


@dataclass(frozen=True)
class Problem:
    """Features uniform in [0, 1), or mixed to have a given condition number; y is a planted line plus uniform noise."""

    n: int
    features: int
    dtype: str = "float64"
    condition: float | None = None
    table: StoredTable | None = None
    seed: int = _SEED

    @property
    def block_rows(self) -> int:
        return max(_BLOCK_VALUES // (self.features + 1), 4 * self.features)

    @property
    def block_starts(self) -> range:
        return range(0, self.n, self.block_rows)

    def block(self, start: int) -> Rows:
        count = min(self.block_rows, self.n - start)
        if self.table:
            return self._stored(start, count)
        coef, mixing = _planted(self.features, self.condition)
        x_stream, noise_stream = (np.random.Generator(np.random.SFC64([self.seed, start, side])) for side in (0, 1))
        X = x_stream.random((count, self.features))
        if self.condition is not None:
            # One feature is ill-conditioned only beside the column of ones, through its offset.
            offset = _SPREAD * (self.condition - 1 / self.condition) / 2
            X = X + (offset - 0.5) if self.features == 1 else np.einsum("ij,jk->ik", X - 0.5, mixing)
        # einsum, unlike BLAS, rounds the same way on any number of threads.
        y = np.einsum("ij,j->i", X, coef)
        y += (noise_stream.random(count) - 0.5) * np.sqrt(self.features / 4) + 3
        return X.astype(self.dtype, copy=False), y.astype(self.dtype, copy=False)

    def fill(self, X: Any, y: Any, threads: int, convert: Callable[[Any], Any] = np.asarray, first: int = 0) -> None:
        """Write the rows from `first` on into arrays of any library."""

        def write(start: int) -> None:
            rows = slice(start - first, start - first + self.block_rows)
            X[rows], y[rows] = map(convert, self.block(start))

        in_parallel(write, range(first, first + len(y), self.block_rows), threads)

    def arrays(self, threads: int, first: int = 0, count: int | None = None) -> Rows:
        count = self.n if count is None else count
        X, y = np.empty((count, self.features), self.dtype), np.empty(count, self.dtype)
        self.fill(X, y, threads, first=first)
        return X, y

    def held_out(self) -> Rows:
        """Rows from the same source that the fit has not seen."""
        if self.table:
            return self._stored(self.n, min(HELD_OUT_ROWS, self.table.rows - self.n))
        return replace(self, n=HELD_OUT_ROWS, seed=self.seed + 1).arrays(1)

    def _stored(self, start: int, count: int) -> Rows:
        assert self.table
        width = 8 * (self.features + 1)
        rows = np.frombuffer(os.pread(self.table.descriptor, count * width, start * width))
        rows = rows.reshape(count, self.features + 1)
        return rows[:, :-1].astype(self.dtype), rows[:, -1].astype(self.dtype)


def in_parallel(function: Callable[[int], T], items: Sequence[int], threads: int) -> list[T]:
    if len(items) < 2 or threads < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


@cache
def _planted(features: int, condition: float | None) -> tuple[Any, Any]:
    """The slopes; and singular values from 1 down to 1 / condition, spread over the columns by a cosine transform."""
    index = np.arange(features)
    coef = (1 + index * 0.618034 % 1) * (-1.0) ** index
    if condition is None:
        return coef, None
    rotation = np.cos(np.pi * np.outer(index, index + 0.5) / features)
    rotation[0] /= np.sqrt(2)
    mixing = np.geomspace(1, 1 / condition, features)[:, None] * rotation
    return coef, mixing / np.linalg.norm(mixing, axis=0)
