"""Notice a spreadsheet's row of totals at the foot of a table, which would pull a fit far off."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.files.notation import strings
from scaleup_kernels.block import Flags, Floats

_TOTAL = re.compile(r"(grand |sub-?)?totale?s?|sum|summe|gesamt", re.IGNORECASE)
#: These are ordinary categories too, so their numbers have to agree.
_SUMMARY = re.compile(r"average|avg|mean|all|overall", re.IGNORECASE)
#: The rows that may be totals, and those in which a word is sought again to see whether it is a category.
_FOOT_ROWS, _RECENT_ROWS = 4, 1000


class TotalsWatch:
    def __init__(self) -> None:
        self._rows = 0
        self._sums: Floats | float = 0.0
        self._recent: list[tuple[pa.Table, Sequence[Floats]]] = []

    def add(self, labels: pa.Table, numbers: Sequence[Floats]) -> None:
        """The next rows: their cells in the columns that are not used, and the numbers of those that are."""
        if labels.num_columns and len(labels):
            self._rows += len(labels)
            self._sums += np.array([np.nansum(column) for column in numbers])
            self._recent = [*self._recent[-1:], (labels, numbers)]

    def check(self, label: str) -> None:
        if not self._recent:
            return
        labels = pa.concat_tables(table for table, _ in self._recent)
        foot = np.vstack([np.column_stack([c[-_FOOT_ROWS:] for c in numbers]) for _, numbers in self._recent])
        for column in labels.columns:
            for back, cell in enumerate(reversed(strings(column[-_FOOT_ROWS:])), 1):
                word = cell.strip('":. ')
                if _TOTAL.fullmatch(word) or _SUMMARY.fullmatch(word):
                    agrees = self._agrees(foot[-back:])
                    is_category = strings(column[-_RECENT_ROWS:]).count(cell) > 1
                    if agrees.all() or (not is_category and (agrees.any() or _TOTAL.fullmatch(word))):
                        which = "its last row" if back == 1 else "a row at its foot"
                        raise InputError(
                            f"{label}: {which} is labelled {text.listed([word])}, so it is not data: remove it"
                        )

    def _agrees(self, from_there_on: Floats) -> Flags:
        """For each column, whether the first of these rows has the sum or the mean of those above it."""
        with np.errstate(all="ignore"):
            sums = self._sums - np.nansum(from_there_on, 0)
            means = sums / (self._rows - len(from_there_on))
            return np.asarray(np.isclose(from_there_on[0], [sums, means], rtol=0.01, atol=0).any(0))
