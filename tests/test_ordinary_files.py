"""One small table, as many writers save it. Each must give the same fit, or an error that names the cause."""

import csv
import gzip
import io
import json
import subprocess
import sys
import zipfile
from functools import partial

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import PLANE, is_the_plane, noisy, same_fit

import scaleup

#: With no time in it, a case has the same name in every process.
gzipped = partial(gzip.compress, mtime=0)

FRAME = pd.DataFrame(PLANE)
CSV = FRAME.to_csv(index=False)
TOWNS = ["New York", "Rome", "Cape Town", "Oslo", "Lima", "San Juan", "Bern", "Riga"]


def savetxt(header, **options):
    out = io.StringIO()
    np.savetxt(out, FRAME[["y", "a", "b"]], header=header, **options)
    return out.getvalue()


def labelled(name, values=range(1, 9)):
    return FRAME.set_axis(pd.Index(values, name=name))


def noted(*notes, frame=FRAME):
    """With a column of text, written as it is."""
    lines = frame.to_csv(index=False).splitlines()
    return "".join(f"{line},{note}\n" for line, note in zip(lines, ["note", *notes], strict=True))


TEXTS = {
    "savetxt": savetxt("y a b"),
    "savetxt, commas": savetxt("y,a,b", delimiter=","),
    "savetxt, tabs and no space": savetxt("y\ta\tb", delimiter="\t", comments="#"),
    "savetxt, percent": savetxt("y a b", comments="% "),
    "savetxt, a title and a footer": savetxt("y against a and b\nmy fine data\ny a b", footer="end of data\nbye"),
    "savetxt, aligned": savetxt("    y     a     b", fmt="%7.2f"),
    "write.table": FRAME.set_axis(list("12345678")).to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "write.table, tabs": labelled(None, TOWNS).to_csv(sep="\t", index_label=False),
    "write.table, commas": FRAME.to_csv(index_label=False),
    "an index between spaces": FRAME.to_csv(sep=" "),
    **{f"labels called {name}": labelled(name).to_csv() for name in ("rownames", "row.names", "#", "index", "ID")},
    "booleans": FRAME.astype({"b": bool}).to_csv(index=False),
    "booleans, upper case": FRAME.assign(b=FRAME.b.map({0: "FALSE", 1: "TRUE"})).to_csv(index=False, sep=";"),
    "to_string": FRAME.to_string(index=False),
    "to_string, index": FRAME.to_string(),
    "to_string, towns": FRAME.assign(town=TOWNS).to_string(index=False),
    "to_string, times": FRAME.assign(when=pd.date_range("2020-01-01 01:00", periods=8)).to_string(index=False),
    "to_string, long names": FRAME.assign(**{"the last word": "z"}).to_string(),
    "uneven spaces": CSV.replace(",", "  ").replace("1  ", "1 \t"),
    "single quotes": CSV.replace("a,b,y", "'a','b','y'"),
    "single quotes throughout": FRAME.assign(t="p, q").to_csv(index=False, quotechar="'", quoting=csv.QUOTE_ALL),
    "apostrophes": noted("'tis", "o'clock", *"abcdef"),
    "comments": "".join(f"# on y, line {i} of 55\n" for i in range(55)) + CSV,
    "comments as wide": "".join(f"# {i} {i}\n" for i in range(500)) + CSV.replace(",", " "),
    "a comment among the rows": CSV.replace("\n1,1", "\n# second half\n1,1"),
    "keys and values": "".join(f"key {i},{i}\n" for i in range(70)) + CSV,
    "padded details": "Response,y,\nYear,2020,\n,,\n" + CSV,
    "prose": "This file has a, b and y.\n" * 60 + "\n" + CSV,
    "inch marks": noted('"p, q"', '12" pipe', *"abcd", '3"', "e"),
    "short rows": noted("p", *[""] * 7).replace(",\n", "\n"),
    "doubled line ends": CSV.replace("\n", "\r\r\n"),
    "a space before quotes": FRAME.assign(t="p,q").to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "lines of text": noted('"1, High St,\nYork, 12, GB"', *"abcdefg"),
    "ratings": noted(*["Good", "Average"] * 4),
    "one average rating": noted(*["Good"] * 7, "Average"),
    "eclipses": noted(*["Partial", "Total"] * 4),
}


