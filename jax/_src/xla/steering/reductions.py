"""Large reductions and their running forms, as calls of jaxlib/cpu/reduce.cc and cumulative.cc.

XLA reduces more than 32 elements in stages, from an operand that it stores in full, with code that
is slow to compile and to run. So a call in its place loses no fusion.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.jaxpr import JaxprEqn
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array
from jax._src.graph import formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops import reduction
from jax._src.transforms.lower import Lowering
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Axes

FAMILIES = (reduction.ReduceSum, reduction.ReduceExtreme, reduction.ArgExtreme)

# A loop over fewer can become one kernel, unless it calls another.
_FEWEST_IN_LOOP = 1 << 14
_LONGEST_FUSED = 32
# An operand of more elements is better not stored, since it would leave the cache.
_MOST_STORED = 1 << 20
_FOLDS = 8
_LONGEST_UNROLLED = 4


def _last_run(x: ArrayType, axes: Axes) -> Axes:
    """The last of `axes` that lie together in memory."""
    kept = [a for a in range(max(axes)) if a not in axes and x.shape[a] != 1]
    return tuple(sorted(a for a in axes if a > max(kept, default=-1)))


def _is_long(x: ArrayType, axes: Axes) -> bool:
    return any(x.shape[axis] > _LONGEST_FUSED for axis in axes)


def lower(out: Lowering, eqn: JaxprEqn, x: Node) -> list[Node] | None:
    """The call of a kernel, if it is better than XLA's own loops."""
    primitive: Any = eqn.primitive
    call, axes = primitive.native_kernel(x.type, **eqn.params), eqn.params["axes"]
    if (
        not call
        or not _is_long(x.type, axes)
        or (out.site.in_loop and x.type.size < _FEWEST_IN_LOOP)
    ):
        return None
    is_too_large = x.type.size > _MOST_STORED and x.operation not in (
        "argument",
        "result",
        "dot_general",
    )
    if isinstance(primitive, reduction.ArgExtreme):
        if is_too_large:
            return None  # This one XLA fuses at any length.
    elif x.operation in ("broadcast_in_dim", "transpose"):
        return None  # It can see through these.
    elif is_too_large and all(y.type == x.type or y.dtype != x.dtype for y in x.operands):
        x = _folded(out, primitive.ufunc, x, axes)
    return out.kernel(call, [x], [eqn.outvars[0].aval])


def _folded(out: Builder, ufunc: np.ufunc, x: Node, axes: Axes) -> Node:
    """Combines equal parts of `x`. XLA fuses that with what makes `x`, and so stores one part."""
    candidates = (
        (count, axis)
        for count in range(_FOLDS, 2, -1)
        for axis in axes
        if x.shape[axis] % count == 0 and x.shape[axis] > _LONGEST_FUSED
    )
    count, axis = next(candidates, (None, 0))
    if count is None:
        return x
    length = x.shape[axis] // count
    parts = [
        out.op(
            "slice",
            x,
            type=x.type.update(shapes.replaced(x.shape, axis, length)),
            start_indices=shapes.replaced([0] * len(x.shape), axis, i * length),
            limit_indices=shapes.replaced(x.shape, axis, (i + 1) * length),
            strides=(1,) * len(x.shape),
        )
        for i in range(count)
    ]
    return formulas.emit(out, lambda *xs: functools.reduce(ufunc, xs), *parts)


def goes_in_steps(primitive: Primitive, x: ArrayType, *, axes: Axes) -> bool:
    if x.size < _FEWEST_IN_LOOP or x.dtype not in reduction.KERNEL_DTYPES or not axes:
        return False
    if _last_run(x, axes) != tuple(axes):
        return _is_long(x, axes)
    is_short = 1 < math.prod(shapes.take(x.shape, axes)) == x.shape[axes[-1]] <= _LONGEST_UNROLLED
    return is_short and x.size > _MOST_STORED and primitive is reduction.reduce_sum_p


def in_steps(primitive: Any, x: Array, *, axes: Axes) -> Array:
    """Reduces the axes that lie together, and then the rest. A short sum is written out."""
    last = _last_run(x.aval, axes)
    if last != tuple(axes):
        return primitive.apply(primitive.apply(x, last), [a for a in axes if a not in last])
    terms = [ops.slice_in_dim(x, i, i + 1, axis=axes[-1]) for i in range(x.shape[axes[-1]])]
    return ops.squeeze(functools.reduce(ops.add, terms), axes)
