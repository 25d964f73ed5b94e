"""Gives each stored value its memory, and lists the steps that jaxlib/cpu/schedule.h runs."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jax._src.cpu import nests
from jax._src.cpu.collectives import Exchange
from jax._src.cpu.contractions import NativeCall
from jax._src.cpu.nests import Nest
from jax._src.cpu.steps import Task, tasks_of
from jax._src.cpu.translation import HostCall
from jax._src.cpu.values import ITEM_SIZES, Block, Value

CONSTANTS, SCRATCH, FIRST_INPUT = range(3)
"""The first slots."""

# A larger carry that cannot be updated in place changes places with a second buffer.
_MOST_BYTES_COPIED = 1 << 10


@dataclasses.dataclass(eq=False, slots=True)
class Buffer:
    """Memory at `offset` from the pointer in `slot`.

    Attributes:
      first, last: the times between which it is in use.
      same_as: the buffer that it only is another name for, if any.
    """

    nbytes: int
    slot: int = SCRATCH
    offset: int = 0
    first: int = 0
    last: int = 0
    same_as: Buffer | None = None

    @property
    def actual(self) -> Buffer:
        return self.same_as.actual if self.same_as else self


class Run(NamedTuple):
    nest: Nest
    arrays: list[Buffer]
    label: str


class Native(NamedTuple):
    """Each operand is a buffer, the size of an element, and the buffer of a shift or None."""

    call: NativeCall
    operands: list[tuple[Buffer, int, Buffer | None]]
    results: list[Buffer]


class Host(NamedTuple):
    call: HostCall
    operands: list[Buffer]
    results: list[Buffer]


class Collective(NamedTuple):
    how: Exchange
    target: Buffer
    source: Buffer


class Copy(NamedTuple):
    target: Buffer
    source: Buffer


class Swap(NamedTuple):
    """In a loop, `carry` starts at `home`. After each step it changes places with `following`."""

    carry: Buffer
    following: Buffer
    home: Buffer
    spare: Buffer


class Repeat(NamedTuple):
    """`control` gets the number of the step if `steps` is known, and else says whether to go on.

    Attributes:
      private: if the steps may run side by side, the buffers that each thread has for itself.
        They are yet to be given their offsets, from the slot of `control`.
    """

    steps: int | None
    control: Buffer
    swaps: list[Swap]
    body: list[Any]
    private: Sequence[Buffer] = ()


class Branch(NamedTuple):
    choice: Buffer
    branches: list[list[Any]]


class Schedule(NamedTuple):
    """Attributes:
    scratch: the buffers that are yet to be given their offsets.
    outputs: for each, its bytes and the input that it starts as, or -1.
    """

    steps: list[Any]
    constants: bytes
    scratch: list[Buffer]
    outputs: list[tuple[int, int]]
    num_slots: int


def plan(program: Block, aliases: Mapping[int, int]) -> Schedule:
    """`aliases` maps an input to the output that may overwrite it."""
    planner, count = _Planner(program), len(program.params)
    inputs = [Buffer(x.nbytes, FIRST_INPUT + i) for i, x in enumerate(program.params)]
    outputs = [Buffer(x.nbytes, FIRST_INPUT + count + i) for i, x in enumerate(program.results)]
    planner.slots = itertools.count(FIRST_INPUT + count + len(outputs))
    planner.buffers.update(zip(program.params, inputs, strict=True))
    owned = {}
    for position, output in aliases.items():
        planner.buffers[program.params[position]] = outputs[output]
        owned[outputs[output]] = program.params[position]
    steps, moves = planner.block(program, outputs, owned)
    donors = {output: position for position, output in aliases.items()}
    sizes = [(x.nbytes, donors.get(i, -1)) for i, x in enumerate(outputs)]
    return Schedule(
        steps + moves, bytes(planner.constants), planner.scratch, sizes, next(planner.slots)
    )


class _Planner:
    def __init__(self, program: Block) -> None:
        self._tasks, fusion = tasks_of(program)
        self.results = {
            (x.args[0], x.attr): x for xs in fusion.live.values() for x in xs if x.op == "result"
        }
        self.buffers: dict[Value, Buffer] = {}
        self.scratch: list[Buffer] = []
        self.constants = bytearray()
        self.slots: Iterator[int] = itertools.count()
        self.time = 0

    def new_buffer(self, nbytes: int) -> Buffer:
        self.scratch.append(Buffer(nbytes, first=self.time, last=self.time))
        return self.scratch[-1]

    def use(self, x: Value) -> Buffer:
        """The buffer of a stored value, which is in use until now at least."""
        if (buffer := self.buffers.get(x)) is None:
            buffer = self.buffers[x] = Buffer(x.nbytes, CONSTANTS, len(self.constants))
            if x.op == "const":
                self.constants += (x.attr % (1 << 8 * x.nbytes)).to_bytes(16, "little")
            elif x.op == "data":
                self.constants += x.attr + bytes(-x.nbytes % 16)
            elif x.op != "empty" or x.size:
                raise AssertionError(f"A {x.op} is used before it is stored.")
        buffer.last = self.time
        return buffer

    def block(
        self, block: Block, targets: Sequence[Buffer], owned: dict[Buffer, Value]
    ) -> tuple[list[Any], list[Copy]]:
        """Its steps, and the copies that then bring its results to `targets`.

        Args:
          owned: the buffers from outside that it may overwrite, with the values that they hold.
        """
        scope = _Scope(self, block, self._tasks[block], targets, owned)
        self.time += 1
        early, moves, goals = [], [], set(targets)
        for target, x in zip(targets, block.results, strict=True):
            if x.op != "empty" and (source := self.use(x)) is not target and x.size:
                if source in goals:  # Another copy may overwrite it.
                    early.append(Copy(self.new_buffer(x.nbytes), source))
                    source = early[-1].target
                moves.append(Copy(target, source))
            target.last = self.time
        return scope.steps + early, moves


def _continued(x: Value) -> Value | None:
    """The value that `x` is best made from in place."""
    if x.op == "scatter":
        return x.args[0]
    if x.op != "result":
        return None
    call = x.args[0]
    if call.op == "while":
        return call.args[x.attr]
    for branch in call.attr if call.op == "case" else ():
        y: Value | None = branch.results[x.attr]
        while y is not None and y.block is branch:
            y = _continued(y)
        if y is not None:
            return y
    return None


def _only_updates(
    loop: Repeat, homes: Sequence[Buffer], placed: Iterable[tuple[Value, Buffer]]
) -> bool:
    """Whether the loop changes its carries only by writing parts of them in place.

    Args:
      placed: the values in the loop, with their buffers.
    """
    shared = {home.actual for home in homes}

    def replaces(step: Any) -> bool:
        match step:
            case Copy(target):
                return target.actual in shared
            case Repeat(swaps=swaps, body=body):
                return any(x.home.actual in shared for x in swaps) or any(map(replaces, body))
            case Branch(_, branches):
                return any(map(replaces, itertools.chain(*branches)))
        return isinstance(step, Host | Collective)

    return not replaces(loop) and all(
        x.op in ("param", "scatter") or (x.op == "result" and x.args[0].op in ("while", "case"))
        for x, buffer in placed
        if buffer.actual in shared
    )


class _Scope:
    """Plans the steps of one block.

    Attributes:
      _holders: for each buffer that the block may write, the value that is in it.
      _wishes: the target that a value is to end in, perhaps after being changed in place.
    """

    def __init__(
        self,
        planner: _Planner,
        block: Block,
        tasks: list[Task],
        targets: Sequence[Buffer],
        owned: dict[Buffer, Value],
    ) -> None:
        self._planner, self._holders = planner, dict(owned)
        self._last_use = {x: i for i, task in enumerate(tasks) for x in task.reads}
        self._last_use.update(dict.fromkeys(block.results, len(tasks)))
        self._wishes: dict[Value, Buffer] = {}
        for result, target in zip(block.results, targets, strict=True):
            x: Value | None = result
            while x is not None and x.block is block and x not in self._wishes:
                self._wishes[x], x = target, _continued(x)
        self.steps: list[Any] = []
        for self._now, task in enumerate(tasks):
            planner.time += 1
            self._taken: set[Buffer] = set()
            if task.nest:
                self._nest(task, task.nest)
            else:
                getattr(self, f"_{task.writes[0].op}")(task.writes[0], task)
            for buffer in (*self._taken, *[planner.use(x) for x in task.reads if x.op != "empty"]):
                buffer.last = planner.time

    def _put(self, x: Value | None, buffer: Buffer) -> Buffer:
        self._taken.add(buffer)
        if x is not None:
            self._planner.buffers[x], self._holders[buffer] = buffer, x
        return buffer

    def _fresh(self, x: Value | None, nbytes: int) -> Buffer:
        """Memory for `x` that holds nothing which is still needed."""
        wish = self._wishes.get(x) if x else None
        if wish is not None and wish not in self._taken:
            holder = self._holders.get(wish)
            if holder is None or self._last_use.get(holder, -1) < self._now:
                return self._put(x, wish)
        return self._put(x, self._planner.new_buffer(nbytes))

    def _is_dying(self, x: Value) -> bool:
        """Whether this step may overwrite `x`, as far as other steps are concerned."""
        buffer = self._planner.buffers.get(x)
        is_ours = (
            buffer is not None and self._holders.get(buffer) is x and buffer not in self._taken
        )
        return is_ours and self._last_use[x] == self._now

    def _starting_as(self, x: Value | None, old: Value, is_still_read: bool) -> Buffer:
        """Memory for `x` that holds `old` at first."""
        if not is_still_read and self._is_dying(old):
            return self._put(x, self._planner.use(old))
        buffer = self._fresh(x, old.nbytes)
        if old.op != "empty":
            self.steps.append(Copy(buffer, self._planner.use(old)))
        return buffer

    def _nest(self, task: Task, nest: Nest) -> None:
        planner, arrays = self._planner, task.arrays
        before = {x: planner.use(x) for x in arrays if x not in task.writes}
        for x in task.writes:
            if x.op == "scatter":
                self._starting_as(x, x.args[0], x.args[0] in before and not nest.in_place)
        for x in task.writes:
            if x.op == "scatter":
                continue
            wish = self._wishes.get(x)
            old = self._holders.get(wish) if wish else None
            is_alike = (
                old in before
                and ITEM_SIZES[old.dtype] == ITEM_SIZES[x.dtype]
                and self._is_dying(old)
            )
            if is_alike and old and nests.may_overwrite(nest, arrays.index(old), arrays.index(x)):
                self._put(x, before[old])
                nest = nest._replace(in_place=True)
            else:
                self._fresh(x, x.nbytes)
        self.steps.append(
            Run(nest, [before.get(x) or planner.buffers[x] for x in arrays], task.label)
        )

    def _outputs(self, call: Value, sizes: Sequence[int]) -> list[Buffer]:
        return [
            self._fresh(self._planner.results.get((call, i)), size) for i, size in enumerate(sizes)
        ]

    def _native(self, call: Value, _: Task) -> None:
        args, use = iter(call.args), self._planner.use
        operands = [
            (use(x), ITEM_SIZES[x.dtype], use(next(args)) if tensor.is_shifted else None)
            for tensor, x in zip(call.attr.operands, args, strict=False)
        ]
        results = self._outputs(call, [x.nbytes for x in call.attr.results])
        self.steps.append(Native(call.attr, operands, results))

    def _host(self, call: Value, _: Task) -> None:
        sizes = [x.physical().size * x.physical().dtype.itemsize for x in call.attr.results]
        self.steps.append(
            Host(call.attr, list(map(self._planner.use, call.args)), self._outputs(call, sizes))
        )

    def _exchange(self, call: Value, _: Task) -> None:
        (target,) = self._outputs(call, [call.attr.pieces * call.attr.piece_bytes])
        self.steps.append(Collective(call.attr, target, self._planner.use(call.args[0])))

    def _while(self, call: Value, task: Task) -> None:
        planner, (body, steps, is_parallel) = self._planner, call.attr
        inner = {x for each in planner._tasks[body] for x in each.reads}.union(body.results)
        counts = {x: call.args.count(x) for x in inner.intersection(call.args)}
        homes = [
            self._starting_as(planner.results.get((call, i)), x, x in counts)
            for i, x in enumerate(call.args)
        ]
        start, made, placed = planner.time, len(planner.scratch), len(planner.buffers)
        carries = [Buffer(home.nbytes, same_as=home) for home in homes]
        control = carries[0] if steps is None else self._put(None, planner.new_buffer(8))
        planner.buffers.update(zip(body.params, [*carries, control], strict=False))
        inside, moves = planner.block(body, carries, dict(zip(carries, body.params, strict=False)))

        swaps, own = [], set(planner.scratch[made:])
        sources = [move.source for move in moves]
        for carry, following in moves:
            is_swapped = (
                carry.nbytes > _MOST_BYTES_COPIED and following in own and following.slot == SCRATCH
            )
            if not is_swapped or following.same_as or sources.count(following) > 1:
                inside.append(Copy(carry, following))
                continue
            spare = self._put(None, planner.new_buffer(carry.nbytes))
            swaps.append(Swap(carry, following, carry.same_as, spare))  # type: ignore[arg-type]
            carry.same_as, spare.first = None, start
            carry.slot, following.slot = next(planner.slots), next(planner.slots)
        loop = Repeat(steps, control, swaps, inside)
        if is_parallel and _only_updates(
            loop, homes, itertools.islice(planner.buffers.items(), placed, None)
        ):
            control.last, slot = planner.time, next(planner.slots)
            loop = loop._replace(private=[x for x in planner.scratch[made:] if x.slot == SCRATCH])
            for buffer in loop.private:
                buffer.slot = slot
        self.steps.append(loop)

    def _case(self, call: Value, _: Task) -> None:
        planner, index = self._planner, self._planner.use(call.args[0])
        targets, owned = [], {}
        for i, like in enumerate(call.attr[0].results):
            x = planner.results.get((call, i))
            old = x and _continued(x)
            if old and old is not call.args[0] and self._is_dying(old):
                targets.append(self._put(x, planner.use(old)))
                owned[targets[-1]] = old
            else:
                targets.append(self._fresh(x, like.nbytes))
        branches = [planner.block(branch, targets, owned) for branch in call.attr]
        self.steps.append(Branch(index, [steps + moves for steps, moves in branches]))
