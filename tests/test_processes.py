"""A fit works at any point in a process's life, and on any system."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import EXAMPLES
from numpy.testing import assert_array_equal
from oracles import noisy

import scaleup

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork or signals")
TREES = EXAMPLES / "cherry-trees.csv"
PRELUDE = f"""
import numpy as np, scaleup
def line(copies=1):
    return round(scaleup.fit(np.tile([1, 2, 3, 4], copies), np.tile([2, 3, 5, 6], copies), threads=2).coef[0], 9)
def trees():
    return "5.06586" in scaleup.fit_file({str(TREES)!r}, "Volume").summary()
"""


def output(script, cache=None):
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.split() or done.stderr


def slope(seed):
    return scaleup.fit(*noisy(300_000, 3, seed), threads=2).coef


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_concurrent_calls_and_forks():
    expected = [slope(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(slope, range(4))), expected)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(slope, [0]).get(60), expected[0])


@posix
def test_forks_while_another_thread_imports_and_compiles(tmp_path):
    script = """
import os, signal, threading, time
first = threading.Thread(target=lambda: (line(), trees()))
first.start()
children = []
while first.is_alive() and len(children) < 8:
    time.sleep(0.03 * len(children) + 0.01)
    if not (child := os.fork()):
        signal.alarm(40)
        os._exit(0 if line() == 1.4 and trees() else 1)
    children.append(child)
print(*{os.waitpid(child, 0)[1] for child in children})
"""
    assert output(PRELUDE + script, tmp_path) == ["0"]


def test_a_damaged_cache_is_mended(tmp_path):
    def flip_a_bit(content):
        middle = len(content) // 2
        return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]

    assert output(PRELUDE + "print(line())", tmp_path) == ["1.4"]
    files = list(tmp_path.rglob("*.nbc"))
    damages = [lambda content: content[:40], lambda content: b"", flip_a_bit]
    damaged = {file: damages[index % 3](file.read_bytes()) for index, file in enumerate(files)}
    for file, content in damaged.items():
        file.write_bytes(content)
    assert output(PRELUDE + "print(line())", tmp_path) == ["1.4"]
    assert len(files) >= 3 and all(file.read_bytes() != content for file, content in damaged.items())


def test_no_writable_cache():
    script = """
import os, tempfile
def refuse(*_, **__): raise PermissionError(13, "read-only")
tempfile.TemporaryFile = os.makedirs = refuse
"""
    assert output(script + PRELUDE + "print(line())") == ["1.4"]


@pytest.mark.parametrize(
    "script",
    [
        "import atexit; line(250_000); atexit.register(late)",
        "import atexit; atexit.register(late)",
        "import threading; threading.Thread(target=lambda: (threading.main_thread().join(), late())).start()",
    ],
)
def test_late_in_a_processs_life(script):
    assert output(f"{PRELUDE}late = lambda: print(line(250_000), trees())\n{script}") == ["1.4", "True"]


@posix
def test_ctrl_c_ends_a_pass_that_would_take_hours():
    script = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
values = np.random.default_rng(0).random(10**7 + 1000)
X = np.lib.stride_tricks.as_strided(values, (10**12, 300), (0, 8))
y = np.broadcast_to(1.0, len(X))
scaleup.fit(np.lib.stride_tricks.as_strided(values, (9000, 300), (16, 8)), y[:9000])
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    scaleup.fit(X, y)
except KeyboardInterrupt:
    print(line(250_000))
"""
    assert output(PRELUDE + script) == ["1.4"]


def test_without_the_names_that_windows_lacks(tmp_path):
    np.save(tmp_path / "table.npy", np.column_stack(noisy(100, 1)))
    script = f"""
import mmap, os, random, signal, sys
sys.modules["fcntl"] = sys.modules["resource"] = None
for module, names in {{
    os: "fork register_at_fork pread sched_getaffinity killpg setpgid",
    mmap: "MADV_WILLNEED MADV_DONTNEED",
    signal: "SIGKILL SIGCHLD SIGHUP",
}}.items():
    for name in names.split():
        vars(module).pop(name, None)
{PRELUDE}
from scaleup.regression.sources import mapped
mapped._WINDOW_VALUES = 50
table = np.load({str(tmp_path / "table.npy")!r}, mmap_mode="r")
print(line(250_000), trees(), scaleup.fit(table[:, 0], table[:, 1]).n)
print(len(scaleup.load({str(EXAMPLES.parent / "tests/format-1")!r}).cells))
from scaleup.cli import main
sys.argv, sys.stderr = ["scaleup", "run"], sys.stdout
try:
    main()
except SystemExit as ending:
    print(ending.code)
"""
    refusal = "scaleup: a sweep or a gate needs Linux or macOS: on Windows, run it in WSL"
    assert output(script) == ["1.4", "True", "100", "8", *refusal.split(), "2"]


def test_a_terminal_that_knows_only_ascii(cli):
    done = cli("fit", TREES, "--y", "Volume", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "5.06586" in done.stdout
