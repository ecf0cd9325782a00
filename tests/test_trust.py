"""What could spoil a timing unnoticed: a busy machine, a pause, a remembered answer, or changed code."""

import json
import multiprocessing
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from conftest import wait_until

import scaleup
from scaleup import host
from scaleup.harness.supervising import allowance

UNRULY = Path(__file__).with_name("unruly.py")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's counters")


@on_linux
def test_a_machine_that_stays_busy_marks_its_cells(sweep):
    with ExitStack() as stack:
        for _ in host.visible_cpus():
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        (cell,) = sweep(f"{UNRULY}:spins", [100], threads=host.cpu_count()).cells
    assert (cell.status, cell.disturbed) == ("ok", True)


def test_a_disturbed_visit_is_made_again(sweep, monkeypatch):
    verdicts = iter([True, True, False, True])
    monkeypatch.setattr("scaleup.harness.supervising.entry.is_disturbed", lambda *_: next(verdicts, False))
    monkeypatch.setattr(allowance, "is_disturbed", lambda *_: False)
    monkeypatch.setattr(allowance.Patience, "_left", 1)
    monkeypatch.setattr("scaleup.harness.supervising.contest.is_disturbed", lambda *_: False)
    (cell,) = sweep("covariance", [100]).cells
    assert not cell.disturbed and len(cell.visits) == 3 and min(map(len, cell.visits)) >= 3


def test_a_pause_is_not_a_timeout(tmp_path, monkeypatch):
    marker = tmp_path / "fitting"
    monkeypatch.setenv("PID_FILE", str(marker))
    command = [sys.executable, "-m", "scaleup", "run", "--backends", f"{UNRULY}:lingers", "--sizes", "1000,2000"]
    command += ["--features", "1", "--time-limit", "2", "--out", tmp_path / "run"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as supervisor:
        wait_until(marker.exists)
        everyone = [supervisor, *supervisor.children(recursive=True)]
        for process in everyone:
            process.suspend()
        time.sleep(3)
        for process in reversed(everyone):
            with suppress(psutil.NoSuchProcess):
                process.resume()
    assert [cell.status for cell in scaleup.load(tmp_path / "run").cells] == ["ok", "ok"]


@pytest.mark.parametrize("name", ["remembers_by_shape", "remembers_by_address"])
@pytest.mark.parametrize("pattern", ["typical", "exact"])
def test_a_remembered_answer_is_not_ok(sweep, name, pattern):
    (cell,) = sweep(f"{UNRULY}:{name}", [5000], pattern=pattern).cells
    assert cell.status == "error" and "remembers its answer" in cell.reason


@pytest.mark.parametrize("method", sorted({"spawn", "forkserver"} & {*multiprocessing.get_all_start_methods()}))
def test_a_pool_of_processes(sweep, method):
    (cell,) = sweep(f"{UNRULY}:by_{method}", [1000], time_limit=60).cells
    assert cell.status == "ok" and cell.cores > 0, cell


def test_an_edit_to_a_module_that_is_imported_in_the_call(sweep, tmp_path):
    (tmp_path / "mine.py").write_text("def fit(X, y):\n    import late\n    return late.good(X, y)\n")
    (tmp_path / "late.py").write_text(UNRULY.read_text())
    first = sweep(f"{tmp_path}/mine.py:fit", [100])
    assert sweep(f"{tmp_path}/mine.py:fit", [100]) == first
    (tmp_path / "late.py").write_text(UNRULY.read_text() + "# changed\n")
    with pytest.raises(ValueError, match="has changed, in the module late"):
        sweep(f"{tmp_path}/mine.py:fit", [100])


def test_a_backends_origin_and_version_are_recorded(sweep, tmp_path, monkeypatch):
    for name in ("pkg", "other"):
        (tmp_path / f"{name}.py").write_text(UNRULY.read_text())
    (tmp_path / "pkg-1.2.dist-info").mkdir()
    (tmp_path / "pkg-1.2.dist-info/METADATA").write_text("Name: pkg\nVersion: 1.2\n")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "other.py"], [*identity, "commit", "-m", "first"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tmp_path, text=True)[:12]
    monkeypatch.syspath_prepend(tmp_path)
    run = sweep("pkg:good,other:good", [100])
    assert [(info.name, info.version) for info in run.backends] == [
        ("pkg:good", "pkg 1.2"),
        ("other:good", f"commit {commit}"),
    ]


@pytest.fixture
def quiet(monkeypatch):
    monkeypatch.setattr("scaleup.harness.supervising.entry.is_disturbed", lambda *_: False)


def test_a_run_grows_by_what_is_new(sweep, tmp_path, quiet):
    cells = tmp_path / "run/cells.jsonl"
    sweep("covariance", [100])
    first = cells.read_bytes()
    run = sweep("covariance,numpy-normal", [100, 200])
    assert cells.read_bytes().startswith(first) and len(cells.read_bytes().splitlines()) == len(run.cells) == 4
    assert (
        run.finished and run.settings.sizes == [100, 200] and "numpy-normal" in (run.folder / "report.html").read_text()
    )
    assert sweep("covariance", [100]) == run


@pytest.mark.parametrize(("backends", "size"), [("numpy-normal", 100), ("covariance", 200)])
def test_a_newcomer_is_marked_if_the_stored_leader_has_moved(sweep, tmp_path, quiet, backends, size):
    cells = tmp_path / "run/cells.jsonl"
    sweep("covariance", [100])
    cells.write_text(json.dumps(json.loads(cells.read_text()) | {"seconds": 1.0, "low": 0.9, "high": 1.1}) + "\n")
    stored, newcomer = sweep(backends, [size]).cells
    assert not stored.disturbed and newcomer.disturbed and "covariance took 1 s" in newcomer.reason


def test_what_a_budget_leaves_out_is_said_and_can_be_added(sweep, capsys):
    run = sweep("covariance", [100, 200], budget=0.001)
    run.table()
    assert not run.finished and "2 cells left out" in capsys.readouterr().out
    run = sweep("covariance", [100, 200], budget="10m")
    assert run.finished and [cell.status for cell in run.cells] == ["ok", "ok"]
