"""From what a user calls a backend to the backend, and to a record of it."""

import difflib
import importlib.util
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from scaleup import references, text
from scaleup.backends import scripts
from scaleup.backends.catalog import BUILT_IN
from scaleup.backends.protocol import Backend, Function
from scaleup.errors import InputError
from scaleup.records.model import ANY_TASK, ARRAYS, BackendInfo, Call
from scaleup.records.problem import INPUTS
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


def functions_of(backend: Backend) -> dict[str, dict[str, Function]]:
    """By `ARRAYS` or an input, and then by task or `ANY_TASK`."""
    if unknown := [name for name in backend.inputs if name not in INPUTS[2:]]:
        raise InputError(f"{backend.name} has the input {text.listed(unknown)}: choose from {text.listed(INPUTS[2:])}")
    forms = {ARRAYS: backend.fit, **backend.inputs}
    return {form: dict(fit) if isinstance(fit, Mapping) else {ANY_TASK: fit} for form, fit in forms.items()}


def function_of(backend: Backend, task: str | None = None, form: str = ARRAYS) -> Callable[..., object]:
    """By default, for least squares or else its first task."""
    functions = functions_of(backend)[form]
    return _loaded(backend, functions.get(task or "ols") or next(iter(functions.values())))


def timed_call(backend: Backend, task: str | None = None, form: str = ARRAYS) -> Callable[..., object]:
    function = function_of(backend, task, form)
    return partial(function, **backend.options) if backend.options else function


def _loaded(backend: Backend, given: Function) -> Callable[..., object]:
    function = references.load(given) if isinstance(given, str) else given
    if not callable(function):
        raise InputError(f"the fit of {backend.name} is not a function")
    return function


def describe(reference: Reference) -> BackendInfo:
    backend = resolve(reference)
    absent = [module for module in backend.requires if importlib.util.find_spec(module) is None]
    obstacle = f"needs {absent[0]}: {backend.install or f'pip install {absent[0]}'}" if absent else ""
    call_of = _shipped_call if reference.target is None else _users_call
    calls = {
        form: {task: call_of(backend, function) for task, function in functions.items()}
        for form, functions in functions_of(backend).items()
        if reference.target is None or not absent
    }
    tasks = list(backend.fit) if backend.tasks is None and isinstance(backend.fit, Mapping) else backend.tasks
    return BackendInfo(
        name=reference.name if reference.registered else backend.name,
        model=backend.model,
        runs_on=backend.runs_on,
        dtypes=list(backend.dtypes),
        max_features=backend.max_features,
        warmup_seconds=backend.warmup_seconds,
        note=backend.note,
        calls=calls,
        has_prepare=backend.prepare is not None,
        tasks=None if tasks is None else text.names(tasks),
        obstacle=obstacle,
    )


def _as_backend(given: object, shown: str, name: str = "") -> Backend:
    if isinstance(given, Backend):
        return given
    if not callable(given):
        raise InputError(f"{shown} is not a backend: give a name, a function or a scaleup.Backend")
    function = getattr(given, "func", given)
    return Backend(name or getattr(function, "__name__", type(given).__name__), given)


def _shipped_call(backend: Backend, target: Function) -> Call:
    module, _, name = str(target).partition(":")
    file = scripts.own_file(module)
    source, has_details = scripts.script_of(file, name) or "", scripts.returns_details(file, name)
    return Call(source=source, name=name, options=_typed(backend.options), has_details=has_details)


def _users_call(backend: Backend, given: Function) -> Call:
    """Only a function at the top of a file, with nothing prepared for it, can be called as its source stands."""
    function = _loaded(backend, given)
    plain, source, name = getattr(function, "func", function), "", ""
    with suppress(OSError, TypeError, SyntaxError):  # typed at a prompt, or not a Python function
        source = inspect.getsource(plain)
        script = scripts.script_of(Path(inspect.getfile(plain)), plain.__qualname__)
        if script and plain is function and backend.prepare is None:
            source, name = script, plain.__qualname__
    return Call(source=source, name=name, options=_typed(backend.options), has_details=True)


def _typed(options: Mapping[str, object]) -> str:
    return "".join(f", {name}={value!r}" for name, value in options.items())
