"""Which values are stored in memory, and which of those one loop nest computes together.

A value that is not stored is computed where it is used. A stored one is a *root* of a step.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jax._src.cpu.values import SHORT_AXIS, Block, Shape, Value, runs, updates_may_meet

GIVEN = frozenset(["param", "data", "empty", "result"])
"""These are in memory without a step of their own."""
CALLS = frozenset(["native", "host", "exchange", "while", "case"])
_ALWAYS_STORED = GIVEN | CALLS | {"copy", "reduce", "scatter"}

_COSTS = {
    "const": 0,
    "view": 0,
    "iota": 0,
    "copy": 0,
    "bitcast": 0,
    "divide": 4,
    "sqrt": 4,
    "gather": 4,
}
# Up to this cost, it is cheaper to compute a value again than to store and load it.
_CHEAP, _CHEAP_WITHOUT_READING = 3, 8
_MOST_FOR_PLACE = 24
# The higher cost also holds for a value that would not stay in the cache.
_CACHED_BYTES = 1 << 19
# For a huge value that is made from small ones, as the distances of all pairs are.
_HUGE_BYTES, _CHEAPER_THAN_MEMORY = 1 << 23, 40
# These bound the time that LLVM takes for a nest, and the depth of our own recursion.
_MOST_COST, _DEEPEST, _MOST_ARRAYS, _MOST_SCALARS = 400, 60, 20, 100
# Unrelated values of so few rows share a nest too, since a call costs as much as their loop.
_FEW_ROWS = 256
# With so many, the bounds on a nest are wider.
_MANY_ROWS = 1 << 16
# A block with more is mostly a loop that Python has unrolled, whose steps differ in constants.
_MANY_VALUES = 1000

Position = tuple[int, int]
_END: Position = (1 << 62, 0)


def inner_blocks(x: Value) -> Sequence[Block]:
    return x.attr if x.op == "case" else [x.attr.body] if x.op == "while" else ()


def domain(root: Value) -> Value:
    """The value over whose elements the loops for `root` run."""
    return root.args[0] if root.op == "reduce" else root.args[2] if root.op == "scatter" else root


def split_axes(x: Value) -> tuple[list[int], list[int]]:
    """The axes over the rows of `x`, and those within a row. Axes of extent 1 are in neither."""
    axes, count, rows = [a for a, n in enumerate(x.shape) if n > 1], 0, 1
    while rows < x.rows:
        rows, count = rows * x.shape[axes[count]], count + 1
    return axes[:count], axes[count:]


def own_cost(x: Value) -> int:
    """About how many instructions an element takes, without those of its arguments."""
    return len(x.attr[0].instructions) * 2 // 3 if x.op == "apply" else _COSTS.get(x.op, 1)


class Step:
    """A loop nest, or one call.

    Attributes:
      reads: the stored values that it uses, each with whether only in the row that it is at.
      space: for a nest that others may join, the extents of its loops over rows.
      pattern: how its reductions go through those loops, if it has any.
      unrolls: whether the elements of a row must be written out one by one.
      loads_floats: whether it loads its constant floats, so that it can equal a nest with others.
      first_reader: it cannot be moved to this position or past it.
    """

    def __init__(self, root: Value, reads: dict[Value, bool]) -> None:
        self.roots, self.reads = [root], reads
        self.space: Shape | None = None
        self.pattern: Any = None
        self.rows: set[Any] = set()
        self.labels = {root.label}
        self.unrolls, self.loads_floats, self.cost = False, False, 0
        self.position, self.first_reader = (0, 0), _END


class Fusion:
    """Attributes:
    stored: the values that are in memory, or that at least end a chain of fused ones.
    dense: those of them that something other than a nest reads, or that one indexes at run time.
    """

    def __init__(self, program: Block) -> None:
        self.stored: set[Value] = set()
        self.dense: set[Value] = set(program.params)
        self.live: dict[Block, list[Value]] = collections.defaultdict(list)
        self._uses: dict[Value, int] = collections.defaultdict(int)
        self._find_stored(sorted(self._reachable(program), key=lambda x: x.number), program)

    def _reachable(self, program: Block) -> set[Value]:
        pending = program.results + program.effects
        seen = set(pending)
        while pending:
            x = pending.pop()
            inner = [y for block in inner_blocks(x) for y in block.results + block.effects]
            for y in (*x.args, *inner):
                if y not in seen:
                    seen.add(y)
                    pending.append(y)
        return seen

    def _find_stored(self, values: list[Value], program: Block) -> None:
        uses, stored, dense = self._uses, self.stored, self.dense
        repeated: set[Value] = set()  # Some of their elements are used more than once.
        overwritten: set[Value] = set()
        for x in program.results:
            uses[x] += 1
            dense.add(x)
        for x in reversed(values):
            op, args = x.op, x.args
            is_view = op == "view" and x not in dense
            for y in args if len(args) < 2 else set(args):
                uses[y] += uses[x] if is_view else 1
                if y.block is not x.block and x.block.floor is not x.block:
                    repeated.add(y)
            if op == "view" or op == "gather":
                if len(args) > 1:
                    dense.add(args[0])
                elif args[0].size > 1 and (x in repeated or _repeats(x)):
                    repeated.add(args[0])
            elif op == "concat" and x.rows > math.prod(x.shape[: x.attr]):
                repeated.update(args)
            elif op == "scatter":
                dense.update((x, args[0]))
                overwritten.add(args[0])
                repeated.update(
                    [args[2]]
                    * (args[1].size == args[2].size > 1 and x.attr.layout.strides[-1] == 0)
                )
            elif op in CALLS:
                dense.update(args)
                overwritten.update(args if op == "while" else ())
                for y in [y for block in inner_blocks(x) for y in block.results]:
                    uses[y] += 1
                    dense.add(y)

        # For each value that is fused: its cost, its depth, and the bytes that it reads.
        fused: dict[Value, tuple[int, int, int]] = {}
        for x in values:
            self.live[x.block].append(x)
            op = x.op
            if op in _ALWAYS_STORED or x in dense:
                stored.add(x)
                continue
            cost, depth, traffic = own_cost(x), 0, 0
            for y in x.args if len(x.args) < 2 else set(x.args):
                if y in fused:
                    more = fused[y]
                    is_once = y.size == 1 and x.size > 1 and op != "fold"
                    cost, depth, traffic = (
                        cost + more[0] * (not is_once),
                        max(depth, more[1]),
                        traffic + more[2],
                    )
                else:
                    traffic += y.nbytes
            if op == "fold":
                cost *= x.args[0].size // x.size
            if op == "view" or op == "gather":
                traffic = min(traffic, x.nbytes)
                # It must be read before its source is changed in place, which saves copying that.
                is_stored = (
                    x.args[0] in overwritten
                    and uses[x.args[0]] > 1
                    and 8 * x.size <= x.args[0].size
                    and x.size > 0
                )
                is_stored |= op == "gather" and (
                    x in repeated or (uses[x] > 1 and not _takes_cached_rows(x))
                )
            else:
                most = _CHEAP if x.nbytes < _CACHED_BYTES else _CHEAP_WITHOUT_READING
                is_cheap = (cost <= most and traffic <= 1.25 * x.nbytes + 64) or (
                    cost
                    <= (_CHEAP_WITHOUT_READING if x.nbytes < _HUGE_BYTES else _CHEAPER_THAN_MEMORY)
                    and 8 * traffic <= x.nbytes
                )
                # For the place of a scan's row, a nest of its own would cost more than its work.
                is_cheap |= not x.shape and x.dtype == "i64" and cost * uses[x] <= _MOST_FOR_PLACE
                is_stored = (uses[x] > 1 or x in repeated) and not is_cheap
                if is_stored and cost * uses[x] <= most and x not in repeated:
                    # Views of one array, as in a difference, bring it to the cache only once.
                    is_stored = sum(y.nbytes for y in self._sources(x)) > 1.25 * x.nbytes
                is_stored |= x in repeated and x.size > 1 and cost > 1 and x.size <= 4096
            if (is_stored or cost > _MOST_COST // 2 or depth > _DEEPEST) and op != "const":
                stored.add(x)
            else:
                fused[x] = cost, depth + 1, traffic

    def _sources(self, x: Value) -> set[Value]:
        """The stored values that a fused one reads."""
        return set().union(*[{y} if y in self.stored else self._sources(y) for y in x.args])

    def steps(self, block: Block, outer_reads: dict[Value, set[Value]]) -> list[Step]:
        """The block's steps in order. `outer_reads` has what each loop or branch in it uses."""
        placer = _Placer()
        for root in self._in_order([x for x in self.live[block] if x in self.stored], outer_reads):
            placer.add(root, self._uses)
        steps = sorted(set(placer.step_of.values()), key=lambda step: step.position)
        for step in steps:
            step.loads_floats = len(self.live[block]) > _MANY_VALUES
        return steps

    def _in_order(self, roots: list[Value], outer_reads: dict[Value, set[Value]]) -> Iterator[Step]:
        """That of the program, but an update waits for those who may still read the old array."""
        waiting: dict[Value, Step] = {}

        def release(step: Step) -> Iterator[Step]:
            for x in sorted([x for x in step.reads if x in waiting], key=lambda x: x.number):
                if x in waiting:
                    yield from release(waiting.pop(x))
            yield step

        for root in roots:
            if root.op in GIVEN or root.op == "const":
                continue
            if root.op in CALLS:
                step = Step(root, dict.fromkeys([*root.args, *outer_reads.get(root, ())], False))
            else:
                step = self.nest_of(root)
            if (
                root.op == "scatter"
                and self._uses[root.args[0]] > 1
                and waiting.keys().isdisjoint(step.reads)
            ):
                waiting[root] = step
            else:
                yield from release(step) if waiting else (step,)
        yield from waiting.values()

    def nest_of(self, root: Value) -> Step:
        """The nest that computes only this one stored value."""
        step, space = Step(root, {}), domain(root)
        reads, stored = step.reads, self.stored
        if root.op == "scatter":
            reads[root.args[0]] = False
            pending = [(y, True) for y in root.args[1:]]
        elif root.op == "reduce":
            pending = [(y, y.rows == space.rows) for y in root.args]
        else:
            pending = [(root, True)]
        seen = set()
        while pending:
            x, is_local = item = pending.pop()
            if item in seen or x.op == "const":
                continue
            seen.add(item)
            if x in stored and x is not root:
                reads[x] = is_local and x.rows == space.rows and reads.get(x, True)
                continue
            step.cost += own_cost(x)
            step.labels.add(x.label)
            if x.op in ("view", "gather", "concat", "fold"):
                keeps_rows, changes_row = _keeps_rows(x)
                step.unrolls |= is_local and keeps_rows and changes_row
                pending += [
                    (
                        y,
                        is_local
                        and (keeps_rows or (i > 0 and x.op in ("view", "gather")))
                        and y.rows == x.rows,
                    )
                    for i, y in enumerate(x.args)
                ]
            else:
                pending += [(y, is_local and y.rows == x.rows) for y in x.args]

        outer, inner = split_axes(space)
        within = None
        if root.op == "reduce":
            how = root.attr
            step.pattern = tuple([a in how.axes for a in outer]), how.parts, how.is_ordered
            within = tuple([a in how.axes for a in inner])
        step.rows = {(tuple([space.shape[a] for a in inner]), within)}
        is_scattered = root.op == "scatter" and (
            updates_may_meet(root)
            or root.attr.combiner
            or root.attr.may_drop
            or self._uses[root.args[0]] > 1
        )
        if root.op == "reduce" and root.attr.is_running:
            step.unrolls = False
        elif not is_scattered:
            step.space = tuple([space.shape[a] for a in outer])
        return step


