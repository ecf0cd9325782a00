import csv
import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from playwright.sync_api import sync_playwright
from runs import stored, timed

import scaleup
from scaleup.records.model import BackendInfo, Call, Cell
from scaleup.report.answers import answers
from scaleup.report.curves import panels_of
from scaleup.report.outputs import write_outputs
from scaleup.report.ranking import ranking
from scaleup.report.scaling import plot_scaling

SIZES = [10**power for power in range(3, 8)]
HOSTILE = '=1+1 <img src=x onerror="document.title=1"> $\\bad{$ [bold]\x1b[2J'


@pytest.fixture
def run(tmp_path):
    cells = [timed("fused", n, 2e-5 + n * 1e-9) for n in SIZES]
    cells += [timed("small", n, n * 1e-8) for n in SIZES[:-1]] + [
        Cell("small", 10**7, 1, "float64", status="oom", reason="too big")
    ]
    cells += [timed("twin", n, n * 1.02e-8) for n in SIZES[:-1]]
    cells += [timed(HOSTILE, n, 1e-9, status="wrong", digits=1.0, reason=HOSTILE) for n in SIZES]
    cells += [timed("gpu", n, 3e-4 + n * 1e-11, placement="device") for n in SIZES]
    cells += [timed("gpu", n, 3e-4 + n * 3e-9, transfer_seconds=n * 1e-9) for n in SIZES]
    cells += [timed("net", n, 1.002, digits=None, error_ratio=1.02) for n in SIZES]
    return stored(
        tmp_path / "run",
        cells,
        backends=[
            BackendInfo("gpu", runs_on="cupy"),
            BackendInfo(
                "net", "network", calls={"arrays": {"*": Call(source=HOSTILE, name="", options="", has_details=False)}}
            ),
        ],
    )


def test_the_answers(run):
    (curves,) = panels_of([run]).values()
    found = dict(answers(curves))
    assert (
        found["Fastest correct backend"]
        == "small and twin tie at 1e3 rows; fused from 1e4 to 1e5 rows; gpu (on device) from 1e6 to 1e7 rows."
    )
    assert found["Among the libraries alone"].startswith(
        "small and twin tie from 1e3 to 1e4 rows; gpu (on device) from 1e5"
    )
    assert found["The GPU, data already on it"] == "It overtakes the CPU from 1e6 rows, and is 25x as fast at 1e7."
    assert found["The GPU, transfer included"] == "It does not overtake the CPU: at 1e7 rows it takes 3.0x as long."
    assert "2,505x the time of gpu (on device). Its held-out error is 1.020 times" in found["The network"]
    rows = ranking(curves)
    assert [row[0] for row in rows] == ["1", "2", "3", "4", "4", "", ""] and rows[3][-1] == "oom at 1e7: too big"
    assert curves[1].exponent == pytest.approx(1)


def test_the_plot(run):
    figure = plot_scaling([run])
    linear, network = figure.axes
    assert (linear.get_xscale(), linear.get_yscale()) == ("log", "log")
    assert [1.002] * 5 in [list(line.get_ydata()) for line in network.lines]
    legend = {entry.get_text().strip() for entry in figure.legends[0].texts}
    assert {
        "fused",
        "gpu (from host)",
        "the floor",
        "sending it to the GPU",
        "stopped here",
        "wrong answer",
    } <= legend


def test_names_stay_text_in_the_terminal_and_the_csv(run, cli):
    done = cli("report", run.folder)
    assert "[bold]" in done.stdout and "\x1b" not in done.stdout
    rows = list(csv.reader((run.folder / "results.csv").read_text().splitlines()))
    assert not any(entry.startswith("=") for row in rows for entry in row) and rows[15][0].startswith("'=1+1")


@pytest.mark.parametrize(
    "cells", [[], [Cell("b", 10, 1, "float64", status="error", reason="no")], [timed("b", 10, 1e-3)]]
)
@pytest.mark.filterwarnings("error")
def test_a_run_with_little_in_it_still_reports(tmp_path, cells):
    write_outputs([stored(tmp_path, cells)], tmp_path)
    expected = (
        "There are no cells"
        if not cells
        else "b at 10 rows"
        if cells[0].seconds
        else "No backend gave a correct answer"
    )
    assert expected in (tmp_path / "report.html").read_text()


