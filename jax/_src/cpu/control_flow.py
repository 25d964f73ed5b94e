"""Loops and branches, as values that hold blocks."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jax._src.cpu.elementwise import Parts, regrouped
from jax._src.cpu.values import Block, Values
from jax._src.graph.nodes import Node, Region, source
from jax._src.types import dtypes

Apply = Callable[[Region, Sequence[Parts]], list[Parts]]
"""Translates a region on these inputs, into the current block."""


class Loop(NamedTuple):
    """The `attr` of a `while`, whose arguments are the first values of its body's parameters.

    Attributes:
      steps: if known, their number, and the body's last parameter counts them. Otherwise the loop
        goes on while its first parameter is true.
      is_parallel: whether no step touches an element of a carry that another step changes.
    """

    body: Block
    steps: int | None
    is_parallel: bool = False


def branch(values: Values, apply: Apply, node: Node, index: Parts) -> list[Parts]:
    outer, branches = values.block, []
    if index[0].op == "const":
        return apply(node.regions[min(index[0].attr % 2**32, len(node.regions) - 1)], ())
    for region in node.regions:
        branches.append(values.enter(is_loop=False))
        results = apply(region, ())
        branches[-1].results = [values.in_memory(x) for parts in results for x in parts]
        values.block = outer
    step = values.pinned("case", [values.in_memory(index[0])], (), "bool", tuple(branches))
    outer.effects += [step] * any(branch.effects for branch in branches)
    return regrouped(
        values.results(step, [(x.shape, x.dtype) for parts in results for x in parts]), results
    )


def loop(values: Values, apply: Apply, node: Node, initial: Sequence[Parts]) -> list[Parts]:
    """A loop that counts from one constant to another needs neither a condition nor a counter."""
    outer, (cond, body) = values.block, node.regions
    state, counter = list(initial), _counter(cond, body, initial)
    if counter and counter.steps == 0:
        return state
    carried = [
        i
        for i, (old, new) in enumerate(zip(body.arguments, body.results, strict=True))
        if source(new) is not old and state[i][0].size and not (counter and i == counter.position)
    ]
    firsts = [] if counter else list(apply(cond, state)[0])
    unwritten = {*_filled_by(body, counter), *node.attributes.get("unread", ())} if counter else ()
    for i in carried:
        firsts += (
            [values.pinned("empty", (), x.shape, x.dtype) for x in state[i]]
            if i in unwritten
            else state[i]
        )
    args = list(map(values.in_memory, firsts))

    block = values.enter(is_loop=True)
    block.params = [values.pinned("param", (), x.shape, x.dtype) for x in firsts]
    for i, parts in zip(
        carried,
        regrouped(block.params[not counter :], [state[i] for i in carried]),
        strict=True,
    ):
        state[i] = parts
    if counter:
        block.params.append(values.pinned("param", (), (), "i64"))
        count = values.convert(block.params[-1], initial[counter.position][0].dtype)
        state[counter.position] = (values.elementwise("add", count, initial[counter.position][0]),)
    following = apply(body, state)
    going = [] if counter else list(apply(cond, following)[0])
    block.results = list(
        map(values.in_memory, [*going, *(x for i in carried for x in following[i])])
    )
    values.block = outer

    is_parallel = bool(counter and node.attributes.get("is_parallel") and not block.effects)
    how = Loop(block, counter and counter.steps, is_parallel)
    step = values.pinned("while", args, (), "bool", how)
    outer.effects += [step] * bool(block.effects)
    lasts = values.results(step, [(x.shape, x.dtype) for x in firsts])
    for i, parts in zip(
        carried, regrouped(lasts[not counter :], [state[i] for i in carried]), strict=True
    ):
        state[i] = parts
    if counter:
        (start,) = initial[counter.position]
        state[counter.position] = (values.const(start.attr + counter.steps, start.dtype),)
    return state


class _Counter(NamedTuple):
    """A carry that goes up by one from the constant `start` to a constant bound."""

    position: int
    start: int
    steps: int


def _integer(node: Node) -> int | None:
    node = source(node)
    is_integer = node.operation == "constant" and dtypes.is_integer(node.dtype) and not node.shape
    return int(node.attributes["value"]) if is_integer else None


def _counter(cond: Region, body: Region, initial: Sequence[Parts]) -> _Counter | None:
    test = source(cond.results[0])
    has_only_test = all(x is test or x.operation == "constant" for x in cond.nodes)
    if (
        not has_only_test
        or test.attributes.get("direction") != "LT"
        or test.operands[0] not in cond.arguments
    ):
        return None
    position = cond.arguments.index(test.operands[0])
    start, step, end = (
        initial[position][0],
        source(body.results[position]),
        _integer(test.operands[1]),
    )
    if test.operands[1] in cond.arguments:
        limit = cond.arguments.index(test.operands[1])
        is_fixed = (
            source(body.results[limit]) is body.arguments[limit] and initial[limit][0].op == "const"
        )
        end = (
            initial[limit][0].attr
            if is_fixed and dtypes.is_integer(test.operands[1].dtype)
            else None
        )
    is_increment = step.operation == "add" and step.operands[0] is body.arguments[position]
    if end is None or start.op != "const" or not is_increment or _integer(step.operands[1]) != 1:
        return None
    return (
        _Counter(position, start.attr, max(end - start.attr, 0))
        if end - start.attr < 2**62
        else None
    )


def _filled_by(body: Region, counter: _Counter) -> set[int]:
    """The carries whose first value is never seen, since each step only replaces a row."""
    uses = collections.Counter(x for node in body.walk() for x in node.operands)
    uses.update(x for node in body.walk() for region in node.regions for x in region.results)
    uses.update(body.results)
    count = body.arguments[counter.position]

    def is_filled(old: Node, new: Node) -> bool:
        if new.operation != "dynamic_update_slice" or new.operands[0] is not old or not old.shape:
            return False
        _, update, row, *_ = new.operands
        is_last_first = row.operation == "subtract" and row.operands[1] is count
        is_each_row = row is count or (
            is_last_first and _integer(row.operands[0]) == counter.steps - 1
        )
        is_whole = old.shape == (counter.steps, *update.shape[1:]) and update.shape[0] == 1
        return counter.start == 0 and is_each_row and is_whole and uses[old] == uses[new] == 1

    return {
        i
        for i, pair in enumerate(zip(body.arguments, body.results, strict=True))
        if is_filled(*pair)
    }
