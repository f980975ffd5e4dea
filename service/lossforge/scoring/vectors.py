"""Writing LLVM's vector IR for this processor, since LLVM does not find shuffles in scalar loops."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from lossforge.runtime.arrays import Array
from lossforge.runtime.jit import inlined

Builder = Any
Value = Any

CACHE_LINE = 64
# A byte shuffle looks among 16 bytes, however wide the register is.
TABLE, TABLE_BITS = 16, 4
# By feature, best first: the bytes in a register, and the instructions that look up bytes and floats in one.
_INSTRUCTIONS = {
    "+avx512bw": (64, "llvm.x86.avx512.pshuf.b.512", "llvm.x86.avx512.permvar.sf.512"),
    "+avx2": (32, "llvm.x86.avx2.pshuf.b", "llvm.x86.avx2.permps"),
    "+ssse3": (16, "llvm.x86.ssse3.pshuf.b.128", None),
}
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
VECTOR, _BYTE_SHUFFLE, _FLOAT_SHUFFLE = next(
    (found for feature, found in _INSTRUCTIONS.items() if feature in _FEATURES), (16, None, None)
)

BYTE, WORD, LONG, FLOAT = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.FloatType()
BYTES = ir.VectorType(BYTE, VECTOR)
WORDS, FLOATS = ir.VectorType(WORD, VECTOR // 4), ir.VectorType(FLOAT, VECTOR // 4)


def emitted(returns: Any = numba.void) -> Callable[[Callable[..., Value]], Any]:
    """Makes a function that writes IR into one that kernels call. They leave out its first argument, the builder."""

    def decorate(emit: Callable[..., Value]) -> Any:
        def write(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
            return emit(builder, *cgutils.unpack_tuple(builder, args[0]))

        return intrinsic(lambda _, *kinds: (returns(numba.types.StarArgTuple.from_types(kinds)), write))

    return decorate


@intrinsic  # type: ignore[untyped-decorator]
def address(_: Any, array: Any, index: Any) -> Any:
    """Of array.ravel()[index], for `emitted` functions. A slice would count references, which is slow."""

    def write(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])

    return numba.types.CPointer(array.dtype)(array, numba.int64), write


@inlined
def aligned(size: int) -> Array:
    """Zero bytes, placed so that no vector straddles two cache lines."""
    storage = np.zeros(size + CACHE_LINE, np.int8)
    start = -np.int64(storage.ctypes.data) % CACHE_LINE
    return storage[start : start + size]


def moved(builder: Builder, pointer: Value, offset: Value | int) -> Value:
    return builder.gep(pointer, [LONG(offset) if isinstance(offset, int) else offset])


def load(builder: Builder, pointer: Value, offset: Value | int, kind: Any) -> Value:
    return builder.load(builder.bitcast(moved(builder, pointer, offset), kind.as_pointer()), align=1)


def store(builder: Builder, pointer: Value, offset: Value | int, value: Value) -> None:
    builder.store(value, builder.bitcast(moved(builder, pointer, offset), value.type.as_pointer()), align=1)


def loop(builder: Builder, stop: Value, step: int = 1, start: Value = None) -> Iterator[Value]:
    """The body of `for index in loop(...)` is written once, and runs for range(start, stop, step)."""
    with cgutils.for_range_slice(builder, start or LONG(0), stop, LONG(step)) as (index, _):
        yield index
        last = builder.block
    # Unrolled, the long bodies here would overflow the processor's cache of decoded instructions.
    module = builder.module
    hint = ir.MDValue(module, [], name=str(len(module.metadata)))
    hint.operands = (hint, module.add_metadata(["llvm.loop.unroll.disable"]))
    last.terminator.set_metadata("llvm.loop", hint)


def cases(builder: Builder, value: Value, options: Iterable[int]) -> Iterator[int]:
    """The body of `for option in cases(...)` is written for each option, and runs for the one that `value` equals."""
    done = builder.append_basic_block()
    switch = builder.switch(value, done)
    for option in options:
        case = builder.append_basic_block()
        switch.add_case(value.type(option), case)
        builder.position_at_end(case)
        yield option
        builder.branch(done)
    builder.position_at_end(done)


def repeated(builder: Builder, value: Value, kind: Any) -> Value:
    vector = builder.insert_element(kind(None), value, WORD(0))
    return _rearranged(builder, vector, vector, [0] * kind.count)


def joined(builder: Builder, parts: list[Value]) -> Value:
    """One vector of one, two or four."""
    if len(parts) == 1:
        return parts[0]
    first, second = joined(builder, parts[: len(parts) // 2]), joined(builder, parts[len(parts) // 2 :])
    return _rearranged(builder, first, second, [*range(2 * first.type.count)])


def zipped(builder: Builder, four: list[Value], size: int) -> list[Value]:
    """Runs of `size` bytes from each of four `BYTES` in turn. Nothing leaves its 16 bytes' place in the register."""
    low, high = _interleaved(builder, four[0], four[1], size), _interleaved(builder, four[2], four[3], size)
    return [part for half in (0, 1) for part in _interleaved(builder, low[half], high[half], 2 * size)]


