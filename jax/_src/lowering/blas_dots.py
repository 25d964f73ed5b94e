"""Lowers large contractions to the kernel in jaxlib/cpu/matmul.h.

It reads its operands by strides, so a transposition before it, or batch axes in the middle, as in
attention, cost no copy.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

from jax._src.ops.products import DimensionNumbers, Roles, block_length, roles
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Axes, Shape

# Below these sizes, a call costs more than XLA's own loops, which it can also fuse.
_SHORTEST_SIDE = 8
_LEAST_WORK = 1 << 18

_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)

# XLA has a faster kernel of its own for real products of this form, and slower ones for all others.
_PLAIN = (((1,), (0,)), ((), ()))


class Transposition(NamedTuple):
    """How a value was made from another."""

    source: Value
    permutation: Axes


def _extents(x: Shape, y: Shape, left: Roles, right: Roles) -> Shape:
    """(batch..., m, n, k)."""
    sides = [
        shapes.take(x, left.free),
        shapes.take(y, right.free),
        shapes.take(x, left.contracting),
    ]
    return (*shapes.take(x, left.batch), *map(math.prod, sides))


def applies(
    x: ArrayType,
    y: ArrayType,
    *,
    dimension_numbers: DimensionNumbers,
    preferred_element_type: Any,
    **_: Any,
) -> bool:
    if x.dtype not in _DTYPES:
        return False
    if dimension_numbers == _PLAIN and dtypes.kind(x.dtype) == "f":
        return False
    if preferred_element_type is not None and preferred_element_type != x.dtype:
        return False
    if block_length(x, y, dimension_numbers=dimension_numbers, preferred_element_type=None):
        return False  # Its blocks come here.
    extents = _extents(x.shape, y.shape, *roles(dimension_numbers, x.ndim, y.ndim))
    return min(extents[-3:]) >= _SHORTEST_SIDE and math.prod(extents) >= _LEAST_WORK


def _strides(shape: Shape, axes: Roles) -> Shape | None:
    """The steps along (batch..., free, contracting), if the array can be read as matrices."""
    free, contracting = (
        [a for a in group if shape[a] != 1] for group in (axes.free, axes.contracting)
    )
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for group in (free, contracting):
        if any(
            steps[outer] != steps[inner] * shape[inner]
            for outer, inner in itertools.pairwise(group)
        ):
            return None
    strides = shapes.take(steps, (*axes.batch, free[-1], contracting[-1]))
    return strides if 1 in strides[-2:] else None


def _readable(
    out: Builder, x: Value, axes: Roles, made: Transposition | None
) -> tuple[Value, Shape]:
    """A value with the elements of `x`, and the strides at which the kernel finds them."""
    if made is not None:
        renamed = Roles(*(shapes.take(made.permutation, group) for group in axes))
        if strides := _strides(made.source.shape, renamed):
            return made.source, strides
    if strides := _strides(x.shape, axes):
        return x, strides
    order = axes.batch + axes.free + axes.contracting
    copy = out.op(
        "stablehlo.transpose", x, type=x.type.update(shapes.take(x.shape, order)), permutation=order
    )
    return _readable(out, copy, Roles(*(tuple(map(order.index, group)) for group in axes)), None)


def lower(out: Any, x: Value, y: Value, *, dimension_numbers: DimensionNumbers, **_: Any) -> Value:
    """`out` is a `Lowering`, which remembers transpositions and counts the kernels' work."""
    left, right = roles(dimension_numbers, len(x.shape), len(y.shape))
    extents = _extents(x.shape, y.shape, left, right)
    x, x_strides = _readable(out, x, left, out.transpositions.get(x.name))
    y, y_strides = _readable(out, y, right, out.transpositions.get(y.name))
    (product,) = out.custom_call(
        "javelin_matmul", x, y, extents=extents, x_strides=x_strides, y_strides=y_strides
    )
    out.kernel_flops += 2 * math.prod(extents)
    return product
