"""`scaleup gate` on small repositories. A case reports its time itself, so that no test depends on a speed."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
import yaml
from conftest import ROOT, wait_until

from scaleup.gate.history import change_points

SUITE = """
import itertools, pytest, thing
clock = itertools.count()

@pytest.mark.benchmark(timer=lambda: next(clock) * thing.SECONDS)
def test_it(benchmark):
    benchmark.pedantic(int, rounds=3)
    assert thing.SECONDS < 100

def test_no_benchmark():
    raise SystemExit
"""


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    """With a src layout, installed as if editable; and its usual options turn timing off."""
    files = {
        "src/thing/__init__.py": "from thing._version import V\nSECONDS = 1\n",
        "src/thing/_version.py": "V = 1\n",
        "speed/test_it.py": SUITE,
        "pytest.ini": "[pytest]\naddopts = --benchmark-disable -n 2\n",
        ".gitignore": "_version.py\n",
        ".gitattributes": "speed export-ignore\n",
    }
    root = tmp_path / "project"
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    for command in (["init"], ["add", "."], ["commit", "-m", "base"]):
        git(root, *command)
    monkeypatch.setenv("PYTHONPATH", str(root / "src"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_benchmark.plugin,xdist.plugin")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return root


def gate(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "scaleup", "gate", *arguments], cwd=folder, capture_output=True, text=True
    )


def set_seconds(project, seconds):
    (project / "src/thing/__init__.py").write_text(f"SECONDS = {seconds}\n")


def state(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_each_side_runs_its_own_code_and_nothing_is_touched(project, tmp_path):
    set_seconds(project, 1.1)
    before = state(project)
    done = gate(project, "HEAD", "--keep", tmp_path / "kept", "--", project / "speed")
    assert done.returncode == 1 and "+10.0%" in done.stdout, done.stderr
    assert state(project) == before and not list(tmp_path.glob("scaleup-gate-*"))
    base, new = (
        json.loads((tmp_path / "kept" / side / "001.json").read_text())["commit_info"] for side in ("base", "new")
    )
    assert base["id"] == git(project, "rev-parse", "HEAD").strip() and (base["dirty"], new["dirty"]) == (False, True)


def test_a_benchmark_that_fails_now_is_a_regression(project):
    set_seconds(project, 101)
    done = gate(project, "HEAD")
    assert done.returncode == 1 and "wrong" in done.stdout and "assert 101 < 100" in done.stdout


def test_install_builds_each_side_in_its_own_environment(project):
    set_seconds(project, "__import__('built').SECONDS")
    (project / "thing.c").write_text("1")
    git(project, "add", ".")
    git(project, "commit", "-m", "compiled")
    (project / "thing.c").write_text("2")
    assert "'thing.c' has changed" in gate(project, "HEAD").stderr
    build = 'pip --version && echo "SECONDS = $(cat thing.c)" > "$(echo "$VIRTUAL_ENV"/lib/*/site-packages)/built.py"'
    done = gate(project, "HEAD", "--install", build)
    assert done.returncode == 1 and "+100.0%" in done.stdout, done.stderr


def test_what_it_refuses(project, tmp_path):
    def refuses(words, *arguments, folder=project):
        done = gate(folder, *arguments)
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1) and words in done.stderr, done.stderr

    refuses("no commit", "nothing")
    refuses("not in a git repository", "HEAD", folder=tmp_path)
    refuses("no benchmarks", "HEAD", "--", "-k", "no_benchmark")
    refuses("fails on the base", "HEAD", "--", "absent.py")
    refuses("--install fails", "HEAD", "--install", "false")
    set_seconds(project, 101)
    git(project, "commit", "-am", "fails")
    refuses("assert 101 < 100", "HEAD")
    git(tmp_path, "clone", "--depth", "1", project.as_uri(), "shallow")
    refuses("shallow", "HEAD~1", folder=tmp_path / "shallow")
    (project / "conftest.py").write_text(f"import sys; sys.path.insert(0, {str(project / 'src')!r})")
    refuses("did not run its own code: 'thing", "HEAD~1")


def test_ctrl_c_leaves_nothing(project, tmp_path):
    before = state(project)
    process = subprocess.Popen(
        [sys.executable, "-m", "scaleup", "gate", "HEAD"], cwd=project, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: list(tmp_path.glob("scaleup-gate-*/old/rounds/001.json")))
    children = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130 and not any(child.is_running() for child in children)
    assert state(project) == before and not list(tmp_path.glob("scaleup-gate-*"))


def test_the_actions_script_takes_text_as_text(project, tmp_path):
    (step,) = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    variables = dict.fromkeys(step["env"], "") | {"GATE_PYTHON": sys.executable, "GATE_THRESHOLD": "0.05"}
    variables |= {"GATE_TARGET": "HEAD", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    variables["GATE_ARGUMENTS"] = f'speed --deselect "$(touch {tmp_path}/ran); `touch {tmp_path}/ran`"'
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], cwd=project, env=os.environ | variables)
    assert done.returncode == 0 and "${{" not in step["run"] and not (tmp_path / "ran").exists()
    assert (tmp_path / "summary.md").read_text().startswith("### No regression: 1 same.")


def test_steps_are_found_at_their_commit_and_nowhere_else():
    rng, right, false = np.random.default_rng(0), 0, 0
    for _ in range(100):
        noise = 0.02 * rng.normal(size=50)
        noise[rng.integers(50)] += 0.3  # a spoilt run
        place = int(rng.integers(5, 46))
        false += bool(change_points(noise))
        right += change_points(noise + np.log(1.1) * (np.arange(50) >= place)) == [place]
    assert false <= 1 and right >= 90


def test_history_of_kept_rounds_across_machines(cli, tmp_path):
    rng = np.random.default_rng(1)
    for index in rng.permutation(30).tolist():
        machine = 1 + index % 2
        times = {"unit": 1.0, "steady $x$": 2.0, "stepping": 1 + 0.1 * (index >= 17), "creeping": 1.01**index}
        entries = [
            {"name": name, "stats": {"min": machine * t * (1 + 0.004 * rng.normal())}} for name, t in times.items()
        ]
        commit = {"id": f"c{index:02}" * 8, "time": f"2027-01-{index + 1:02}T10:00:00+02:00"}
        folder = tmp_path / "kept" / str(rng.integers(10**9)) / "new"
        folder.mkdir(parents=True)
        content = {"benchmarks": entries, "commit_info": commit, "machine_info": {"cpu": {"count": machine}}}
        (folder / "001.json").write_text(json.dumps(content))
    assert "different machines" in cli("history", "kept").stderr
    lines = {
        line.split()[3].rstrip(":"): line
        for line in cli("history", "kept", "--reference", "unit").stdout.splitlines()
        if "%" in line
    }
    assert lines["stepping"].count(" at ") == 1 and "at c17" in lines["stepping"] and "stepped" not in lines["steady"]
    assert 25 < float(lines["creeping"].split()[2].rstrip("%")) < 36 and (tmp_path / "history.png").exists()
