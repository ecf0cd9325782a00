"""The origin and the units in which a pass takes each column: x enters as x * scale - shift."""

import numpy as np

from scaleup_kernels.block import Floats
from scaleup_kernels.simd import Memory

SHIFT, SCALE, SPREAD, PLANE = range(4)


class Frame:
    """Rows of one array, so that a kernel takes them as one argument."""

    __slots__ = ("array", "shift")

    def __init__(self, columns: int) -> None:
        self.array = np.zeros((4, columns))
        self.shift: Floats = self.array[SHIFT]

    @property
    def scale(self) -> Floats:
        return self.array[SCALE]  # type: ignore[no-any-return]

    @property
    def spread(self) -> Floats:
        """How far from the shift the sample that chose it reaches."""
        return self.array[SPREAD]  # type: ignore[no-any-return]

    @property
    def plane(self) -> Floats:
        """The weights of a `Plane`, and in the last place its offset."""
        return self.array[PLANE]  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[object, ...]:
        return _restored, (self.array,)


def _restored(array: Floats) -> Frame:
    frame = Frame(array.shape[1])
    frame.array[:] = array
    return frame


class FrameMemory:
    """Generated code's view of a frame's array."""

    def __init__(self, memory: Memory) -> None:
        self.shift = memory.row(SHIFT)
        self.scale = memory.row(SCALE)
        self.spread = memory.row(SPREAD)
        self.plane = memory.row(PLANE)
        self.plane_offset = self.plane[memory.shape[1] - 1]
