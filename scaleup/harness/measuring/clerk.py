"""A worker that loads a user's backend or task only to say what it is."""

import importlib.util
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Generic

from scaleup.backends import registry
from scaleup.harness.measuring import imports
from scaleup.records.model import BackendInfo, Info, TaskInfo
from scaleup.records.problem import Problem
from scaleup.references import Reference
from scaleup.tasks import catalog


@dataclass(frozen=True)
class Description(Generic[Info]):
    info: Info
    #: The module of the function that does the work, its qualified name there, and the module's file.
    module: str = ""
    function: str = ""
    file: str | None = None


class Clerk:
    def __init__(self) -> None:
        imports.Watch().credit(None, is_users=True)

    def backend(self, reference: Reference, scheduler: str | None) -> Description[BackendInfo]:
        info = registry.describe(reference)
        if info.obstacle:
            return Description(info)
        if info.runs_on == "dask" and scheduler:
            from scaleup.harness.measuring.runtimes.cluster import connect, resources

            with connect(scheduler) as client:
                info = replace(info, cluster=resources(client))
        return _described(info, registry.function_of(registry.resolve(reference)))

    def task(self, reference: Reference, problem: Problem) -> Description[TaskInfo]:
        return _described(catalog.describe(reference, problem), catalog.resolve(reference).exact)

    def files(self, modules: Sequence[str]) -> dict[str, str]:
        """Where the user's code would find these modules now."""
        found = {}
        for name in modules:
            with suppress(Exception):  # finding a module runs its package
                spec = importlib.util.find_spec(name)
                if spec and spec.origin:
                    found[name] = spec.origin
        return found


def _described(info: Info, function: object) -> Description[Info]:
    function = getattr(function, "func", function)
    module = getattr(function, "__module__", None) or ""
    name = getattr(function, "__qualname__", type(function).__name__)
    return Description(info, module, name, getattr(sys.modules.get(module), "__file__", None))
