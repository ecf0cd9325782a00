"""Coefficients and their tests as a polars frame."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from scaleup.regression.inference import tests
from scaleup.regression.sources.source import Schema
from scaleup_kernels import forks
from scaleup_kernels.block import Floats, HostArray

if TYPE_CHECKING:
    import polars as pl


def coefficient_table(
    schema: Schema,
    has_intercept: bool,
    coefficients: Floats,
    stderr: Floats,
    freedom: Floats,
    of_each_fit: Mapping[str, HostArray],
) -> "pl.DataFrame":
    """The arrays are (fits, responses, terms), and `freedom` is by fit. What is undefined is null."""
    with forks.postponed:
        import polars as pl

    first = 0 if has_intercept else 1
    coefficients, stderr = coefficients[..., first:], stderr[..., first:]
    t, p, interval = tests(coefficients, stderr, freedom[:, None, None])
    fit, response, term = (index.ravel() for index in np.indices(coefficients.shape))
    columns = [
        pl.Series(name, values.tolist() if values.dtype == object else values)[fit]
        for name, values in of_each_fit.items()
    ]
    if not schema.single:
        columns.append(pl.Series("response", schema.y_names)[response])
    columns.append(pl.Series("term", ["intercept", *schema.x_names][first:])[term])
    numbers = {
        "coef": coefficients,
        "stderr": stderr,
        "t": t,
        "p": p,
        "lower": interval[..., 0],
        "upper": interval[..., 1],
    }
    return pl.DataFrame(
        columns + [pl.Series(name, values.ravel(), nan_to_null=True) for name, values in numbers.items()]
    )
