"""Stream host arrays through a GPU: one piece is summed while the next is sent, and a third is staged."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import cycle, pairwise, starmap
from typing import Generic

import numpy as np
import torch

from scaleup_kernels.block import Block, HostArray, Result, as_matrix, columns_of, slices
from scaleup_kernels.threads import ahead, mapped

#: At most three pieces of 32 MB are on the device at a time, which leaves the passes room under 256 MB.
_PIECE_VALUES = 1 << 22
#: More threads than this add nothing to a copy in memory.
_COPY_THREADS = 8


@dataclass(frozen=True)
class Streamed(Generic[Result]):
    """A pass over host arrays that runs on a device. The columns become X, Y and perhaps the weights."""

    measure: Callable[[Block, int], Result | None]
    device: str
    features: int
    responses: int

    def __call__(self, block: Block, threads: int) -> Result | None:
        device = torch.device(self.device)
        total: Result | None = None
        if device.type == "cuda" and device.index is None:  # the staging thread has a current device of its own
            device = torch.device("cuda", torch.cuda.current_device())
        for piece in ahead(self._pieces(block, device, min(threads, _COPY_THREADS))):
            part = self.measure(piece, threads)
            total = total.merged(part) if total and part else total or part
        return total

    def _pieces(self, block: Block, device: torch.device, threads: int) -> Iterator[Block]:
        """Each stage waits for its own work, as a pass does for its result, so no buffer is reused too early."""
        on_gpu, pieces = device.type == "cuda", slices(block, _PIECE_VALUES)
        widths = np.cumsum([columns_of(array) for array in block])
        ends = np.searchsorted(widths, [self.features, self.features + self.responses]) + 1
        sides = list(starmap(slice, pairwise(sorted({0, *ends.tolist(), len(block)}))))
        rows = len(pieces[0][1][0])
        pinned = [[_like(block[side], rows, pin_memory=on_gpu) for side in sides] for _ in pieces[:2]]

        def staged() -> Iterator[list[torch.Tensor]]:
            for (_, piece), buffers in zip(pieces, cycle(pinned)):
                for side, buffer in zip(sides, buffers, strict=True):
                    _stage(piece[side], buffer.numpy()[: len(piece[0])], threads)
                yield [buffer[: len(piece[0])] for buffer in buffers]

        stream = _copy_stream(device) if on_gpu else None
        for piece in ahead(staged()):
            with torch.cuda.stream(stream) if stream else nullcontext():
                sent = [buffer.to(device, non_blocking=True, copy=True) for buffer in piece]
            if stream:
                stream.synchronize()
            yield sent


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    """Kept, because torch's allocator reuses memory only within a stream."""
    return torch.cuda.Stream(device)


def _like(arrays: Block, rows: int, pin_memory: bool) -> torch.Tensor:
    """float32 travels as it is, at half the bytes."""
    dtype = torch.float32 if all(array.dtype == np.float32 for array in arrays) else torch.float64
    return torch.empty((rows, sum(map(columns_of, arrays))), dtype=dtype, pin_memory=pin_memory)


def _stage(arrays: Block, staged: HostArray, threads: int) -> None:
    step = max(4096, -(-len(staged) // threads))

    def copy(start: int) -> None:
        rows = slice(start, start + step)
        np.concatenate([as_matrix(array)[rows] for array in arrays], 1, staged[rows])

    list(mapped(copy, range(0, len(staged), step), threads))
