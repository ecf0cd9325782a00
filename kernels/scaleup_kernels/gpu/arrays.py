"""The few things that torch and CuPy spell differently. NumPy and torch's CPU stand in for them in tests."""

import importlib
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def namespace(array: Any) -> Any:
    packages = (kind.__module__.partition(".")[0] for kind in type(array).__mro__)
    return importlib.import_module(next(name for name in packages if name in ("torch", "cupy", "numpy")))


def on_device_of(array: Any) -> AbstractContextManager[Any]:
    """Inside this, new arrays are made on the array's device, and work goes to that device's current stream."""
    return array.device if hasattr(array.device, "__enter__") else nullcontext()
