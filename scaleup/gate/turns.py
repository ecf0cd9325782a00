"""The gate's pytest plug-in. It is copied beside the two sides, and imports nothing of scaleup.

It keeps only benchmarks, stops before each until the gate says go, and leaves a note of what happened.
"""

import json
import os
import signal
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    import pytest

ORDERS = "SCALEUP_GATE_ORDERS"


class Orders(TypedDict):
    takes_turns: bool
    #: The cases to run, or None for all.
    only: list[str] | None
    #: For pytest-benchmark's file. Finding the first takes it a second, so a trial does that once.
    machine: dict[str, object] | None
    commit: dict[str, object]
    note: str


class Note(TypedDict):
    #: The name and the message of each test or file that failed.
    failures: list[tuple[str, str]]
    #: Where each module was loaded from.
    modules: dict[str, str]


def pytest_addoption(pluginmanager: "pytest.PytestPluginManager") -> None:
    """The gate itself imports this file, and may have no pytest."""
    import pytest

    orders: Orders = json.loads(Path(os.environ[ORDERS]).read_text(encoding="utf-8"))
    note = Note(failures=[], modules={})

    def wait_for_the_turn() -> None:
        if orders["takes_turns"]:
            os.kill(os.getpid(), signal.SIGSTOP)

    class Plugin:
        @pytest.hookimpl(wrapper=True)
        def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
            """A project's usual options may turn timing off, or spoil it."""
            plain = {"benchmark_disable": False, "benchmark_skip": False, "numprocesses": 0, "dist": "no", "tx": []}
            vars(config.option).update(plain)
            return (yield)

        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
            only = orders["only"]
            benchmarks = [item for item in items if "benchmark" in getattr(item, "fixturenames", ())]
            items[:] = [item for item in benchmarks if only is None or item.nodeid in only]

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_setup(self) -> None:
            wait_for_the_turn()

        def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
            if report.failed:
                crash = getattr(report.longrepr, "reprcrash", None)
                note["failures"].append(
                    (report.nodeid, crash.message if crash else report.longreprtext.splitlines()[-1])
                )

        pytest_collectreport = pytest_runtest_logreport

        @pytest.hookimpl(wrapper=True)
        def pytest_runtestloop(self) -> Generator[None, object, object]:
            """Stop after the last case too: writing the results would disturb the other side's."""
            result = yield
            wait_for_the_turn()
            return result

        @pytest.hookimpl(tryfirst=True, optionalhook=True)
        def pytest_benchmark_generate_machine_info(self) -> dict[str, object] | None:
            return orders["machine"]

        @pytest.hookimpl(tryfirst=True, optionalhook=True)
        def pytest_benchmark_generate_commit_info(self) -> dict[str, object]:
            return orders["commit"]

        def pytest_unconfigure(self) -> None:
            files = {
                name: vars(module).get("__file__")
                for name, module in list(sys.modules.items())
                if type(module) is type(sys)
            }
            note["modules"] = {name: file for name, file in files.items() if isinstance(file, str)}
            Path(orders["note"]).write_text(json.dumps(note), encoding="utf-8")

    pluginmanager.register(Plugin())