def test_runs_are_overlaid_and_left_alone(run, cli, tmp_path):
    other = stored(tmp_path / "laptop", [timed("fused", n, n * 1e-13, threads=8) for n in SIZES], cpu="another")
    assert "own report would be lost" in cli("report", run.folder, other.folder, "--out", run.folder).stderr
    assert cli("report", run.folder, other.folder).returncode == 0 and not (run.folder / "report.html").exists()
    assert "fused [laptop] from 1e3 to 1e7 rows" in (tmp_path / "report/report.html").read_text()


def test_damage_and_later_formats_are_named(run):
    cells, header = run.folder / "cells.jsonl", run.folder / "run.json"
    cells.write_text("{}\n" + cells.read_text())
    with pytest.raises(ValueError, match=r"cells\.jsonl, line 1 is damaged"):
        scaleup.load(run.folder)
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format": 99}))
    with pytest.raises(ValueError, match="upgrade scaleup"):
        scaleup.load(run.folder)


def test_stored_runs_open_whole():
    folders = [ROOT / "tests/format-1", *(header.parent for header in ROOT.glob("results/reference-*/**/run.json"))]
    for folder in folders:
        lines = [json.loads(line) for line in (folder / "cells.jsonl").read_text().splitlines()]
        cells = scaleup.load(folder).cells
        assert 0 < len(lines) == len(cells)
        assert all(any(line.items() <= vars(cell).items() for cell in cells) for line in lines)


def test_format_1_is_migrated_and_drawn(tmp_path):
    run = scaleup.load(ROOT / "tests/format-1")
    assert {(cell.task, cell.pattern, cell.input, cell.disturbed) for cell in run.cells} == {
        ("ols", "independent", "c", False)
    }
    assert all(cell.low < cell.seconds < cell.high for cell in run.cells if cell.seconds)
    assert all(bool(cell.cause) == (cell.status == "skipped") for cell in run.cells) and not run.left_out
    write_outputs([run], tmp_path)
    assert "independent data" in (tmp_path / "report.html").read_text()


def test_a_disturbed_cell_is_shown_and_decides_nothing(cli, tmp_path):
    cells = [timed("a", 100, 1e-3), timed("a", 1000, 9e-3, disturbed=True), timed("a", 10**4, 1e-3, disturbed=True)]
    cells += [timed("b", 100, 2e-3), timed("b", 1000, 2e-3, samples=[2e-3], cores=2.0)]
    run = stored(tmp_path / "run", cells, asked_sizes=[100, 1000, 10**4])
    (curves,) = panels_of([run]).values()
    assert dict(answers(curves))["Fastest correct backend"] == (
        "a at 1e2 rows; b at 1e3 rows, leaving aside a (disturbed); undecided at 1e4 rows, where the machine was busy."
    )
    assert [row[:5] for row in ranking(curves)] == [
        ("?", "a", "1e4", "1 ms", "disturbed"),
        ("2", "b (used 2.0 cores)", "1e3", "2 ms", "1 sample"),
    ]
    assert "disturbed" in {entry.get_text().strip() for entry in plot_scaling([run]).legends[0].texts}
    shown = cli("report", run.folder).stdout
    assert shown.startswith("The machine was busy") and "1 cell left out" in shown
    assert "The machine was busy" in (run.folder / "report.html").read_text().partition("<h2")[0]


def test_a_plain_terminal(run):
    script = f"import scaleup; scaleup.load({str(ROOT / 'tests/format-1')!r}).table()"
    for arguments in (["-c", script], ["-m", "scaleup", "report", run.folder]):
        done = subprocess.run(
            [sys.executable, *arguments], env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
        )
        assert done.returncode == 0 and b" us " in done.stdout, done.stderr


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_in_a_browser(run, width):
    browser_path = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
    if not browser_path:
        pytest.skip("Chromium is not installed")
    write_outputs([run], run.folder)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page(
            viewport={"width": width, "height": 800}
        )
        problems = []
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request))
        page.goto((run.folder / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
        assert page.title() == "scaleup report" and "<img src=x" in page.inner_text("#table")
        for first in ("0.001 µs", "1 s"):
            page.get_by_role("button", name="time").click()
            assert page.inner_text("#table tbody tr td:nth-child(6)") == first
        assert not problems
