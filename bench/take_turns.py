"""The gate's pytest plug-in: stop before each case until the gate says go, so that two processes can take turns."""

import os
import signal

import pytest


def pytest_runtest_setup():
    os.kill(os.getpid(), signal.SIGSTOP)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    """Stop after the last case too: writing the results would disturb the other side's."""
    result = yield
    os.kill(os.getpid(), signal.SIGSTOP)
    return result
