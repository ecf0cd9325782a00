"""Fitted values for new rows, with their intervals."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scaleup import host, text
from scaleup.errors import InputError
from scaleup.regression.absorption import Groups
from scaleup.regression.categories import dense, interleaved
from scaleup.regression.design import Design
from scaleup.regression.inference import Inference
from scaleup.regression.model import Model
from scaleup.regression.sources.columns import Columns, small_copies
from scaleup.regression.sources.conversion import column_at, converted, names_of, selected
from scaleup.regression.sources.extras import Key
from scaleup.regression.sources.labels import labels_of
from scaleup.regression.sources.roles import Cast, as_table, column_names
from scaleup.regression.sources.source import Data, Schema
from scaleup_kernels.block import Array, Block, Floats, HostArray, Integers, as_matrix, slices, to_host
from scaleup_kernels.libraries import library_of

#: What is converted at a time; and what is multiplied, for the result to be in cache when the intercept is added.
_VALUES_AT_A_TIME, _VALUES_IN_PLACE = 1 << 18, 1 << 21


class Prediction(NamedTuple):
    mean: Floats
    lower: Floats
    upper: Floats


def predict(
    model: Model, get_inference: Callable[[], Inference], X: Data, interval: str | None, level: float, absorb: Data
) -> Floats | Prediction:
    if interval not in (None, "confidence", "prediction"):
        raise InputError(f"interval is {interval!r}: choose 'confidence' or 'prediction'")
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}: give a probability, such as 0.95")
    if library_of(X) == "dask":
        raise InputError("X is a Dask collection: predict each part, with map_blocks or map_partitions")
    design, table = model.design, model.coefficients()
    if absorb is not None and not design.groups:
        raise InputError("absorb is given, but the fit has no absorbed key: leave it out")
    if design.groups and interval:
        raise InputError("a fit with absorb has no intervals for its predictions: name the key in categorical instead")
    if interval == "prediction" and (design.extras.is_weighted or model.robust):
        raise InputError("with weights or robust errors a new row's variance is unknown: ask for 'confidence'")
    codes = _absorbed_codes(X, absorb, design, design.groups) if design.groups else None
    given = _with_dummies(X, design) if design.categories else _arranged(X, model.schema)
    if codes is not None and len(codes) != given.rows:
        raise InputError(f"X has {given.rows:,} rows and absorb has {len(codes):,}: they must match")
    if interval is None:
        return model.arrays(fitted(model, given, codes).T).T
    inference = get_inference()
    if np.isnan(inference.sigma).any():
        raise InputError("intervals are not valid for a fit with a penalty, an active bound or no residual freedom")
    results = [np.empty((len(table), given.rows)) for _ in Prediction._fields]
    for span, block in _blocks(given):
        out = [values[:, span] for values in results]
        inference.bands(block, level, interval == "prediction", host.default_threads(), out)
    return Prediction(*(model.arrays(values).T for values in results))


def fitted(model: Model, given: Columns, absorbed: HostArray | None) -> Floats:
    """From the model's features, and the codes of any absorbed key."""
    table = model.coefficients()
    if not model.design.groups or absorbed is None:
        return fitted_values(given, table[:, 1:], table[:, 0])
    return fitted_values(given, table[:, 1:], 0.0) + by_code(model.design.groups.effects(table[:, 1:]).T, absorbed)


def fitted_by_group(given: Columns, tables: Floats, codes: HostArray) -> Floats:
    """`tables` has each group's coefficients, as a model's."""
    values = np.empty((given.rows, tables.shape[1]))
    for span, block in _blocks(given):
        for start, piece in slices(block, _VALUES_AT_A_TIME):
            rows = np.column_stack([np.ones(len(piece[0])), *piece])
            own = slice(span.start + start, span.start + start + len(rows))
            values[own] = np.einsum("ij,ikj->ik", rows, by_code(tables, codes[own]))
    return values


def by_code(values: Floats, codes: HostArray) -> Floats:
    """The row for each code, or NaNs for a missing one."""
    is_missing = np.isnan(codes)
    found = values[np.where(is_missing, 0, codes).astype(np.intp)]
    found[is_missing] = np.nan
    return found


