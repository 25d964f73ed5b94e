"""Sums and extremes that XLA gets wrong, and running reductions in the form that it knows."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.formulas import combiner, emit
from jax._src.graph.nodes import Node, Region
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_known_below
from jax._src.types.shapes import Axes
from jax._src.xla.passes.rewriting import combination, for_each, opaque, repeat, rewrite

# XLA cuts each longer axis of a reduction into parts of this length.
_BOX_SIDE = 32

_EXTREMES: dict[str | None, np.ufunc] = {"maximum": np.maximum, "minimum": np.minimum}
_MOVING = {"broadcast_in_dim", "convert", "relabel", "reshape", "transpose"}
_COMBINING = ("all_reduce", "cumulative", "reduce", "scatter")
_FLOATS = (dtypes.float32, dtypes.float64, dtypes.bfloat16, dtypes.float16)


@for_each("reduce")
def sum_in_stages(out: Builder, node: Node) -> Node | None:
    """XLA adds a box of some elements along each axis one after another, which can drift."""
    if type(node.type) is tuple or combination(node) != "add" or not dtypes.is_inexact(node.dtype):
        return None
    x, zero = node.operands
    stages: list[Axes] = [()]
    terms = 1
    for axis in sorted(node.attributes["dimensions"], reverse=True):
        side = x.shape[axis] if is_known_below(x.shape[axis], _BOX_SIDE) else _BOX_SIDE
        terms *= side
        if is_known_below(LONGEST_CHAIN, terms):
            stages.append(())
            terms = side
        stages[-1] = (axis, *stages[-1])
    if len(stages) == 1:
        return None
    for axes in stages:
        kept, add = x.type.update(shapes.without(x.shape, axes)), combiner(out, np.add, x.dtype)
        x = out.op("reduce", x, zero, type=kept, regions=[add], dimensions=axes)
    return x


@for_each("cumulative")
def accumulate_by_window(out: Builder, node: Node) -> None:
    """XLA recognizes this window, and computes it in linear time."""
    out.used.add("reduce_window")
    axis, rank = node.attributes["axis"], len(node.shape)
    reach = (0, node.shape[axis] - 1)[:: 1 if node.attributes["reverse"] else -1]
    node.operation, node.attributes = (
        "reduce_window",
        {
            "window_dimensions": shapes.replaced([1] * rank, axis, node.shape[axis]),
            "padding": shapes.replaced([(0, 0)] * rank, axis, reach),
        },
    )


def _flip_negatives(bits: Any) -> Any:
    """Turns a sign and a magnitude into two's complement, or back."""
    return np.where(bits < 0, bits ^ dtypes.highest(bits.dtype), bits)


def _as_integers(out: Builder, node: Node) -> Node | None:
    """The collectives of XLA's CPU plugin drop NaN from an extreme, and so do NCCL's.

    So floats travel as integers in the same order. The greatest and the least are both a NaN.
    """
    extreme = None if type(node.type) is tuple else _EXTREMES.get(combination(node))
    if extreme is None or dtypes.kind(node.dtype) != "f":
        return None
    wide = dtypes.working(node.dtype)
    integer = dtypes.of_kind("i", dtypes.bits(wide))
    winner = dtypes.highest(integer) if extreme is np.maximum else dtypes.lowest(integer)

    def ordered(x: Any) -> Any:
        return np.where(x != x, winner, _flip_negatives(x.view(integer)))

    operands = [
        emit(out, ordered, casting.widen(out, x)) if x.dtype == node.dtype else x
        for x in node.operands
    ]
    changes = {
        "type": node.type.update(dtype=integer),
        "regions": [combiner(out, extreme, integer)],
    }
    result = emit(
        out, lambda x: _flip_negatives(x).view(wide), repeat(out, node, *operands, **changes)
    )
    return casting.cast(out, result, node.dtype)


all_reduce_as_integers = for_each("all_reduce")(_as_integers)
reduce_as_integers = for_each("reduce", "scatter", partitioned=True)(_as_integers)


def store_compared_extremes(out: Lowering, graph: Region) -> None:
    """Stores the floats that are both searched for an extreme and compared with something.

    XLA copies cheap operations into every fusion that needs them. Each copy may fuse other
    multiplications with their additions, so that no element equals the array's own maximum.
    """
    if "compare" not in out.used or out.used.isdisjoint(_COMBINING):
        return
    sources: dict[Node, Node] = {}
    searched: set[Node] = set()
    compared: set[Node] = set()
    for node in graph.walk():
        if node.operation in _MOVING:
            sources[node] = sources.get(node.operands[0], node.operands[0])
        elif node.operation in _COMBINING and combination(node) in _EXTREMES:
            searched.update(sources.get(x, x) for x in node.operands)
        elif node.operation == "compare":
            compared.update(sources.get(x, x) for x in node.operands)
    store(out, graph, searched & compared)


def store(out: Lowering, graph: Region, nodes: set[Node]) -> None:
    """Divides each by an opaque 1, since XLA copies no division, and ignores barriers."""

    def visit(out: Lowering, node: Node) -> Node | None:
        if node not in nodes or node.dtype not in _FLOATS:
            return None
        one = out.op("negate", opaque(out, out.scalar(-1, node.dtype)))
        return out.op("divide", repeat(out, node), out.broadcast(one, node.shape))

    if nodes:
        rewrite(out, graph, None, visit)
