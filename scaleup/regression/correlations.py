"""Pearson's correlations, from the same sums as a fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.fitting import Missing, drops, thread_count
from scaleup.regression.solve import sums_of
from scaleup.regression.sources.conversion import numeric_part, selected
from scaleup.regression.sources.held import source_of
from scaleup.regression.sources.source import Data, Source
from scaleup.regression.summary import table_notes
from scaleup_kernels import forks, passes
from scaleup_kernels.block import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Correlation:
    """Index it by names or positions; `np.asarray` gives the matrix. A constant column's entries are NaN."""

    names: list[str]
    matrix: Floats
    n: int
    dropped: int
    left_out: dict[str, str]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.matrix, dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        return self.matrix[tuple(self.names.index(k) if isinstance(k, str) else k for k in keys)]

    def __repr__(self) -> str:
        names = [text.printable(name, 24) for name in self.names]
        cells = [["-" if np.isnan(value) else f"{value:.6f}" for value in row] for row in self.matrix]
        table = text.aligned([["", *names], *([name, *row] for name, row in zip(names, cells, strict=True))])
        return "\n".join([f"Correlations over {self.n:,} rows", *table, *table_notes(self.left_out, self.dropped)])

    def to_dict(self) -> dict[str, Any]:
        return text.jsonable(vars(self))  # type: ignore[no-any-return]

    def plot(self, path: str | Path | None = None) -> "Figure":
        """A heat map."""
        from scaleup.regression.plots import plot_correlation

        return plot_correlation(self.names, self.matrix, path)


def correlation(
    table: Data, columns: Sequence[str] | None = None, missing: Missing = "raise", *, decimal: str | None = None, sheet: str | None = None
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
    for precise in (source.costly, True):
        sums, dropped = sums_of(source, precise)
        cross, mass = sums.centred()[1], sums.mass[1 : sums.size]
        # The fast sums serve unless they are out of range, or centring has cancelled their digits.
        if (
            precise
            or ((mass > passes.SMALLEST**2) & (mass < passes.LARGEST**2) & (mass < 100 * cross.diagonal())).all()
        ):
            break
    if sums.rows < 2:
        raise InputError("too few rows: a correlation needs at least 2")
    spread = np.where(cross.diagonal() > 0, np.sqrt(cross.diagonal().clip(0)), np.nan)
    matrix = (cross / np.outer(spread, spread)).clip(-1, 1)
    np.fill_diagonal(matrix, spread / spread)
    return Correlation(source.schema.names, (matrix + matrix.T) / 2, sums.rows, dropped, source.schema.left_out)
