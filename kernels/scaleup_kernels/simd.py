"""Explicit SIMD for numba, whose auto-vectoriser does not keep a register tile in registers.

A generated kernel is a Python function that runs once, at compile time, inside a numba intrinsic. Arithmetic on a
`Value` emits an instruction; `with code.loop(...)` emits a loop; a plain Python `for` unrolls. No fast-math flag is
ever set, so every rounding is the one written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from llvmlite import ir
from numba.core import cgutils, codegen, config

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_AVX512 = "+avx512f" in _FEATURES and config.CPU_NAME is None
#: float64 values in a vector: one AVX-512 or AVX2 register, or two NEON registers.
LANES = 8 if _HAS_AVX512 else 4

F64, I64, I32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
Operand: TypeAlias = "Value | int | float"


def vector_of(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, LANES)


def _operator(on_floats: str, on_integers: str, symbol: str = "") -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        left, right = self.matched(other)
        instruction = getattr(self.builder, on_floats if self.element == F64 else on_integers)
        return Value(self.builder, instruction(symbol, left, right) if symbol else instruction(left, right))

    return apply


class Value:
    """A scalar or a vector of the code being generated. A scalar beside a vector is broadcast."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder, self.raw = builder, raw
        self.is_vector = isinstance(raw.type, ir.VectorType)
        self.element = raw.type.element if self.is_vector else raw.type

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__ = _operator("fsub", "sub")
    __truediv__ = __floordiv__ = _operator("fdiv", "sdiv")
    __mod__ = _operator("frem", "srem")
    __and__ = _operator("", "and_")
    __or__ = _operator("", "or_")
    __rshift__ = _operator("", "ashr")
    __lt__ = _operator("fcmp_ordered", "icmp_signed", "<")
    __gt__ = _operator("fcmp_ordered", "icmp_signed", ">")
    __ge__ = _operator("fcmp_ordered", "icmp_signed", ">=")
    equals = _operator("fcmp_ordered", "icmp_signed", "==")
    differs = _operator("fcmp_ordered", "icmp_signed", "!=")

    def __neg__(self) -> Value:
        return Value(self.builder, self.builder.fneg(self.raw))

    def __abs__(self) -> Value:
        return self._call("fabs")

    def as_pair(self) -> tuple[Value, Value]:
        """As a double-double. Adding a low half of minus zero changes nothing, so it compiles to no instruction."""
        return self, Value(self.builder, F64(-0.0))

    def __bool__(self) -> bool:
        raise TypeError("a generated value has no truth at compile time: use `with code.when(...)`")

    def matched(self, *others: Operand) -> list[ir.Value]:
        """This value and the others as instructions' operands of one type."""
        values = [self, *(o if isinstance(o, Value) else Value(self.builder, self.element(o)) for o in others)]
        wide = any(value.is_vector for value in values)
        return [(value.broadcast() if wide else value).raw for value in values]

    def broadcast(self) -> Value:
        if self.is_vector:
            return self
        first = Value(self.builder, self.builder.insert_element(vector_of(self.element)(None), self.raw, I32(0)))
        return first.shuffle(first, [0] * LANES)

    def shuffle(self, other: Value, lanes: Sequence[int]) -> Value:
        """The chosen lanes of this vector followed by the other."""
        return Value(self.builder, self.builder.shuffle_vector(self.raw, other.raw, vector_of(I32)(list(lanes))))

    def fma(self, factor: Operand, addend: Operand) -> Value:
        """self * factor + addend, rounded once."""
        return self._call("fma", factor, addend)

    def is_ordered_with(self, other: Value) -> Value:
        """Whether neither is a NaN."""
        return Value(self.builder, self.builder.fcmp_ordered("ord", *self.matched(other)))

    def sqrt(self) -> Value:
        return self._call("sqrt")

    def log(self) -> Value:
        return self._call("log")

    def select(self, then: Value, otherwise: Operand) -> Value:
        return Value(self.builder, self.builder.select(self.raw, *then.matched(otherwise)))

    def min(self, other: Operand) -> Value:
        return (self < other).select(self, other)

    def max(self, other: Operand) -> Value:
        return (self > other).select(self, other)

    def reduce(self, combine: Callable[[Value, Value], Value] = __add__) -> Value:
        """The lanes combined pairwise into a scalar."""
        value, distance = self, LANES
        while distance := distance // 2:
            value = combine(value, value.shuffle(value, [lane ^ distance for lane in range(LANES)]))
        return Value(self.builder, self.builder.extract_element(value.raw, I32(0)))

    def cast(self, instruction: str, element: ir.Type) -> Value:
        target = vector_of(element) if self.is_vector else element
        return Value(self.builder, getattr(self.builder, instruction)(self.raw, target))

    def bits(self) -> Value:
        return self.cast("bitcast", I64)

    def _call(self, name: str, *others: Operand) -> Value:
        operands = self.matched(*others)
        suffix = f"v{LANES}f64" if isinstance(operands[0].type, ir.VectorType) else "f64"
        return Value(self.builder, _intrinsic(self.builder, f"llvm.{name}.{suffix}", operands[0].type, operands))


