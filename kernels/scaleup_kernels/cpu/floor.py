"""Read memory once and do nothing else: the time that no solver can beat."""

from functools import cache, partial

import numpy as np

from scaleup_kernels.block import Block
from scaleup_kernels.cpu import parts
from scaleup_kernels.jit import Kernel, generated
from scaleup_kernels.simd import I64, LANES, Code, Memory, Value, Variable

#: Hardware prefetchers keep more reads in flight over several streams than over one.
_STREAMS = 4
_CYCLES_PER_WORD = 0.5


def read_once(block: Block, threads: int) -> int:
    """The sum, modulo 2**64, of the 8-byte words of contiguous arrays."""
    total = 0
    for array in block:
        words = array.nbytes // 8
        count, step = parts.plan(words, _CYCLES_PER_WORD, 8, threads)
        shared = parts.new_shared()
        arguments = np.frombuffer(array.ravel("K"), np.int64, words), step, shared
        parts.run(partial(_kernel(), arguments), shared, min(threads, count), words * _CYCLES_PER_WORD)
        total += parts.checksum(shared)[0]
    return total % 2**64


@cache
def _kernel() -> Kernel:
    return generated(_read, "(i8[::1], i8, u8[::1])")


def _read(code: Code, words: Memory, step: Value, shared: Memory) -> None:
    total, rest = Variable(code.zeros(I64)), Variable(code.constant(0))
    with parts.claim(code, shared, words.shape[0], step) as (_, start, stop):
        length = ((stop - start) // _STREAMS) & -LANES
        with code.loop(start, start + length, LANES) as i:
            for stream in range(_STREAMS):
                (words + (i + length * stream + 128)).prefetch()
                total.value += words.vector(i + length * stream)
        with code.loop(start + length * _STREAMS, stop) as i:
            rest.value += words[i]
    parts.add_to_checksum(shared, total.value.reduce() + rest.value, code.constant(0))
