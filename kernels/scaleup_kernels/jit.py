"""Compile a kernel at its first call, and keep it on disk for later processes."""

import hashlib
import inspect
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, config, sigutils, types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from scaleup_kernels import forks
from scaleup_kernels.cache import KernelCache
from scaleup_kernels.simd import Code, Memory, Value

#: Its arguments and result are those of its signature.
Kernel = Callable[..., Any]

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: Callable[..., object], signature: str) -> Kernel:
    """A plain numba function. The result takes exactly the signature's types, and does not check them."""
    return _build(function, function.__globals__, function, (), signature)


def generated(emit: Callable[..., None], signature: str, *specialisation: Hashable) -> Kernel:
    """The kernel that `emit(code, *specialisation, *arguments)` writes. It takes its arguments as one tuple."""

    def typed(_typing: Context, arguments: types.Tuple) -> tuple[Signature, Callable[..., None]]:
        def lower(context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]) -> None:
            members = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
            emit(Code(builder), *specialisation, *(_wrap(context, builder, *member) for member in members))

        return types.none(arguments), lower

    arguments = types.Tuple(sigutils.normalize_signature(signature)[0])
    return _build(_entry, {"__name__": __name__, "body": intrinsic(typed)}, emit, specialisation, (arguments,))


def _entry(arguments: tuple[object, ...]) -> None:
    body(arguments)  # type: ignore[name-defined]  # noqa: F821 - `generated` supplies it


def _wrap(context: BaseContext, builder: ir.IRBuilder, kind: types.Type, raw: ir.Value) -> Memory | Value:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, raw)
        shape = [Value(builder, extent) for extent in cgutils.unpack_tuple(builder, array.shape)]
        return Memory(builder, array.data, context.get_data_type(kind.dtype), shape)
    return Value(builder, raw)


def _build(
    template: Callable[..., object],
    namespace: dict[str, object],
    origin: Callable[..., object],
    specialisation: Hashable,
    signature: str | tuple[types.Type],
) -> Kernel:
    # numba's cache sees neither edits to other files nor what a kernel was specialised on, so both go into the name.
    origin_file = inspect.getfile(inspect.unwrap(origin))
    variant = repr((specialisation, _sources(origin_file), config.CPU_NAME, config.CPU_FEATURES))
    function = FunctionType(template.__code__, namespace, origin.__name__)
    function.__qualname__ = f"{origin.__name__}_{hashlib.sha256(variant.encode()).hexdigest()[:16]}"
    with forks.postponed:
        dispatcher = numba.njit(**_OPTIONS)(function)
        with suppress(RuntimeError, OSError):  # nowhere to keep a cache
            dispatcher._cache = KernelCache(function)
        return dispatcher.compile(signature)  # type: ignore[no-any-return]


@cache
def _sources(origin: str) -> str:
    """A kernel's helpers may be in the files beside its own."""
    files = [*sorted(Path(origin).parent.glob("*.py")), *sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
