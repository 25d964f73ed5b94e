"""Convolutions that XLA's CPU compiler gets wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.products import working_dtype
from jax._src.stablehlo.builder import Value
from jax._src.types import dtypes, shapes


def crop_before_convolving(
    rule: Callable[..., Value], out: Any, x: Value, kernel: Value, **params: Any
) -> Value:
    """With negative padding, XLA's kernel reads the next row or example in place of zeros."""
    if all(min(pair) >= 0 for pair in params["padding"]):
        return rule(out, x, kernel, **params)
    return out.write_instead(ops.conv_general_dilated_p, _padded_first, x, kernel, **params)


def _padded_first(x: Array, kernel: Array, **params: Any) -> Array:
    spatial = params["dimension_numbers"].lhs_spec[2:]
    padding = [(0, 0, 0)] * x.ndim
    for axis, pair, step in zip(spatial, params["padding"], params["lhs_dilation"], strict=True):
        padding[axis] = (*pair, step - 1)
    rest = {"padding": ((0, 0),) * len(spatial), "lhs_dilation": (1,) * len(spatial)}
    padded = ops.pad(x, ops.constant(x, 0), padding)
    return ops.conv_general_dilated_p.bind(padded, kernel, **params | rest)


def keep_features_apart(
    rule: Callable[..., Value], out: Any, x: Value, kernel: Value, **params: Any
) -> Value:
    """Gives each group a second feature of zeros, if it has only one.

    In dtypes that its library lacks, XLA would multiply every other group's feature by zero, so a
    NaN in one would reach them all. Under `vmap`, the groups are the examples.
    """
    groups, inputs = params["feature_group_count"], params["dimension_numbers"].rhs_spec[1]
    dtype = working_dtype(x.dtype, out.result_type.dtype)
    if groups == 1 or kernel.shape[inputs] != 1 or dtype == dtypes.float32:
        return rule(out, x, kernel, **params)
    return out.write_instead(ops.conv_general_dilated_p, _with_zero_features, x, kernel, **params)


def _with_zero_features(x: Array, kernel: Array, **params: Any) -> Array:
    def spread(y: Array, axis: int) -> Array:
        return ops.pad(
            y, ops.constant(y, 0), shapes.replaced([(0, 0, 0)] * y.ndim, axis, (0, 1, 1))
        )

    lhs_spec, rhs_spec, _ = params["dimension_numbers"]
    operands = spread(x, lhs_spec[1]), spread(kernel, rhs_spec[1])
    return ops.conv_general_dilated_p.bind(*operands, **params)
