"""What is lowered differently for the CPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.primitive import Primitive
from jax._src.lowering import (
    blas_dots,
    convolutions,
    depthwise,
    elementary,
    few_draws,
    flat_dots,
    long_dots,
    long_sums,
    reductions,
    row_sums,
    short_orders,
    sines,
    sorts,
    tiny_dots,
)
from jax._src.ops.cipher import threefry_bits_p, threefry_normal_p, threefry_p
from jax._src.ops.means import MEANS, SMALL
from jax._src.ops.pooling import reduce_window_sum_p
from jax._src.ops.reduction import argmax_p, argmin_p
from jax._src.ops.scattering import scatter_add_p, scatter_sub_p
from jax._src.ops.sorting import sort_p
from jax._src.ops.trigonometric import cos_p, sin_p


class Rewrite(NamedTuple):
    """`replacement` stands in for a primitive wherever `applies(*types, **params)`."""

    applies: Callable[..., bool]
    replacement: Callable[..., Any]
    only_in_loops: bool = False


def _either(*kernels: Rewrite) -> Rewrite:
    """Calls the first of the kernels that applies."""

    def first(*types: Any, **params: Any) -> Any:
        return next((k.replacement for k in kernels if k.applies(*types, **params)), None)

    return Rewrite(
        lambda *types, **params: first(*types, **params) is not None,
        lambda out, *xs, **params: first(*[x.type for x in xs], **params)(out, *xs, **params),
    )


def _in_float64(primitive: Primitive) -> Rewrite:
    return Rewrite(partial(long_sums.applies, primitive), partial(long_sums.rewritten, primitive))


def _is_long_scatter(*types: Any, **params: Any) -> bool:
    """The kernel for rows widens by itself, and only where many updates meet."""
    is_long = long_sums.applies(scatter_add_p, *types, **params)
    return is_long and not row_sums.applies(*types, **params)


def _is_small(x: Any, *_: Any, **params: Any) -> bool:
    """A loop over so few elements can become one kernel, unless it calls another."""
    return x.size < SMALL


REWRITES: dict[Primitive, list[Rewrite]] = {
    ops.dot_general_p: [
        Rewrite(flat_dots.applies, flat_dots.as_matrix_product),
        Rewrite(tiny_dots.are_many, tiny_dots.as_sum),
        Rewrite(tiny_dots.would_be_calls, tiny_dots.as_sum, only_in_loops=True),
    ],
    ops.conv_general_dilated_p: [
        Rewrite(depthwise.applies, depthwise.as_sums),
        _in_float64(ops.conv_general_dilated_p),
    ],
    reduce_window_sum_p: [_in_float64(reduce_window_sum_p)],
    scatter_add_p: [_in_float64(scatter_add_p)._replace(applies=_is_long_scatter)],
    scatter_sub_p: [_in_float64(scatter_sub_p)],
    threefry_p: [Rewrite(few_draws.applies, few_draws.words, only_in_loops=True)],
    threefry_bits_p: [Rewrite(few_draws.applies, few_draws.bits, only_in_loops=True)],
    threefry_normal_p: [Rewrite(few_draws.applies, threefry_normal_p.expand, only_in_loops=True)],
    **{p: [Rewrite(_is_small, p.expand, only_in_loops=True)] for p in MEANS},
    sort_p: [Rewrite(short_orders.sort_applies, short_orders.sort, only_in_loops=True)],
    **{
        p: [
            Rewrite(
                short_orders.position_applies,
                partial(short_orders.position, extreme),
                only_in_loops=True,
            )
        ]
        for p, extreme in [(argmax_p, ops.reduce_max), (argmin_p, ops.reduce_min)]
    },
    **{
        p: [Rewrite(partial(reductions.goes_in_steps, p), partial(reductions.in_steps, p))]
        for p in reductions.TOTALS
    },
}
"""Each replacement is a function of arrays, which is traced and then lowered."""

MESH_REWRITES = {p: [_in_float64(p)] for p in long_sums.PRIMITIVES}
"""The same for a program that XLA partitions."""

KERNELS: dict[Primitive, Rewrite] = {
    ops.conv_general_dilated_p: Rewrite(convolutions.applies, convolutions.lower),
    ops.dot_general_p: _either(
        Rewrite(blas_dots.applies, blas_dots.lower), Rewrite(long_dots.applies, long_dots.lower)
    ),
    sort_p: Rewrite(sorts.applies, sorts.lower),
    scatter_add_p: Rewrite(row_sums.applies, row_sums.lower),
    sin_p: Rewrite(sines.applies, partial(sines.lower, "sin")),
    cos_p: Rewrite(sines.applies, partial(sines.lower, "cos")),
    **{
        p: Rewrite(elementary.applies, partial(elementary.lower, formula))
        for p, formula in elementary.FORMULAS.items()
    },
    **{
        p: Rewrite(partial(reductions.applies, p), partial(reductions.lower, p))
        for p in (*reductions.RUNNING, *reductions.TOTALS, *reductions.POSITIONS)
    },
}
"""Each replacement is a `lower` rule. Most call a kernel of jaxlib/cpu."""
