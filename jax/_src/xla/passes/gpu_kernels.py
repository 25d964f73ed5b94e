"""The forms in which XLA's compiler for GPUs recognizes the work of its fast kernels."""

from __future__ import annotations

import math

from jax._src.graph.nodes import Node, source
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.xla.passes.rewriting import for_each

_FLOAT8 = {"float8_e4m3fn", "float8_e5m2"}
# The factors that matrix units take, by the dtype that they sum in.
_NARROW_FACTORS = {"float32": [{"bfloat16"}, {"float16"}, _FLOAT8], "int32": [{"int8"}]}


@for_each("dot_general")
def multiply_narrow_factors(out: Lowering, node: Node) -> None:
    """Undoes the widening of factors that the matrix units take as they are."""
    widened = [source(x) for x in node.operands]
    if any(x.operation != "convert" for x in widened):
        return
    factors = tuple(x.operands[0] for x in widened)
    names = {x.dtype.name for x in factors}
    is_exact = widened[0].dtype == node.dtype or names <= _FLOAT8
    if is_exact and any(names <= kinds for kinds in _NARROW_FACTORS.get(node.dtype.name, ())):
        node.operands = factors
        if not names <= _FLOAT8:  # For those, the highest precision asks for exact sums.
            node.attributes["precision"] = None


@for_each("sort")
def sort_floats_by_radix(out: Lowering, node: Node) -> None:
    """A radix sort needs a single comparison, here of floats with one zero and one NaN."""
    dtype = node.operands[0].dtype
    if node.attributes["num_keys"] > 1 or dtypes.kind(dtype) != "f" or dtypes.bits(dtype) < 16:
        return

    def canonical(x: Node) -> Node:
        zero, nan = (out.full(value, x.type) for value in (0, math.nan))
        unsigned = out.op("select", out.compare("EQ", x, zero), zero, x, type=x.type)
        return out.op("select", out.compare("NE", x, x), nan, unsigned, type=x.type)

    def precedes(x: Node, y: Node, *_: Node) -> list[Node]:
        truth = ArrayType((), dtypes.bool_)
        keys = canonical(x), canonical(y)
        return [out.op("compare", *keys, type=truth, direction="LT", is_total_order=True)]

    node.regions = (out.region([x.type for x in node.regions[0].arguments], precedes),)
