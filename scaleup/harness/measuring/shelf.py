"""A problem's data, made once and seen by every worker, in a file that has no name and so cannot be left behind.

A contestant maps it copy-on-write: a backend that writes to its input spoils only its own copy.
"""

import mmap
import os

import numpy as np

from scaleup.tasks.data import Data, Rows

#: An array starts this far into a page, as NumPy's own large ones do.
_INSET = 16


def stocked(descriptor: int, data: Data) -> Rows:
    offsets = _offsets(data)
    os.ftruncate(descriptor, offsets[-1])
    arrays = _arrays(mmap.mmap(descriptor, offsets[-1]), data)
    data.fill(arrays)
    return arrays


def borrowed(descriptor: int, data: Data) -> Rows:
    return _arrays(mmap.mmap(descriptor, _offsets(data)[-1], access=mmap.ACCESS_COPY), data)


def clear(descriptor: int) -> None:
    os.ftruncate(descriptor, 0)


def _offsets(data: Data) -> list[int]:
    """Where each array's pages start, and the end."""
    offsets = [0]
    for array in data.specimen:
        pages = -(-(_INSET + data.problem.n * array[:1].nbytes) // mmap.PAGESIZE)
        offsets.append(offsets[-1] + pages * mmap.PAGESIZE)
    return offsets


def _arrays(memory: mmap.mmap, data: Data) -> Rows:
    return tuple(
        np.ndarray((data.problem.n, *array.shape[1:]), array.dtype, memory, offset + _INSET, order=data.order)
        for array, offset in zip(data.specimen, _offsets(data), strict=False)
    )
