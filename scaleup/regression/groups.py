"""A separate fit for each group of rows, all from one pass."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from scaleup import text
from scaleup.errors import InputError, RankWarning
from scaleup.lazy import lazy
from scaleup.regression import modelling, ridge
from scaleup.regression.batch import solve_each
from scaleup.regression.design import Design, OverPieces, counted_rows, require_ordinary
from scaleup.regression.request import Request
from scaleup.regression.result import Fit
from scaleup.regression.solve import precision_for
from scaleup.regression.sources.extras import Extras, Parts
from scaleup.regression.sources.source import Measure, Numbered, Schema, Source, Tally
from scaleup.regression.summary import table_notes
from scaleup.regression.tabulation import coefficient_table
from scaleup_kernels.block import BadValueError, Block, Floats, HostArray, Integers, Result
from scaleup_kernels.cpu.keyed import KeyedSums
from scaleup_kernels.passes import LARGEST, Pass
from scaleup_kernels.sums import Sums

if TYPE_CHECKING:
    import polars as pl

_SHOWN_GROUPS = 20


class _Summed(NamedTuple):
    keyed: KeyedSums
    log_weights: Floats

    def merged(self, later: "_Summed") -> "_Summed":
        return _Summed(self.keyed.merged(later.keyed), self.log_weights + later.log_weights)


def _summed(design: Design, parts: Parts, threads: int) -> _Summed:
    keyed = design.keyed(parts, -1, True, threads)
    log_weights = np.zeros(len(keyed.counts))
    for weights in parts.weights:
        if not 0 <= weights.min() <= float(weights.max()) < LARGEST:
            raise BadValueError
        _, (weights,), (codes,) = counted_rows(Parts([], [weights], parts.codes[-1:]))
        log_weights += np.bincount(
            codes.astype(np.intp, copy=False), np.log(weights.ravel(), dtype=np.float64), len(log_weights)
        )
    return _Summed(keyed, log_weights)


def _of_a_block(design: Design, block: Block, threads: int) -> _Summed | None:
    if design.categories:
        return OverPieces(design, partial(_summed, design))(block, threads)
    return _summed(design, design.extras.parts(block), threads)


class GroupFits:
    """Arrays have a first axis for the groups, in the order of `keys`, and then the shapes of a single fit's.

    `fits[key]` is that group's whole `Fit`.
    """

    keys: HostArray
    coef: Floats
    intercept: Floats
    #: The rows that each group had.
    n: Integers

    def __init__(self, source: Source, request: Request) -> None:
        self._source: Source | None = source
        self._request, self.design = request, Design.of(source)
        design, schema = self.design, self.design.schema
        self._schema, self._levels = schema, design.extras.keys[-1].levels
        total = source.reduce(partial(_of_a_block, design), on_host=True)
        if total.value is None:
            raise InputError(
                "too few rows: " + ("every row has a missing value" if total.dropped else "there are none")
            )
        self._sums, self.dropped = total.value, total.dropped
        require_ordinary(self._sums.keyed)

        (penalty,), self._unknowns = request.penalties, schema.features + request.intercept
        self._fewest_rows = 1 if penalty else self._unknowns
        stored = [ridge.PRECISION] * schema.features if penalty else schema.precision
        precision = precision_for(request.intercept, schema.responses, *stored)
        solved = solve_each(self._sums.keyed, precision, schema.responses, penalty, self._fewest_rows, source.threads)
        self.keys, self.n = self._levels.values, self._sums.keyed.counts.astype(np.int64)
        self._table, self._rank = solved.answers[:, :, :-1], solved.rank
        self._freedom = np.where((self.n > solved.rank) & (not penalty), self.n - solved.rank, np.nan)
        variances = solved.answers[:, :, -1] / self._freedom[:, None]
        self._stderr = np.sqrt(variances[:, :, None] * solved.factors[:, None])
        for code in np.flatnonzero(solved.needs_care(self._unknowns)):
            fit = self._fit_of(int(code))
            self._table[code, :, 0], self._table[code, :, 1:] = fit.intercept, fit.coef
            self._stderr[code, :, 0], self._stderr[code, :, 1:] = fit.intercept_stderr, fit.stderr
            self._rank[code], self._freedom[code] = fit.rank, (fit.n - fit.rank) or np.nan
        self.coef, self.intercept = self._shaped(self._table[:, :, 1:]), self._shaped(self._table[:, :, 0])
        if deficient := self.keys[self._rank < self._unknowns].tolist():
            message = f"linearly dependent or constant columns in the groups {text.listed(deficient, 5)}"
            warnings.warn(f"{message}. Their minimum-norm fits are given", RankWarning, stacklevel=3)

    @property
    def stderr(self) -> Floats:
        return self._shaped(self._stderr[:, :, 1:])

    @property
    def intercept_stderr(self) -> Floats:
        return self._shaped(self._stderr[:, :, 0])

    @property
    def features(self) -> list[str]:
        return self._schema.x_names

    @property
    def responses(self) -> list[str]:
        return self._schema.y_names

    @lazy
    def reasons(self) -> dict[object, str]:
        """For each group that has no fit, why."""
        codes = np.flatnonzero(self.n < self._fewest_rows)
        return dict(zip(self.keys[codes].tolist(), map(self._reason, self.n[codes].tolist()), strict=True))

    def coefficients(self) -> Floats:
        """Shape (groups, responses, terms), the intercept first."""
        return self._table

    def table(self) -> "pl.DataFrame":
        """A polars frame with a row for each group and coefficient: key, n, reason, and then as `Fit.table`."""
        counts, places = np.unique(self.n, return_inverse=True)
        reasons = np.array([self._reason(count) for count in counts.tolist()], object)[places]
        of_each = {"key": self.keys, "n": self.n, "reason": reasons}
        return coefficient_table(
            self._schema, self._request.intercept, self._table, self._stderr, self._freedom, of_each
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None where a number is undefined."""
        names = ["coef", "intercept", "stderr", "intercept_stderr", "n", "features", "responses", "dropped"]
        values = {"keys": self.keys if self.keys.dtype.kind in "iufb" else list(map(str, self.keys))}
        values |= {name: getattr(self, name) for name in names}
        reasons = [self._reason(count) or None for count in self.n.tolist()]
        return text.jsonable(values | {"reasons": reasons, "left_out": self._schema.left_out})

    def summary(self, most: int | None = None) -> str:
        """The coefficients of the first `most` groups, or of all, with their standard errors in brackets."""
        first, schema = 0 if self._request.intercept else 1, self._schema
        terms = [text.printable(name, 24) for name in ["intercept", *schema.x_names][first:]]
        lines, by = [], text.printable(self.design.extras.keys[-1].name, 40)
        for response, name in enumerate(schema.y_names):
            rows = [[by, "rows", *terms]]
            for code, key in enumerate(self.keys[:most]):
                pairs = zip(self._table[code, response, first:], self._stderr[code, response, first:], strict=True)
                rows.append([text.printable(str(key), 40), f"{self.n[code]:,}", *(_entry(*pair) for pair in pairs)])
            lines += [f"{text.printable(name, 60)} in {text.counted(len(self), 'group')}", "", *text.aligned(rows), ""]
        if most is not None and len(self) > most:
            lines.append(f"The first {most} groups are shown.")
        if self.reasons:
            lines.append(f"Too few rows for a fit: {text.listed(self.reasons)}.")
        return "\n".join([*lines, *table_notes(schema.left_out, self.dropped)]).rstrip()

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[object]:
        return iter(self._codes)

    def __contains__(self, key: object) -> bool:
        return key in self._codes

    def __getitem__(self, key: object) -> Fit:
        """Raises `ValueError` for a group that is too small."""
        return self._fit_of(self._codes[key])

    def __repr__(self) -> str:
        return self.summary(_SHOWN_GROUPS)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_source": None}

    @lazy
    def _codes(self) -> dict[object, int]:
        keys = self.keys if self.keys.dtype.kind in "mM" else self.keys.tolist()
        return {key: code for code, key in enumerate(keys)}

    def _reason(self, rows: int) -> str:
        return "" if rows >= self._fewest_rows else f"too few rows: {rows} cannot fix {self._unknowns} coefficients"

    def _shaped(self, values: Floats) -> Floats:
        return np.ascontiguousarray(values[:, 0] if self._schema.single else values)

    def _fit_of(self, code: int) -> Fit:
        if reason := self._reason(int(self.n[code])):
            raise InputError(f"the group {text.listed([self.keys[code]])} has {reason}")
        sums = replace(self._sums.keyed.of_key(code), log_weight=float(self._sums.log_weights[code]))
        schema = replace(self._schema, extras=Extras(self.design.extras.weights))
        group = _OneGroup(schema, sums, self._source, code)
        model = modelling.modelled(group, self._request)
        model.design = replace(self.design, stored=replace(self.design.stored, extras=self._without_by))
        return Fit(model, group if self._source else None)

    @property
    def _without_by(self) -> Extras:
        return replace(self.design.extras, keys=self.design.extras.keys[:-1])


def _entry(coefficient: float, stderr: float) -> str:
    if np.isnan(coefficient):
        return "-"
    return f"{coefficient:.6g}" if np.isnan(stderr) else f"{coefficient:.6g} ({stderr:.3g})"


@dataclass
class _OneGroup:
    """A source whose sums are known. Any other measure reads the group's rows, without their last key."""

    schema: Schema
    sums: Sums
    whole: Source | None
    code: int
    costly: bool = False
    drop: bool = False
    threads: int = 1

    def reduce(self, measure: Measure[Result], on_host: bool = False) -> Tally[Result]:
        if isinstance(measure, Pass) or self.whole is None:
            return Tally(cast(Result, self.sums))
        return Tally(self.whole.reduce(partial(_of_one_key, measure, self.code), on_host).value)

    def reduce_numbered(self, make: Numbered[Result]) -> Tally[Result]:
        return self.reduce(make(0, self.sums.rows))

    def preview(self) -> None:
        """There is no pass to spare."""


def _of_one_key(measure: Measure[Result], code: int, block: Block, threads: int) -> Result | None:
    rows = np.flatnonzero(block[-1] == code)
    return measure([array[rows] for array in block[:-1]], threads) if len(rows) else None
