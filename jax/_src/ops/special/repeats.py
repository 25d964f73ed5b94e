"""Remembering the calls of formulas on series.

A derivative in closed form may call its own function twice, as that of a Bessel function does with
the two neighbouring orders. Without a table, the work would double with each term of a series.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from jax._src.graph.formulas import Emitted
from jax._src.graph.nodes import Node
from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real

_table: contextvars.ContextVar[dict[Hashable, Any] | None] = contextvars.ContextVar(
    "calls of formulas", default=None
)


@contextlib.contextmanager
def remembered() -> Iterator[None]:
    """The block in which `once` has a table."""
    token = _table.set({})
    try:
        yield
    finally:
        _table.reset(token)


def once(function: Callable[..., Real], operands: Sequence[Real]) -> Real:
    """`function(operands)`, or what it gave for equal operands in the same region."""
    if (table := _table.get()) is None:
        return function(operands)
    parts = [part for x in operands for part in dual.components(dual.level_of(x), x)]
    region = next((x.out.nodes for x in parts if isinstance(x, Emitted)), None)
    key = function, id(region), *map(dual.level_of, operands), *map(_key, parts)
    if key not in table:
        table[key] = function(operands), region  # That keeps its identity taken.
    return table[key][0]


def _key(x: Real) -> Hashable:
    """A node counts as another one plus a constant, so that `(v - 1) + 1` is `v`."""
    if not isinstance(x, Emitted):
        array = np.asarray(x)
        return array.dtype, array.shape, array.tobytes()
    node = x.node
    offset: complex = 0
    while node.operation in ("add", "subtract") and (step := _constant(node.operands[1])):
        node, offset = node.operands[0], offset + (step if node.operation == "add" else -step)
    return node, offset


def _constant(node: Node) -> complex | None:
    if node.operation == "broadcast_in_dim":
        node = node.operands[0]
    is_number = node.operation == "constant" and not node.shape
    return node.attributes["value"].item() if is_number else None
