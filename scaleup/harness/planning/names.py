"""What each backend is called in a run. Namesakes are told apart by where they are from."""

from collections.abc import Sequence

from scaleup import text
from scaleup.errors import InputError
from scaleup.records.model import BackendInfo


def distinct_names(wanted: Sequence[BackendInfo], stored: Sequence[BackendInfo]) -> list[str]:
    """A backend that the run has already keeps its name there."""
    names = [_stored_name(info, stored) or _free_name(info, wanted, stored) for info in wanted]
    for info, name in zip(wanted, names, strict=True):
        if not name or names.count(name) > 1:
            raise InputError(f"two backends are called {text.listed([info.name])}: rename one")
    return names


def _candidates(info: BackendInfo) -> list[str]:
    """From the shortest on: `fit`, `file.py:fit`, `folder/file.py:fit`."""
    return [name for name in (info.name, info.origin.rpartition("/")[2], info.origin) if name]


def _stored_name(info: BackendInfo, stored: Sequence[BackendInfo]) -> str:
    for other in stored:
        is_same = other.origin == info.origin or (info.code and other.code == info.code)  # a file may have moved
        if is_same and other.name in _candidates(info):
            return other.name
    return ""


def _free_name(info: BackendInfo, wanted: Sequence[BackendInfo], stored: Sequence[BackendInfo]) -> str:
    taken = {other.name for other in stored}
    if info.origin:  # one of scaleup's has no other name to take
        taken |= {name for other in wanted if other is not info for name in _candidates(other)}
    return next((name for name in _candidates(info) if name not in taken), "")
