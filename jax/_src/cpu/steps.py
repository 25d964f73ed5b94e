"""Each block as a sequence of nests and calls."""

from __future__ import annotations

import functools
from typing import NamedTuple

from jax._src.cpu import nests
from jax._src.cpu.fusion import CALLS, Fusion, Step, inner_blocks
from jax._src.cpu.loops import LONGEST_INTERLEAVING
from jax._src.cpu.nests import MustStoreError, Nest
from jax._src.cpu.values import LONGEST_ROW, SHORT_AXIS, Block, Value

# With fewer rows, no vector goes along them.
_FEWEST_ROWS_FOR_PLANES = 8
# So many rows repay a larger nest, of up to this cost.
_MANY_ROWS, _MOST_COST = 1024, 200


class Task(NamedTuple):
    """A nest or a call.

    Attributes:
      writes: the values that a nest stores, or else the call.
      arrays: the arguments of the nest.
    """

    reads: set[Value]
    writes: list[Value]
    nest: Nest | None = None
    arrays: list[Value] = []  # noqa: RUF012
    label: str = ""


def tasks_of(program: Block) -> tuple[dict[Block, list[Task]], Fusion]:
    """For the program, and for each block in it."""
    fusion = Fusion(program)
    tasks: dict[Block, list[Task]] = {}

    def visit(block: Block) -> set[Value]:
        """Gives the values from outside that the block needs in memory."""
        outer_reads = {
            x: set().union(*map(visit, inner_blocks(x)))
            for x in fusion.live[block]
            if x.op in ("while", "case")
        }
        while (built := _build(block, fusion, outer_reads)) is None:
            pass
        tasks[block] = built
        needed = set(block.results).union(*[task.reads for task in built])
        return {x for x in needed if x.block is not block}

    visit(program)
    return tasks, fusion


def _build(block: Block, fusion: Fusion, outer_reads: dict[Value, set[Value]]) -> list[Task] | None:
    """None if some values turned out to need storing, or another layout. They now have that."""
    steps = fusion.steps(block, outer_reads)
    fusion.dense.update(*outer_reads.values())
    needed = set(block.results).union(*[step.reads for step in steps])
    planar: set[Value] = set()
    tasks, is_complete = [], True
    for step in steps:
        if step.roots[0].op in CALLS:
            tasks.append(Task(set(step.reads), step.roots))
            continue
        if not (outputs := [x for x in step.roots if x in needed]):
            continue
        _choose_unrolling(step, planar)
        if step.unrolls:
            has_rows = [x for x in outputs if x.size > x.rows >= _FEWEST_ROWS_FOR_PLANES]
            planar.update(x for x in has_rows if x not in fusion.dense and _suits_planes(x))
        try:
            tasks.append(_task(step, outputs, fusion, planar))
        except MustStoreError as error:
            if is_complete and error.value in (fusion.dense if error.dense else fusion.stored):
                raise AssertionError(
                    f"A {error.value.op} can be neither fused nor stored."
                ) from None
            _store(error, fusion)
            is_complete = False
    return tasks if is_complete else None


def _suits_planes(x: Value) -> bool:
    """The readers of a longer last axis do not write it out."""
    return x.op != "reduce" and x.shape[-1] <= SHORT_AXIS


def _store(error: MustStoreError, fusion: Fusion) -> None:
    """Also stores what the value's own nest will need, which saves building the block for each."""
    if error.dense:
        return fusion.dense.add(error.value)
    x = error.value
    while x not in fusion.stored:
        fusion.stored.add(x)
        try:
            nests.build(fusion.nest_of(x), [x], fusion.stored, ())
        except MustStoreError as next_error:
            x = next_error.value


def _choose_unrolling(step: Step, planar: set[Value]) -> None:
    root = step.roots[0]
    shapes, reduced = ({row[i] for row in step.rows} - {None} for i in (0, 1))
    reads_planes = any(is_local and x in planar for x, is_local in step.reads.items())
    is_running = root.op == "reduce" and root.attr.is_running
    step.unrolls |= len(shapes) > 1 or len(reduced) > 1 or (reads_planes and not is_running)


def _guarded_loads(nest: Nest) -> int:
    return sum(x.op == "load" and x.args[1] != nests.NONE for x in nest.instructions)


def _scattered_loads(nest: Nest) -> int:
    """Those that a vector along the last loop takes lane by lane."""
    loads = [x for x in nest.instructions if x.op == "load"]
    return sum(abs(x.attr[1][-1]) > LONGEST_INTERLEAVING for x in loads)


def _best_nest(
    step: Step, outputs: list[Value], fusion: Fusion, planar: set[Value]
) -> tuple[Nest, list[Value]]:
    """Where a short loop remains within each of many rows, it may be better written out."""
    build = functools.partial(nests.build, step, outputs, fusion.stored, planar)
    nest, _ = built = build()
    root, last = step.roots[0], nest.extents[-1] if nest.extents else 0
    if nest.accumulators or root.op == "scatter" or root.size < _MANY_ROWS * last:
        return built
    guarded = _guarded_loads(nest)
    if root.size > root.rows and last <= SHORT_AXIS and not (step.unrolls or guarded):
        # As for `x * weights`. Vectors would go across the rows, and be stored lane by lane.
        step.unrolls = True
        return build()
    is_short = root.shape[-1:] == (last,) and last <= LONGEST_ROW and step.cost * last <= _MOST_COST
    has_tests = is_short and any(x.op == "index" and x.attr[-1] for x in nest.instructions)
    if has_tests and nests.may_have_tail(step):
        # As for a concatenation. Each element then is known to come from one part.
        unrolled = build(unrolls_last_axis=True)
        if not _guarded_loads(unrolled[0]) and _scattered_loads(unrolled[0]) <= 2 * max(guarded, 1):
            return unrolled
    return built


def _task(step: Step, outputs: list[Value], fusion: Fusion, planar: set[Value]) -> Task:
    nest, arrays = _best_nest(step, outputs, fusion, planar)
    reads = {x for x in arrays if x not in step.roots}
    for x in step.roots:
        if x.op != "scatter":
            continue
        target, shift, *updates = x.args
        if target in reads:
            if (
                x.attr.may_drop
                or len(updates) > 1
                or not nests.may_overwrite(nest, arrays.index(target), arrays.index(x))
            ):
                fused = [y for y in (*updates, shift) if y not in fusion.stored and y.op != "const"]
                if fused:
                    raise MustStoreError(fused[0])
            else:
                nest = nest._replace(in_place=True)
        reads.add(target)
    return Task(
        reads,
        [x for x in step.roots if x in arrays],
        nest,
        arrays,
        " ".join(sorted(step.labels)).strip(),
    )
