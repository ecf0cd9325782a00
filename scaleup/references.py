"""How a user's backend or task is found again in another process. Users' code loads only in workers."""

import importlib
import importlib.util
import sys
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from scaleup import text
from scaleup.errors import InputError


@dataclass(frozen=True)
class Reference:
    name: str
    #: "file.py:attribute" or "module:attribute", a pickled object, or None for one that scaleup ships.
    target: str | bytes | None = None
    #: Whether `name` stands, whatever the object calls itself.
    registered: bool = False

    @property
    def file(self) -> Path | None:
        where = self.target.rpartition(":")[0] if isinstance(self.target, str) else ""
        return Path(where) if where.endswith(".py") else None


def located(given: str, kind: str) -> Reference | None:
    """For "file.py:attribute" or "module:attribute"; None for a plain name."""
    where, _, attribute = given.rpartition(":")
    if not where.endswith(".py"):
        return Reference(attribute, given) if where else None
    file = Path(where).expanduser()
    if not file.is_file():
        raise InputError(f"the {kind} file {where} does not exist: check the path")
    return Reference(attribute, f"{file.resolve()}:{attribute}")


def pickled(name: str, given: object) -> Reference:
    import cloudpickle

    try:
        return Reference(name, cloudpickle.dumps(given))
    except Exception as error:
        raise InputError(f"{name} cannot be sent to a worker process: {error}") from None


def load(target: str | bytes) -> object:
    if isinstance(target, bytes):
        import cloudpickle

        return cloudpickle.loads(target)
    where, _, attribute = target.rpartition(":")
    module = _module_in(Path(where)) if where.endswith(".py") else _module_named(where)
    try:
        return attrgetter(attribute)(module)
    except AttributeError:
        raise InputError(f"{where} has no {text.listed([attribute])}: check the name") from None


@cache
def _module_in(file: Path) -> ModuleType:
    """It keeps its own name where that is free, so that the processes of a `spawn` pool can import it too."""
    loaded = sys.modules.get(file.stem)
    if loaded and getattr(loaded, "__file__", None) == str(file):
        return loaded
    sys.path.insert(0, str(file.parent))  # as for a script, its neighbours can be imported
    spec = importlib.util.spec_from_file_location(f"scaleup_file_{file.stem}" if loaded else file.stem, file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _module_named(name: str) -> ModuleType:
    sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"there is no module {name}: check its name, or give file.py:name") from None
        raise
