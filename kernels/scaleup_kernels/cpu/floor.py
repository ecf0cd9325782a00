"""Read memory once, or multiply and add, and do nothing else: the times that no solver can beat."""

from functools import cache

import numpy as np

from scaleup_kernels.block import Block
from scaleup_kernels.cpu import parts, team
from scaleup_kernels.jit import Kernel
from scaleup_kernels.simd import I64, LANES, Code, Memory, Value, Variable

#: Hardware prefetchers keep more reads in flight over several streams than over one.
_STREAMS = 4
_CYCLES_PER_WORD = 0.5
#: Independent sums enough to keep two units of latency 5 busy, and few enough for sixteen registers.
_CHAINS = 12


def read_once(block: Block, threads: int, repeats: int = 1) -> int:
    """The sum, modulo 2**64, of the 8-byte words of contiguous arrays.

    With `repeats`, each thread reads its own share that many times, so that waking it counts for little.
    """
    total = 0
    for array in block:
        words = array.nbytes // 8
        count, step = parts.plan(words, _CYCLES_PER_WORD, 8, threads)
        if repeats > 1:
            count, step = threads, max(1, -(-words // threads))
        shared = parts.new_shared()
        arguments = np.frombuffer(array.ravel("K"), np.int64, words), step, repeats, shared
        team.run(_kernel(), arguments, shared, min(threads, count), words * _CYCLES_PER_WORD)
        total += parts.checksum(shared)[0]
    return total % 2**64


def multiply_add(operations: int, threads: int) -> int:
    """Do about this many multiply-adds of float64, all in registers. The result is their exact number."""
    rounds = max(1, operations // (_CHAINS * LANES))
    count, step = parts.plan(rounds, _CHAINS / 2, 8, threads)
    shared = parts.new_shared()
    arguments = rounds, step, 0.5, shared
    team.run(_arithmetic_kernel(), arguments, shared, min(threads, count), rounds * _CHAINS / 2)
    return rounds * _CHAINS * LANES


@cache
def _arithmetic_kernel() -> Kernel:
    return team.kernel(_multiply_add, "i8, i8, f8, u8[::1]")


def _multiply_add(code: Code, rounds: Value, step: Value, factor: Value, shared: Memory) -> None:
    """Each chain starts from a value of its own, and all go into the checksum, so the compiler can drop none."""
    factors = factor.broadcast()
    chains = [Variable(factors + float(chain)) for chain in range(_CHAINS)]
    with parts.claim(code, shared, rounds, step) as (_, start, stop):
        with code.loop(start, stop):
            for chain in chains:
                chain.value = chain.value.fma(factors, factors)
    total = sum((chain.value for chain in chains), code.zeros())
    parts.add_to_checksum(shared, total.reduce().bits(), code.constant(0))


@cache
def _kernel() -> Kernel:
    return team.kernel(_read, "i8[::1], i8, i8, u8[::1]")


def _read(code: Code, words: Memory, step: Value, repeats: Value, shared: Memory) -> None:
    total, rest = Variable(code.zeros(I64)), Variable(code.constant(0))
    with parts.claim(code, shared, words.shape[0], step) as (_, start, stop), code.loop(0, repeats):
        length = ((stop - start) // _STREAMS) & -LANES
        with code.loop(start, start + length, LANES) as i:
            for stream in range(_STREAMS):
                (words + (i + length * stream + 128)).prefetch()
                total.value += words.vector(i + length * stream)
        with code.loop(start + length * _STREAMS, stop) as i:
            rest.value += words[i]
    parts.add_to_checksum(shared, total.value.reduce() + rest.value, code.constant(0))
