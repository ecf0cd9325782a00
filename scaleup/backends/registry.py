"""From what a user calls a backend to the backend, and to a record of it. Users' code loads only in workers."""

import ast
import difflib
import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from typing import Any

from scaleup import text
from scaleup.backends.catalog import BUILT_IN
from scaleup.backends.protocol import Backend
from scaleup.errors import InputError
from scaleup.records.model import BackendInfo


@dataclass(frozen=True)
class Reference:
    """Enough to find a backend in another process."""

    name: str
    #: "file.py:attribute" or "module:attribute", a pickled object, or None for one in the catalogue.
    target: str | bytes | None = None
    #: Whether `name` stands, whatever the backend calls itself.
    registered: bool = False


def plug_ins() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="scaleup.backends") if point.name not in BUILT_IN}


def refer(given: object) -> Reference:
    if not isinstance(given, str):
        if not (callable(given) or isinstance(given, Backend)):
            raise InputError(f"{given!r} is not a backend: give a name, a function or a scaleup.Backend")
        import cloudpickle

        try:
            return Reference(_as_backend(given).name, cloudpickle.dumps(given))
        except Exception as error:
            raise InputError(f"{_as_backend(given).name} cannot be sent to a worker process: {error}") from None
    if given in BUILT_IN:
        return Reference(given)
    where, _, attribute = given.rpartition(":")
    if where.endswith(".py"):
        if not Path(where).expanduser().is_file():
            raise InputError(f"the backend file {where} does not exist: check the path")
        return Reference(attribute, f"{Path(where).expanduser().resolve()}:{attribute}")
    if where:
        return Reference(attribute, given)
    if point := plug_ins().get(given):
        return Reference(given, f"{point.module}:{point.attr}", registered=True)
    close = difflib.get_close_matches(given, [*BUILT_IN, *plug_ins()], 1)
    hint = f"did you mean {close[0]}?" if close else "see `scaleup backends`, or give file.py:function"
    raise InputError(f"unknown backend {text.listed([given])}: {hint}")


def resolve(reference: Reference) -> Backend:
    if reference.target is None:
        return BUILT_IN[reference.name]
    if isinstance(reference.target, bytes):
        import cloudpickle

        return _as_backend(cloudpickle.loads(reference.target))
    found = _load(reference.target)
    if not (callable(found) or isinstance(found, Backend)):
        raise InputError(f"{reference.target} is not a backend: name a function or a scaleup.Backend")
    return _as_backend(found, reference.name)


def timed_call(backend: Backend) -> Callable[..., Any]:
    function = _load(backend.fit) if isinstance(backend.fit, str) else backend.fit
    return partial(function, **backend.options) if backend.options else function


def describe(reference: Reference) -> BackendInfo:
    backend = resolve(reference)
    absent = [module for module in backend.requires if importlib.util.find_spec(module) is None]
    obstacle = f"needs {absent[0]}: {backend.install or f'pip install {absent[0]}'}" if absent else ""
    if reference.target is None:
        call, code = _shipped_source(str(backend.fit)), ""
    else:
        call, code = ("", "") if absent else _own_source(backend, reference)
    name = reference.name if reference.registered else backend.name
    traits = backend.model, backend.runs_on, list(backend.dtypes), backend.max_features, backend.warmup_seconds
    return BackendInfo(name, *traits, backend.note, call, code, obstacle)


def _as_backend(given: Any, name: str = "") -> Backend:
    if isinstance(given, Backend):
        return given
    return Backend(name or getattr(getattr(given, "func", given), "__name__", type(given).__name__), given)


def _load(target: str) -> Any:
    where, _, attribute = target.rpartition(":")
    if where.endswith(".py"):
        sys.path.insert(0, str(Path(where).parent))  # as for a script, its neighbours can be imported
        spec = importlib.util.spec_from_file_location(f"scaleup_backend_{Path(where).stem}", where)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        sys.path.append(str(Path.cwd()))
        try:
            module = importlib.import_module(where)
        except ModuleNotFoundError as error:
            if f"{where}.".startswith(f"{error.name}."):
                raise InputError(f"there is no module {where}: check its name, or give file.py:function") from None
            raise
    try:
        return attrgetter(attribute)(module)
    except AttributeError:
        raise InputError(f"{where} has no {text.listed([attribute])}: check the function's name") from None


def _shipped_source(target: str) -> str:
    module, _, name = target.partition(":")
    source = Path(__file__).with_name(module.rpartition(".")[2] + ".py").read_text(encoding="utf-8")
    node = next(node for node in ast.parse(source).body if getattr(node, "name", None) == name)
    return ast.get_source_segment(source, node) or ""


def _own_source(backend: Backend, reference: Reference) -> tuple[str, str]:
    """The function's text, and a digest of it, of its files, and of the loaded modules that lie beside them."""
    function = timed_call(backend)
    function = getattr(function, "func", function)
    call, target = "", reference.target
    with suppress(OSError, TypeError):  # typed at a prompt, or not a Python function
        call = inspect.getsource(function)
    homes = [sys.modules.get(getattr(function, "__module__", ""))] if function.__module__ != "__main__" else []
    folders = {Path(file).parent for home in homes if (file := getattr(home, "__file__", None))}
    if isinstance(target, str) and ".py:" in target:
        folders.add(Path(target.rpartition(":")[0]).parent)
    loaded = {
        Path(file)
        for module in list(sys.modules.values())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
    }
    digest = hashlib.sha256(target if isinstance(target, bytes) else b"")
    for file in sorted(file for file in loaded if file.parent in folders and file.is_file()):
        digest.update(file.read_bytes())
    return call, digest.hexdigest()[:16]
