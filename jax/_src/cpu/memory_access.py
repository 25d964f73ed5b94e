"""The loads and stores of a nest, as LLVM's text."""

from __future__ import annotations

from collections.abc import Sequence

from jax._src.cpu.instructions import Operand, Writer, constant, constants, suffix, type_of
from jax._src.cpu.loops import LONGEST_INTERLEAVING, Loops
from jax._src.cpu.nests import NONE, Affine, Nest
from jax._src.cpu.values import ITEM_SIZES


def _in_memory(dtype: str) -> str:
    return "u8" if dtype == "bool" else dtype


class Memory:
    """Args:
    counters: that of each loop. For the vector loop, it is that of the first lane.
    """

    def __init__(self, out: Writer, nest: Nest, loops: Loops, counters: dict[int, Operand]) -> None:
        self._out, self._nest, self._loops, self._counters = out, nest, loops, counters
        self._nowhere = ""

    def stride(self, address: Affine) -> int:
        """How far apart the lanes lie."""
        return 0 if self._loops.vector == NONE else address[self._loops.vector + 1]

    def index(self, affine: Affine, dtype: str) -> Operand:
        out, total = self._out, constant(affine[0], dtype)
        for loop in self._loops.order:
            if factor := affine[loop + 1]:
                term = out.op("convert", dtype, [self._counters[loop]])
                term = (
                    term if factor == 1 else out.binary("multiply", term, constant(factor, dtype))
                )
                total = term if total.number == 0 else out.binary("add", total, term)
        if stride := self.stride(affine):
            return out.binary(
                "add", total, constants([stride * i for i in range(self._loops.lanes)], dtype)
            )
        return total

    def _moved(self, pointer: Operand, dtype: str, count: Operand, factor: int = 1) -> Operand:
        if count.number == 0:
            return pointer
        if factor < 0:
            count, factor = self._out.op("negate", count.dtype, [count]), -factor
        text = f"getelementptr [{factor * ITEM_SIZES[dtype]} x i8], {pointer.typed}, {count.typed}"
        return self._out.pure(
            text, "ptr", max(pointer.lanes, count.lanes), max(pointer.level, count.level)
        )

    def _pointer(
        self, array: int, dtype: str, address: Affine, shift: Operand | None, more: int = 0
    ) -> Operand:
        """That of the first lane, and `more` elements on. With a vector of shifts, a vector."""
        out = self._out
        entry = self._moved(Operand("%arrays", "ptr"), "u64", constant(array, "i64"))
        pointer = out.pure(f"load ptr, {entry.typed}", "ptr", 1, 0)
        terms = [
            (self._counters[loop], address[loop + 1])
            for loop in self._loops.order
            if address[loop + 1]
        ]
        terms += [(shift, 1)] if shift and shift.lanes == 1 else []
        for count, factor in sorted(terms, key=lambda term: term[0].level):
            pointer = self._moved(pointer, dtype, count, factor)
        return self._moved(pointer, dtype, constant(address[0] + more, "i64"))

    def _read(self, pointer: Operand, dtype: str, lanes: int, level: int | None) -> Operand:
        """With a `level`, it follows the stores that are there. Without, it may be hoisted."""
        text = f"load {type_of(dtype, lanes)}, {pointer.typed}, align 1"
        return (
            self._out.pure(text, dtype, lanes, pointer.level)
            if level is None
            else self._out.put(text, dtype, lanes, level)
        )

    def load(
        self,
        array: int,
        dtype: str,
        address: Affine,
        shift: Operand | None = None,
        guard: Operand | None = None,
    ) -> Operand:
        """Where `guard` is false, memory is not touched, and the result is any number."""
        out, stored, stride, lanes = (
            self._out,
            _in_memory(dtype),
            self.stride(address),
            self._loops.lanes,
        )
        pointer, vector = self._pointer(array, stored, address, shift), type_of(stored, lanes)
        shifts = shift if shift and shift.lanes > 1 else None
        if not stride and not shifts:
            if guard:
                pointer = self._unless(guard, pointer)
            return self._from_memory(self._read(pointer, stored, 1, None), dtype)
        if guard:
            guard = out.splat(guard, lanes)
        if shifts or (guard and abs(stride) != 1):
            pointers = self._moved(pointer, stored, shifts) if shifts else pointer
            if stride:
                pointers = self._moved(
                    pointers, stored, constants([stride * i for i in range(lanes)], "i64")
                )
            mask = guard or out.splat(constant(1, "bool"), lanes)
            name = f"llvm.masked.gather.{suffix(stored, lanes)}.v{lanes}p0"
            text = out.call(
                name, vector, pointers.typed, "i32 1", mask.typed, f"{vector} zeroinitializer"
            )
            loaded = out.pure(text, stored, lanes, max(pointers.level, mask.level))
        elif guard and stride == 1:
            loaded = self._read_where(guard, pointer, stored)
        elif guard:
            last, back = (
                self._moved(pointer, stored, constant(1 - lanes, "i64")),
                range(lanes)[::-1],
            )
            loaded = out.shuffle(self._read_where(out.shuffle(guard, back), last, stored), back)
        elif shift is None and self._is_interleaved(array, address):
            part = address[0] % stride
            whole = self._read(
                self._pointer(array, stored, address, None, -part), stored, lanes * stride, None
            )
            loaded = out.shuffle(whole, range(part, lanes * stride, stride))
        else:
            loaded = self._read_lanes(pointer, stored, stride, None)
        return self._from_memory(loaded, dtype)

    def _read_where(self, mask: Operand, pointer: Operand, dtype: str) -> Operand:
        name, vector = (
            f"llvm.masked.load.{suffix(dtype, mask.lanes)}.p0",
            type_of(dtype, mask.lanes),
        )
        # Without any lane, it may point far outside, where a page that is not mapped costs time.
        operands = (
            self._unless(mask, pointer).typed,
            "i32 1",
            mask.typed,
            f"{vector} zeroinitializer",
        )
        text = self._out.call(name, vector, *operands)
        return self._out.pure(text, dtype, mask.lanes, max(pointer.level, mask.level))

    def _unless(self, guard: Operand, pointer: Operand) -> Operand:
        """`pointer` if any lane of `guard` is true, or else a place that is safe to use."""
        out = self._out
        if not self._nowhere:
            self._nowhere = out.name()
            out.lines[-1].append(f"{self._nowhere} = alloca [{8 * self._loops.lanes} x i8]")
        return out.select(out.any(guard), pointer, Operand(self._nowhere, "ptr"))

    def _is_interleaved(self, array: int, address: Affine) -> bool:
        """Whether the lanes are one element from each of a run of whole groups."""
        stride = self.stride(address)
        numbers = (self._nest.sizes[array], *address[1:])
        return 1 < stride <= LONGEST_INTERLEAVING and not any(n % stride for n in numbers)

    def _read_lanes(self, pointer: Operand, dtype: str, stride: int, level: int | None) -> Operand:
        out, lanes = self._out, self._loops.lanes
        if stride == 1:
            return self._read(pointer, dtype, lanes, level)
        if stride == -1:
            last = self._moved(pointer, dtype, constant(1 - lanes, "i64"))
            return out.shuffle(self._read(last, dtype, lanes, level), range(lanes)[::-1])
        vector = Operand("poison", dtype, lanes)
        for lane in range(lanes):
            x = self._read(
                self._moved(pointer, dtype, constant(lane * stride, "i64")), dtype, 1, level
            )
            vector = out.pure(
                f"insertelement {vector.typed}, {x.typed}, i64 {lane}", dtype, lanes, x.level
            )
        return vector

    def _from_memory(self, x: Operand, dtype: str) -> Operand:
        return self._out.compare("NE", x, constant(0, "u8")) if dtype == "bool" else x

    def place(
        self, array: int, dtype: str, address: Affine, shift: Operand | None, may_drop: bool
    ) -> Operand:
        """The pointer for a store."""
        pointer = self._pointer(array, _in_memory(dtype), address, shift)
        if not may_drop or shift is None:
            return pointer
        if abs(self.stride(address)) > 1 or self.stride(address) < 0:
            raise AssertionError("A store that may be dropped has lanes that lie apart.")
        return self._unless(self._out.compare("GE", shift, constant(0, shift.dtype)), pointer)

    def read_again(self, pointer: Operand, dtype: str, stride: int, level: int) -> Operand:
        """What a store is about to replace."""
        stored = _in_memory(dtype)
        old = (
            self._read_lanes(pointer, stored, stride, level)
            if stride
            else self._read(pointer, stored, 1, level)
        )
        return self._from_memory(old, dtype)

    def _interleaved(self, vectors: list[Operand]) -> Operand:
        """The first lane of each, then the second of each, and so on."""
        count, lanes = len(vectors), vectors[0].lanes
        while len(vectors) > 2:
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors = [self._out.shuffle(x, range(2 * x.lanes), y) for x, y in pairs]
        places = [part * lanes + i for i in range(lanes) for part in range(count)]
        return self._out.shuffle(vectors[0], places, vectors[1])

    def store(self, pointer: Operand, stride: int, values: Sequence[Operand], level: int) -> None:
        """Several values are the elements of groups that follow each other."""
        out, dtype = self._out, _in_memory(values[0].dtype)
        lanes = self._loops.lanes if stride else 1
        x, *others = [out.splat(out.op("convert", dtype, [value]), lanes) for value in values]
        if others:
            x = self._interleaved([x, *others])
        elif stride == -1:
            x, pointer = (
                out.shuffle(x, range(lanes)[::-1]),
                self._moved(pointer, dtype, constant(1 - lanes, "i64")),
            )
        elif stride not in (0, 1):
            for lane in range(lanes):
                self.store(
                    self._moved(pointer, dtype, constant(lane * stride, "i64")),
                    0,
                    [out.shuffle(x, [lane])],
                    level,
                )
            return
        out.lines[level].append(f"store {x.typed}, {pointer.typed}, align 1")
