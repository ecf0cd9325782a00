"""Whatever holds the numbers, `fit`, `predict`, `correlation` and the estimator read the same ones."""

from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import PLANE, is_the_plane

import scaleup

FRAME = pd.DataFrame(PLANE)
X, Y = FRAME[["a", "b"]], FRAME.y
DECIMALS = pa.array([Decimal(a) for a in PLANE["a"]], pa.decimal128(9, 2))
TABLES = {
    "Arrow decimals in pandas": X.assign(a=pd.arrays.ArrowExtensionArray(DECIMALS)),
    "Python decimals in pandas": X.assign(a=DECIMALS.to_pylist()),
    "Python booleans in pandas": X.assign(b=X.b.astype(bool).astype(object)),
    "decimals in polars": pl.DataFrame({"a": DECIMALS, "b": X.b.to_numpy(bool)}),
    "an Arrow table": pa.table({"a": DECIMALS, "b": pa.chunked_array([[False] * 4, [], [True] * 4], pa.bool_())}),
    "an Arrow batch": pa.RecordBatch.from_pandas(X),
    "patsy": patsy.dmatrix("a + b - 1", FRAME),
    "formulaic frames": formulaic.model_matrix("a + b - 1", FRAME),
    "formulaic arrays": formulaic.model_matrix("a + b - 1", FRAME, output="numpy"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_entry_reads_the_same_table(kind):
    table = TABLES[kind]
    assert is_the_plane(scaleup.fit(table, Y))
    swapped = scaleup.fit(X[["b", "a"]], Y)
    assert_allclose(swapped.predict(table), 1 + 2 * X.a + 3 * X.b)
    assert_allclose(scaleup.LinearRegression().fit(table, Y).predict(table), 1 + 2 * X.a + 3 * X.b)
    assert scaleup.correlation(table)["a", "b"] == 0 and scaleup.correlation(table, ["b", "a"]).names == ["b", "a"]


def test_a_masked_value_is_missing_everywhere():
    rows = np.ma.masked_equal([[-999.0, 0], [2, 1]], -999)
    fit, estimator = scaleup.fit(X.values, Y), scaleup.LinearRegression().fit(X.values, Y)
    for found in (fit.predict(rows), fit.predict(list(rows)), estimator.predict(rows)):
        assert_allclose(found, [np.nan, 8])
    assert np.isnan(fit.predict(rows[0])).all()
    masked_y = np.ma.masked_equal(Y.values, 6)
    for refuses in (scaleup.fit, estimator.fit):
        with pytest.raises(ValueError, match="column 'y', row 2 is missing"):
            refuses(X.values.tolist(), masked_y)
    assert scaleup.correlation(np.ma.column_stack([X.a, masked_y]), missing="drop").dropped == 1


@pytest.mark.parametrize("copies", [1, 101, 2000])
@pytest.mark.parametrize("order", "CF")
def test_true_is_any_byte_but_zero(copies, order):
    flags = np.tile(np.column_stack([X.b * 255, (X.a > 2) * 2]), (copies, 1)).astype(np.uint8, order=order).view(bool)
    y = np.tile(Y, copies)
    assert_allclose(scaleup.fit(flags[:, 0], y).coef, [3])
    assert_array_equal(scaleup.fit(flags, y).coef, scaleup.fit(flags != 0, y).coef)


@pytest.mark.parametrize(
    "hold",
    [
        lambda frame: frame.astype("float32[pyarrow]"),
        lambda frame: frame.astype("Float32"),
        lambda frame: frame.astype(pd.SparseDtype("float32")),
        lambda frame: frame.to_numpy(">f4"),
        lambda frame: frame.astype("halffloat[pyarrow]"),
        lambda frame: pa.table(frame.astype({"c": float})),
    ],
)
def test_short_floats_keep_their_precision(hold):
    celsius = np.arange(1, 101) / 7
    frame = pd.DataFrame({"c": celsius, "f": 1.8 * celsius + 32}, dtype="float32")
    with pytest.warns(scaleup.RankWarning):
        assert scaleup.fit(hold(frame), np.sin(celsius)).rank == 2


def test_the_estimator_refuses_rows_that_do_not_line_up():
    with pytest.raises(ValueError, match="different indexes"):
        scaleup.LinearRegression().fit(X, Y[::-1])
    split = Y.set_axis([9, 4, 12, 0, 7, 3, 20, 5])  # beside a transformer's output, which has a fresh index
    assert_allclose(scaleup.LinearRegression().fit(X, split).coef_, [2, 3])


def test_predict_refuses_a_name_that_stands_twice():
    with pytest.raises(ValueError, match="'a' twice"):
        scaleup.fit(X, Y).predict(pd.concat([X, X.a], axis=1))
