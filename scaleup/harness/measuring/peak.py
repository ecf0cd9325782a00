"""A worker's own memory."""

import ctypes
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from scaleup_kernels.block import Floats
from scaleup_kernels.threads import mapped

_WORDS_A_PAGE = 512


class OwnPeak:
    """This process's high-water mark from now on. Unlike `ru_maxrss`, it is not inherited and can be reset.

    Only Linux has it. Polling would miss short-lived temporaries, so elsewhere there is no figure.
    """

    def __init__(self) -> None:
        self.is_known, self._start = False, 0
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            self._start = _status_bytes("VmRSS")
            self.is_known = True

    def bytes(self) -> int:
        return max(0, _status_bytes("VmHWM") - self._start) if self.is_known else 0


def _status_bytes(name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())
    if not found:
        raise FileNotFoundError(name)
    return int(found[1]) * 1024


def touched(size: int, threads: int) -> Floats:
    """Memory that has pages of its own."""
    words = np.empty(-(-size // 8))
    list(mapped(lambda piece: piece[::_WORDS_A_PAGE].fill(1), np.array_split(words, threads), threads))
    return words


def trim() -> None:
    """Give freed memory back, so that using it again shows as growth."""
    with suppress(AttributeError):  # glibc's
        ctypes.CDLL(None).malloc_trim(0)
