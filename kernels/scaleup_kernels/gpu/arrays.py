"""The few things that torch and CuPy spell differently. NumPy and torch's CPU stand in for them in tests."""

import importlib
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType

from scaleup_kernels.block import DeviceArray
from scaleup_kernels.libraries import library_of


def namespace(array: DeviceArray) -> ModuleType:
    return importlib.import_module(library_of(array))


def on_device_of(array: DeviceArray) -> AbstractContextManager[object]:
    """Inside this, new arrays are made on the array's device, and work goes to that device's current stream."""
    return array.device if hasattr(array.device, "__enter__") else nullcontext()
