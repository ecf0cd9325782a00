"""Run a pass over CuPy arrays or CUDA tensors, where they lie and on the caller's current stream."""

import importlib.util
import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from scaleup_kernels.block import Block, DeviceArray, Floats, as_matrix, columns_of, to_host
from scaleup_kernels.cpu.engine import CpuEngine
from scaleup_kernels.cpu.shift import SAMPLE_ROWS
from scaleup_kernels.folding import fold
from scaleup_kernels.frame import Frame
from scaleup_kernels.gpu import portable
from scaleup_kernels.gpu.arrays import namespace, on_device_of
from scaleup_kernels.sums import FAST_ERROR, PRECISE_ERROR, Checksum, Sums, padded

if TYPE_CHECKING:
    import torch

#: Wider data is compute-bound, and cuBLAS does that better.
_MOST_TRITON_COLUMNS = 258
#: A tensor core adds 256 rows in one chain, where a CPU lane adds 32.
_FAST_ERROR = 4 * FAST_ERROR


class GpuEngine:
    def __init__(self, block: Block) -> None:
        self._block, self._rows, self._size = block, len(block[0]), 1 + sum(map(columns_of, block))

    def sample(self, is_dithered: bool = False) -> Frame:
        """A few evenly spaced rows come to the host, where the CPU's rule chooses from them."""
        xp, step = namespace(self._block[0]), (self._rows // SAMPLE_ROWS) | 1
        with on_device_of(self._block[0]):
            rows = [xp.asarray(as_matrix(array)[::step], dtype=xp.float64) for array in self._block]
            return CpuEngine([to_host(xp.concatenate(rows, 1))], 1).sample(is_dithered)

    def fast(self, frame: Frame) -> Sums:
        if tensors := self._for_triton():
            from scaleup_kernels.gpu import launch

            X, Y = tensors
            parts, checksum = launch.cross_products(X, Y, frame.shift)
            return self._sums(parts, checksum, frame, _FAST_ERROR, "triton")
        gram, checksum, _ = portable.cross_products(self._block, frame, self._size, precise=False)
        return self._sums(gram[None], checksum, frame, _FAST_ERROR, "portable")

    def precise(self, frame: Frame) -> tuple[Sums, Floats]:
        gram, checksum, peaks = portable.cross_products(self._block, frame, self._size, precise=True)
        return self._sums(gram[None], checksum, frame, PRECISE_ERROR, "portable-precise"), peaks

    def _sums(self, parts: Floats, checksum: Checksum, frame: Frame, error: float, path: str) -> Sums:
        size, side = self._size, padded(self._size)
        roomy = np.zeros((len(parts), 2, side, side))
        roomy[..., :size, :size] = parts
        gram, scales = fold(roomy, size)
        return Sums(self._rows, size, gram, frame.shift, scales, None, error, checksum, path)

    def _for_triton(self) -> list[DeviceArray] | None:
        """The block as X and Y tensors, if the kernel can take it."""
        block: Sequence[DeviceArray] = self._block
        if len(block) != 2 or self._size > _MOST_TRITON_COLUMNS or not _has_triton():
            return None
        if any(str(array.dtype).rpartition(".")[2] not in ("float64", "float32", "int64", "int32") for array in block):
            return None
        import torch

        if namespace(block[0]) is not torch:
            if not torch.cuda.is_available() or any(stride < 0 for array in block for stride in array.strides):
                return None
            # DLPack shares the memory, and makes torch's stream wait for what is queued on CuPy's.
            with torch.cuda.device(block[0].device.id), on_device_of(block[0]):
                block = [torch.from_dlpack(array) for array in block]
        return list(block) if _supported(block[0].device) else None


@cache
def _has_triton() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "triton"))


def _supported(device: "torch.device") -> bool:
    """Triton supports compute capability 8.0 and later; Colab's T4 is 7.5. Its interpreter runs on the CPU."""
    if device.type != "cuda":
        return os.environ.get("TRITON_INTERPRET") == "1"
    import torch

    return bool(torch.cuda.get_device_capability(device) >= (8, 0))
