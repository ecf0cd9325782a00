"""Find out what each requested backend is, and whether it can run here."""

from collections.abc import Sequence
from dataclasses import replace

from scaleup import text
from scaleup.backends import registry
from scaleup.backends.catalog import BUILT_IN
from scaleup.errors import InputError
from scaleup.harness import machine, measuring
from scaleup.harness.messages import Failure
from scaleup.harness.process import Worker
from scaleup.records.model import BackendInfo


def enrol(given: Sequence[object], scheduler: str | None) -> list[tuple[registry.Reference, BackendInfo]]:
    references = dict.fromkeys(map(registry.refer, given))
    entries = [(reference, _describe(reference, scheduler)) for reference in references]
    names = [info.name for _, info in entries]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two backends are called {text.listed(twice[:1])}: rename one")
    if scheduler and not any(info.runs_on == "dask" for _, info in entries):
        raise InputError("a scheduler is given but no Dask backend: add fused-dask or dask-lstsq")
    return entries


def everything() -> list[BackendInfo]:
    """The catalogue, and what installed packages add to it."""
    return [_describe(registry.refer(name), None) for name in (*BUILT_IN, *registry.plug_ins())]


def _describe(reference: registry.Reference, scheduler: str | None) -> BackendInfo:
    if reference.target is None and not (scheduler and BUILT_IN[reference.name].runs_on == "dask"):
        info = registry.describe(reference)
    else:
        try:
            with Worker(1) as worker:
                info = worker.ask(measuring.describe, reference, scheduler)
        except (Failure, InputError) as error:
            if isinstance(error, InputError) and not reference.registered:
                raise
            failure = error if isinstance(error, Failure) else Failure("unavailable", str(error))
            info = BackendInfo(reference.name, obstacle=failure.reason, obstacle_status=failure.status)
    if info.on_gpu and not machine.gpu():
        return replace(info, obstacle="; ".join(filter(None, ["no NVIDIA GPU was found", info.obstacle])))
    return info
