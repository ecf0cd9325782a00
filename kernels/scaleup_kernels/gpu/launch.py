"""Choose the Triton kernel's shape, launch it, and lay its tiles out as the matrix of sums. Nothing is autotuned."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from scaleup_kernels import doubledouble
from scaleup_kernels.block import Floats
from scaleup_kernels.gpu import kernel
from scaleup_kernels.sums import Checksum

_SMALLEST_TILE, _LARGEST_TILE = 16, 64
#: The programs' totals are the pass's only memory to speak of.
_TOTALS_BYTES = 64 << 20
_GROUP, _SPAN = 128, 8


@dataclass(frozen=True)
class Shape:
    """A tile has `fold` rows of `width` columns side by side. A step takes `height` of those, and a run `steps`."""

    width: int
    fold: int
    height: int
    steps: int
    warps: int
    programs_per_multiprocessor: int

    @staticmethod
    def of(columns: int) -> "Shape":
        if columns == 1:
            return Shape(1, 1, 512, 32, 4, 8)
        width = min(1 << (columns - 1).bit_length(), _LARGEST_TILE)
        warps = {32: 4, 64: 8}.get(width, 1)  # the fewest on which the accumulators stay in registers
        return Shape(width, max(1, _SMALLEST_TILE // width), 16, 16, warps, 16 // warps)

    def constants(self, features: int, columns: int, diagonal: bool) -> dict[str, int]:
        sizes = {"WIDTH": self.width, "FOLD": self.fold, "HEIGHT": self.height, "STEPS": self.steps}
        return {"FEATURES": features, "COLUMNS": columns, **sizes, "DIAGONAL": diagonal}


def cross_products(X: torch.Tensor, Y: torch.Tensor, shift: Floats) -> tuple[Floats, Checksum]:
    """The lower triangle of the sums, as (parts, 2, size, size) still to be added, from torch tensors."""
    X, Y = (array[:, None] if array.ndim == 1 else array for array in (X, Y))
    (n, features), device = X.shape, X.device
    columns = features + Y.shape[1] - 1
    shape = Shape.of(columns)
    side, across = shape.width * shape.fold, -(-columns // shape.width)
    half = (side + 4) * side
    arguments = X, *X.stride(), Y, *Y.stride(), Y[:, -1], torch.from_numpy(shift[1 : columns + 2]).to(device)
    runs = -(-n // (shape.steps * shape.height * shape.fold))
    out = torch.empty((across * (across + 1) // 2, 2, half), dtype=torch.float64, device=device)
    resident = shape.programs_per_multiprocessor * _multiprocessors(device)
    with torch.cuda.device(device) if X.is_cuda else nullcontext():
        for diagonal, part in ((False, out[across:]), (True, out[:across])):
            if tiles := len(part):
                programs = max(1, min(runs, resident // tiles, _TOTALS_BYTES // (tiles * half * 16)))
                totals = torch.empty((programs, tiles, 2, half), dtype=torch.float64, device=device)
                marks = torch.empty((programs * tiles, 2), dtype=torch.int64, device=device)
                constants = shape.constants(features, columns, diagonal)
                kernel.accumulate[tiles, programs](*arguments, totals, marks, n, **constants, num_warps=shape.warps)
                kernel.combine[tiles, -(-half // _SPAN)](totals, part, programs, half, _GROUP, _SPAN)
    # One copy brings both home, and waits for the stream.
    home = torch.cat([out.view(torch.int64).ravel(), marks.sum(0)]).cpu().numpy()
    tiles_at_home = home[:-2].view(np.float64).reshape(-1, 2, side + 4, side)
    return _assembled(tiles_at_home, shape, columns, n), (int(home[-2]) % 2**64, int(home[-1]) % 2**64)


def _assembled(tiles: Floats, shape: Shape, columns: int, n: int) -> Floats:
    width, across = shape.width, -(-columns // shape.width)
    tiles = np.stack(doubledouble.two_sum(tiles[:, 0], tiles[:, 1]), 1)
    places = [(i, i) for i in range(across)] + [(i, j) for i in range(across) for j in range(i)]
    parts = np.zeros((shape.fold, 2, columns + 2, columns + 2))
    for fold, part in enumerate(parts):
        for (top, left), tile in zip(places, tiles, strict=True):
            i, j = (slice(1 + k * width, 1 + min(columns, (k + 1) * width)) for k in (top, left))
            rows, lanes = (slice(fold * width, fold * width + span.stop - span.start) for span in (i, j))
            part[:, i, j] = tile[:, rows, lanes]
            if top == left:
                part[:, i, 0], part[:, -1, i] = tile[:, -4, lanes], tile[:, -3, lanes]
        part[:, -1, 0], part[:, -1, -1] = tiles[0, :, -2:, fold * width].T
    parts[0, 0, 0, 0] = n
    return parts


@cache
def _multiprocessors(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).multi_processor_count) if device.type == "cuda" else 1
