"""Notice the modules that a user's code imports, whenever it does, so that an edit to one is noticed too."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from scaleup.harness.measuring.worker import tell
from scaleup.harness.messages import Imported

_OWN_PACKAGES = ("scaleup", "scaleup_kernels")


class Watch:
    """A finder that asks the others, and reports what they find."""

    def __init__(self) -> None:
        self._task: str | None = None
        self._is_on = False
        sys.meta_path.insert(0, self)

    def credit(self, task: str | None, is_users: bool) -> None:
        """From now on, imports are this task's; or with None, the backend's."""
        self._task, self._is_on = task, is_users

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if not self._is_on or package in sys.stdlib_module_names or package in _OWN_PACKAGES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.has_location and spec.origin:
                    tell(Imported(self._task, name, spec.origin))
                return spec
        return None
