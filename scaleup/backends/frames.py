"""A task's arguments as one table, for the libraries that want that. The features are called x0, x1 and so on."""

from typing import TYPE_CHECKING

import numpy as np

from scaleup.backends.protocol import Held

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def feature_names(X: Held) -> list[str]:
    return list(X.columns) if hasattr(X, "columns") else [f"x{j}" for j in range(X.shape[1])]


def pandas_table(X: Held, **others: Held) -> "pd.DataFrame":
    """With no copy."""
    import pandas as pd

    features = dict(zip(feature_names(X), X.T, strict=True)) if isinstance(X, np.ndarray) else dict(X.items())
    return pd.DataFrame(features | others, copy=False)


def polars_table(X: Held, **others: Held) -> "pl.LazyFrame":
    import polars as pl

    if hasattr(X, "path"):
        return pl.scan_parquet(X.path).rename({column.name: name for name, column in others.items()})
    features = pl.from_numpy(X, feature_names(X), orient="row") if isinstance(X, np.ndarray) else X
    return features.with_columns(pl.Series(name, column) for name, column in others.items()).lazy()
