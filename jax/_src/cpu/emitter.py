"""A nest as a function of LLVM, which has the type `NestFunction` of jaxlib/cpu/schedule.h.

A vector loop has one body. Where its extent is no multiple of the lanes, its last step goes back to
end at the last element, and the lanes that were done before are left out where that matters.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src.cpu.instructions import Operand, Writer, constant, constants, type_of
from jax._src.cpu.loops import Loops
from jax._src.cpu.memory_access import Memory
from jax._src.cpu.nests import NONE, PARTS, REDUCED, Accumulator, Nest, Store
from jax._src.cpu.values import LONGEST_ROW, Function

# A float32 accumulator would drift if it took more terms than this, so a float64 then helps it.
_LONGEST_CHAINS: dict[Any, int] = {"add": 32, "multiply": 32, "dot": 64}
# A product that is not cut into parts may have a longer chain, as it would in BLAS.
_LONGEST_WHOLE_PRODUCT = 256


class Code(NamedTuple):
    """A function's text after its name, and the declarations that it needs."""

    text: str
    declarations: frozenset[str]


def emit(nest: Nest, loops: Loops, has_fma: bool) -> Code:
    return _Emitter(nest, loops, has_fma).finish()


class _Emitter:
    """What is inside `order[i]` has the level `i + 1`. The last level follows the reduced loops."""

    def __init__(self, nest: Nest, loops: Loops, has_fma: bool) -> None:
        self._nest, self._loops, self._out = nest, loops, Writer(has_fma)
        self._depth = len(loops.order)
        self._num_kept = sum(role != REDUCED for role in nest.roles)
        self._counters: dict[int, Operand] = {}
        self._bounds: list[tuple[Operand, Operand]] = []
        self._is_new: Operand | None = None
        # For each accumulator: what it starts as, and what the innermost step makes of it.
        self._carried: list[tuple[Operand, Operand]] = []
        self._cut = nest.roles.index(REDUCED) if PARTS in nest.roles else NONE
        for level, loop in enumerate(loops.order, 1):
            self._open(level, loop)
        self._memory = Memory(self._out, nest, loops, self._counters)

        self._done: list[Operand] = []
        for op, dtype, places, attr in nest.instructions:
            if op == "load":
                shift, guard = (None if i == NONE else self._done[i] for i in places)
                self._done.append(self._memory.load(attr[0], dtype, attr[1], shift, guard))
            elif op == "index":
                self._done.append(self._memory.index(attr, dtype))
            else:
                self._done.append(self._out.op(op, dtype, [self._done[i] for i in places], attr))
        for accumulator in nest.accumulators:
            self._accumulate(accumulator)
        self._store([(store, self._done[store.value]) for store in nest.stores], self._depth)

    def _open(self, level: int, loop: int) -> None:
        out, nest, loops = self._out, self._nest, self._loops
        extent, steps = nest.extents[loop], loops.steps(nest, loop)
        lanes = loops.lanes if loop == loops.vector else 1
        start, stop = constant(0, "i64"), constant(extent, "i64")
        if loop == self._cut or (level == 1 and loops.tasks > 1):
            ends = [Operand("%begin", "i64"), Operand("%end", "i64")]
            if loop == self._cut:
                part, count = (
                    self._counters[len(nest.extents) - 1],
                    constant(nest.extents[-1], "i64"),
                )
                parts = [part, out.binary("add", part, constant(1, "i64"))]
                ends = [
                    out.binary("divide", out.binary("multiply", x, constant(steps, "i64")), count)
                    for x in parts
                ]
            start, end = (
                (out.binary("multiply", x, constant(lanes, "i64")) for x in ends)
                if lanes > 1
                else ends
            )
            # What fills no vector goes with the last steps.
            stop = (
                out.select(out.compare("EQ", ends[1], constant(steps, "i64")), stop, end)
                if extent % lanes
                else end
            )
        self._bounds.append((start, stop))
        counter = self._counters[loop] = Operand(f"%i{level}", "i64", 1, level)
        if extent % lanes:
            first = self._counters[loop] = out.binary(
                "minimum", counter, constant(extent - lanes, "i64")
            )
            repeated = out.op("convert", "i32", [out.binary("subtract", counter, first)])
            self._is_new = out.compare("GE", constants(range(lanes), "i32"), repeated)

    def _combine(
        self, combiner: str | Function, totals: Sequence[Operand], terms: Sequence[Operand]
    ) -> list[Operand]:
        if combiner == "dot":
            return [self._out.op("fma", totals[0].dtype, [*terms, *totals])]
        if isinstance(combiner, str):
            # A maximum is quicker if it looks for NaN in the term, which is not what it waits for.
            pair = (*terms, *totals) if combiner in ("maximum", "minimum") else (*totals, *terms)
            return [self._out.binary(combiner, *pair)]
        return self._out.apply(combiner, [*totals, *terms])

    def _accumulate(self, accumulator: Accumulator) -> None:
        out, nest, loops = self._out, self._nest, self._loops
        combiner, initial = accumulator.combiner, [self._done[i] for i in accumulator.initial]
        is_across = loops.vector != NONE and nest.roles[loops.vector] == REDUCED
        longest = _LONGEST_CHAINS.get(combiner) if initial[0].dtype == "f32" else None
        allowed = _LONGEST_WHOLE_PRODUCT if combiner == "dot" and self._cut == NONE else longest
        drifts = bool(longest and allowed and self._chain * len(accumulator.terms) > allowed)
        is_widened = longest is not None and (
            nest.is_running or (drifts and combiner == "multiply")
        )

        def wide(x: Operand) -> Operand:
            return out.op("convert", "f64", [x]) if is_widened else x

        initial, first = [out.splat(wide(x), loops.lanes) for x in initial], len(self._carried)
        totals = before = [self._so_far(first + i, x) for i, x in enumerate(initial)]
        for term in accumulator.terms:
            totals = self._combine(combiner, totals, [wide(self._done[i]) for i in term])
        totals = [out.splat(x, loops.lanes) for x in totals]
        if is_across and self._is_new:
            totals = list(map(out.select, [self._is_new] * len(totals), totals, before))
        self._carried += zip(initial, totals, strict=True)

        level = self._depth if nest.is_running else self._depth + 1
        if not nest.is_running:
            totals = [
                x._replace(text=f"%a{first + i}.last", level=level) for i, x in enumerate(before)
            ]
        if longest and drifts and not is_widened:
            totals = [self._in_blocks(totals[0], max(longest // len(accumulator.terms), 1))]
        while is_across and (half := totals[0].lanes // 2):
            low, high = (
                [out.shuffle(x, range(start, start + half)) for x in totals] for start in (0, half)
            )
            totals = self._combine("add" if combiner == "dot" else combiner, low, high)
            totals = [out.splat(x, half) for x in totals]
        if is_widened or drifts:
            totals = [out.op("convert", "f32", totals)]
        self._store([(store, totals[store.value]) for store in accumulator.stores], level)

    @property
    def _chain(self) -> int:
        """How many steps add to an accumulator."""
        nest = self._nest
        steps = [self._loops.steps(nest, i) for i, role in enumerate(nest.roles) if role == REDUCED]
        return math.prod(steps) // (1 if self._cut == NONE else nest.extents[-1])

    def _so_far(self, number: int, like: Operand) -> Operand:
        """What an accumulator is at the start of an innermost step."""
        return Operand(f"%a{number}.{self._depth}", like.dtype, like.lanes, self._depth)

    def _in_blocks(self, last: Operand, period: int) -> Operand:
        """Empties the latest accumulator into a float64 every `period` steps, and gives the sum.

        Args:
          last: what is left in it after the loops.
        """
        out, depth, (initial, total) = self._out, self._depth, self._carried[-1]
        memory, wide = out.name(), type_of("f64", total.lanes)
        out.lines[-1].append(f"{memory} = alloca {wide}")
        out.lines[self._num_kept].append(f"store {wide} zeroinitializer, ptr {memory}")

        def with_earlier(x: Operand, level: int) -> Operand:
            earlier = out.put(f"load {wide}, ptr {memory}", "f64", x.lanes, level)
            widened = out.put(f"fpext {x.typed} to {wide}", "f64", x.lanes, level)
            return out.put(f"fadd {earlier.typed}, {widened.text}", "f64", x.lanes, level)

        zero = constant(0, "i32")
        count = out.binary("add", self._so_far(len(self._carried), zero), constant(1, "i32"))
        is_full = out.compare("EQ", count, constant(period, "i32"))
        with out.rarely(is_full, depth) as merged:
            out.lines[depth].append(f"store {with_earlier(total, depth).typed}, ptr {memory}")
        self._carried[-1] = initial, merged(total, out.splat(constant(0, "f32"), total.lanes))
        self._carried.append((zero, merged(count, zero)))
        return with_earlier(last, depth + 1)

    def _store(self, stores: Sequence[tuple[Store, Operand]], level: int) -> None:
        pending = list(reversed(stores))
        while pending:
            store, stride = pending[-1][0], self._memory.stride(pending[-1][0].address)
            is_short = 1 < stride <= LONGEST_ROW
            count = stride if is_short and _interleave(pending[: -stride - 1 : -1], stride) else 1
            group = [pending.pop() for _ in range(2 if store.is_pair else count)]
            self._store_together(group, stride, level)

    def _store_together(
        self, group: Sequence[tuple[Store, Operand]], stride: int, level: int
    ) -> None:
        """The stores go to elements that follow each other."""
        out, memory, first = self._out, self._memory, group[0][0]
        values, combiner = [value for _, value in group], first.combiner
        dtype, shift = values[0].dtype, None if first.shift == NONE else self._done[first.shift]
        pointers = [memory.place(x.array, dtype, x.address, shift, x.may_drop) for x, _ in group]
        is_new = self._is_new if stride and (self._nest.in_place or combiner) else None
        if combiner or is_new:
            olds = [memory.read_again(pointer, dtype, stride, level) for pointer in pointers]
            if isinstance(combiner, str):
                values = list(map(out.binary, [combiner] * len(olds), olds, values))
            elif combiner and first.is_pair:
                values = out.apply(combiner, [*olds, *values])
            elif combiner:
                values = [out.apply(combiner, pair)[0] for pair in zip(olds, values, strict=True)]
            if is_new:
                values = list(map(out.select, [is_new] * len(olds), values, olds))
        if stride:
            return memory.store(pointers[0], stride, values, level)
        for pointer, value in zip(pointers, values, strict=True):
            memory.store(pointer, 0, [value], level)

    def finish(self) -> Code:
        lines = ["entry:", *self._out.lines[-1], *self._out.lines[0], *self._loop(1), "ret void"]
        text = "(ptr %arrays, i64 %begin, i64 %end) #0 {\n" + "\n".join(lines) + "\n}\n"
        return Code(text, frozenset(self._out.declarations))

    def _loop(self, level: int) -> list[str]:
        """A loop with all that is in it. Only the first reduced one may have no steps."""
        if level > self._depth:
            return []
        loop, (start, stop) = self._loops.order[level - 1], self._bounds[level - 1]
        stride = self._loops.lanes if loop == self._loops.vector else 1
        is_reduced, is_first = level > self._num_kept, level == self._num_kept + 1
        heads, exits = [], []
        for i, (initial, total) in enumerate(self._carried if is_reduced else ()):
            kind, entering = (
                type_of(total.dtype, total.lanes),
                initial.text if is_first else f"%a{i}.{level - 1}",
            )
            leaving = total.text if level == self._depth else f"%a{i}.after{level + 1}"
            sources = f"[{entering}, %before{level}], [{leaving}, %latch{level}]"
            heads.append(f"%a{i}.{level} = phi {kind} {sources}")
            skipped = f", [{entering}, %before{level}]" if loop == self._cut else ""
            name = f"%a{i}.last" if is_first else f"%a{i}.after{level}"
            exits.append(f"{name} = phi {kind} [{leaving}, %latch{level}]{skipped}")
        entry = [f"br label %loop{level}"]
        if loop == self._cut:
            entry = [
                f"%any = icmp slt {start.typed}, {stop.text}",
                f"br i1 %any, label %loop{level}, label %after{level}",
            ]
        return [
            f"br label %before{level}",
            f"before{level}:",
            *entry,
            f"loop{level}:",
            f"%i{level} = phi i64 [{start.text}, %before{level}], [%next{level}, %latch{level}]",
            *heads,
            *self._out.lines[level],
            *self._loop(level + 1),
            f"br label %latch{level}",
            f"latch{level}:",
            f"%next{level} = add nsw i64 %i{level}, {stride}",
            f"%more{level} = icmp slt i64 %next{level}, {stop.text}",
            f"br i1 %more{level}, label %loop{level}, label %after{level}",
            f"after{level}:",
            *exits,
            *(self._out.lines[self._depth + 1] if is_first else ()),
        ]


def _interleave(stores: Sequence[tuple[Store, Operand]], stride: int) -> bool:
    """Whether they fill the gaps between each other's lanes."""
    first = stores[0][0]
    expected = [
        first._replace(address=(first.address[0] + i, *first.address[1:]), value=0)
        for i in range(stride)
    ]
    return [store._replace(value=0) for store, _ in stores] == expected