def _intrinsic(builder: ir.IRBuilder, name: str, result: ir.Type, operands: list[ir.Value]) -> ir.Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _exchange(a: Value, b: Value, distance: int) -> tuple[Value, Value]:
    """One butterfly of a transposition: swap a's lanes that have the `distance` bit with b's that lack it."""
    low = [LANES + lane - distance if lane & distance else lane for lane in range(LANES)]
    return a.shuffle(b, low), a.shuffle(b, [lane + distance for lane in low])


def transpose(vectors: Sequence[Value]) -> list[Value]:
    rows, distance = list(vectors), 1
    while distance < LANES:
        for i in range(LANES):
            if not i & distance:
                rows[i], rows[i + distance] = _exchange(rows[i], rows[i + distance], distance)
        distance *= 2
    return rows


def lane_sums(vectors: Sequence[Value]) -> Value:
    """A vector whose lane i is the sum of the lanes of vectors[i]."""
    distance = 1
    while len(vectors) > 1:
        halves = [_exchange(a, b, distance) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        vectors, distance = [low + high for low, high in halves], distance * 2
    return vectors[0]


class Variable:
    """A value that changes across iterations or branches. It ends up in a register."""

    def __init__(self, initial: Value) -> None:
        self._builder = initial.builder
        self._slot = cgutils.alloca_once(self._builder, initial.raw.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


class Memory:
    """Elements from an address on, with no promise of alignment. `row` walks the axes of a C-order array."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value, element: ir.Type, shape: Sequence[Value] = ()) -> None:
        self._builder, self.element, self.shape = builder, element, shape
        self._pointer = builder.bitcast(pointer, element.as_pointer())

    @staticmethod
    def at(address: Value, element: ir.Type, shape: Sequence[Value] = ()) -> Memory:
        return Memory(address.builder, address.builder.inttoptr(address.raw, element.as_pointer()), element, shape)

    @property
    def address(self) -> Value:
        return Value(self._builder, self._builder.ptrtoint(self._pointer, I64))

    def __add__(self, index: Operand) -> Memory:
        return Memory(self._builder, self._to(index, self.element), self.element, self.shape)

    def row(self, index: Operand) -> Memory:
        for extent in self.shape[1:]:
            index = extent * index
        return Memory(self._builder, self._to(index, self.element), self.element, self.shape[1:])

    def __getitem__(self, index: Operand) -> Value:
        return Value(self._builder, self._builder.load(self._to(index, self.element), align=1))

    def __setitem__(self, index: Operand, value: Operand) -> None:
        raw = value.raw if isinstance(value, Value) else self.element(value)
        self._builder.store(raw, self._to(index, raw.type), align=1)

    def vector(self, index: Operand = 0) -> Value:
        return Value(self._builder, self._builder.load(self._to(index, vector_of(self.element)), align=1))

    def masked_vector(self, mask: Value) -> Value:
        """A vector that is zero where the mask is false; the memory of those lanes is not touched."""
        kind = vector_of(self.element)
        name = f"llvm.masked.load.v{LANES}{self.element.intrinsic_name}.p0"
        operands = [self._to(0, kind), I32(1), mask.raw, kind(None)]
        return Value(self._builder, _intrinsic(self._builder, name, kind, operands))

    def clear(self, count: Value) -> None:
        """Set this many float64 to zero."""
        cgutils.memset(self._builder, self._pointer, (count * 8).raw, 0)

    def prefetch(self, level: int = 2) -> None:
        """Ask for this line in the cache of that level. Any address is safe."""
        operands = [self._to(0, ir.IntType(8)), I32(0), I32(4 - level), I32(1)]
        _intrinsic(self._builder, "llvm.prefetch.p0", ir.VoidType(), operands)

    def atomic_add(self, index: int, amount: Value) -> Value:
        """Add to an integer that other threads add to as well, and return what it was."""
        return Value(self._builder, self._builder.atomic_rmw("add", self._to(index, I64), amount.raw, "acq_rel"))

    def atomic_exchange(self, index: int, new: Value) -> Value:
        return Value(self._builder, self._builder.atomic_rmw("xchg", self._to(index, I64), new.raw, "acq_rel"))

    def atomic_replace(self, index: int, expected: Value, new: Value) -> Value:
        """Whether the integer still was as expected, and so has been replaced."""
        outcome = self._builder.cmpxchg(self._to(index, I64), expected.raw, new.raw, "acq_rel", "acquire")
        return Value(self._builder, self._builder.extract_value(outcome, 1))

    def atomic_load(self, index: int) -> Value:
        """An integer that another thread may have changed since it was last read."""
        return Value(self._builder, self._builder.load_atomic(self._to(index, I64), "acquire", 8))

    def _to(self, index: Operand, kind: ir.Type) -> ir.Value:
        offset = index.raw if isinstance(index, Value) else I64(index)
        return self._builder.bitcast(self._builder.gep(self._pointer, [offset]), kind.as_pointer())


class Code:
    """The control flow and constants of the function being generated."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def constant(self, number: Operand) -> Value:
        if isinstance(number, Value):
            return number
        return Value(self.builder, F64(number) if isinstance(number, float) else I64(number))

    def zeros(self, element: ir.Type = F64) -> Value:
        return Value(self.builder, vector_of(element)(None))

    def lane_numbers(self) -> Value:
        return Value(self.builder, vector_of(I64)(list(range(LANES))))

    def gather(self, scalars: Sequence[Value]) -> Value:
        vector = vector_of(scalars[0].element)(None)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar.raw, I32(lane))
        return Value(self.builder, vector)

    def stack(self, element: ir.Type, count: int) -> Memory:
        """Not cleared: LLVM takes a second to compile the one large store with which numba would do that."""
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(ir.ArrayType(element, count))
        slot.align = 64
        return Memory(self.builder, slot, element)

    @contextmanager
    def function(self, parameters: int) -> Iterator[tuple[Value, Code, list[Value]]]:
        """Write another function, of integers and with no result. Gives its address, its code and its parameters."""
        module = self.builder.module
        function = ir.Function(
            module, ir.FunctionType(ir.VoidType(), [I64] * parameters), module.get_unique_name("body")
        )
        function.linkage = "internal"
        function.attributes.add("noinline")
        inner = ir.IRBuilder(function.append_basic_block())
        address = Value(self.builder, self.builder.ptrtoint(function, I64))
        yield address, Code(inner), [Value(inner, parameter) for parameter in function.args]
        inner.ret_void()

    def call(self, address: Value, *arguments: Operand) -> None:
        """A function of integers. Its result, if it has one, is ignored."""
        kind = ir.FunctionType(ir.VoidType(), [I64] * len(arguments))
        function = self.builder.inttoptr(address.raw, kind.as_pointer())
        self.builder.call(function, [self.constant(argument).raw for argument in arguments])

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """`for i in range(start, stop, step)`, kept as written: LLVM's own unrolling only slows compilation."""
        counter = Variable(self.constant(start))
        with self.repeat(lambda: counter.value < stop):
            yield counter.value
            counter.value += step

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """`while condition()`."""
        builder, module = self.builder, self.builder.module
        test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(condition().raw, body, end)
        builder.position_at_end(body)
        yield
        hints = [["llvm.loop.unroll.disable"], ["llvm.loop.isvectorized", I32(1)]]
        loop = ir.MDValue(module, [module.add_metadata(hint) for hint in hints], name=str(len(module.metadata)))
        loop.operands = (loop, *loop.operands)
        builder.branch(test).set_metadata("llvm.loop", loop)
        builder.position_at_end(end)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.raw):
            yield
