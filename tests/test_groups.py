"""A fit for each group; and keys and weights from files and Dask."""

import csv
import json
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import noisy, same_fit
from test_models import survey

import scaleup
from scaleup_kernels.cpu import keyed


@given(
    n=st.integers(1, 3000),
    p=st.integers(1, 18),
    groups=st.integers(1, 60),
    options=st.fixed_dictionaries({"intercept": st.booleans(), "ridge": st.sampled_from([None, 0.5])}),
    is_weighted=st.booleans(),
    responses=st.integers(1, 2),
)
def test_each_group_is_a_fit_of_its_own(n, p, groups, options, is_weighted, responses):
    rng = np.random.default_rng(n)
    X, y = noisy(n, p)
    Y = np.c_[y, np.cos(y)] if responses == 2 else y
    key = (rng.random(n) ** 3 * groups).astype(int) * 7 - 3
    weights = rng.integers(4, size=n) * 1.0 if is_weighted else None
    fits = scaleup.fit_groups(X, Y, key, weights=weights, **options)
    assert fits.keys.tolist() == np.unique(key).tolist()
    for code, name in enumerate(fits):
        rows = (key == name) & (True if weights is None else weights > 0)
        assert fits.n[code] == rows.sum()
        if rows.sum() < (1 if options["ridge"] else p + options["intercept"]):
            assert np.isnan(fits.coef[code]).all() and "too few rows" in fits.reasons[name]
            continue
        alone = scaleup.fit(X[rows], Y[rows], weights=None if weights is None else weights[rows], **options)
        for field in ("coef", "intercept", "stderr", "intercept_stderr"):
            assert_allclose(getattr(fits, field)[code], getattr(alone, field), rtol=1e-9, atol=1e-12, err_msg=field)


@pytest.mark.parametrize("most_in_tables", [0, 1 << 30])
def test_threads_share_out_rows_or_keys_in_many_windows(monkeypatch, most_in_tables):
    monkeypatch.setattr(keyed, "MOST_IN_TABLES", most_in_tables)
    rng = np.random.default_rng(0)
    X, key = rng.integers(-99, 99, (100_003, 2)).astype("float32", order="F"), rng.integers(301, size=100_003)
    fits = scaleup.fit_groups(X, key * X[:, 0] - X[:, 1] + key, key.astype("int16"), threads=3)
    assert_allclose(fits.coef, np.c_[np.arange(301), -np.ones(301)], atol=1e-13)
    assert fits.n.tolist() == np.bincount(key).tolist()
    absorbed = scaleup.fit(X, 2 * X[:, 0] - X[:, 1] + key, absorb=key, threads=3)
    assert_allclose([*absorbed.coef, *absorbed.effects.values()], [2, -1, *range(301)], atol=1e-13)


def test_a_groups_whole_fit_and_dependent_columns():
    table = survey().assign(flag=lambda t: np.where(t.region == "east", 1.0, t.x2 > 0))
    table.loc[table.region == "west", "x1"] = 2 * table.x0
    columns, options = ["x0", "x1", "flag", "year"], {"categorical": ["year"]}
    with pytest.warns(scaleup.RankWarning, match="groups 'east', 'west'"):
        fits = scaleup.fit_groups(table[[*columns, "region"]], table.y, "region", weights=table.w, **options)
    for code, region in enumerate(fits.keys):
        rows = table[table.region == region]
        with warnings.catch_warnings(action="ignore"):
            alone = scaleup.fit(rows[columns], rows.y, weights=rows.w, **options)
        assert_allclose([*fits.coef[code], *fits.stderr[code]], [*alone.coef, *alone.stderr], rtol=1e-10)
        assert_allclose(fits.intercept_stderr[code], alone.intercept_stderr)
        same_fit(fits[region], alone, rtol=1e-10)
    north = fits.table().filter(key="north")
    assert_allclose(north["p"], fits["north"].table()["p"])
    assert north["term"].to_list() == ["intercept", *fits.features] and "north" in repr(fits)


def test_bad_groups():
    table = survey(300)
    for options, message in [
        ({"groups": table.region.where(table.index != 9)}, "column 'region', row 9 is missing"),
        ({"groups": table.firm, "weights": table.w.where(table.index != 9, -2)}, "column 'w', row 9 is -2"),
        ({"groups": table.firm, "ridge": [1, 2]}, "one penalty"),
    ]:
        with pytest.raises(ValueError, match=message):
            scaleup.fit_groups(table.x0, table.y, **options)
    with pytest.raises(ValueError, match="rescale"):
        scaleup.fit_groups(table.x0 * 1e200, table.y, table.firm)


OPTIONS = [
    {"weights": "w", "errors": "hc1", "categorical": ["region", "year"]},
    {"ridge": [0.1, 3, 100, 1e4], "categorical": ["region"]},
    {"absorb": "firm", "cluster": "region", "weights": "w"},
]


