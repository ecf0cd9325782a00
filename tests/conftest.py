import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import scaleup

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"

with suppress(ImportError):  # the tests for a real GPU run without it
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "quick",
        derandomize=True,
        max_examples=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("quick")


@pytest.fixture
def cli(tmp_path):
    def run(*arguments, **options):
        command = [sys.executable, "-m", "scaleup", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300, **options)

    return run


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setenv("PID_FILE", str(tmp_path / "pids"))

    def run(backends, sizes=(100, 1000, 2000), **options):
        options = {"features": 1, "out": tmp_path / "run", "progress": False} | options
        return scaleup.sweep(backends, sizes, **options)

    return run


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(autouse=True)
def no_waiting_for_quiet(monkeypatch):
    """Tests run side by side, so the machine is never quiet."""
    monkeypatch.setattr("scaleup.harness.supervising.allowance._MOST_AT_THE_START", 0)
    monkeypatch.setattr("scaleup.harness.supervising.allowance._EARNED_SHARE", 0)