def written(folder, content, name="table.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("form", TEXTS)
def test_text(tmp_path, form):
    path = written(tmp_path, TEXTS[form])
    assert is_the_plane(scaleup.fit_file(path, "y")) and is_the_plane(scaleup.fit_file(path, "y", ["a", "b"]))
    found = scaleup.correlation(path)
    assert (sorted(found.names), found.n) == (["a", "b", "y"], 8)


def test_labels_are_known_by_their_name_and_can_be_asked_for(tmp_path):
    path = written(tmp_path, labelled("rownames").to_csv())
    assert "'rownames' (row labels)" in scaleup.fit_file(path, "y").summary()
    assert scaleup.fit_file(path, "y", ["rownames"]).features == ["rownames"]
    assert scaleup.fit_file(written(tmp_path, "x,y\n1,2\n2,3\n3,5\n4,6\n"), "y").coef[0] == 1.4
    for name in ("index", "# of rooms", "% change"):
        assert scaleup.fit_file(written(tmp_path, CSV.replace("a", name)), "y").features == [name, "b"]


@pytest.mark.parametrize("separator", ",;\t")
def test_an_unused_column_has_no_say_on_the_decimal_mark(tmp_path, separator):
    table = pd.DataFrame({"tags": ["1,2", "3,4", "5,6"], "x": [1.125, 2.125, 3.125], "y": [5, 8, 11]})
    path = written(tmp_path, table.to_csv(index=False, sep=separator))
    if separator == ";":
        with pytest.raises(ValueError, match="--decimal"):
            scaleup.fit_file(path, "y", ["x"])
    assert scaleup.fit_file(path, "y", ["x"], decimal="." if separator == ";" else None).coef[0] == 3


@pytest.mark.parametrize("gap", ["", "NA"])
@pytest.mark.parametrize("separator", ",; ")
@pytest.mark.parametrize("rows", [5000, 200_000])
def test_a_column_that_starts_late(tmp_path, gap, separator, rows):
    header, *plane = FRAME.astype({"b": float}).to_csv(index=False, sep=separator).splitlines(keepends=True)
    early = [f"7{separator}{gap}{separator}100\n"] * rows
    for lines in (early + plane, plane + early):
        fit = scaleup.fit_file(written(tmp_path, "".join([header, *lines])), "y", missing="drop")
        assert is_the_plane(fit) and fit.dropped == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("north,1,4\nnorth,2,4\nsouth,3,6\nsouth,4,10\n", "add a header"),
        ("north 1 4\nnorth 2 4\nsouth oops 6\nsouth 4 10\n", "add a header"),
        ("north,NA,4,1\nnorth,2,4,3\nsouth,3,6,9\n", "add a header"),
        ("north,NA,4\nnorth,2,4\nsouth,3,6\n", "add a header"),
        ("0,1\n1,3\n2,5\n", "add a header"),
        ("True;1,5\nFalse;2,5\nTrue;4,5\n", "add a header"),
        ("# some notes on these data\n1 2\n3 4\n5 7\n", "add a header"),
        ('tags,x,y\n"1,2",1.125,5\n"3,4",2.125,8\n"5,6",3.125,11\n', "--decimal"),
        (noted(*"abc", '"d', *"efgh"), "line 5: a quote is not closed"),
        (noted(*"abc", '"d', '"e', *"fgh"), "line 5: a quote is not closed"),
        (noted(*["Good", "Average"] * 4) + "20,4,60,Total\n", "last row is labelled 'Total'"),
        (noted(*["Good", "Average"] * 4) + "2.5,0.5,7.5,Average\n", "last row is labelled 'Average'"),
        (noted(*"abcdefgh") + "2.5,0.5,7.5,Mean\n1.2,0.5,3,SD\n", "foot is labelled 'Mean'"),
        (noted(*"abcdefgh") + "20,4,60,All\n", "labelled 'All'"),
        (CSV.replace(",", " ").replace("3 1 11", "3 11"), "line 8: it has 2 fields"),
        (TEXTS["uneven spaces"].replace("3  1 \t11", "3  11"), "line 8 does not have the header's 3 columns"),
        (FRAME.to_json(), "JSON"),
        (FRAME.to_html(), "HTML"),
        (b"SQLite format 3\0", "SQLite"),
        (gzipped(FRAME.to_parquet()), "Parquet data.*unpack it"),
        (gzipped(CSV.encode())[:-9], "cut short or is damaged gzip"),
        (b"PK\3\4" + bytes(50), "damaged zip"),
        (CSV.encode("utf-16-le"), "byte-order mark"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(scaleup.InputError, match=message):
        scaleup.correlation(written(tmp_path, content))


def test_numbers_as_names(tmp_path):
    years = "Updated,2021-05-01\n\n" + FRAME.assign(land="z").set_axis([2018, 2019, 2020, "land"], axis=1).to_csv(
        index=False
    )
    assert scaleup.fit_file(written(tmp_path, years), "2020").features == ["2018", "2019"]
    assert scaleup.correlation(written(tmp_path, years)).n == 8
    assert scaleup.correlation(written(tmp_path, pd.DataFrame(FRAME.values / 4).to_csv())).names == ["0", "1", "2"]
    assert scaleup.fit_file(written(tmp_path, "400,410\n1,2\n2,3\n3,5\n4,6\n"), "410").coef[0] == 1.4


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_a_text_column_that_is_asked_for_is_called_text(tmp_path, missing):
    FRAME.assign(note=TOWNS).to_parquet(tmp_path / "table.parquet")
    for path in (written(tmp_path, noted(*TOWNS)), tmp_path / "table.parquet"):
        for y, x in (("y", ["a", "note"]), ("note", None)):
            with pytest.raises(ValueError, match=r"column 'note' .*text"):
                scaleup.fit_file(path, y, x, missing=missing)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_an_inch_mark_deep_in_a_large_file(tmp_path, encoding):
    header, rows = noted(*["é" * 30] * 8).replace("note", "Größe").split("\n", 1)
    content = header + "\n" + rows * 5000 + rows.replace("é" * 30, '12" pipe', 1) + rows * 5000
    fit = scaleup.fit_file(written(tmp_path, content.encode(encoding)), "y")
    assert is_the_plane(fit) and fit.n == 80_008 and fit.to_dict()["left_out"] == {"Größe": "text"}


@given(st.lists(st.sampled_from([",p", "", ",", ",p,,", ",p\n", ",p\n  ", ',"p\nq"']), min_size=30, max_size=30))
def test_uneven_rows_keep_their_places(tmp_path_factory, endings):
    X, y = noisy(30, 1)
    lines = [f"{a},{b}{ending}\n" for a, b, ending in zip(X[:, 0], y, endings, strict=True)]
    path = written(tmp_path_factory.mktemp("uneven"), "".join(["x,y,note\n", *lines]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scaleup.regression.sources.files.cells._BLOCK_BYTES", 128)
        patch.setattr("scaleup.regression.sources.files.cells._MOST_BLOCKS", 2)
        same_fit(scaleup.fit_file(path, "y"), scaleup.fit(X, y))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(tmp_path, suffix):
    FRAME.to_csv(path := tmp_path / f"table.csv.{suffix}", index=False, sep=";", encoding="utf-8-sig")
    assert is_the_plane(scaleup.fit_file(path.rename(tmp_path / "no suffix"), "y"))


def test_zstd_and_archives(tmp_path):
    assert is_the_plane(scaleup.fit_file(written(tmp_path, pa.compress(CSV.encode(), "zstd", asbytes=True)), "y"))
    with zipfile.ZipFile(path := tmp_path / "tables.zip", "w") as archive:
        archive.writestr("one.csv", CSV)
        archive.writestr("__MACOSX/._one.csv", "\0")
    assert is_the_plane(scaleup.fit_file(path, "y"))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("two.csv", CSV)
    with pytest.raises(ValueError, match="holds 2 files"):
        scaleup.fit_file(path, "y")


def in_parts(folder, *names):
    folder.mkdir()
    for name, half in zip(names, (FRAME[:4], FRAME[4:]), strict=True):
        half.to_parquet(folder / name, index=False)
    (folder / "README").write_text("a note")


COLUMNAR = {
    "Dask": lambda path: dd.from_pandas(FRAME, npartitions=2).to_parquet(path, write_metadata_file=True),
    "a named index": lambda path: labelled("when", [1, 2, 4, 8, 9, 11, 12, 20]).to_parquet(path),
    "two levels": lambda path: FRAME.set_index([FRAME.y.rename("p"), FRAME.a.rename("q")]).to_parquet(path),
    "Feather, an index": lambda path: labelled("when", [1, 2, 4, 8, 9, 11, 12, 20]).to_feather(path),
    "polars' IPC": lambda path: pl.DataFrame(PLANE).write_ipc(path, compression="zstd"),
    "an IPC stream": lambda path: pl.DataFrame(PLANE).write_ipc_stream(path),
    "partitions": lambda path: FRAME.to_parquet(path, partition_cols=["b"]),
    "partitions by floats": lambda path: FRAME.astype(float).to_parquet(path, partition_cols=["a", "b"]),
    "partitions by booleans": lambda path: FRAME.astype({"b": bool}).to_parquet(path, partition_cols=["b"]),
    "partitions by everything": lambda path: FRAME.assign(t=TOWNS, u="z").to_parquet(path, partition_cols=[*"abyt"]),
    "partitions that are stored too": lambda path: pl.DataFrame(PLANE).write_parquet(path, partition_by=["a", "b"]),
    "polars' partitions": lambda path: pl.DataFrame(PLANE).write_parquet(path, partition_by="b"),
    "parts without a suffix": lambda path: in_parts(path, "0.parquet", "000001_0"),
    "decimals": lambda path: pl.DataFrame(PLANE).cast({"a": pl.Decimal(9, 2)}).write_parquet(path),
}


@pytest.mark.parametrize("form", COLUMNAR)
def test_columnar_files(tmp_path, monkeypatch, form):
    (above := tmp_path / "run=7").mkdir()
    COLUMNAR[form](above / "table")
    monkeypatch.chdir(above)
    for path in (above / "table", "table"):
        assert is_the_plane(scaleup.fit_file(path, "y"))
        assert sorted(scaleup.correlation(path).names) == ["a", "b", "y"]


def test_a_stored_index_is_listed_and_can_be_asked_for(tmp_path):
    FRAME.set_index("a").to_parquet(path := tmp_path / "table.parquet")
    assert scaleup.fit_file(path, "y").to_dict()["left_out"] == {"a": "row labels"}
    assert is_the_plane(scaleup.fit_file(path, "y", ["a", "b"]))


def test_a_null_partition_is_missing(tmp_path):
    pd.concat([FRAME, pd.DataFrame({"a": [9], "y": [0]})]).to_parquet(tmp_path, partition_cols=["b"], index=False)
    assert is_the_plane(fit := scaleup.fit_file(tmp_path, "y", missing="drop")) and fit.dropped == 1


def test_parts_are_read_in_the_order_of_their_numbers(tmp_path):
    X, y = noisy(120, 1)
    dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": y}), npartitions=12).to_parquet(tmp_path, write_metadata_file=True)
    same_fit(scaleup.fit_file(tmp_path, "y"), scaleup.fit(X, y))
    (tmp_path / "part.7.parquet").unlink()
    with pytest.raises(ValueError, match="states 120 rows and the files hold 110"):
        scaleup.fit_file(tmp_path, "y")


@pytest.mark.parametrize(
    ("log", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")]
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, log, name):
    table = tmp_path / "table"
    (table / log).parent.mkdir(parents=True)
    (table / log).touch()
    in_parts(table / "data", "old.parquet", "new.parquet")
    for folder in (tmp_path, table, table / "data"):
        with pytest.raises(ValueError, match=name):
            scaleup.fit_file(folder, "y")


@pytest.mark.parametrize("damage", ["a page's header", "a value"])
def test_a_damaged_row_group(tmp_path, damage):
    X, y = noisy(60_000, 1)
    path = tmp_path / "table.parquet"
    pq.write_table(pa.table({"x": X[:, 0], "y": y}), path, 10_000, use_dictionary=False, write_page_checksum=True)
    start = pq.read_metadata(path).row_group(4).column(0).data_page_offset + (5000 if damage == "a value" else 0)
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(64) + content[start + 64 :])
    with pytest.raises(ValueError, match=r"table\.parquet .*damaged"):
        scaleup.fit_file(path, "y")


def test_workbooks(tmp_path, cli):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.title = "Plane"
    rows = [[None, a * 1.125, bool(b), y, town] for (a, b, y), town in zip(FRAME.values, TOWNS, strict=True)]
    for row in [["A title"], [], [None, "a", "b", "y", "town"], *rows]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(path)
    for decimal in (None, ","):
        assert scaleup.fit_file(path, "y", decimal=decimal).coef == pytest.approx([2 / 1.125, 3])
    book["Empty"].append(["now", "filled"])
    book.save(path)
    for sheet, message in ((None, "choose one with --sheet"), ("Plan", "no sheet 'Plan'")):
        with pytest.raises(ValueError, match=message):
            scaleup.fit_file(path, "y", sheet=sheet)
    assert json.loads(cli("corr", path, "--sheet", "plane", "--json").stdout)["names"] == ["a", "b", "y"]
    flags = "--y y --sheet Plane --decimal . --backends fused --sizes 8 --out run"
    assert cli("run", "--data", path, *flags.split()).returncode == 0
    assert scaleup.load(tmp_path / "run").cells[0].status == "ok"


@pytest.mark.parametrize("content", [CSV.encode(), gzipped(CSV.encode()), FRAME.to_parquet()], ids=len)
def test_standard_input(tmp_path, monkeypatch, content):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "scaleup", "fit", "-", "--y", "y", "--json", "--residuals"]
    found = json.loads(subprocess.run(command, input=content, capture_output=True, check=True).stdout)
    assert found["coef"] == [2, 3] and found["durbin_watson"] and not list(tmp_path.iterdir())
