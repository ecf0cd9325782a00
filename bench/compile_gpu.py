"""Compile the kernels without a GPU, and print what each needs: `python bench/compile_gpu.py [CAPABILITY ...]`."""

import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from scaleup_kernels.cpu.variant import FAST, PRECISE, Variant
from scaleup_kernels.gpu import launch
from scaleup_kernels.gpu.shapes import candidates
from scaleup_kernels.sums import padded

CAPABILITIES = (75, 80, 89, 90, 100, 120)
FEATURES = (1, 2, 3, 4, 5, 8, 9, 10, 16, 17, 32, 33, 64, 128)
VARIANTS = {
    "fast": FAST,
    "plane": Variant(has_plane=True),
    "weighted": Variant(is_weighted=True),
    "precise": PRECISE,
}


@dataclass(frozen=True)
class Usage:
    registers: int
    #: The bytes of stack, which these kernels use only for what does not fit in registers.
    spilled: int
    shared: int
    ptx: str


def usage(capability, features, variant=FAST, order="C", dtype="fp64"):
    """Of the first shape that compiles, as at a kernel's first use."""
    *preferred, last = candidates(features + 1, variant)
    for shape in preferred:
        with suppress(RuntimeError):
            return usage_of(shape, capability, variant, order, dtype)
    return usage_of(last, capability, variant, order, dtype)


def usage_of(shape, capability, variant, order, dtype):
    """Specialised as Triton would for aligned, contiguous arrays."""
    features = shape.columns - 1
    kernel = launch.KERNELS[shape.kernel]
    strides = {"x_down": features, "x_across": 1} if order == "C" else {"x_down": 1, "x_across": 1 << 20}
    strides |= {"y_down": 1, "y_across": 1, "w_down": 1}
    constants = launch.constants(shape, features, padded(features + 2), variant)
    constants |= {name: 1 for name, stride in strides.items() if stride == 1}
    pointers = dict.fromkeys("xyw", f"*{dtype}") | {"frame": "*fp64", "totals": "*fp64"}
    kinds = dict.fromkeys(kernel.arg_names, "i32") | pointers | {"n": "i64"} | dict.fromkeys(constants, "constexpr")
    aligned = [*pointers, *(name for name, stride in strides.items() if stride % 16 == 0)]
    hints = {(kernel.arg_names.index(name),): [["tt.divisibility", 16]] for name in aligned}
    source = ASTSource(kernel, kinds, constants, hints)
    compiled = triton.compile(source, GPUTarget("cuda", capability, 32), launch.options(shape))
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        report = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    registers, stack = (int(re.search(rf"{name}:(\d+)", report)[1]) for name in ("REG", "STACK"))
    return Usage(registers, stack, compiled.metadata.shared, compiled.asm["ptx"])


if __name__ == "__main__":
    print("Registers a thread, and after a plus the bytes spilled, in C and in Fortran order.")
    for capability in map(int, sys.argv[1:] or CAPABILITIES):
        for name, variant in VARIANTS.items():
            entries = []
            for features in FEATURES:
                found = [usage(capability, features, variant, order) for order in "CF"]
                figures = (f"{one.registers}+{one.spilled}" if one.spilled else str(one.registers) for one in found)
                entries.append(f"{features}: {'/'.join(figures)}")
            print(f"sm_{capability} {name}: {', '.join(entries)}", flush=True)
