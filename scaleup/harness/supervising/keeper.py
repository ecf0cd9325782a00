"""The process between the supervisor and a worker, which leaves nothing behind.

It forks the worker and waits until either the worker ends or the supervisor's end of the lifeline closes, as it does
even when the supervisor is killed. It then kills every descendant, removes their temporary files, and sends the
worker's exit status down the lifeline. It runs no backend code, so nothing that a backend does can hang it.
"""

import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_TRACKER_GRACE_SECONDS = 0.5


def main(lifeline: int, channel: int) -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # descendants that detach themselves become this process's children
    scratch = None
    with suppress(OSError):  # with no room for temporary files, the backends that need none still run
        scratch = os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(prefix="scaleup-")
    worker = os.fork()
    if not worker:
        os.close(lifeline)
        os.set_inheritable(channel, False)
        os.setpgid(0, 0)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        from scaleup.harness.measuring.worker import serve

        serve(channel)
        os._exit(0)

    os.close(channel)
    woken, waker = os.pipe()
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: os.write(waker, bytes([received])))
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        if lifeline in select.select([lifeline, woken], [], [])[0] or os.read(woken, 1)[0] != signal.SIGCHLD:
            break
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _kill_descendants(worker)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        os.write(lifeline, str(os.waitstatus_to_exitcode(ended[1])).encode())
    os._exit(0)


def _kill_descendants(group: int) -> None:
    """multiprocessing's resource tracker goes last: left a moment, it unlinks the others' shared memory."""
    spared_until = time.monotonic() + _TRACKER_GRACE_SECONDS
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with suppress(psutil.Error):
                if time.monotonic() > spared_until or "resource_tracker" not in " ".join(process.cmdline()):
                    process.kill()
                else:
                    process.resume()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        time.sleep(0.002)
    with suppress(OSError):  # without a subreaper, orphans are found only by their group
        os.killpg(group, signal.SIGKILL)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)
