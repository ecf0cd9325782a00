"""Find out what each requested backend and task is, and whether it can run here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from scaleup import text
from scaleup.backends import registry
from scaleup.backends.catalog import BUILT_IN
from scaleup.errors import InputError
from scaleup.harness.measuring.clerk import Clerk, Description
from scaleup.harness.messages import Failure
from scaleup.harness.planning.names import distinct_names
from scaleup.harness.supervising import machine, provenance
from scaleup.harness.supervising.process import Worker
from scaleup.records.model import BackendInfo, Info, Run, Settings, TaskInfo
from scaleup.records.problem import Problem
from scaleup.references import Reference
from scaleup.tasks import catalog


@dataclass(frozen=True)
class Roster:
    backends: list[BackendInfo]
    tasks: list[TaskInfo]
    #: By name, how a worker finds each.
    backend_references: dict[str, Reference]
    task_references: dict[str, Reference]


def enrol(backends: Sequence[object], tasks: Sequence[object], settings: Settings, stored: Run | None) -> Roster:
    backend_references = list(dict.fromkeys(map(registry.refer, backends)))
    task_references = list(dict.fromkeys(map(catalog.refer, tasks)))
    stored_backends, stored_tasks = (stored.backends, stored.tasks) if stored else ([], [])

    infos = [_backend(reference, settings.scheduler, stored_backends) for reference in backend_references]
    names = distinct_names(infos, stored_backends)
    infos = [replace(info, name=name) for info, name in zip(infos, names, strict=True)]
    if settings.scheduler and not any(info.runs_on == "dask" for info in infos):
        raise InputError("a scheduler is given but no Dask backend: add fused-dask or dask-lstsq")

    specimen = replace(settings, tasks=[""]).problems()[0]
    task_infos = [_task(reference, specimen, stored_tasks) for reference in task_references]
    task_names = [task.name for task in task_infos]
    for task in task_infos:
        name = text.listed([task.name])
        if task_names.count(task.name) > 1:
            raise InputError(f"two tasks are called {name}: rename one")
        if settings.data and not task.uses_table:
            raise InputError(f"the task {name} makes data of its own: leave out either the task or data")
        if not any(info.solves(task) for info in infos):
            raise InputError(f"none of the backends solves the task {name}: give one that does, as file.py:function")
    if settings.groups != [None] and not any(task.uses_groups for task in task_infos):
        raise InputError("groups is given, but no task has groups: add the task grouped or absorbed")
    return Roster(
        infos,
        task_infos,
        dict(zip(names, backend_references, strict=True)),
        dict(zip(task_names, task_references, strict=True)),
    )


def everything() -> list[BackendInfo]:
    """The catalogue, and what installed packages add to it."""
    return [_backend(registry.refer(name), None, []) for name in (*BUILT_IN, *registry.plug_ins())]


def _backend(reference: Reference, scheduler: str | None, stored: Sequence[BackendInfo]) -> BackendInfo:
    if reference.target is None and not (scheduler and BUILT_IN[reference.name].runs_on == "dask"):
        info = registry.describe(reference)
    else:
        try:
            info = _described(Clerk.backend, reference, scheduler, stored)
        except (Failure, InputError) as error:
            if isinstance(error, InputError) and not reference.registered:
                raise
            failure = error if isinstance(error, Failure) else Failure("unavailable", str(error))
            info = BackendInfo(reference.name, obstacle=failure.reason, obstacle_status=failure.status)
            if reference.target is not None:
                info = provenance.traced(reference, Description(info), {})
    if info.on_gpu and not machine.gpu():
        return replace(info, obstacle="; ".join(filter(None, ["no NVIDIA GPU was found", info.obstacle])))
    return info


def _task(reference: Reference, specimen: Problem, stored: Sequence[TaskInfo]) -> TaskInfo:
    if reference.target is None:
        return catalog.describe(reference, specimen)
    try:
        return _described(Clerk.task, reference, specimen, stored)
    except Failure as failure:
        raise InputError(f"the task {text.listed([reference.name])} fails with {failure.reason}") from None


def _described(
    describe: Callable[..., Description[Info]], reference: Reference, argument: object, stored: Sequence[Info]
) -> Info:
    with Worker(1) as clerk:
        clerk.ask(Clerk)
        described = clerk.ask(describe, reference, argument)
        if reference.target is None:
            return described.info
        info = provenance.traced(reference, described, {found.module: found.file for found in clerk.imported})
        # A stored run also knows the modules that were imported only when the code was called.
        known = [other for other in stored if other.origin == info.origin or other.name == info.name]
        later = [module for other in known for module in other.modules if module not in info.modules]
        return provenance.with_modules(info, clerk.ask(Clerk.files, later)) if later else info
