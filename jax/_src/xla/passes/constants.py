"""Keeps XLA from computing with constants while it compiles, which it does wrongly."""

from __future__ import annotations

from jax._src.graph.nodes import Node, Region, source
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes
from jax._src.xla.passes.rewriting import opaque, repeat, rewrite

_MOVING = {
    *("broadcast_in_dim", "concatenate", "dynamic_slice", "dynamic_update_slice", "gather", "pad"),
    *("relabel", "reshape", "reverse", "select", "slice", "transpose"),
}
_CONSTANT = ("constant", "extent", "iota")
_FAMILIES = {"add": "sum", "subtract": "sum", "multiply": "product", "divide": "product"}


def hide_from_folder(out: Lowering, graph: Region) -> None:
    """StableHLO's folder drops NaN from a maximum, for one, and no flag turns it off.

    So it is allowed only to move constants around.
    """
    foldable: set[Node] = set()

    def visit(out: Lowering, node: Node) -> None:
        if not foldable.issuperset(node.operands) or node.operation in ("while", "case", "manual"):
            return
        if node.operation in _MOVING or node.operation in _CONSTANT:
            foldable.add(node)
        elif node.operation not in ("call_identity", "optimization_barrier"):
            node.operands = tuple(opaque(out, x) for x in node.operands)

    rewrite(out, graph, None, visit)


def hide_from_simplifier(out: Lowering, graph: Region) -> None:
    """`algsimp` multiplies by a divisor's rounded reciprocal, and merges the constants in a chain.

    Only the CPU's compiler can do without it.
    """
    known: set[Node] = set()
    exposed: set[Node] = set()
    for node in graph.walk():
        if known.issuperset(node.operands) and (node.operands or node.operation in _CONSTANT):
            known.add(node)
        elif (family := _FAMILIES.get(node.operation)) and dtypes.is_inexact(node.dtype):
            operands = map(source, node.operands)
            exposed.update(x for x in operands if _FAMILIES.get(x.operation) == family)
            if node.operation == "divide" and node.operands[1] in known:
                exposed.add(node)

    def behind_barrier(x: Node) -> Node:
        if x.operation == "broadcast_in_dim":  # The barrier would make it an array in memory.
            return repeat(out, x, behind_barrier(x.operands[0]))
        return out.op("optimization_barrier", x)

    def visit(out: Lowering, node: Node) -> None:
        if node in exposed and node not in known:
            node.operands = tuple(behind_barrier(x) if x in known else x for x in node.operands)

    rewrite(out, graph, _FAMILIES, visit)
