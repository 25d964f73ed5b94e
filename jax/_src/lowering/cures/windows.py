"""Convolutions that XLA's CPU compiler gets wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.stablehlo.builder import Value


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