def columns_for(options):
    named = [name for value in options.values() for name in ([value] if isinstance(value, str) else value)]
    return [name for name in ("x0", "x1", "region", "firm", "year", "w") if name in ("x0", "x1", *named)]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("kind", ["csv", "parquet", "folder", "dask"])
@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_files_and_dask_give_the_fit_of_a_frame(monkeypatch, tmp_path, kind, options, missing):
    monkeypatch.setattr("scaleup.regression.sources.files.cells._BLOCK_BYTES", 20_000)
    table = survey(2000)[[*columns_for(options), "y"]]
    if missing == "drop":
        table.loc[:600:2, "x1"], table.loc[900:950, "region"] = np.nan, None
    expected = scaleup.fit(table.drop(columns="y"), table.y, missing=missing, **options)
    path, parts = tmp_path / "table", dd.from_pandas(table, npartitions=7)
    if kind == "dask":
        fit = scaleup.fit(parts.drop(columns="y"), parts.y, missing=missing, **options)
    else:
        {"csv": table.to_csv, "parquet": table.to_parquet, "folder": parts.to_parquet}[kind](path)
        fit = scaleup.fit_file(path, "y", missing=missing, **options)
    assert (fit.features, fit.dropped) == (expected.features, expected.dropped)
    same_fit(fit, expected)


def test_groups_of_dask_arrays():
    X, y = noisy(5000, 2)
    key = np.arange(5000) // 700
    fits = scaleup.fit_groups(da.from_array(X, 900), da.from_array(y, 1000), da.from_array(key, 300))
    assert_allclose(fits.coef, scaleup.fit_groups(X, y, key).coef, rtol=1e-13)


def test_keys_in_a_text_file_stay_as_they_are_written(tmp_path):
    lines = [
        f"{zone},{code},{i},{i * i % 7}"
        for i, (zone, code) in enumerate([("NA", "007"), ("EU", "7"), (" EU", "10")] * 4)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["zone,code,x,y", *lines]))
    assert scaleup.fit_file(tmp_path / "t.csv", "y", ["x"], by="zone").keys.tolist() == ["EU", "NA"]
    assert scaleup.fit_file(tmp_path / "t.csv", "y", categorical=["code"]).features == ["code[7]", "code[10]", "x"]
    assert scaleup.fit_file(tmp_path / "t.csv", "y", ["code"], by="x").keys.tolist() == list(range(12))
    assert scaleup.fit_file(tmp_path / "t.csv", "y").features == ["code", "x"]


def test_the_command_line_and_its_predictions(cli, tmp_path):
    table = survey(300).assign(note="=1+1", x2=lambda t: t.x2.where(t.index != 3), y=lambda t: t.y.where(t.index != 4))
    table.to_csv(tmp_path / "t.csv", index=False)
    common = ["fit", "t.csv", "--y", "y", "--x", "x0,x2", "--missing", "drop"]
    done = cli(
        *common,
        "--categorical",
        "region",
        "--absorb",
        "firm",
        "--cluster",
        "year",
        "--weights",
        "w",
        "--predictions",
        "p.csv",
    )
    assert all(words in done.stdout for words in ("region[north]", "5 clusters", "40 levels", "Weighted by 'w'")), (
        done.stderr
    )
    fit = scaleup.fit(
        table[["x0", "x2", "region"]],
        table.y,
        missing="drop",
        categorical=["region"],
        absorb=table.firm,
        weights=table.w,
    )
    written = pd.read_csv(tmp_path / "p.csv")
    assert_allclose(
        written[["x0", "fitted", "residual"]].T, [table.x0, fit.predict(table), table.y - fit.predict(table)]
    )
    with (tmp_path / "p.csv").open() as file:
        assert {row["note"] for row in csv.DictReader(file)} == {"'=1+1"}

    by_group = json.loads(cli(*common, "--by", "region", "--json", "--predictions", "p.parquet").stdout)
    written = pd.read_parquet(tmp_path / "p.parquet")
    assert by_group["keys"] == ["east", "north", "south", "west"] and written.note[0] == "=1+1"
    assert_allclose(written.groupby("region").residual.mean(), 0, atol=1e-12)
    assert "in 4 groups" in cli(*common, "--by", "region").stdout
    assert json.loads(cli(*common, "--ridge", "1,1e6", "--json").stdout)["ridge"] == 1

    before = (tmp_path / "t.csv").read_bytes()
    for flags in (["--predictions", "t.csv"], ["--ridge", "big"], ["--by", "region", "--errors", "hc1"]):
        done = cli(*common, *flags)
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert (tmp_path / "t.csv").read_bytes() == before
