"""The residual pass: the moments and successive differences of linear combinations of the columns."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scaleup_kernels.block import Block, Floats
from scaleup_kernels.cpu import panel, parts, team
from scaleup_kernels.cpu.layout import describe
from scaleup_kernels.frame import Frame
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import F64, LANES, Code, Memory, Value, Variable
from scaleup_kernels.sums import Checksum, join_checksums

_POWERS = 4
_STEPS, _FIRST, _LAST = range(_POWERS, _POWERS + 3)


@dataclass(frozen=True)
class Residuals:
    """Sums over the residuals r of each response. The last axis of every array is the response."""

    rows: int
    #: The sums of r, r**2, r**3 and r**4.
    powers: Floats
    #: The sum of the squared differences between neighbouring rows.
    steps: Floats
    first: Floats
    last: Floats
    checksum: Checksum

    def merged(self, later: "Residuals") -> "Residuals":
        steps = self.steps + later.steps + (later.first - self.last) ** 2
        checksum = join_checksums(self.checksum, self.rows, later.checksum)
        return Residuals(self.rows + later.rows, self.powers + later.powers, steps, self.first, later.last, checksum)


def residuals(block: Block, frame: Frame, weights: Floats, threads: int) -> Residuals:
    """For r = weights @ z, where z is a row in the frame, with z_0 = 1."""
    table, kinds, size = describe(block)
    rows, responses = len(block[0]), len(weights)
    cycles = size * (1 + responses / 8)
    count, step = parts.plan(rows, cycles, 64 * responses, threads)
    shared, out = parts.new_shared(), np.zeros((count, responses, _LAST + 1))
    arguments = table, rows, step, shared, frame.array, np.ascontiguousarray(weights), out
    threads = min(threads, count)
    team.run(_kernel(kinds), (*arguments, panel.allocate(size, threads)), shared, threads, rows * cycles, block)
    steps = out[:, :, _STEPS].sum(0) + ((out[1:, :, _FIRST] - out[:-1, :, _LAST]) ** 2).sum(0)
    powers = out[:, :, :_POWERS].sum(0).T
    return Residuals(rows, powers, steps, out[0, :, _FIRST], out[-1, :, _LAST], parts.checksum(shared))


@cache
def _kernel(kinds: tuple[int, ...]) -> Kernel:
    signature = "i8[::1], i8, i8, u8[::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[::1]"
    return team.kernel(_residuals, signature, kinds, scratch=1)


def _residuals(
    code: Code,
    kinds: tuple[int, ...],
    table: Memory,
    rows: Value,
    part_rows: Value,
    shared: Memory,
    frame: Memory,
    weights: Memory,
    out: Memory,
    memory: Memory,
) -> None:
    responses, size = weights.shape
    buffer = panel.Panel(code, kinds, table, frame, size, memory)
    r = code.stack(F64, panel.ROWS + LANES) + LANES  # r[-1] is the row before the panel
    with parts.claim(code, shared, rows, part_rows) as (part, start, stop):
        seen = Variable(code.constant(0))
        with buffer.each(start, stop, shared) as count:
            with code.loop(0, responses) as response:
                result = out.row(part).row(response)
                with code.loop(0, count, LANES) as i:
                    total = Variable(code.zeros())
                    with code.loop(0, size) as j:
                        total.value = buffer.column(j).vector(i).fma(weights.row(response)[j], total.value)
                    r[i] = total.value
                with code.when(seen.value.equals(0)):
                    result[_FIRST] = result[_LAST] = r[0]
                r[-1], result[_LAST] = result[_LAST], r[count - 1]
                sums = [Variable(code.zeros()) for _ in range(_STEPS + 1)]
                with code.loop(0, count, LANES) as i:
                    value = r.vector(i)
                    step = (code.lane_numbers() + i < count).select(value - r.vector(i - 1), 0.0)
                    square = value * value
                    terms = value, square, square * value, square * square, step * step
                    for running, term in zip(sums, terms, strict=True):
                        running.value += term
                for slot, running in enumerate(sums):
                    result[slot] += running.value.reduce()
            seen.value += count
    buffer.report_checksum(shared)
