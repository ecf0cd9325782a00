"""What the harness itself costs."""

import os

import pytest

from scaleup.harness.problems import Problem
from scaleup.harness.process import Worker


def test_making_data(measure, check):
    X, y = measure(lambda: Problem(1500, 8).arrays(1))
    check(X.shape == (1500, 8) and abs(X.mean() - 0.5) < 0.01 and y.std() > 1, "the data is not as specified")


@pytest.mark.threshold(0.5)  # mostly the scheduler's latency, and a count of the machine's processes
def test_request_to_a_worker(measure, check):
    with Worker(1) as worker:
        check(measure(lambda: worker.ask(os.getpid)) != os.getpid(), "the request ran in this process")
