"""What the passes share: visiting nodes, and replacing them in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, Region, source
from jax._src.transforms.lower import Lowering
from jax._src.types.meshes import AbstractMesh
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding

Pass = Callable[[Lowering, Region], None]
Rule = Callable[[Any, Node], Node | Sequence[Node] | None]
"""`rule(out, node)` may add nodes with `out`. It gives the node's replacement, or None to keep it.

The nodes that it adds are seen only by later passes.
"""


def rewrite(out: Builder, region: Region, operations: Container[str] | None, rule: Rule) -> None:
    """Applies `rule` to the nodes with one of `operations`, or to all. Inner ones come first."""
    nodes, region.nodes = region.nodes, []
    outer, out.nodes = out.nodes, region.nodes
    for node in nodes:
        for inner in node.regions:
            if node.operation == "manual":
                with out.inside_manual(node.attributes["mesh"], node.attributes["axes"]):
                    rewrite(out, inner, operations, rule)
            else:
                rewrite(out, inner, operations, rule)
        if operations is None or node.operation in operations:
            out.label = node.label
            replacement = rule(out, node)
            if isinstance(replacement, Node):
                node.become("relabel", replacement)
            elif replacement is not None:
                node.become("tuple", *replacement)
        region.nodes.append(node)
    out.nodes = outer


class NodePass:
    """A pass that applies one rule to each node with one of `operations`."""

    def __init__(self, operations: Sequence[str], rule: Rule, only_if_partitioned: bool) -> None:
        self.operations, self._rule = frozenset(operations), rule
        self._only_if_partitioned = only_if_partitioned
        functools.update_wrapper(self, rule)

    def __call__(self, out: Lowering, graph: Region) -> None:
        rewrite(out, graph, self.operations, self._apply)

    def _apply(self, out: Lowering, node: Node) -> Node | Sequence[Node] | None:
        return (
            self._rule(out, node) if out.automatic_axes or not self._only_if_partitioned else None
        )


def for_each(*operations: str, partitioned: bool = False) -> Callable[[Rule], NodePass]:
    """Makes a pass of a rule. With `partitioned`, it skips what runs on one device."""
    return lambda rule: NodePass(operations, rule, partitioned)


def repeat(out: Builder, node: Node, *operands: Node, **changes: Any) -> Node:
    """Adds a node like `node`, with other operands or attributes."""
    fields = {"type": node.type, "regions": node.regions} | node.attributes | changes
    return out.op(node.operation, *(operands or node.operands), **fields)


def combination(node: Node) -> str | None:
    """The one operation that the region of a reduction, or of its kin, consists of."""
    (region,) = node.regions
    result = source(region.results[0])
    is_simple = len(region.results) == 1 and list(result.operands) == region.arguments
    return result.operation if is_simple else None


def opaque(out: Builder, x: Node) -> Node:
    """`x` as the result of a call, which StableHLO's passes cannot see through."""
    return out.op("call_identity", x)


def whole_along(out: Builder, x: Node, axes: Sequence[int]) -> Node:
    """`x`, which the compiler may partition only along its other axes."""
    if not x.shape:
        return x
    spec = [None if a in axes else PartitionSpec.UNCONSTRAINED for a in range(len(x.shape))]
    automatic = AbstractMesh(out.mesh.axis_sizes, out.mesh.axis_names)
    return out.constrain(x, NamedSharding(automatic, PartitionSpec(*spec)))


# XLA fuses none of these with what uses their results.
_UNFUSED = {"convolution", "custom_call", "dot_general", "host_call", "kernel", "store", "while"}
# After this many nodes the search gives up, so that a pass takes linear time.
_LONGEST_SEARCH = 500


def may_use(x: Node, is_sought: Callable[[Node], bool]) -> bool:
    """Whether XLA's CPU kernel that computes `x` could read or compute a node that `is_sought`."""
    pending, seen = [x], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if (type(node.type) is not tuple and is_sought(node)) or len(seen) > _LONGEST_SEARCH:
            return True
        if node.operation not in _UNFUSED:
            pending += [*node.operands, *(y for region in node.regions for y in region.results)]
    return False
