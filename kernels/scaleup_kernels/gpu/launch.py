"""Launch a Triton kernel on torch's tensors. At its first use it is compiled, checked against the CPU, and sized."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from triton.compiler import CompiledKernel

from scaleup_kernels.cpu.variant import Variant
from scaleup_kernels.frame import Frame
from scaleup_kernels.gpu import common, narrow, precise, tiled
from scaleup_kernels.gpu.shapes import Multiprocessor, Shape, candidates
from scaleup_kernels.gpu.totals import Totals

KERNELS = {"narrow": narrow.accumulate, "tiled": tiled.accumulate, "precise": precise.accumulate}
#: The programs' totals are the pass's only memory to speak of.
_TOTALS_BYTES = 64 << 20
_GROUP, _SPAN = 128, 8
_MOST_REGISTERS = 255
#: A trial has a ragged end, and more runs than programs.
_TRIAL_RUNS, _TRIAL_PROGRAMS = 2.3, 2

#: Whether these are the totals of so many leading rows. None if those rows cannot tell.
Agrees = Callable[[Totals, int], bool | None]


class UnusableError(Exception):
    """No kernel can take this pass, for the reason given."""


@dataclass(frozen=True)
class _Plan:
    shape: Shape
    #: How many programs the card runs at once.
    resident: int


#: For each kind of pass that has been tried, how to launch it or why not to.
_tried: dict[object, _Plan | str] = {}


def cross_products(tensors: Sequence[torch.Tensor], frame: Frame, variant: Variant, agrees: Agrees) -> Totals:
    """The tensors are X, Y and perhaps the weights, each with two dimensions."""
    device = tensors[0].device
    kind = device, variant, *map(_what_triton_compiles_for, tensors)
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        if kind not in _tried:
            _tried[kind] = _first_use(tensors, frame, variant, agrees)
        plan = _tried[kind]
        if isinstance(plan, str):
            raise UnusableError(plan)
        return _launch(tensors, frame, variant, plan, len(tensors[0]))[0]


def _what_triton_compiles_for(tensor: torch.Tensor) -> tuple[object, ...]:
    strides = [(stride == 1, stride % 16 == 0, stride < 2**31) for stride in tensor.stride()]
    return tensor.dtype, tensor.shape[1], tensor.data_ptr() % 16 == 0, *strides


def _first_use(tensors: Sequence[torch.Tensor], frame: Frame, variant: Variant, agrees: Agrees) -> _Plan | str:
    """The trial takes the data's own first rows, so that it runs the very kernel that the pass will."""
    reason = ""
    for shape in candidates(tensors[0].shape[1] + tensors[1].shape[1], variant):
        rows = min(len(tensors[0]), int(_TRIAL_RUNS * shape.height * shape.steps))
        try:
            totals, compiled = _launch(tensors, frame, variant, _Plan(shape, _TRIAL_PROGRAMS * shape.tiles), rows)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # from Triton, ptxas, the C compiler or the driver
            last_words = str(error).strip().rpartition("\n")[2]
            reason = f"the {shape.kernel} kernel does not compile or load ({type(error).__name__}: {last_words})"
            continue
        verdict = agrees(totals, rows)
        if verdict is None:
            raise UnusableError("the first rows are not finite, so the kernel could not be checked")
        if verdict:
            return _Plan(shape, _resident(compiled, shape, tensors[0].device))
        reason = f"the {shape.kernel} kernel's sums differ from the CPU's"
    return reason


def _resident(compiled: CompiledKernel, shape: Shape, device: torch.device) -> int:
    if device.type != "cuda":  # Triton's interpreter
        return _TRIAL_PROGRAMS * shape.tiles
    card = torch.cuda.get_device_properties(device)
    each = Multiprocessor(
        card.regs_per_multiprocessor, card.max_threads_per_multi_processor, card.shared_memory_per_multiprocessor
    )
    return int(card.multi_processor_count) * each.holds(shape.warps, compiled.n_regs, compiled.metadata.shared)


def _launch(
    tensors: Sequence[torch.Tensor], frame: Frame, variant: Variant, plan: _Plan, rows: int
) -> tuple[Totals, CompiledKernel]:
    X, Y, weights = tensors[0], tensors[1], tensors[-1]
    shape, device = plan.shape, X.device
    tiles, entries = shape.tiles, shape.entries
    programs = max(1, min(shape.runs(rows), plan.resident // tiles, _TOTALS_BYTES // (tiles * entries * 16)))
    totals = torch.empty((programs, tiles, 2, entries), dtype=torch.float64, device=device)
    out = torch.empty((tiles, 2, entries), dtype=torch.float64, device=device)
    compiled = KERNELS[shape.kernel][tiles, programs](
        *(X, *X.stride(), Y, *Y.stride(), weights, weights.stride(0)),
        frame=torch.from_numpy(frame.array).to(device),
        totals=totals,
        n=rows,
        **constants(shape, X.shape[1], len(frame.shift), variant),
        **options(shape),
    )
    grid = tiles, -(-entries // _SPAN)
    common.combine[grid](totals, out, programs, entries, shape.peaks, _GROUP, _SPAN, enable_fp_fusion=False)
    return shape.totals(out.cpu().numpy(), rows, variant.is_weighted), compiled


def constants(shape: Shape, features: int, side: int, variant: Variant) -> dict[str, int]:
    return {
        "FEATURES": features,
        "COLUMNS": shape.columns,
        "SIDE": side,
        "HAS_PLANE": variant.has_plane,
        "IS_WEIGHTED": variant.is_weighted,
        "TILE": shape.tile,
        "HEIGHT": shape.height,
        "STEPS": shape.steps,
    }


def options(shape: Shape) -> dict[str, int]:
    """Left to choose its own limit on registers, ptxas spills a few values to fit one more program."""
    return {"num_warps": shape.warps, "maxnreg": _MOST_REGISTERS, "enable_fp_fusion": False}
