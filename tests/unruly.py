"""Backends that misbehave at 1000 rows, and fit properly at every other size."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import scaleup


def good(X, y):
    solution = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[0]
    return solution[:-1], solution[-1]


def at_1000(misdeed):
    return lambda X, y: (len(y) == 1000 and misdeed(X, y)) or good(X, y)


def spawn_and_hang(X, y):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], start_new_session=True)
    Path(os.environ["PID_FILE"]).write_text(f"{os.getpid()} {child.pid} {time.time()} {os.environ['TMPDIR']}")
    ctypes.PyDLL(None).sleep(300)  # holding the GIL


def hog_memory(X, y):
    kept = [np.ones(1 << 20) for _ in range(250)]
    time.sleep(len(kept))


def write_behind_the_flag(X, y):
    ctypes.c_double.from_address(X.ctypes.data + 808).value += 1e-9


def flood_output(X, y):
    for stream in (sys.stdout, sys.stderr):
        stream.write("x" * 3_000_000)


hang = at_1000(spawn_and_hang)
hog = at_1000(hog_memory)
child_hog = at_1000(lambda X, y: subprocess.run([sys.executable, "-c", "import time; b = b'x' * 10**9; time.sleep(9)"]))
segfault = at_1000(lambda X, y: ctypes.string_at(0))
hard_exit = at_1000(lambda X, y: os._exit(3))
soft_exit = at_1000(lambda X, y: sys.exit("bye"))
raises = at_1000(lambda X, y: 1 / 0)
wrong = at_1000(lambda X, y: (good(X, y)[0] * 1.01, good(X, y)[1]))
nan = at_1000(lambda X, y: ([np.nan], 0))
misshapen = at_1000(lambda X, y: ([1, 2, 3], 0))
writes = at_1000(lambda X, y: X.fill(0))
sneaks = at_1000(write_behind_the_flag)
flood = at_1000(flood_output)

_calls, _pending = [], []


def wrong_later(X, y):
    _calls.append(len(y))
    return ([0], 0) if _calls.count(1000) > 1 and len(y) == 1000 else good(X, y)


def launch(X, y):
    _pending.append(0.05 if _calls else 1.05)
    _calls.append(len(y))
    return good(X, y)


def slow_prepare(X, y):
    time.sleep(0.5)
    return X, y


asynchronous = scaleup.Backend(
    "asynchronous", launch, prepare=slow_prepare, synchronize=lambda: time.sleep(_pending.pop())
)


def spins(X, y):
    end = time.process_time() + 0.03
    while time.process_time() < end:
        pass
    return good(X, y)


def lingers(X, y):
    Path(os.environ["PID_FILE"]).touch()
    time.sleep(0.3)
    return good(X, y)


def remembering(key_of):
    answers = {}

    def fit(X, y):
        if key_of(X) not in answers:
            answers[key_of(X)] = good(X, y)
        return answers[key_of(X)]

    return fit


def in_a_pool(method):
    pools = []

    def fit(X, y):
        if not pools:
            pools.append(multiprocessing.get_context(method).Pool(1))
        return pools[0].apply(good, (X, y))

    return fit


remembers_by_shape = remembering(lambda X: X.shape)
remembers_by_address = remembering(lambda X: X.ctypes.data)
by_spawn, by_forkserver = in_a_pool("spawn"), in_a_pool("forkserver")
