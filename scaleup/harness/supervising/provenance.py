"""Record what a user's code was, so that cells from two versions of it are never mixed."""

import hashlib
import site
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path

from scaleup.errors import InputError
from scaleup.harness.measuring.clerk import Description
from scaleup.harness.messages import Imported
from scaleup.harness.supervising import machine
from scaleup.records.model import Info, Run
from scaleup.references import Reference


def traced(reference: Reference, described: Description[Info], files: Mapping[str, str]) -> Info:
    """`files` has the file of each module that loading it imported."""
    if isinstance(reference.target, bytes):
        origin = f"{described.module}:{described.function}"
    elif reference.file:
        origin = f"{reference.file.parent.name}/{reference.file.name}:{reference.name}"
    else:
        origin = str(reference.target)
    info = replace(described.info, origin=origin, code=code_of(reference))
    file = reference.file or (Path(described.file) if described.file else None)
    commit = machine.commit_of(file) if file else None
    release = "" if reference.file else _release(_package_of(info))
    version = ", ".join(filter(None, [release, commit and f"commit {commit}"]))
    return with_modules(replace(info, version=version), files)


def code_of(reference: Reference) -> str:
    if isinstance(reference.target, bytes):
        return _digest(reference.target)
    return _file_digest(reference.file) if reference.file else ""


def with_modules(info: Info, files: Mapping[str, str]) -> Info:
    stamps = {module: _stamp(module, Path(file), _package_of(info)) for module, file in files.items()}
    for module, stamp in stamps.items():
        if info.modules.get(module, stamp) != stamp:
            raise changed(info.name, f"its module {module}")
    return replace(info, modules=info.modules | {module: stamp for module, stamp in stamps.items() if stamp})


def with_imports(run: Run, imports: Iterable[tuple[str, Imported]]) -> Run:
    """Each import comes with the name of the backend whose worker made it."""
    backends = {info.name: info for info in run.backends}
    tasks = {info.name: info for info in run.tasks}
    for backend, imported in imports:
        files = {imported.module: imported.file}
        if imported.task is None:
            backends[backend] = with_modules(backends[backend], files)
        else:
            tasks[imported.task] = with_modules(tasks[imported.task], files)
    return replace(run, backends=list(backends.values()), tasks=list(tasks.values()))


def changed(name: str, what: str) -> InputError:
    return InputError(f"{name} was edited during the sweep, in {what}: undo that to resume, or choose another --out")


def _stamp(module: str, file: Path, own_package: str) -> str:
    """Another's installed package has one stamp for all its modules."""
    package = module.partition(".")[0]
    if package == own_package or not any(map(file.is_relative_to, _site_folders())):
        return _file_digest(file)
    return (_release(package) or _file_digest(file)) if module == package else ""


def _package_of(info: Info) -> str:
    return info.origin.partition(":")[0].partition(".")[0]


@cache
def _site_folders() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]


@cache
def _release(package: str) -> str:
    """The name and version of what installed it."""
    if package in ("", "__main__"):
        return ""
    names = dict.fromkeys(_distributions().get(package) or [package])
    found = (distribution for name in names for distribution in metadata.distributions(name=name))
    return next((f"{distribution.name} {distribution.version}" for distribution in found), "")


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _file_digest(file: Path) -> str:
    return _digest(file.read_bytes()) if file.is_file() else ""


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
