"""What the harness itself costs."""

import os

import pytest

from scaleup.harness.supervising.process import Worker
from scaleup.records.problem import Problem
from scaleup.tasks.data import Data


def test_making_data(measure, check):
    X, y = measure(lambda: Data(Problem(1500, 8)).whole())
    check(X.shape == (1500, 8) and abs(X.mean() - 0.5) < 0.01 and y.std() > 1, "the data is not as specified")


@pytest.mark.threshold(0.5)  # mostly the scheduler's latency, and a count of the machine's processes
def test_request_to_a_worker(measure, check):
    with Worker(1) as worker:
        worker.ask(os.getpid)  # the worker's role, which later requests are called with
        check(measure(lambda: worker.ask(int)) != os.getpid(), "the request ran in this process")
