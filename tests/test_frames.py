import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose
from oracles import noisy, same_fit
from sklearn import linear_model, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator

import scaleup

X, Y = noisy(60_000, 3)
X[:, 1] = np.round(X[:, 1] * 9)
COLUMNS = {"a": X[:, 0].copy(), "b": X[:, 1].astype("int32"), "c": X[:, 2].copy()}
FRAMES = {
    "one block": lambda: pd.DataFrame(X, columns=list("abc"), copy=False),
    "mixed": lambda: pd.DataFrame(COLUMNS),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "chunked": lambda: pl.concat(
        [pl.DataFrame(COLUMNS)[a:b] for a, b in [(0, 5), (5, 30_000), (30_000, 60_000)]], rechunk=False
    ),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_fits_like_its_array_and_keeps_its_names(kind):
    fit = scaleup.fit(FRAMES[kind](), pl.Series("target", Y))
    same_fit(fit, scaleup.fit(X, Y))
    assert (fit.features, fit.responses) == (["a", "b", "c"], ["target"])


@pytest.mark.parametrize("kind", ["one block", "mixed"])
def test_a_frame_is_not_copied(kind):
    frame = FRAMES[kind]()
    for fit in (scaleup.fit, scaleup.LinearRegression().fit):
        fit(frame, Y)
        tracemalloc.start()
        fit(frame, Y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < Y.nbytes / 2


def test_nulls_text_and_indexes():
    with pytest.raises(ValueError, match="column 'a', row 1 is missing"):
        scaleup.fit(pl.DataFrame({"a": [1, None, 3]}), [1, 2, 3])
    assert scaleup.fit(pd.Series([1, None, 3, 4], dtype="Int64"), [1, 2, 3, 5], missing="drop").n == 3
    for library in (pd, pl):
        with pytest.raises(ValueError, match="'name' is not numeric"):
            scaleup.fit(library.DataFrame({"a": [1, 2, 3], "name": list("xyz")}), [1, 2, 3])
    with pytest.raises(ValueError, match="different indexes"):
        scaleup.fit(pd.DataFrame({"a": [1, 2, 4]}), pd.Series([1, 2, 3], index=[2, 1, 0]))


def test_cpu_tensors():
    same_fit(scaleup.fit(torch.tensor(X, requires_grad=True), torch.tensor(Y)), scaleup.fit(X, Y))


@pytest.mark.parametrize(("order", "mode"), [("C", "r"), ("F", "r+"), ("C", "c")])
def test_memory_maps(tmp_path, monkeypatch, order, mode):
    monkeypatch.setattr("scaleup.regression.sources.mapped._WINDOW_VALUES", 40_000)
    table = np.array(np.column_stack([X, Y]), order=order)
    np.save(tmp_path / "table.npy", table)
    mapped = np.load(tmp_path / "table.npy", mmap_mode=mode)
    if mode != "r":
        mapped[17, 0] = table[17, 0] = 50
    same_fit(scaleup.fit(mapped[:, :3], mapped[:, 3]), scaleup.fit(table[:, :3], table[:, 3]))
    assert np.array_equal(mapped, table)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("positive", [False, True])
def test_the_estimator_passes_scikit_learns_checks(positive):
    check_estimator(scaleup.LinearRegression(positive=positive))


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
def test_the_estimator_in_a_pipeline(options):
    target = Y - 3 * X[:, 0]
    ours, theirs = (
        pipeline.make_pipeline(preprocessing.StandardScaler(), kind(**options)).fit(X, target)
        for kind in (scaleup.LinearRegression, linear_model.LinearRegression)
    )
    assert_allclose(ours.predict(X[:50]), theirs.predict(X[:50]), rtol=1e-9, atol=1e-11)
