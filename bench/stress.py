"""Kill sweeps at random moments and resume them: `python bench/stress.py [SWEEPS]`.

No finished cell may be lost or doubled, and no process, shared memory or temporary file may be left.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import scaleup

BACKEND = """
import subprocess
import numpy as np

children = []

def with_a_child(X, y):
    if not children:
        children.append(subprocess.Popen(["sleep", "300"], start_new_session=True))
    return tuple(np.polyfit(X[:, 0], y, 1))
"""


def survivors(scratch):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("STRESS") == str(scratch):
                found.append(process)
    return found


def main(sweeps=200):
    rng, shared_before, kills, interval = random.Random(0), set(Path("/dev/shm").glob("*")), 0, 3.0
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "tmp").mkdir()
        (scratch / "mine.py").write_text(BACKEND)
        environment = os.environ | {"STRESS": name, "TMPDIR": str(scratch / "tmp")}
        for index in range(sweeps):
            out = scratch / str(index)
            backends = "mine.py:with_a_child,covariance"
            if index % 25 == 24:
                backends += ",fused-dask"
            command = [
                sys.executable,
                "-m",
                "scaleup",
                "run",
                "--backends",
                backends,
                "--sizes",
                "1e2,1e3",
                "--features",
                "1",
                "--out",
                out,
            ]
            options = {"cwd": scratch, "env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            while True:  # until a kill comes before the end
                out = command[-1] = out.with_name(out.name + "+")
                with subprocess.Popen(command, **options) as sweep:
                    with suppress(subprocess.TimeoutExpired):
                        sweep.wait(rng.uniform(0, interval * (3 if "dask" in backends else 1)))
                    sweep.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
                if sweep.returncode:
                    break
            kills += 1
            deadline = time.monotonic() + 5
            while left := survivors(scratch):
                assert time.monotonic() < deadline, f"left running: {left}"
            finished = scaleup.load(out).cells if (out / "run.json").exists() else []
            subprocess.run(command, check=True, **options)
            cells = scaleup.load(out).cells
            assert all(cell in cells for cell in finished), f"{out} lost a cell"
            assert len({(cell.backend, cell.n) for cell in cells}) == len(cells) == 2 * len(backends.split(","))
            assert all(cell.status == "ok" for cell in cells) and len(list(out.iterdir())) == 6, f"{out} is not whole"
            assert not list((scratch / "tmp").iterdir()) and set(Path("/dev/shm").glob("*")) <= shared_before
            print(f"{kills}: stopped with {len(finished)} of {len(cells)} cells", flush=True)
    print(f"{kills} sweeps were killed and resumed, and nothing was lost, doubled or left.")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in the background, children would inherit "ignore"
    main(*map(int, sys.argv[1:]))