def _repeats(view: Value) -> bool:
    is_broadcast = any(n > 1 and not s for n, s in zip(view.shape, view.attr.strides, strict=True))
    return is_broadcast or view.size > view.args[0].size


def _takes_cached_rows(gather: Value) -> bool:
    """Whether it is quicker to read its source again than a copy of what it gathers."""
    takes_rows = gather.attr.strides[-1] == 1 and gather.shape[-1] > SHORT_AXIS
    return takes_rows and gather.nbytes >= max(_CACHED_BYTES, 2 * gather.args[0].nbytes)


def _keeps_rows(x: Value) -> tuple[bool, bool]:
    """Whether each row of `x` comes from the same row of its arguments, and whether it differs."""
    source = x.args[0]
    if x.op in ("concat", "fold"):
        axis = (
            x.attr
            if x.op == "concat"
            else min([a for a in x.attr.axes if source.shape[a] > 1], default=len(source.shape))
        )
        whole = x if x.op == "concat" else source
        return whole.rows <= math.prod(whole.shape[:axis]), True
    if len(x.args) > 1 or source.rows != x.rows:
        return False, False
    (outer, inner), (offset, strides, _) = split_axes(x), x.attr
    length = source.size // source.rows
    between = runs(tuple([x.shape[a] for a in outer]), tuple([strides[a] for a in outer]))
    within = runs(tuple([x.shape[a] for a in inner]), tuple([strides[a] for a in inner]))
    reach = [(n - 1) * stride for n, stride in zip(*within, strict=True)]
    is_inside = (
        offset + sum(n for n in reach if n < 0) >= 0
        and offset + sum(n for n in reach if n > 0) < length
    )
    is_same = within == (((length,), (1,)) if length > 1 else ((), ()))
    return is_inside and between[1] in ((), (length,)), not is_same


