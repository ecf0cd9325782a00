"""Memory-mapped arrays, a window at a time: the next is read while this one is summed, and the last is let go."""

import mmap
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.array_utils import byte_bounds

from scaleup.regression.sources.progress import Progress
from scaleup.regression.sources.source import Chunk
from scaleup_kernels.block import Block, as_matrix, slices

_WINDOW_VALUES = 1 << 24


def paged(chunks: Iterable[Chunk], rows: int) -> Iterator[Chunk]:
    with Progress(rows) as progress:
        for chunk in chunks:
            windows = slices(chunk.block, _WINDOW_VALUES)
            for index, (start, window) in enumerate(windows):
                for _, following in windows[index + 1 : index + 2]:
                    _advise(following, "MADV_WILLNEED")
                yield Chunk(window, chunk.first_row + start)
                if len(windows) > 1:
                    _advise(window, "MADV_DONTNEED")
                progress.reach(chunk.first_row + start + len(window[0]))


def _advise(block: Block, advice: str) -> None:
    if not hasattr(mmap, advice):  # Windows takes none
        return
    for array in (array for array in block if isinstance(array, np.ndarray)):
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        # Letting go of a copy-on-write page would undo the caller's changes to it.
        if not isinstance(owner, np.memmap) or not isinstance(owner.base, mmap.mmap) or owner.mode == "c":
            continue
        origin = np.frombuffer(owner.base, np.uint8).ctypes.data
        matrix = as_matrix(array)
        for run in matrix.T if abs(matrix.strides[1]) > abs(matrix.strides[0]) else [matrix]:
            low, high = byte_bounds(run)
            start = (low - origin) // mmap.PAGESIZE * mmap.PAGESIZE
            owner.base.madvise(getattr(mmap, advice), start, high - origin - start)
