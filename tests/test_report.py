import csv
import json
import os
import subprocess
import sys

import pytest
from conftest import ROOT
from runs import SIZES, showcase, stored, timed

import scaleup
from scaleup.records.model import Cell
from scaleup.report.answers import answers
from scaleup.report.curves import panels_of
from scaleup.report.duels import duels
from scaleup.report.outputs import write_outputs
from scaleup.report.ranking import ranking, usual_size
from scaleup.report.scaling import plot_scaling


@pytest.fixture
def run(tmp_path):
    return showcase(tmp_path / "run")


def test_the_answers(run):
    (curves,) = panels_of([run]).values()
    found = dict(answers(curves))
    assert (
        found["Fastest correct backend"]
        == "small and twin tie at 1e3 rows; fused from 1e4 to 1e5 rows; gpu (on device) from 1e6 to 1e7 rows."
    )
    assert found["Leaving fused aside"].startswith("small and twin tie from 1e3 to 1e4 rows; gpu (on device) from 1e5")
    assert found["The GPU, data already on it"] == "It overtakes the CPU from 1e6 rows, and is 25x as fast at 1e7."
    assert found["The GPU, transfer included"] == "It does not overtake the CPU: at 1e7 rows it takes 3.0x as long."
    assert "2,505x the time of gpu (on device). Its held-out error is 1.020 times" in found["The network"]
    assert curves[1].exponent == pytest.approx(1)


def test_a_ranking_is_at_one_size_and_sets_apart_those_that_stopped(run):
    (curves,) = panels_of([run]).values()
    ranked, apart = ranking(curves, usual_size(curves))
    assert [row.entries[:2] for row in ranked] == [
        ("1", "gpu (on device)"),
        ("2", "fused"),
        ("3", "gpu (from host)"),
        ("", "net"),
    ]
    assert apart[0].entries == ("small", "1e6 rows, 10 ms", "oom at 1e7: too big") and len(apart) == 3
    assert [row.entries[0] for row in ranking(curves, 10**6).ranked] == ["1", "2", "3", "4", "4", ""]


def test_a_run_that_stopped_early_does_not_look_the_winner(run, tmp_path):
    short = stored(tmp_path / "short", [timed("slow", n, n * 1e-7) for n in SIZES[:2]], cpu="another")
    (curves,) = panels_of([run, short]).values()
    assert usual_size(curves) == 10**4
    assert [row.curve.name for row in ranking(curves, 10**4).ranked][-2:] == ["slow", "net"]
    ((_, rows),) = duels(panels_of([run, short]), 0, 1)
    assert rows[-1] == ("1e4", "fused, 30 µs", "slow, 1 ms", "run, by 33x") and len(rows) == 2


def test_accuracy_is_claimed_only_where_it_was_measured(tmp_path):
    cells = [timed("a", 100, 1e-3, condition=c) for c in (1e2, 1e8)]
    cells += [timed("b", 100, 1e-3, condition=1e2), Cell("b", 100, 1, "float64", condition=1e8, status="timeout")]
    write_outputs([stored(tmp_path, cells)], tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "a: right up to 1e8, the highest measured; b: right up to 1e2, the highest measured." in page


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
    assert [row.entries[:4] for row in ranking(curves, 1000).ranked] == [
        ("1", "b (used 2.0 cores)", "2 ms", "1 sample"),
        ("?", "a", "9 ms", "disturbed"),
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
