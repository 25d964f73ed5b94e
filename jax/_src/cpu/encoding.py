"""A schedule as the words of jaxlib/cpu/schedule.h, and as text for people."""

from __future__ import annotations

import collections
import enum
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jax._src.base import monitoring
from jax._src.cpu import arena, foreign, loops
from jax._src.cpu.concurrency import Group
from jax._src.cpu.contractions import Tensor
from jax._src.cpu.loops import Loops
from jax._src.cpu.nests import NONE, Nest
from jax._src.cpu.schedule import (
    CONSTANTS,
    SCRATCH,
    Branch,
    Buffer,
    Collective,
    Copy,
    Host,
    Native,
    Repeat,
    Run,
)
from jax._src.cpu.translation import HostCall
from jax._src.host import threads

# How many steps a loop is taken to have where that is not known.
_USUAL_STEPS = 32
# After a step that may take longer than this, the runtime looks for Ctrl-C.
_LONG_SECONDS = 1e-4
_SECONDS_PER_FLOP, _SECONDS_PER_BYTE, _SECONDS_PER_FACTORIZATION_STEP = 5e-11, 2e-9, 2e-8
# On more, a native kernel uses threads, or needs too much memory to run beside others.
_MOST_SERIAL_BYTES = 1 << 24
# These use threads at any size, or may have effects.
_ALONE = ("matmul", "convolution", foreign.KERNEL)


class _Operation(enum.IntEnum):
    NEST, KERNEL, COPY, POINT, LOOP, CASE, HOST, GROUP, EACH, EXCHANGE, PARALLEL = range(11)


def _address(buffer: Buffer, more: int = 0) -> tuple[int, int]:
    actual = buffer.actual
    return actual.slot, actual.offset + more


def _counted(words: Sequence[int]) -> list[int]:
    return [len(words), *words]


def walk(steps: Sequence[Any]) -> Iterator[Any]:
    """All steps, those inside others too."""
    for step in steps:
        yield step
        match step:
            case Repeat(body=inner) | Group(inner):
                yield from walk(inner)
            case Branch(_, branches):
                yield from itertools.chain.from_iterable(map(walk, branches))


