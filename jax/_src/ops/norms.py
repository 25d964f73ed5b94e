"""The Euclidean norm, and the scaling that makes it right wherever its result is in range."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive, Rule, Site
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.conversion import bitcast_convert_type_p
from jax._src.ops.families import FLOAT, check_kind
from jax._src.ops.reduction import Reduction
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below
from jax._src.types.shapes import Axes

# Below these, a compiler gains more from fusing than the kernel does from passing over the data
# once.
_LONGEST_FUSED, _FEWEST_FOR_KERNEL = 32, 1 << 12
# Our compiler writes a sum of so few terms out, and vectorizes across the sums.
FEW_TERMS = 4


def reduce_norm(x: Array, axes: Sequence[int]) -> Array:
    """The root of the sum of the squares along `axes`, of float32 or float64 numbers."""
    return reduce_norm_p.bind(x, axes=tuple(sorted(axes)))


def rescaling(size: Array) -> Array:
    """A power of two, mostly 1, that keeps the squares of numbers of up to this size in range."""
    reach = dtypes.finfo(size.dtype).maxexp
    limit, factor = 2.0 ** (reach // 4), 2.0 ** (reach * 11 // 16)
    scale = ops.full_like(size, 1)
    scale = ops.select(
        ops.lt(size, ops.constant(size, 1 / limit)), ops.full_like(size, factor), scale
    )
    return ops.select(
        ops.gt(size, ops.constant(size, limit)),
        ops.full_like(size, 2.0 ** -(reach * 9 // 16)),
        scale,
    )


def normalized(x: Array, axes: Sequence[int]) -> tuple[Array, Array]:
    """`x` in a unit in which its largest magnitude along `axes` is from 1 to 4, and that unit.

    The unit is a power of two, so no digit is lost. Sums of the results' squares stay in range.
    """
    unit = leading_power_p.bind(ops.reduce_max(ops.abs(ops.stop_gradient(x)), axes))
    scale = ops.convert_like(ops.div(ops.constant(unit, 1), unit), x)
    return ops.mul(x, ops.expand_dims(scale, axes)), ops.convert_like(unit, x)


SumOfSquares = Callable[[Array, Axes, bool], tuple[Array, Array]]
"""Gives the sum of the squares along axes, in a unit that keeps it in range, and that unit.

They may be wider than the terms. With the flag, a root is wanted, so the sum must not vanish.
"""


def normalized_squares(x: Array, axes: Axes, for_root: bool) -> tuple[Array, Array]:
    scaled, unit = normalized(x, axes)
    return ops.total(ops.square(scaled), axes), unit


def _squares_in_float64(x: Array, axes: Axes, for_root: bool) -> tuple[Array, Array]:
    total = ops.total(ops.square(ops.convert(x, dtypes.float64)), axes)
    return total, ops.constant(total, 1)


def _squares_in_one_pass(x: Array, axes: Axes, for_root: bool) -> tuple[Array, Array]:
    """Where `normalized` first seeks the unit, this sums in several at once, which suits a GPU."""
    reach = dtypes.finfo(x.dtype).maxexp
    total = ops.total(ops.square(x), axes)
    others = [(ops.eq(total, ops.constant(x, math.inf)), 2.0 ** (reach * 21 // 32))]
    if for_root:
        is_small = ops.lt(total, ops.constant(x, 2.0 ** -(reach // 2)))
        others.append((is_small, 2.0 ** -(reach * 45 // 64)))
    unit = ops.full_like(total, 1)
    for is_needed, size in others:
        scaled = ops.mul(x, ops.constant(x, 1 / size))
        total = ops.select(is_needed, ops.total(ops.square(scaled), axes), total)
        unit = ops.select(is_needed, ops.full_like(unit, size), unit)
    return total, unit


class LeadingPower(Primitive):
    """The power of two at or below a magnitude, clipped so that it and its inverse are normal."""

    def infer(self, size: ArrayType) -> ArrayType:
        check_kind(self, size, FLOAT)
        return size

    def batch(self, axis: Axis, size: Batched) -> Batched:
        return Batched(self.bind(size.value), size.dim)

    def expand(self, size: Array) -> Array:
        info = dtypes.finfo(size.dtype)
        bits = bitcast_convert_type_p.bind(size, new_dtype=dtypes.of_kind("i", info.bits))
        exponent = ops.bitwise_and(bits, ops.constant(bits, (2**info.nexp - 1) << info.nmant))
        power = ops.convert_like(bitcast_convert_type_p.bind(exponent, new_dtype=size.dtype), size)
        tiny = float(info.tiny)
        return ops.clamp(ops.constant(power, tiny), power, ops.constant(power, 1 / tiny))


leading_power_p = LeadingPower("leading_power")


def lie_together(axes: Axes) -> bool:
    return axes[-1] - axes[0] < len(axes)


def summing_kernel(name: str, x: ArrayType, axes: Axes, when_compiled: bool) -> KernelCall:
    """The call of a kernel that sums from one axis to another."""
    call = KernelCall(name, (axes[0], axes[-1]), flops=x.size, when_compiled=when_compiled)
    if lie_together(axes):
        return call
    order = axes + shapes.other_axes(x.ndim, axes)
    return call._replace(options=(0, len(axes) - 1), orders=[order])


def is_better_fused(x: ArrayType, axes: Axes) -> bool:
    """Whether a compiled program is better off without such a kernel."""
    is_short = math.prod(shapes.take(x.shape, axes)) <= _LONGEST_FUSED
    return is_short or x.size < _FEWEST_FOR_KERNEL or not lie_together(axes)


def quicker_squares(site: Site, x: ArrayType, axes: Axes) -> SumOfSquares | None:
    """What takes the place of `normalized_squares` and of the kernels there, if anything."""
    if site.is_gpu:
        return _squares_in_one_pass
    if site.platform != "cpu" or not site.is_compiled or x.dtype != dtypes.float32:
        return None
    terms = math.prod(shapes.take(x.shape, axes))
    is_short = is_known_below(FEW_TERMS, terms) and is_known_below(terms, _LONGEST_FUSED + 1)
    return _squares_in_float64 if is_short else None


@functools.cache  # A rule's trace is remembered by its identity.
def _norm_by(squares: SumOfSquares) -> Rule:
    def norm(x: Array, *, axes: Axes) -> Array:
        total, unit = squares(x, axes, True)
        return ops.convert_like(ops.mul(ops.sqrt(total), unit), x)

    return norm


class ReduceNorm(Reduction):
    lower: Any = None

    def native_kernel(self, x: ArrayType, *, axes: Axes) -> KernelCall | None:
        is_trivial = x.size == 0 or not axes
        return None if is_trivial else summing_kernel("norm", x, axes, not is_better_fused(x, axes))

    def eager_for(self, result: ArrayType, x: ArrayType, *, axes: Axes) -> Rule:
        return lambda x: np.abs(x).sum(axes)  # Of one element, or of none.

    def decomposition(self, site: Site, *types: Any, **params: Any) -> Rule | None:
        squares = quicker_squares(site, types[0], params["axes"])
        return squares and _norm_by(squares)

    def expand(self, x: Array, *, axes: Axes) -> Array:
        return _norm_by(normalized_squares)(x, axes=axes) if x.size else ops.total(x, axes)

    def partial(self, index: int, tangent: Array, result: Array, x: Array, *, axes: Axes) -> Array:
        return ops.div(ops.total(ops.mul(tangent, x), axes), result)


reduce_norm_p = ReduceNorm("reduce_norm", FLOAT, np.add, lambda _: 0)
