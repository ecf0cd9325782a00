"""When a stored run may be resumed or grow: only if its new cells can be compared with its old ones."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from scaleup import text
from scaleup.errors import InputError
from scaleup.records.model import Info, Run


def grown(stored: Run, wanted: Run) -> Run:
    """The stored run, with what is newly wanted added to its header."""
    if differences := list(_differences(stored, wanted)):
        what = text.printable("; ".join(differences[:3]), 300)
        raise InputError(f"{stored.folder} holds a different run ({what}): choose another --out")
    return replace(
        stored,
        settings=stored.settings.widened(wanted.settings),
        machine=replace(stored.machine, libraries=wanted.machine.libraries | stored.machine.libraries),
        backends=_joined(stored.backends, wanted.backends),
        tasks=_joined(stored.tasks, wanted.tasks),
        requests=stored.requests + [request for request in wanted.requests if request not in stored.requests],
    )


def _joined(stored: list[Info], wanted: list[Info]) -> list[Info]:
    names = {info.name for info in stored}
    return stored + [info for info in wanted if info.name not in names]


def _differences(stored: Run, wanted: Run) -> Iterator[str]:
    now = _conditions(wanted)
    for name, was in _conditions(stored).items():  # a library that has only been added changes nothing
        if was != now.get(name):
            yield f"{name} was {was}, now {now.get(name)}"
    if stored.code != wanted.code:
        yield "the code of scaleup has changed"
    for old_task, new_task in _in_both(stored.tasks, wanted.tasks):
        yield from _changed_code(old_task, new_task)
    for old, new in _in_both(stored.backends, wanted.backends):
        if old.obstacle and not new.obstacle:
            yield f"{old.name} could not run, and now can"
        if old.cluster != new.cluster:
            yield f"the cluster was {old.cluster}, now {new.cluster}"
        yield from _changed_code(old, new)


def _conditions(run: Run) -> dict[str, object]:
    """The limits, the table, the machine and its libraries."""
    limits = {name: value for name, value in asdict(run.settings).items() if name not in run.settings.values}
    machine = asdict(replace(run.machine, commit=None, libraries={}))
    return limits | machine | run.machine.libraries


def _in_both(stored: Sequence[Info], wanted: Sequence[Info]) -> list[tuple[Info, Info]]:
    return [(old, new) for old in stored for new in wanted if old.name == new.name]


def _changed_code(old: Info, new: Info) -> Iterator[str]:
    if old.code != new.code:
        yield f"the code of {old.name} has changed"
    elif modules := [name for name, stamp in old.modules.items() if stamp != new.modules.get(name)]:
        yield f"the code of {old.name} has changed, in the module {modules[0]}"
