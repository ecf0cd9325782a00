"""Compile a kernel at its first call, and keep it on disk for later processes."""

import hashlib
import inspect
from collections.abc import Callable, Hashable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import caching, cgutils, config, sigutils, types
from numba.extending import intrinsic

from scaleup_kernels.simd import Code, Memory, Value

Kernel = Callable[..., Any]


def compiled(function: Callable[..., Any], signature: str) -> Kernel:
    """A plain numba function. The result takes exactly the signature's types, and does not check them."""
    return _build(function, function.__globals__, function, (), signature)


def generated(emit: Callable[..., None], signature: str, *specialisation: Hashable) -> Kernel:
    """The kernel that `emit(code, *specialisation, *arguments)` writes. It takes its arguments as one tuple."""

    def typed(_typing: Any, arguments: Any) -> Any:
        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> None:
            members = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
            emit(Code(builder), *specialisation, *(_wrap(context, builder, *member) for member in members))

        return types.none(arguments), lower

    arguments = types.Tuple(sigutils.normalize_signature(signature)[0])
    return _build(_entry, {"__name__": __name__, "body": intrinsic(typed)}, emit, specialisation, (arguments,))


def inline(emit: Callable[..., Any], returns_pair: bool = False) -> Kernel:
    """Make generated code callable from a plain numba function. Pairs of floats pass as tuples."""

    def typed(_typing: Any, *arguments: Any) -> Any:
        result = types.UniTuple(types.float64, 2) if returns_pair else types.none

        def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            members = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
            wrapped = [_wrap(context, builder, *member) for member in members]
            if returns_pair:
                return context.make_tuple(builder, result, [half.raw for half in emit(*wrapped)])
            return emit(Code(builder), *wrapped)

        return result(types.StarArgTuple.from_types(arguments)), lower

    return intrinsic(typed)  # type: ignore[no-any-return]


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import its whole standard library, SciPy included: a third of a short process's time."""
        return self._load_overload(signature, context)


def _entry(arguments: Any) -> None:
    body(arguments)  # type: ignore[name-defined]  # noqa: F821 - `generated` supplies it


def _wrap(context: Any, builder: Any, kind: Any, raw: Any) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, raw)
        shape = [Value(builder, extent) for extent in cgutils.unpack_tuple(builder, array.shape)]
        return Memory(builder, array.data, context.get_data_type(kind.dtype), shape)
    if isinstance(kind, types.BaseTuple):
        return tuple(Value(builder, half) for half in cgutils.unpack_tuple(builder, raw))
    return Value(builder, raw)


def _build(template: Any, namespace: dict[str, Any], origin: Any, specialisation: Hashable, signature: Any) -> Kernel:
    # numba's cache sees neither edits to other files nor what a kernel was specialised on, and processes that share an
    # index file can overwrite each other's entries. A name of its own for every variant answers all three.
    variant = repr((specialisation, _sources(inspect.getfile(origin)), config.CPU_NAME, config.CPU_FEATURES))
    function = FunctionType(template.__code__, namespace, origin.__name__)
    function.__qualname__ = f"{origin.__name__}_{hashlib.sha256(variant.encode()).hexdigest()[:16]}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    try:
        dispatcher = numba.njit(**options)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher.compile(signature)  # type: ignore[no-any-return]
    except (RuntimeError, OSError):  # nowhere to write the cache
        return numba.njit(**options)(function).compile(signature)  # type: ignore[no-any-return]


@cache
def _sources(origin: str) -> str:
    files = [Path(origin), *sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
