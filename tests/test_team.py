"""Helpers come to every pass that needs them, keep to their own memory, and leave afterwards."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from scaleup_kernels.cpu import parts, team
from scaleup_kernels.simd import Variable

WORTH_WAKING = 10**7


def meet(code, arrived, wanted, value, yielding, own):
    """Each thread notes its turn in its own array, and waits up to a minute or so for the others."""
    own[0] = arrived.atomic_add(0, code.constant(1))
    own[1] = value.bits()
    yields = Variable(code.constant(0))
    with code.repeat(lambda: (arrived.atomic_load(0) < wanted) & (yields.value < 10**8)):
        code.call(yielding)
        yields.value += 1


def meeting(threads):
    arrived = np.zeros(1, np.int64)
    own = team.scratch_for(threads, (2,), lambda shape: np.full(shape, -1))
    arguments = arrived, threads, 2.5, team._yield_address(), own
    team.run(meeting_kernel(), arguments, parts.new_shared(), threads, WORTH_WAKING)
    everyones = own if own.base is None else own.base
    return everyones[everyones >= 0].reshape(-1, 2)


@cache
def meeting_kernel():
    return team.kernel(meet, "i8[::1], i8, f8, i8, i8[::1]", scratch=1)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_thread_has_the_arguments_and_its_own_scratch(threads):
    turns, values = meeting(threads).T
    assert sorted(turns) == list(range(threads))
    assert values.copy().view(float).tolist() == [2.5] * threads


def test_a_helper_that_is_just_giving_up_still_comes():
    """Holding the interpreter keeps one from signing off."""
    for pause in np.linspace(0, 3e-3, 150):
        until = time.perf_counter() + pause
        while time.perf_counter() < until:
            pass
        assert len(meeting(3)) == 3


def test_concurrent_leaders_and_changing_teams():
    sizes = [2, 4, 3, 2, 5, 2] * 10
    with ThreadPoolExecutor(3) as pool:
        assert [len(found) for found in pool.map(meeting, sizes)] == sizes


def test_helpers_go_to_sleep():
    meeting(3)
    present, deadline = team._teams().team._present, time.monotonic() + 60
    while present and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not present