class _Placer:
    """Gives each step a position, where it can as a part of a nest that has one already."""

    def __init__(self) -> None:
        self.step_of: dict[Value, Step] = {}
        self._readers: dict[Value, list[Value]] = collections.defaultdict(list)
        self._latest: dict[Shape | None, Value] = {}
        self._clock = itertools.count(1)

    def _maker(self, x: Value) -> Step | None:
        return self.step_of.get(x.args[0] if x.op == "result" else x)

    def add(self, step: Step, uses: dict[Value, int]) -> None:
        (root,), step_of = step.roots, self.step_of
        earlier = {maker for x in step.reads if (maker := self._maker(x))}
        barred = {
            self._maker(x)
            for x, is_local in step.reads.items()
            if not is_local or x.op in ("reduce", "scatter")
        }
        if root.op in ("scatter", "while", "case"):  # It may overwrite these.
            targets = root.args[:1] if root.op == "scatter" else step.reads
            readers = {step_of[y] for x in targets for y in self._readers.pop(x, ())}
            earlier |= readers
            barred |= readers

        members: list[Step] = []
        time = next(self._clock)
        step.position = time, 0
        for other in self._candidates(step):
            if other in barred or other in members or not _can_join([step, other, *members]):
                continue
            joined = [*members, other]
            last = max(each.position for each in (*earlier, *joined))
            is_there = any(each.position == last for each in joined)
            position = last if is_there else (last[0], time)
            if all(position < each.first_reader for each in joined):
                members, step.position = joined, position

        for other in earlier.difference(members):
            other.first_reader = min(other.first_reader, step.position)
        for x in step.reads:
            self._readers[x].append(root)
        self._latest[step.space] = root
        if members:
            step = _joined(step, members)
        for x in step.roots:
            step_of[x] = step

    def _candidates(self, step: Step) -> Iterable[Step]:
        """The nests that make what it reads, that read the same, or that are small like it."""
        if step.space is None:
            return
        local = [x for x, is_local in step.reads.items() if is_local]
        yield from [self.step_of[x] for x in local if x in self.step_of]
        yield from [self.step_of[readers[-1]] for x in local if (readers := self._readers.get(x))]
        if math.prod(step.space) <= _FEW_ROWS and step.space in self._latest:
            yield self.step_of[self._latest[step.space]]


