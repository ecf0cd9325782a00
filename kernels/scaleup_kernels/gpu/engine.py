"""Run a pass over CuPy arrays or CUDA tensors, where they lie and on the caller's current stream."""

import importlib.util
import os
from functools import cache, partial

import numpy as np

from scaleup_kernels.block import Block, DeviceArray, Floats, as_matrix, slices, to_host
from scaleup_kernels.cpu.engine import CpuEngine
from scaleup_kernels.cpu.shift import SAMPLE_ROWS
from scaleup_kernels.cpu.variant import FAST, PRECISE, Variant
from scaleup_kernels.folding import fold
from scaleup_kernels.frame import Frame
from scaleup_kernels.gpu import portable
from scaleup_kernels.gpu.arrays import namespace, on_device_of
from scaleup_kernels.gpu.totals import Totals
from scaleup_kernels.sums import Sums, padded

_MOST_TRITON_COLUMNS = 1025
_LOG_VALUES = 1 << 23
_TRITON_DTYPES = ("float64", "float32", "int64", "int32")
#: A kernel's trial may differ from the CPU's sums by this many times the error that it claims.
_SLACK = 64
#: How far two ways of finding a residual may differ, over the plane's offset.
_RESIDUAL_ROUNDING = 2.0**-96


class GpuEngine:
    def __init__(self, block: Block, is_weighted: bool = False) -> None:
        self._block: list[DeviceArray] = [as_matrix(array) for array in block]
        self._is_weighted = is_weighted
        self._size = 1 + sum(array.shape[1] for array in self._block) - is_weighted

    def sample(self, is_dithered: bool = False) -> Frame:
        """A few evenly spaced rows come to the host, where the CPU's rule chooses from them."""
        xp, step = namespace(self._block[0]), (len(self._block[0]) // SAMPLE_ROWS) | 1
        rows = [array[::step] for array in self._block[: len(self._block) - self._is_weighted]]
        with on_device_of(self._block[0]):
            if len({array.dtype for array in rows}) > 1:
                rows = [xp.asarray(array, dtype=xp.float64) for array in rows]
            return CpuEngine([to_host(xp.concatenate(rows, 1)).astype(np.float64)], 1).sample(is_dithered)

    def fast(self, frame: Frame, variant: Variant = FAST) -> Sums | None:
        """None for a pass about a plane that no kernel can take."""
        totals = self._by_triton(frame, variant._replace(is_weighted=self._is_weighted))
        if isinstance(totals, Totals):
            return self._sums(totals, frame, "triton", totals.by_column)
        if variant.has_plane:
            return None
        found = portable.fast(self._block, frame, self._is_weighted)
        return self._sums(found, frame, "portable", found.by_column, fallback=totals)

    def precise(self, frame: Frame) -> tuple[Sums, Floats]:
        totals = self._by_triton(frame, PRECISE)
        if isinstance(totals, Totals):
            return self._sums(totals, frame, "triton-precise"), totals.by_column
        found = portable.precise(self._block, frame)
        return self._sums(found, frame, "portable-precise", fallback=totals), found.by_column

    def _sums(self, totals: Totals, frame: Frame, path: str, squares: Floats | None = None, fallback: str = "") -> Sums:
        size, side = self._size, padded(self._size)
        roomy = np.zeros((1, 2, side, side))
        roomy[0, :, :size, :size] = totals.gram
        if squares is not None:
            roomy[0, 0, -1, :size] = squares
        gram, scales = fold(roomy, size)
        sums = Sums(totals.rows, size, gram, frame.shift, scales, None, totals.error, None, path, fallback=fallback)
        if self._is_weighted:
            sums.log_weight = self._log_weight()
        return sums

    def _log_weight(self) -> float:
        xp = namespace(self._block[0])
        with on_device_of(self._block[0]):
            pieces = (xp.asarray(weights, dtype=xp.float64) for _, (weights,) in slices(self._block[-1:], _LOG_VALUES))
            return float(sum(xp.log(xp.where(weights > 0, weights, 1.0)).sum() for weights in pieces))

    def _by_triton(self, frame: Frame, variant: Variant) -> Totals | str:
        """The totals, or why no kernel can give them."""
        if obstacle := self._obstacle():
            return obstacle
        from scaleup_kernels.gpu import launch

        try:
            return launch.cross_products(self._tensors(), frame, variant, partial(self._agrees, frame, variant))
        except launch.UnusableError as error:
            return str(error)

    def _obstacle(self) -> str:
        if len(self._block) != 2 + self._is_weighted or self._size > _MOST_TRITON_COLUMNS + 1:
            return f"the kernels take an X and a y, of up to {_MOST_TRITON_COLUMNS} columns"
        if any(str(array.dtype).rpartition(".")[2] not in _TRITON_DTYPES for array in self._block):
            return "the kernels take numbers of 32 or 64 bits"
        if not _has_triton():
            return "the kernels need torch and Triton"
        import torch

        if namespace(self._block[0]) is torch:
            is_served = self._block[0].is_cuda or os.environ.get("TRITON_INTERPRET") == "1"
            return "" if is_served else "the kernels need a CUDA device"
        if any(stride < 0 for array in self._block for stride in array.strides):
            return "the kernels take no reversed view"
        return "" if torch.cuda.is_available() else "the kernels need a CUDA build of torch"

    def _tensors(self) -> list[DeviceArray]:
        import torch

        if namespace(self._block[0]) is torch:
            return self._block
        # DLPack shares the memory, and makes torch's stream wait for what is queued on CuPy's.
        with torch.cuda.device(self._block[0].device.id), on_device_of(self._block[0]):
            return [torch.from_dlpack(array) for array in self._block]

    def _agrees(self, frame: Frame, variant: Variant, totals: Totals, rows: int) -> bool | None:
        with on_device_of(self._block[0]):
            cpu = CpuEngine([to_host(array[:rows]) for array in self._block], 1, is_weighted=self._is_weighted)
        expected = cpu.precise(frame)[0] if variant.is_precise else cpu.fast(frame, variant)
        if not expected.is_finite:
            return None
        size = self._size
        norms = np.sqrt(expected.mass[:size])
        blur = norms * (_SLACK * totals.error)
        if variant.has_plane:
            blur[-1] += frame.plane[-1] * _RESIDUAL_ROUNDING * norms[0]
        difference = np.tril((totals.gram - expected.gram[:, :size, :size]).sum(0))
        allowed = np.outer(blur, norms + blur) + np.outer(norms, blur) + np.finfo(np.float64).tiny
        return totals.rows == expected.rows and bool((np.abs(difference) <= allowed).all())


@cache
def _has_triton() -> bool:
    return all(importlib.util.find_spec(name) for name in ("torch", "triton"))
