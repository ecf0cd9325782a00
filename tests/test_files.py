import json

import numpy as np
import polars as pl
import pytest
from conftest import EXAMPLES
from numpy.testing import assert_allclose
from oracles import noisy, same_fit

import scaleup

CLEAN = "Größe,note,Volume\n1.5,a,1002.25\n2.5,b,1003\n3.5,c,1005\n4.5,d,1006.5\n"
EXPECTED = scaleup.fit([1.5, 2.5, 3.5, 4.5], [1002.25, 1003, 1005, 1006.5])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace(";1", ";1."),
    "thousands spaces": EUROPEAN.replace(";1", ";1\u202f"),
    "quoted thousands": 'Größe,note,Volume\n1.5,a,"1,002.25"\n2.5,b,"1,003"\n3.5,c,"1,005"\n4.5,d,"1,006.5"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Volume, by size\nExported 2020,,\n\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("Volume", "VOL UME"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("Volume,", "Volume"),
    "index": "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "quoted line break": CLEAN.replace(",b,", ',"two\nlines, ""quoted""",'),
    "stray quote": CLEAN.replace(",b,", ',5" pipe,'),
    "two stray quotes": CLEAN.replace(",b,", ',5" pipe,').replace(",c,", ',6" pipe,'),
    "no last newline": CLEAN.rstrip(),
}


def saved(folder, content, name="data.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("block", [1 << 20, 100])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, monkeypatch, form, block):
    monkeypatch.setattr("scaleup.regression.sources.files.cells._BLOCK_BYTES", block)
    fit = scaleup.fit_file(saved(tmp_path, SAVED[form]), "volume")
    assert (fit.features, fit.n, fit.coef[0], fit.intercept) == (["Größe"], 4, EXPECTED.coef[0], EXPECTED.intercept)
    assert fit.left_out["note"] == "text"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3.5", "oops"), r"column 'Größe', row 3 \(line 4\) holds 'oops'"),
        ("title\n" + CLEAN.replace("1003", "").replace("\n2.5", "\n\n2.5"), r"'Volume', row 2 \(line 5\) is empty"),
        (CLEAN.replace("1005", "inf"), "'Volume', row 3 of .* is infinite"),
        (CLEAN.replace("3.5", "3,5"), "line 4: it has 4 fields"),
        (EUROPEAN.replace("3,5", "3.5"), "holds '3.5'"),
        ("x,Volume\n10%,1\n20%,2\n30%,4\n", "holds '10%'"),
        ("x\tVolume\n1,234\t1\n2,345\t2\n3,456\t4\n", "--decimal"),
        (CLEAN + "12,Total,4016.75\n,,\n", "last row is labelled 'Total'"),
        ("x;Volume\n" + "1;2\n2;3\n" * 1500 + "1.234;5\n", r"holds '1\.234'.*--decimal"),
        ("x,x,Volume\n1,2,3\n", "rename one"),
        ("x,Volume\n0.5,1,2\n1.5,2,3\n", "header names 2"),
        ("x,Volume\n1,2\n", "too few rows"),
        ("x,Volume\n", "too few rows"),
        ("x,z\n1,2\n", "no column 'volume': choose from 'x', 'z'"),
        ("1,2\n3,4\n", "add a header"),
        ("", "no table"),
        (bytes(range(256)), "not text"),
        ("x," * 600_000, "longer than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_get_an_error_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        scaleup.fit_file(saved(tmp_path, content), "volume")


def test_a_minus_sign_is_not_taken_for_windows_text(tmp_path):
    assert scaleup.fit_file(saved(tmp_path, "x,y\n1,\u22122\n2,\u22124\n3,\u22126\n"), "y").coef[0] == -2


def test_a_long_file_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("scaleup.regression.sources.files.cells._BLOCK_BYTES", 200_000)
    X, y = noisy(30_000, 2, condition=1e7)
    lines = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).write_csv().splitlines()
    lines[29_001] = "1,n/a,2"
    path = saved(tmp_path, "\n".join(lines))
    with pytest.raises(ValueError, match=r"'b', row 29001 \(line 29002\)"):
        scaleup.fit_file(path, "y")
    fit = scaleup.fit_file(path, "y", missing="drop")
    same_fit(fit, scaleup.fit(np.delete(X, 29_000, 0), np.delete(y, 29_000)))
    assert fit.dropped == 1


@pytest.fixture
def parts(tmp_path):
    X, y = noisy(30_000, 2, condition=1e7)
    frame = pl.DataFrame({"a": X[:, 0], "^b.*$": X[:, 1], "y": y, "tag": ["t"] * 30_000})
    for index, piece in enumerate([frame[:9], frame[:0], frame[9:20_000][:, ::-1], frame[20_000:]]):
        piece.write_parquet(tmp_path / f"part-{index}.parquet")
    (tmp_path / "_SUCCESS").touch()
    return scaleup.fit(X, y)


def test_a_folder_of_parquet_files(tmp_path, parts):
    same_fit(scaleup.fit_file(tmp_path, "y"), parts)


def test_parquet_errors_name_the_file(tmp_path, parts):
    last = tmp_path / "part-3.parquet"
    whole, frame = last.read_bytes(), pl.read_parquet(last)
    for damaged in (whole[: len(whole) // 2], b""):
        last.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"part-3\.parquet is cut short"):
            scaleup.fit_file(tmp_path, "y")
    frame.rename({"a": "z"}).write_parquet(last)
    with pytest.raises(ValueError, match=r"part-3\.parquet and part-0\.parquet disagree on the column 'a', 'z'"):
        scaleup.fit_file(tmp_path, "y")
    frame.with_columns(y=pl.when(pl.int_range(pl.len()) != 4).then("y")).write_parquet(last)
    with pytest.raises(ValueError, match=r"'y', row 5 of .*part-3\.parquet is missing"):
        scaleup.fit_file(tmp_path, "y")


def test_the_fit_command(cli, tmp_path):
    path = EXAMPLES / "eight-points.csv"
    done = cli(
        "fit",
        path,
        "--y",
        "y",
        "--x",
        "x0",
        "--bound",
        "intercept>=-0.5",
        "--bound",
        "0<=x0<=1",
        "--json",
        "--plot",
        "f.png",
    )
    assert json.loads(done.stdout) == scaleup.fit_file(path, "y", ["x0"], bounds={"intercept": (-0.5, None)}).to_dict()
    assert (tmp_path / "f.png").exists()
    done = cli("fit", EXAMPLES / "serie-a-2015.csv", "--y", "score", "--no-intercept")
    assert all(
        words in done.stdout for words in ("Score on 'GS', 'GC', 'GD'", "Left out: 'Team' (text)", "Durbin-Watson")
    )
    assert done.stderr.startswith("scaleup: warning: linearly dependent") and done.stderr.count("\n") == 1


def test_the_corr_command(cli):
    found = json.loads(cli("corr", EXAMPLES / "serie-a-2015.csv", "--x", "gs,gd", "--json").stdout)
    assert_allclose(found["matrix"], [[1, 0.869634], [0.869634, 1]], atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--y", "y", "--bound", "x0>=2", "--bound", "x0<=1"], "contradictory"),
        (["--y", "y", "--bound", "x0>2"], "cannot read the bound"),
        (["--y", "nope\x1b[2J"], "no column"),
        (["--y", "y", "--plot", "no/such/folder.png"], "No such file"),
        ([], "--y"),
    ],
)
def test_usage_errors_are_one_line(cli, arguments, message):
    done = cli("fit", EXAMPLES / "eight-points.csv", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and message in done.stderr and "\x1b" not in done.stderr