class Encoder:
    """Attributes:
    nests: the distinct ones, each with the number of its function and its loops.
    seconds: for each function, a guess at all the time that a launch spends in it.
    longest_step: a pessimistic guess at the seconds of the longest step.
    total_seconds: the same for all steps, if no loop is longer than usual.
    """

    def __init__(self, vector_bytes: int, num_slots: int) -> None:
        self.nests: dict[Nest, tuple[int, Loops]] = {}
        self.seconds: dict[int, float] = collections.defaultdict(float)
        self.kernels: dict[str, int] = {}
        self.host_calls: list[HostCall] = []
        self.num_slots, self.longest_step, self.total_seconds = num_slots, 0.0, 0.0
        self._vector_bytes, self._threads = vector_bytes, max(threads.count(), 2)

    def words(self, steps: Sequence[Any], repeats: int = 1) -> list[int]:
        """For one device."""
        return self._words(steps, repeats, self.words)

    def joint_words(
        self, steps: Sequence[Any], repeats: int = 1, calls_host: bool = False
    ) -> list[int]:
        """For several devices. With `calls_host`, each loop comes back to the calling thread."""
        words: list[int] = []
        inner = functools.partial(self.joint_words, calls_host=calls_host)
        kinds = (Collective, Host, Repeat) if calls_host else (Collective,)

        def needs_all(step: Any) -> bool:
            is_parallel = isinstance(step, Repeat) and step.private
            return not is_parallel and any(isinstance(x, kinds) for x in walk([step]))

        for is_joint, run in itertools.groupby(steps, needs_all):
            if is_joint:
                words += self._words(list(run), repeats, inner)
            else:
                words += [_Operation.EACH, *_counted(self.words(list(run), repeats))]
        return words

    def _words(
        self, steps: Sequence[Any], repeats: int, inner: Callable[..., list[int]]
    ) -> list[int]:
        words: list[int] = []
        for step in steps:
            match step:
                case Run():
                    words += self._nest(step, repeats)
                case Native():
                    words += self._native(step, repeats)
                case Copy(target, source):
                    words += [_Operation.COPY, *_address(target), *_address(source), target.nbytes]
                case Collective(how, target, source):
                    words += [_Operation.EXCHANGE, *_address(target), *_address(source)]
                    words += [how.piece_bytes, how.pieces, *_counted(how.sources)]
                    words += itertools.chain.from_iterable(how.choices)
                case Host(call, operands, results):
                    words += [_Operation.HOST, len(self.host_calls)]
                    self.host_calls.append(call)
                    for side in (operands, results):
                        words += [len(side), *(n for x in side for n in (*_address(x), x.nbytes))]
                case Repeat(private=[_, *_]):
                    words += self._parallel(step, repeats)
                case Repeat(count, control, swaps, body):
                    words += [
                        _Operation.LOOP,
                        -1 if count is None else count,
                        *_address(control),
                        len(swaps),
                    ]
                    for carry, following, home, spare in swaps:
                        words += [
                            carry.slot,
                            following.slot,
                            *_address(home),
                            *_address(spare),
                            home.nbytes,
                        ]
                    words += _counted(
                        inner(body, repeats * (_USUAL_STEPS if count is None else count))
                    )
                case Group(members):
                    words += [_Operation.GROUP, len(members)]
                    for member in members:
                        words += _counted(self.words([member], repeats))
                case Branch(index, branches):
                    words += [_Operation.CASE, *_address(index), len(branches)]
                    for branch in branches:
                        words += _counted(inner(branch, repeats))
        return words

    def _parallel(self, loop: Repeat, repeats: int) -> list[int]:
        """Only the calling thread hears Ctrl-C, so the whole loop counts as one step."""
        assert loop.steps is not None
        nbytes, before = arena.lay_out(loop.private, loop.control.slot), self.total_seconds
        body = self.words(loop.body, repeats * loop.steps)
        is_bounded = all(x.steps is not None for x in walk(loop.body) if isinstance(x, Repeat))
        seconds = (self.total_seconds - before) / repeats if is_bounded else math.inf
        self.longest_step = max(self.longest_step, seconds)
        head = [_Operation.PARALLEL, loop.steps, self.num_slots, nbytes, *_address(loop.control)]
        return head + _counted(body)

    def _chosen(self, nest: Nest) -> tuple[int, Loops]:
        if (known := self.nests.get(nest)) is None:
            known = self.nests[nest] = (
                len(self.nests),
                loops.choose(nest, self._vector_bytes, self._threads),
            )
        return known

    def serial_seconds(self, step: Run | Native) -> float:
        """A guess at its time, or zero if threads share its work."""
        if isinstance(step, Run):
            chosen = self._chosen(step.nest)[1]
            return chosen.seconds * (chosen.tasks == 1)
        nbytes = sum(x.nbytes for x in (*step.call.operands, *step.call.results))
        is_shared = step.call.name.startswith(_ALONE) or nbytes > _MOST_SERIAL_BYTES
        return 0 if is_shared else _SECONDS_PER_BYTE / 10 * nbytes

    def _nest(self, step: Run, repeats: int) -> list[int]:
        number, chosen = self._chosen(step.nest)
        self.seconds[number] += repeats * chosen.seconds
        self.longest_step = max(self.longest_step, 4 * chosen.seconds)
        self.total_seconds += repeats * 4 * chosen.seconds
        extent = chosen.steps(step.nest, chosen.order[0]) if chosen.tasks > 1 else 1
        tasks = max(chosen.tasks, 1 + (chosen.seconds > _LONG_SECONDS))
        addresses = itertools.chain.from_iterable(map(_address, step.arrays))
        return [_Operation.NEST, number, extent, tasks, len(step.arrays), *addresses]

    def _native(self, step: Native, repeats: int) -> list[int]:
        call = step.call
        before: list[int] = []
        words = [_Operation.KERNEL, self.kernels.setdefault(call.name, len(self.kernels))]
        words += [*_counted(call.options), len(call.operands)]

        def described(tensor: Tensor) -> list[int]:
            return [tensor.code, tensor.nbytes, *_counted(tensor.shape)]

        for tensor, (buffer, itemsize, shift) in zip(call.operands, step.operands, strict=True):
            address = _address(buffer, tensor.offset * itemsize)
            if shift is not None:
                before += [_Operation.POINT, self.num_slots, *address, *_address(shift), itemsize]
                address, self.num_slots = (self.num_slots, 0), self.num_slots + 1
            words += [*address, *described(tensor)]
        words.append(len(call.results))
        for tensor, buffer in zip(call.results, step.results, strict=True):
            words += [*_address(buffer), *described(tensor)]

        largest = max((*call.operands, *call.results), key=lambda x: x.nbytes)
        seconds = _SECONDS_PER_FLOP * call.flops + _SECONDS_PER_BYTE * largest.nbytes
        if (
            not call.flops and len(largest.shape) > 1
        ):  # It may visit each element once for each row.
            seconds += (
                _SECONDS_PER_FACTORIZATION_STEP * largest.nbytes / 16 * min(largest.shape[-2:])
            )
        self.longest_step = max(self.longest_step, seconds)
        self.total_seconds += repeats * seconds
        return before + words

    def report(self, operation: int, number: int, start: float, end: float) -> None:
        """Tells a profile when a step ran."""
        name = "copy" if operation == _Operation.COPY else self._names[operation][number]
        monitoring.record_event_time_span(monitoring.RUNNING_KERNEL, start, end, fun_name=name)

    @functools.cached_property
    def _names(self) -> dict[int, list[str]]:
        return {_Operation.NEST: self.descriptions(), _Operation.KERNEL: list(self.kernels)}

    def descriptions(self) -> list[str]:
        return [f"nest{i} {_describe(nest, chosen)}" for nest, (i, chosen) in self.nests.items()]

    def listing(self, steps: Sequence[Any], indent: str = "") -> Iterator[str]:
        """A line for each step, in which a buffer is `slot+offset`."""

        def named(*buffers: Buffer) -> str:
            names = {CONSTANTS: "constants", SCRATCH: "scratch"}
            return ", ".join(
                f"{names.get(slot, f'slot{slot}')}+{offset}"
                for slot, offset in map(_address, buffers)
            )

        for step in steps:
            match step:
                case Run(nest, arrays, label):
                    remark = f"  # {label}" if label else ""
                    yield f"{indent}nest{self.nests[nest][0]}({named(*arrays)}){remark}"
                case Native(call, operands, results):
                    shapes = ", ".join(str(list(x.shape)) for x in call.results)
                    given = named(*[x[0] for x in operands])
                    yield f"{indent}{named(*results)} = {call.name}({given}) {shapes}"
                case Host(_, operands, results):
                    yield f"{indent}{named(*results)} = callback({named(*operands)})"
                case Collective(how, target, source):
                    pieces = f"{how.pieces} pieces of {how.piece_bytes} bytes"
                    yield f"{indent}{named(target)} = exchange({named(source)}) {pieces}"
                case Copy(target, source):
                    yield f"{indent}{named(target)} = copy({named(source)}) {target.nbytes} bytes"
                case Repeat(count, body=body, private=[_, *_]):
                    yield f"{indent}repeat {count} on threads:"
                    yield from self.listing(body, indent + "  ")
                case Repeat(count, control, swaps, body):
                    swapped = "".join(f", swapping {named(x.carry, x.following)}" for x in swaps)
                    yield (
                        indent
                        + (f"while {named(control)}" if count is None else f"repeat {count}")
                        + f"{swapped}:"
                    )
                    yield from self.listing(body, indent + "  ")
                case Group(members):
                    yield f"{indent}side by side:"
                    yield from self.listing(members, indent + "  ")
                case Branch(index, branches):
                    for i, branch in enumerate(branches):
                        yield f"{indent}if {named(index)} is {i}:"
                        yield from self.listing(branch, indent + "  ")


def _describe(nest: Nest, chosen: Loops) -> str:
    """Its loops from the outermost on, and what it computes."""
    extents = [
        f"{nest.extents[i]} {nest.roles[i]}"
        + f" in vectors of {chosen.lanes}" * (i == chosen.vector != NONE)
        for i in chosen.order
    ]
    counts = collections.Counter(x.op for x in nest.instructions if x.op != "const")
    counts["store"], counts["accumulator"] = len(nest.stores), len(nest.accumulators)
    work = ", ".join(f"{count} {op}" for op, count in counts.items() if count)
    return f"[{', '.join(extents)}]{' on threads' * (chosen.tasks > 1)}: {work}"
