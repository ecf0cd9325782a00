"""Choose each column's shift from a few of its rows."""

from functools import cache, reduce
from math import inf

from scaleup_kernels.cpu import dither
from scaleup_kernels.cpu.layout import Group, each_group
from scaleup_kernels.frame import FrameMemory
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable

SAMPLE_ROWS = 24
#: Successive multiples of this prime, modulo the row count, fall in step with no period that data is likely to have.
SAMPLE_STEP = 2_654_435_761
#: A column whose sample reaches this share of its shift is likely to have values at half or twice the shift.
_SAFE_SPREAD = 0.125


@cache
def kernel(kinds: tuple[int, ...]) -> Kernel:
    return generated(_choose_shift, "(i8[::1], i8, f8[:, ::1], i8)", kinds)


def _choose_shift(
    code: Code, kinds: tuple[int, ...], table: Memory, rows: Value, memory: Memory, is_dithered: Value
) -> None:
    """Fill a frame, with scales of one.

    The shift is the sampled value nearest to the sample's mean. A value of the column itself keeps whole numbers whole
    and turns a constant column into exact zeros. The precise pass takes none that it may not subtract exactly.
    """
    frame = FrameMemory(memory)
    sample, places = code.stack(F64, SAMPLE_ROWS), code.stack(rows.element, SAMPLE_ROWS)
    with code.loop(0, SAMPLE_ROWS) as i:
        places[i] = i * SAMPLE_STEP % rows

    def choose(group: Group) -> None:
        with code.loop(0, group.width) as column:
            present = Variable(code.constant(0.0))  # it stands in for the missing values
            with code.loop(0, SAMPLE_ROWS) as i:
                sample[i] = group.scalar(places[i], column)
                present.value = sample[i].equals(sample[i]).select(sample[i], present.value)
            for start in range(0, SAMPLE_ROWS, LANES):
                drawn = sample.vector(start)
                sample[start] = drawn.equals(drawn).select(drawn, present.value)
            vectors = [sample.vector(start) for start in range(0, SAMPLE_ROWS, LANES)]
            mean = sum(vectors[1:], vectors[0]).reduce() / SAMPLE_ROWS
            distances = [abs(vector - mean) for vector in vectors]
            nearest = reduce(Value.min, distances).reduce(Value.min)
            last_choice = code.zeros() - inf
            candidates = [(d > nearest).select(last_choice, v) for d, v in zip(distances, vectors, strict=True)]
            best = reduce(Value.max, candidates).reduce(Value.max)
            spread = reduce(Value.max, [abs(vector - best) for vector in vectors]).reduce(Value.max)
            exact_shift = (spread > abs(best) * _SAFE_SPREAD).select(code.constant(0.0), best)
            index = group.first + column
            frame.shift[index] = is_dithered.differs(0).select(dither.shortened(best), exact_shift)
            frame.scale[index] = 1.0
            frame.spread[index] = spread

    each_group(code, table, kinds, choose)
