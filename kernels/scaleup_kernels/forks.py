"""Keep a fork from catching another thread in an import or a compilation.

The child would inherit that thread's locks without the thread, and wait for them for ever.
"""

# logging takes its lock before a fork too, and a compilation needs that lock. The hook that is registered later runs
# first, so logging's has to be there already.
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable

#: A fork waits until no other thread is inside `with postponed:`.
postponed = threading.RLock()


def in_each_child(reset: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):  # Windows cannot fork
        os.register_at_fork(after_in_child=reset)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=postponed.acquire, after_in_parent=postponed.release, after_in_child=postponed.release)
