"""Large reductions and their running forms, as calls of jaxlib/cpu/reduce.cc and cumulative.cc.

XLA reduces more than 32 elements in stages, from an operand that it stores in full, with code that
is slow to compile and to run. So a call in its place loses no fusion.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from jax._src import ops
from jax._src.base import cpu_kernels
from jax._src.base.cpu_kernels import KernelCall
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array
from jax._src.ops import cumulative, elements, layout, reduction
from jax._src.ops.families import Elementwise
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Axes

# The numbers are those of `Combination` in jaxlib/cpu/combiners.h.
RUNNING = {
    cumulative.cumsum_p: 0,
    cumulative.cumprod_p: 1,
    cumulative.cummax_p: 2,
    cumulative.cummin_p: 3,
}
TOTALS = {reduction.reduce_sum_p: 0, reduction.reduce_max_p: 2, reduction.reduce_min_p: 3}
POSITIONS = {reduction.argmax_p: 2, reduction.argmin_p: 3}

KERNEL_DTYPES = {"float32", "float64", "int32", "int64", "uint32", "uint64"}
_FEWEST_ELEMENTS = 1 << 10
# A loop over fewer can become one kernel, unless it calls another.
_FEWEST_IN_LOOP = 1 << 14
_LONGEST_FUSED = 32
# An operand of more elements is better not stored, since it would leave the cache.
_MOST_STORED = 1 << 20
_FOLDS = 8
_LONGEST_UNROLLED = 4


def kernel_call(primitive: Any, x: ArrayType, **params: Any) -> KernelCall | None:
    """The call that computes `primitive` on a large operand, if there is one."""
    if x.size < _FEWEST_ELEMENTS or x.dtype.name not in KERNEL_DTYPES:
        return None
    if primitive in RUNNING:
        return KernelCall("cumulative", (RUNNING[primitive], params["axis"], params["reverse"]))
    axes = params["axes"]
    if not axes or _last_run(x, axes) != tuple(axes):
        return None
    if primitive in TOTALS:
        return KernelCall("reduce", (TOTALS[primitive], axes[0], axes[-1]))
    if params["index_dtype"] == dtypes.int32 and x.shape[axes[0]] < 2**31:
        return KernelCall("arg_extreme", (POSITIONS[primitive], axes[0], axes[0]))
    return None


def _last_run(x: ArrayType, axes: Axes) -> Axes:
    """The last of `axes` that lie together in memory."""
    kept = [a for a in range(max(axes)) if a not in axes and x.shape[a] != 1]
    return tuple(sorted(a for a in axes if a > max(kept, default=-1)))


def _is_long(x: ArrayType, axes: Axes) -> bool:
    return any(x.shape[axis] > _LONGEST_FUSED for axis in axes)


def applies(primitive: Primitive, x: ArrayType, **params: Any) -> bool:
    is_long = primitive in RUNNING or _is_long(x, params["axes"])
    return is_long and kernel_call(primitive, x, **params) is not None


def lower(primitive: Any, out: Any, x: Value, **params: Any) -> Value:
    """`out` is a `Lowering`, which remembers the primitive that made each value."""
    call, maker = kernel_call(primitive, x.type, **params), out.makers.get(x.name)
    assert call is not None
    if primitive not in RUNNING and out.loops and x.type.size < _FEWEST_IN_LOOP:
        return primitive.lower(out, x, **params)
    is_too_large = x.type.size > _MOST_STORED and maker is not None and not maker.multiple_results
    if primitive in POSITIONS and is_too_large and maker is not ops.dot_general_p:
        return primitive.lower(out, x, **params)  # This one XLA fuses at any length.
    if primitive in TOTALS and maker in (layout.broadcast_in_dim_p, ops.transpose_p):
        return primitive.lower(out, x, **params)  # It can see through these.
    if primitive in TOTALS and is_too_large and isinstance(maker, Elementwise):
        x = _folded(out, primitive.hlo, x, params["axes"])
    out.kernel_flops += x.type.size
    return cpu_kernels.lower(out, call.name, [x], call.options)[0]


def _folded(out: Builder, hlo: str, x: Value, axes: Axes) -> Value:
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
            "stablehlo.slice",
            x,
            type=x.type.update(shapes.replaced(x.shape, axis, length)),
            start_indices=shapes.replaced([0] * len(x.shape), axis, i * length),
            limit_indices=shapes.replaced(x.shape, axis, (i + 1) * length),
            strides=(1,) * len(x.shape),
        )
        for i in range(count)
    ]
    return functools.reduce(functools.partial(elements.apply, out, hlo.split(".")[1]), parts)


def goes_in_steps(primitive: Primitive, x: ArrayType, *, axes: Axes) -> bool:
    if x.size < _FEWEST_IN_LOOP or x.dtype.name not in KERNEL_DTYPES or not axes:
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
