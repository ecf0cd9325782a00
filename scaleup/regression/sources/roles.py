"""Sort a caller's X into numeric features and categories, and find the weights and keys that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from scaleup import text
from scaleup.errors import InputError
from scaleup.regression.sources.columns import READABLE, Columns
from scaleup.regression.sources.conversion import at, column_at, converted, dtypes_of, lined_up, names_of
from scaleup.regression.sources.extras import Roles, Use
from scaleup.regression.sources.labels import is_categorical, labels_of
from scaleup.regression.sources.source import Data
from scaleup_kernels.block import columns_between
from scaleup_kernels.libraries import library_of


class KeyColumn(NamedTuple):
    use: Use
    name: str
    data: Data
    #: How many numeric features stand before it in X.
    place: int = 0


@dataclass(frozen=True)
class Cast:
    """Whole, or one partition of each."""

    X: Data
    #: The positions of the numeric features in X.
    numeric: Sequence[int]
    y: Data | None
    weights: Data | None
    keys: Sequence[KeyColumn]

    @property
    def weights_name(self) -> str | None:
        return None if self.weights is None else _name_of(self.weights, "weights")

    @property
    def members(self) -> list[Data]:
        return [self.X, self.y, self.weights, *(key.data for key in self.keys)]

    def with_members(self, members: Sequence[Data]) -> "Cast":
        X, y, weights, *keys = members
        return Cast(
            X, self.numeric, y, weights, [k._replace(data=data) for k, data in zip(self.keys, keys, strict=True)]
        )

    def sides(self, where: str = "") -> list[Columns]:
        """In a block's order, provided that their rows line up. `where` starts a message about a part of them."""
        found = [("X", self.X, self._features())]
        found += [
            (role, data, converted(data, role))
            for role, data in (("y", self.y), ("weights", self.weights))
            if data is not None
        ]
        if self.weights is not None and len(found[-1][2].precision) != 1:
            raise InputError("weights must be one column, with a weight for each row")
        found += [(text.listed([key.name]), key.data, _as_columns(key)) for key in self.keys]
        return lined_up(found, where)

    def _features(self) -> Columns:
        X, numeric = self.X, list(self.numeric)
        if not numeric:
            return Columns(len(X), [], [], False, lambda start, stop: [])
        if len(numeric) == _width(X):
            return converted(X, "X")
        names = [column_names(X)[position] for position in numeric]
        if type(X) is not np.ndarray or X.dtype not in READABLE:
            return replace(converted(at(X, numeric), "X"), names=names)
        runs = np.split(numeric, np.flatnonzero(np.diff(numeric) > 1) + 1)
        views = [view for run in runs for view in columns_between([X], run[0], run[-1] + 1)]
        precision = converted(X, "X").precision[: len(numeric)]
        return Columns(len(X), precision, names, False, lambda start, stop: [view[start:stop] for view in views])


def cast_of(X: Data, y: Data | None, roles: Roles[Data]) -> Cast:
    """A column of X that is named for a role is no feature, unless it is named as a category too."""
    X = as_table(X)
    names = column_names(X)
    asked = [roles.categorical] if isinstance(roles.categorical, str | Integral) else list(roles.categorical)
    categories = {_position(name, names, "categorical") for name in asked}
    taken: set[int] = set()

    def column(given: Data, role: str) -> Data:
        if not isinstance(given, str):
            return given
        position = _position(given, names, role)
        taken.add(position)
        return column_at(X, position)

    weights = column(roles.weights, "weights")
    keys = [
        KeyColumn(use, key if isinstance(key, str) else _name_of(key, use), column(key, use))
        for use, key in roles.given_keys()
    ]
    categories |= {position for position, dtype in enumerate(dtypes_of(X)) if is_categorical(dtype)} - taken
    numeric = [position for position in range(len(names)) if position not in categories | taken]
    coded = [
        KeyColumn("category", names[position], column_at(X, position), int(np.searchsorted(numeric, position)))
        for position in sorted(categories)
    ]
    return Cast(X, numeric, y, weights, [*coded, *keys])


def column_names(X: Data) -> list[str]:
    if names := names_of(X):
        return names
    return [_name_of(X, "x0")] if _width(X) == 1 else [f"x{position}" for position in range(_width(X))]


def as_table(rows: Data) -> Data:
    """Numbers beside text stay numbers."""
    if hasattr(rows, "shape") or library_of(rows) != "numpy":
        return rows
    try:
        array = np.asanyarray(rows)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    return np.array(rows, object) if array.dtype.kind in "US" else array


def _width(X: Data) -> int:
    shape: Sequence[int] = getattr(X, "shape", ())
    return int(shape[1]) if len(shape) > 1 else 1


def _position(given: object, names: list[str], role: str) -> int:
    if names.count(str(given)) == 1:
        return names.index(str(given))
    if isinstance(given, Integral) and -len(names) <= int(given) < len(names):
        return int(given) % len(names)
    raise InputError(
        f"{role} names {text.listed([given])}, which is not one column of X: choose from {text.listed(names)}"
    )


def _name_of(column: Data, otherwise: str) -> str:
    name = None if hasattr(column, "chunks") or hasattr(column, "columns") else getattr(column, "name", None)
    return otherwise if name in (None, "") else str(name)


def _as_columns(key: KeyColumn) -> Columns:
    labels = labels_of(key.data, key.name)
    return Columns(len(labels), [0.0], [key.name], True, lambda start, stop: [labels[start:stop]])
