"""A worker's own memory."""

import ctypes
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from scaleup_kernels.block import Floats
from scaleup_kernels.threads import mapped

_WORDS_A_PAGE = 512
#: Less comes from the heap, where touching it would change what the allocator does later.
_WARM_FROM = 32 << 20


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

    def freed_bytes(self) -> int:
        """The part of the peak that is no longer held."""
        return max(0, _status_bytes("VmHWM") - _status_bytes("VmRSS")) if self.is_known else 0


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


def warm(size: int, threads: int) -> None:
    """Touch this much memory and free it again, just before a call that needs it.

    A virtual machine hands idle memory back to its host every few seconds, and may then take a second a gigabyte to
    get it again. That would fall on any backend that copies its input: now and then, and enough to time it out.
    """
    if size > _WARM_FROM:
        touched(size, threads)


def trim() -> None:
    """Give freed memory back, so that using it again shows as growth."""
    with suppress(AttributeError):  # glibc's
        ctypes.CDLL(None).malloc_trim(0)
