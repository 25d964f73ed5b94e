"""Scalar and empty operands, which XLA's CPU compiler counts on its unsound simplifier to remove.

Without that, it crashes on a sum of no products, and on the transpose of a scalar. It transposes
the operands of every product and scatter.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types.shapes import Shape


def scatter_without_scalars(
    rule: Callable[..., Value],
    out: Builder,
    x: Value,
    indices: Value,
    updates: Value,
    **params: Any,
) -> Value:
    if not updates.shape:
        indices, updates = (_reshaped(out, y, (1, *y.shape)) for y in (indices, updates))
    if x.shape:
        return rule(out, x, indices, updates, **params)
    zeros = out.broadcast(out.scalar(0, indices.dtype), (*updates.shape, 1))
    params["dimension_numbers"] = ops.ScatterDimensionNumbers((), (0,), (0,))
    vector = _reshaped(out, x, (1,))
    return _reshaped(out, rule(out, vector, zeros, updates, **params), ())


def _reshaped(out: Builder, x: Value, shape: Shape) -> Value:
    return out.op("stablehlo.reshape", x, type=x.type.update(shape))


def product_without_scalars(
    rule: Callable[..., Value], out: Any, x: Value, y: Value, **params: Any
) -> Value:
    if 0 in (x.type.size, y.type.size):
        return out.write_instead(ops.dot_general_p, _empty_product, x, y, **params)
    if x.shape and y.shape:
        return rule(out, x, y, **params)
    return out.write_instead(ops.dot_general_p, _outer_product, x, y, **params)


def _empty_product(x: Array, y: Array, **params: Any) -> Array:
    return ops.filled(ops.dot_general_p.infer(x.aval, y.aval, **params), 0)


def _outer_product(x: Array, y: Array, **params: Any) -> Array:
    operands = [ops.reshape(z, z.shape or (1,)) for z in (x, y)]
    return ops.reshape(ops.dot_general_p.bind(*operands, **params), x.shape + y.shape)
