"""Rewrites convolutions whose features do not mix as sums of shifted products.

XLA's CPU compiler runs a general convolution for each feature, or one with a mask.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.convolution_kernels import is_plain_float, sliding_of
from jax._src.ops.sliding import Sliding
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType

_FEWEST_GROUPS = 8
_MOST_TERMS = 25


def applies(x: ArrayType, kernel: ArrayType, **params: Any) -> bool:
    """The second form, with groups in the batch, is the gradient for a kernel of the first."""
    lhs_spec, rhs_spec, _ = params["dimension_numbers"]
    if not is_plain_float(x, params) or 0 in (x.size, kernel.size):
        return False
    sliding, groups = sliding_of(kernel, params), kernel.shape[rhs_spec[0]]
    positions = math.prod(sliding.result_shape(shapes.take(x.shape, lhs_spec[2:])))
    if groups < _FEWEST_GROUPS or positions == 0:
        return False
    if groups == params["feature_group_count"] == x.shape[lhs_spec[1]]:
        return math.prod(sliding.window_dimensions) <= _MOST_TERMS
    return (
        groups == params["batch_group_count"] == x.shape[lhs_spec[0]] and positions <= _MOST_TERMS
    )


def as_sums(x: Array, kernel: Array, **params: Any) -> Array:
    """Everything is computed in the layout of `x`."""
    lhs_spec, rhs_spec, out_spec = params["dimension_numbers"]
    sliding, is_by_feature = sliding_of(kernel.aval, params), params["feature_group_count"] > 1
    counts = sliding.result_shape(shapes.take(x.shape, lhs_spec[2:]))
    if not is_by_feature:  # The positions are few and the taps many, so they change roles.
        sliding = sliding._replace(
            window_dimensions=counts,
            window_strides=sliding.window_dilation,
            window_dilation=sliding.window_strides,
        )
    roles = shapes.inverse_permutation(lhs_spec)
    sliding = Sliding._make(shapes.take(each, roles) for each in sliding.with_axis(0).with_axis(0))
    windows = sliding.slices(sliding.pad(x, ops.constant(x, 0)))
    if is_by_feature:
        weights = ops.transpose(
            kernel, shapes.take((rhs_spec[1], rhs_spec[0], *rhs_spec[2:]), roles)
        )
        taps = sliding.unpadded()._replace(window_dilation=(1,) * x.ndim).slices(weights)
        result = functools.reduce(ops.add, map(ops.mul, windows, taps))
        return ops.transpose(result, shapes.take(lhs_spec, shapes.inverse_permutation(out_spec)))
    weights = ops.transpose(kernel, shapes.take(rhs_spec, roles))
    summed = shapes.other_axes(x.ndim, lhs_spec[:1])
    totals = [
        ops.reduce_sum(ops.mul(ops.slice(window, [0] * x.ndim, weights.shape), weights), summed)
        for window in windows
    ]
    spatial = sorted(range(len(counts)), key=lhs_spec[2:].__getitem__)
    result = ops.reshape(ops.stack(totals, 1), (1, *totals[0].shape, *shapes.take(counts, spatial)))
    order = (0, 1, *(2 + spatial.index(i) for i in range(len(counts))))
    return ops.transpose(result, shapes.take(order, shapes.inverse_permutation(out_spec)))