def dense_columns(numeric: Columns, codes: Sequence[HostArray], design: Design) -> Columns:
    """Dummies are made for a few rows at a time."""

    def take(start: int, stop: int) -> list[Array]:
        return list(dense(numeric.take(start, stop), [own[start:stop] for own in codes], design.categories))

    precision = design.schema.precision
    cuts = [*numeric.cuts, *small_copies(numeric.rows, len(precision))]
    return Columns(numeric.rows, precision, None, False, take, cuts)


def fitted_values(given: Columns, coef: Floats, intercept: float | Floats) -> Floats:
    """`coef` has a row for each response, and the result a column. A row with a missing value gets NaN."""
    values = np.empty((given.rows, len(coef)))
    for span, block in _blocks(given):
        is_ready = len(block) == 1 and block[0].dtype == np.float64
        for start, piece in slices(block, _VALUES_IN_PLACE if is_ready else _VALUES_AT_A_TIME):
            rows = as_matrix(piece[0]) if is_ready else np.vstack([part.T for part in piece], dtype=np.float64).T
            out = values[span][start : start + len(rows)]
            np.matmul(rows, coef.T, out=out)
            out += intercept
    return values


def _blocks(given: Columns) -> Iterator[tuple[slice, Block]]:
    """In host memory: whole if they lie there as they are, and otherwise in small copies."""
    cuts = {0, given.rows, *given.cuts}
    if not isinstance(given.take(0, 0)[0], np.ndarray):
        cuts.update(small_copies(given.rows, len(given.precision)))
    for start, stop in pairwise(sorted(cuts)):
        yield slice(start, stop), [to_host(array) for array in given.take(start, stop)]


def _known_codes(data: Data, key: Key, used: Integers) -> HostArray:
    labels = labels_of(data, key.name)
    codes = key.levels.codes(labels)
    is_unknown = ~np.isin(codes, used)
    if is_unknown.any() and not isinstance(labels, np.ndarray):
        is_unknown &= labels.is_valid().to_numpy()
    if is_unknown.any():
        row = int(is_unknown.argmax())
        where = f"column {text.listed([key.name])}, row {row}"
        raise InputError(f"{where} has the level {text.listed([labels[row]])}, which the fit has not seen")
    return codes


def _absorbed_codes(X: Data, absorb: Data, design: Design, groups: Groups) -> HostArray:
    key = design.extras.keys[design.extras.index("absorb") or 0]
    if absorb is None and key.name not in (names_of(X) or []):
        raise InputError(f"the fit absorbs {text.listed([key.name])}: give each row's key in absorb=")
    if absorb is None or isinstance(absorb, str):
        absorb = column_at(selected(X, [absorb or key.name], "X"), 0)
    return _known_codes(absorb, key, np.flatnonzero(groups.is_used))


def _with_dummies(X: Data, design: Design) -> Columns:
    categories = design.categories
    names = interleaved(design.stored.x_names, [[category.key.name] for category in categories], categories)
    positions = [category.key.place + index for index, category in enumerate(categories)]
    X = selected(X, names, "X") if names_of(X) else as_table(X)
    if len(column_names(X)) != len(names):
        raise InputError(f"X has {len(column_names(X))} columns, and the fit has {len(names)}: {text.listed(names)}")
    (numeric,) = Cast(
        X, [position for position in range(len(names)) if position not in positions], None, None, []
    ).sides()
    codes = [_known_codes(column_at(X, place), c.key, c.used) for place, c in zip(positions, categories, strict=True)]
    return dense_columns(numeric, codes, design)


def _arranged(X: Data, schema: Schema) -> Columns:
    """Named columns in the fit's order; a number, or one value for each of several features, as a row."""
    library = library_of(X)
    if library == "pandas" and X.ndim == 1 and schema.features > 1:
        X = X.to_frame().T
    elif np.isscalar(X) or getattr(X, "ndim", 1) == 0:
        X = np.atleast_1d(X) if library == "numpy" else X[None]
    if schema.feature_names and names_of(X):
        X = selected(X, schema.feature_names, "X")
    given = converted(X, "X")
    if given.one_dimensional and schema.features > 1:
        (row,) = given.take(0, given.rows)
        given = converted(row[None], "X")
    if len(given.precision) != schema.features:
        raise InputError(f"X has {len(given.precision)} columns, and the fit has {schema.features} features")
    return given
