"""From what a user calls a backend to the backend, and to a record of it."""

import ast
import difflib
import importlib.util
import inspect
from collections.abc import Callable
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from scaleup import references, text
from scaleup.backends.catalog import BUILT_IN
from scaleup.backends.protocol import Backend
from scaleup.errors import InputError
from scaleup.records.model import BackendInfo
from scaleup.references import Reference


def plug_ins() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="scaleup.backends") if point.name not in BUILT_IN}


def refer(given: object) -> Reference:
    if not isinstance(given, str):
        return references.pickled(_as_backend(given, repr(given)).name, given)
    if given in BUILT_IN:
        return Reference(given)
    if reference := references.located(given, "backend"):
        return reference
    if point := plug_ins().get(given):
        return Reference(given, f"{point.module}:{point.attr}", registered=True)
    close = difflib.get_close_matches(given, [*BUILT_IN, *plug_ins()], 1)
    hint = f"did you mean {close[0]}?" if close else "see `scaleup backends`, or give file.py:function"
    raise InputError(f"unknown backend {text.listed([given])}: {hint}")


def resolve(reference: Reference) -> Backend:
    if reference.target is None:
        return BUILT_IN[reference.name]
    return _as_backend(references.load(reference.target), reference.name, reference.name)


def function_of(backend: Backend) -> Callable[..., object]:
    function = references.load(backend.fit) if isinstance(backend.fit, str) else backend.fit
    if not callable(function):
        raise InputError(f"the fit of {backend.name} is not a function")
    return function


def timed_call(backend: Backend) -> Callable[..., object]:
    function = function_of(backend)
    return partial(function, **backend.options) if backend.options else function


def describe(reference: Reference) -> BackendInfo:
    backend = resolve(reference)
    absent = [module for module in backend.requires if importlib.util.find_spec(module) is None]
    obstacle = call = ""
    if absent:
        obstacle = f"needs {absent[0]}: {backend.install or f'pip install {absent[0]}'}"
    if reference.target is None:
        call = _shipped_source(str(backend.fit))
    elif not absent:
        call = _own_source(function_of(backend))
    return BackendInfo(
        name=reference.name if reference.registered else backend.name,
        model=backend.model,
        runs_on=backend.runs_on,
        dtypes=list(backend.dtypes),
        max_features=backend.max_features,
        warmup_seconds=backend.warmup_seconds,
        note=backend.note,
        call=call,
        tasks=None if backend.tasks is None else text.names(backend.tasks),
        obstacle=obstacle,
    )


def _as_backend(given: object, shown: str, name: str = "") -> Backend:
    if isinstance(given, Backend):
        return given
    if not callable(given):
        raise InputError(f"{shown} is not a backend: give a name, a function or a scaleup.Backend")
    function = getattr(given, "func", given)
    return Backend(name or getattr(function, "__name__", type(given).__name__), given)


def _shipped_source(target: str) -> str:
    module, _, name = target.partition(":")
    source = Path(__file__).with_name(module.rpartition(".")[2] + ".py").read_text(encoding="utf-8")
    node = next(node for node in ast.parse(source).body if getattr(node, "name", None) == name)
    return ast.get_source_segment(source, node) or ""


def _own_source(function: Callable[..., object]) -> str:
    try:
        return inspect.getsource(getattr(function, "func", function))
    except (OSError, TypeError):  # typed at a prompt, or not a Python function
        return ""