def _interleaved(builder: Builder, first: Value, second: Value, size: int) -> list[Value]:
    """Alternate runs of `size` bytes within each 16 bytes of the register, as the unpack instructions do."""
    return [
        _rearranged(
            builder,
            first,
            second,
            [
                source + part + run + byte
                for part in range(0, VECTOR, TABLE)
                for run in range(start, start + 8, size)
                for source in (0, VECTOR)
                for byte in range(size)
            ],
        )
        for start in (0, 8)
    ]


class Path:
    """Each lane's way down a perfect binary tree: its turns, and the `index` in their level that they lead to."""

    def __init__(self, builder: Builder, kind: Any) -> None:
        self._builder = builder
        self._turns: list[Value] = []
        self.index = kind(0)

    @classmethod
    def to(cls, builder: Builder, index: Value, levels: int) -> "Path":
        """The way to these `BYTES`."""
        path = cls(builder, BYTES)
        path.index = index
        # Blends go by a byte's sign, so each bit is moved there.
        bits = (builder.shl(index, BYTES(shift)) for shift in range(8 - levels, 8))
        path._turns = [builder.icmp_signed("<", bit, BYTES(0)) for bit in bits]
        return path

    def turn(self, right: Value) -> None:
        builder = self._builder
        self._turns.append(right)
        self.index = builder.sub(builder.add(self.index, self.index), builder.sext(right, self.index.type))

    def choose(self, option: Callable[[int], Value]) -> Value:
        """option(index) for each lane."""
        return _choose(self._builder, self._turns, option)

    def entry(self, table: Value) -> Value:
        """table[index] for each lane: bytes for an index of `BYTES`, and floats for one of `WORDS`."""
        builder, of_bytes = self._builder, self.index.type == BYTES
        part = ir.VectorType(BYTE, TABLE) if of_bytes else FLOATS
        instruction = _BYTE_SHUFFLE if of_bytes else _FLOAT_SHUFFLE
        # A shuffle takes the last turns, and the earlier ones choose among shuffles.
        low_bits = builder.and_(self.index, self.index.type(part.count - 1))
        return _choose(
            builder,
            self._turns[: 1 - part.count.bit_length()],
            lambda number: _shuffled(builder, instruction, load(builder, table, number * part.count, part), low_bits),
        )


def _choose(builder: Builder, turns: list[Value], option: Callable[[int], Value], number: int = 0) -> Value:
    if not turns:
        return option(number)
    left = _choose(builder, turns[1:], option, 2 * number)
    return builder.select(turns[0], _choose(builder, turns[1:], option, 2 * number + 1), left)


def _shuffled(builder: Builder, instruction: str | None, entries: Value, index: Value) -> Value:
    lanes, size = range(index.type.count), entries.type.count
    entries = _rearranged(builder, entries, entries, [lane % size for lane in lanes])
    if instruction:
        kind = ir.FunctionType(entries.type, [entries.type, index.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, instruction), [entries, index])
    # Right on any processor. LLVM makes it one instruction where it knows of one.
    found = entries.type(None)
    for lane in map(WORD, lanes):
        entry = builder.extract_element(entries, builder.extract_element(index, lane))
        found = builder.insert_element(found, entry, lane)
    return found


def _rearranged(builder: Builder, first: Value, second: Value, order: list[int]) -> Value:
    return builder.shuffle_vector(first, second, ir.VectorType(WORD, len(order))(order))