def _can_join(steps: Sequence[Step]) -> bool:
    space = steps[0].space
    if (
        any(step.space != space for step in steps)
        or len({step.pattern for step in steps} - {None}) > 1
    ):
        return False
    rows, cost = math.prod(space or ()), sum(step.cost for step in steps)
    arrays = sum(len(step.reads) + len(step.roots) // 2 for step in steps)
    if rows >= _MANY_ROWS:  # What one makes for another would otherwise go through memory.
        made = {x for step in steps for x in step.roots}
        arrays -= sum(len(made.intersection(step.reads)) for step in steps)
        cost //= 3
    return (
        arrays <= (_MOST_SCALARS if rows <= _FEW_ROWS else 2 * _MOST_ARRAYS) and cost <= _MOST_COST
    )


def _joined(step: Step, members: Sequence[Step]) -> Step:
    """`step` takes the others in."""
    for other in members:
        step.roots += other.roots
        step.reads |= other.reads
        step.rows |= other.rows
        step.labels |= other.labels
        step.cost += other.cost
        step.unrolls |= other.unrolls
        step.pattern = step.pattern or other.pattern
        step.first_reader = min(step.first_reader, other.first_reader)
    step.roots.sort(key=lambda x: x.number)
    for x in step.roots:
        step.reads.pop(x, None)
    return step
