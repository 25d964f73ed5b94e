"""Which operations are decomposed, or become calls of kernels, for the sake of XLA's fusion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.graph.formulas import emit
from jax._src.graph.nodes import Node, Region
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops import reduction
from jax._src.ops.means import MEANS, SMALL
from jax._src.ops.special.elementary_functions import FORMULAS
from jax._src.ops.threefry import threefry_normal_p
from jax._src.transforms.decompose import trace_rule
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes
from jax._src.xla.passes.reductions import store
from jax._src.xla.passes.rewriting import for_each
from jax._src.xla.steering import (
    blas_dots,
    depthwise,
    few_draws,
    flat_dots,
    reductions,
    short_orders,
    short_vectors,
    storing,
    tiny_dots,
)

_FEWEST_FOR_FORMULA = 1 << 8
# A larger operand may exist only inside a fusion, and must not be stored.
_SIZES_FOR_SINE_KERNEL = range(1 << 14, (1 << 24) + 1)


class Rewrite(NamedTuple):
    """`replacement` decomposes a primitive wherever `applies(*types, **params)`."""

    applies: Callable[..., bool]
    replacement: Callable[..., Any]
    only_in_loops: bool = False


_REWRITES: dict[str, list[Rewrite]] = {
    "dot_general": [
        Rewrite(flat_dots.applies, flat_dots.as_matrix_product),
        Rewrite(tiny_dots.are_many, tiny_dots.as_sum),
        Rewrite(tiny_dots.would_be_calls, tiny_dots.as_sum, True),
    ],
    "conv_general_dilated": [Rewrite(depthwise.applies, depthwise.as_sums)],
    "threefry2x32": [Rewrite(few_draws.applies, few_draws.words, True)],
    "threefry_bits": [Rewrite(few_draws.applies, few_draws.bits, True)],
    "threefry_normal": [Rewrite(few_draws.applies, threefry_normal_p.expand, True)],
    **{p.name: [Rewrite(lambda x, *_, **__: x.size < SMALL, p.expand, True)] for p in MEANS},
    "sort": [Rewrite(short_orders.sort_applies, short_orders.sort, True)],
    **{
        name: [Rewrite(short_orders.position_applies, partial(short_orders.position, best), True)]
        for name, best in [("argmax", ops.reduce_max), ("argmin", ops.reduce_min)]
    },
    **{
        p.name: [Rewrite(partial(reductions.goes_in_steps, p), partial(reductions.in_steps, p))]
        for p in (reduction.reduce_sum_p, reduction.reduce_max_p, reduction.reduce_min_p)
    },
    "scan": [Rewrite(short_vectors.suits_scan, short_vectors.scan_on_scalars)],
}


class SteeringLowering(Lowering):
    def choose_decomposition(self, eqn: JaxprEqn, types: Sequence[Any]) -> Jaxpr | None:
        for rewrite in () if self.automatic_axes else _REWRITES.get(eqn.primitive.name, ()):
            is_allowed = self.site.in_loop or not rewrite.only_in_loops
            if is_allowed and rewrite.applies(*types, **eqn.params):
                return trace_rule(rewrite.replacement, eqn.primitive, types, eqn.params)
        return super().choose_decomposition(eqn, types)

    def apply(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        is_reduction = type(eqn.primitive) in reductions.FAMILIES and not self.automatic_axes
        return (is_reduction and reductions.lower(self, eqn, *operands)) or super().apply(
            eqn, operands
        )

    def graph_of(self, jaxpr: Jaxpr) -> Region:
        graph = super().graph_of(jaxpr)
        store(self, graph, storing.worth_storing(graph))
        for run in (blas_dots.call_blas, _vectorize_functions):
            if not run.operations.isdisjoint(self.used):
                run(self, graph)
        return graph


@for_each(*FORMULAS, "sine", "cosine")
def _vectorize_functions(out: Lowering, node: Node) -> Node | None:
    """XLA calls the C library for each element, which keeps the whole fusion from vectorizing."""
    if out.automatic_axes or dtypes.kind(node.dtype) != "f" or node.type.size < _FEWEST_FOR_FORMULA:
        return None
    if node.operation in FORMULAS:
        return emit(out, FORMULAS[node.operation], *node.operands)
    if node.dtype != dtypes.float32 or node.type.size not in _SIZES_FOR_SINE_KERNEL:
        return None
    return out.kernel(KernelCall(node.operation[:3]), node.operands, [node.type])[0]
