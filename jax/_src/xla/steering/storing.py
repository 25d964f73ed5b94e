"""Keeps XLA's CPU compiler from computing a shared result once for each of its users.

It copies cheap operations into every fusion that needs them. That can be slow: each partial sum of
a residual network's cotangent adds up all the terms so far.
"""

from __future__ import annotations

import collections

from jax._src import ops
from jax._src.core.values import Array
from jax._src.graph.nodes import Node, Region
from jax._src.types import dtypes

_FEWEST_ELEMENTS = 1 << 10
_COPIED = {
    *("abs", "add", "broadcast_in_dim", "convert", "maximum", "minimum", "multiply", "negate"),
    *("reshape", "select", "subtract"),
}


def worth_storing(graph: Region) -> set[Node]:
    """The results that take fewer passes over memory to store than to compute for each user."""
    nodes = list(graph.walk())
    users = collections.Counter(x for node in nodes for x in set(node.operands))
    users.update(x for node in nodes for region in node.regions for x in set(region.results))
    users.update(set(graph.results))
    reads: dict[Node, set[Node]] = {}
    stored = set()
    for node in nodes:
        if node.operation not in _COPIED or node.type.size < _FEWEST_ELEMENTS:
            continue
        large = [x for x in node.operands if x.type.size == node.type.size]
        arrays = set().union(*[reads.get(x, [x]) for x in large])
        count, length = users[node], len(arrays)
        # What reads only two arrays XLA handles well by itself.
        if length > 2 and count * length > length + 1 + count and dtypes.kind(node.dtype) == "f":
            stored.add(node)
        else:
            reads[node] = arrays
    return stored


def computed_once(x: Array) -> Array:
    """`x / 1`, since XLA copies no division."""
    return ops.div(x, ops.optimization_barrier(ops.constant(x, 1)))
