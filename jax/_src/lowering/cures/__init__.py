"""Ways of writing an operation that avoid a fault of XLA. docs/architecture.md lists the faults.

A cure wraps a primitive's `lower` rule. It is called as `cure(rule, out, *operands, **params)`,
and either changes what goes into `rule` or comes out of it, or writes something else in its place.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from jax._src.core.primitive import Primitive
from jax._src.lowering.cures import degenerate, extremes, functions, partitioner, updates, windows
from jax._src.ops import (
    collectives,
    cumulative,
    pooling,
    reduction,
    scattering,
    transcendental,
    trigonometric,
)
from jax._src.ops.convolution import conv_general_dilated_p
from jax._src.ops.dynamic_slicing import dynamic_update_slice_p
from jax._src.ops.joining import pad_p
from jax._src.ops.products import dot_general_p

Rule = Callable[..., Any]
Table = list[tuple[Primitive, Rule]]

_SCATTERS = [p for p in vars(scattering).values() if isinstance(p, scattering.Scatter)]
_POOLINGS = [p for p in vars(pooling).values() if isinstance(p, pooling.Pooling)]
_RUNNING = [p for p in vars(cumulative).values() if isinstance(p, cumulative.Cumulative)]

_ON_EVERY_PLATFORM: Table = [
    *[(p, degenerate.scatter_without_scalars) for p in _SCATTERS],
    (dot_general_p, degenerate.product_without_scalars),
    (collectives.pmax_p, extremes.as_integers(collectives.pmax_p, is_maximum=True)),
    (collectives.pmin_p, extremes.as_integers(collectives.pmin_p, is_maximum=False)),
]

_ON_EVERY_MESH: Table = [
    *[(p, partitioner.run_along_whole_axis) for p in _RUNNING],
    (pad_p, partitioner.pad_only_edges),
    (reduction.reduce_and_p, partitioner.whole_for_kinds("iu")),
    (reduction.reduce_or_p, partitioner.whole_for_kinds("iu")),
    (reduction.reduce_xor_p, partitioner.whole_for_kinds("biu")),
    (reduction.reduce_max_p, partitioner.whole_for_kinds("c")),
    (reduction.reduce_min_p, partitioner.whole_for_kinds("c")),
]

_ON_CPU: Table = [
    (dynamic_update_slice_p, updates.read_before_writing),
    (conv_general_dilated_p, windows.keep_features_apart),
    (conv_general_dilated_p, windows.crop_before_convolving),
    (transcendental.erf_p, functions.saturating_erf),
    *[
        (p, functions.by_our_formula(p))
        for p in (
            trigonometric.sinh_p,
            trigonometric.cosh_p,
            trigonometric.atanh_p,
            transcendental.erf_inv_p,
        )
    ],
    (trigonometric.atan2_p, functions.atan2_away_from_origin),
]

_ON_CPU_MESH: Table = [
    (pad_p, partitioner.pad_by_itself),
    *[(p, partitioner.pool_by_itself(p)) for p in _POOLINGS],
    *[(p, partitioner.scatter_even_shares) for p in _SCATTERS],
    (conv_general_dilated_p, partitioner.convolve_whole_images),
    *[
        (p, extremes.as_integers(p, is_maximum))
        for p, is_maximum in [
            (reduction.reduce_max_p, True),
            (reduction.reduce_min_p, False),
            (scattering.scatter_max_p, True),
            (scattering.scatter_min_p, False),
        ]
    ],
]

_EXPONENTIALS = (
    *("stablehlo.exponential", "stablehlo.exponential_minus_one", "stablehlo.logistic"),
    *("chlo.erfc", "chlo.sinh", "chlo.cosh"),
)
AFTER_CPU_OPERATIONS = dict.fromkeys(_EXPONENTIALS, functions.keep_known_nan)
"""Cures of operations that many rules write. See `Builder.afterwards`."""


@functools.cache
def cures_for(platform: str, is_partitioned: bool) -> dict[Primitive, list[Rule]]:
    """Each primitive's cures, from the innermost to the outermost."""
    table = _ON_CPU + _ON_CPU_MESH * is_partitioned if platform == "cpu" else []
    table += _ON_EVERY_MESH * is_partitioned + _ON_EVERY_PLATFORM
    cures: dict[Primitive, list[Rule]] = {}
    for primitive, cure in table:
        cures.setdefault(primitive, []).append(cure)
    return cures
