"""Pearson's correlations, from the same sums as a fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.fitting import Missing, drops, thread_count
from scaleup.regression.solve import accurately
from scaleup.regression.sources.conversion import numeric_part, selected
from scaleup.regression.sources.held import source_of
from scaleup.regression.sources.source import Data, Schema, Source
from scaleup.regression.summary import table_notes
from scaleup_kernels import forks, passes
from scaleup_kernels.block import Floats
from scaleup_kernels.sums import Sums

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Key = str | int | slice


@dataclass(frozen=True, repr=False, eq=False)
class Correlation:
    """Index it by names or positions; `np.asarray` gives the matrix. A constant column's entries are NaN."""

    names: list[str]
    matrix: Floats
    n: int
    dropped: int
    left_out: dict[str, str]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.array(self.matrix, dtype, copy=copy)

    def __getitem__(self, key: _Key | tuple[_Key, _Key]) -> float | Floats:
        keys = key if isinstance(key, tuple) else (key,)
        positions = tuple(self.names.index(k) if isinstance(k, str) else k for k in keys)
        return self.matrix[positions]

    def __repr__(self) -> str:
        names = [text.printable(name, 24) for name in self.names]
        cells = [["-" if np.isnan(value) else f"{value:.6f}" for value in row] for row in self.matrix]
        table = text.aligned([["", *names], *([name, *row] for name, row in zip(names, cells, strict=True))])
        return "\n".join([f"Correlations over {self.n:,} rows", *table, *table_notes(self.left_out, self.dropped)])

    def to_dict(self) -> dict[str, Any]:
        return text.jsonable(vars(self))

    def plot(self, path: str | Path | None = None) -> "Figure":
        """A heat map."""
        with forks.postponed:
            from scaleup.regression.plots import plot_correlation

        return plot_correlation(self.names, self.matrix, path)


def correlation(
    table: Data,
    columns: Sequence[str] | None = None,
    missing: Missing = "raise",
    *,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Correlation:
    """The correlations of a table's numeric columns, or of those named. The table is what `fit` takes, or a path."""
    source: Source
    if isinstance(table, str | os.PathLike):
        with forks.postponed:
            from scaleup.regression.sources.files.selection import file_source

        source = file_source(table, (), columns, drops(missing), thread_count(None), decimal, sheet)
    else:
        names = [] if columns is None else [str(name) for name in columns]
        numeric, others = (selected(table, names, "the table"), []) if names else numeric_part(table)
        source = source_of(numeric, None, drops(missing), thread_count(None))
        source.schema.feature_names = names or source.schema.feature_names
        source.schema.left_out = dict.fromkeys(others, "not numeric")
    return accurately(source, partial(_correlation, source.schema))


def _correlation(schema: Schema, _: passes.Pass, sums: Sums, dropped: int) -> tuple[Correlation, passes.Pass | None]:
    if sums.rows < 2:
        raise InputError("too few rows: a correlation needs at least 2")
    cross = sums.centred()[1]
    squares, mass = cross.diagonal(), sums.mass[1 : sums.size]
    in_range = (mass > passes.SMALLEST**2) & (mass < passes.LARGEST**2)
    survives_centring = mass < 100 * squares
    with np.errstate(all="ignore"):
        spread = np.where(squares > 0, np.sqrt(squares), np.nan)
        matrix = (cross / np.outer(spread, spread)).clip(-1, 1)
        np.fill_diagonal(matrix, spread / spread)
    found = Correlation(schema.names, (matrix + matrix.T) / 2, sums.rows, dropped, schema.left_out)
    return found, None if (in_range & survives_centring).all() else passes.Pass(is_precise=True)
