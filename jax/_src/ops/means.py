"""Means, which are right wherever their result is in range, also if the sum behind it is not."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Rule, Site, Tangent
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.families import Differentiable, check_axes, check_same_dtype
from jax._src.ops.norms import (
    FEW_TERMS,
    SumOfSquares,
    is_better_fused,
    lie_together,
    normalized_squares,
    quicker_squares,
    summing_kernel,
)
from jax._src.ops.reduction import Reduction
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Axes

# No array has so many elements that their sum overflows once they are divided by this.
_HEADROOM = 2.0**40

SMALL = 1 << 14
"""An array of fewer elements stays in the cache, so fusing it with its operands gains little."""


class Mean(Differentiable):
    """A sum along `axes`, of float32 or float64 numbers, over a divisor.

    The divisor is a scalar, or has the shape of the result. A kernel has the primitive's name.
    """

    linear: Any = "in_first"
    sharding_offers = Reduction.sharding_offers

    def apply(self, x: Array, divisor: Array, axes: Sequence[int]) -> Array:
        if not axes:
            x, axes = ops.expand_dims(x, [x.ndim]), [x.ndim]
        return self.bind(x, divisor, axes=tuple(sorted(axes)))

    def infer(self, x: ArrayType, divisor: ArrayType, *, axes: Axes) -> ArrayType:
        check_axes(self, axes, x.ndim, ValueError)
        check_same_dtype(self, [x, divisor])
        shape = shapes.without(x.shape, axes)
        if x.dtype not in (dtypes.float32, dtypes.float64) or divisor.shape not in ((), shape):
            raise TypeError(
                f"{self} needs float32 or float64, and a divisor of shape () or {shape}, got "
                f"{x.str_short()} and {divisor.str_short()}."
            )
        return x.update(shape)

    def native_kernel(self, x: ArrayType, divisor: ArrayType, *, axes: Axes) -> KernelCall | None:
        """For a small array, one call is quicker to compile than the sums that `expand` makes."""
        is_small = x.size < SMALL and math.prod(shapes.take(x.shape, axes)) > FEW_TERMS
        is_called = (is_small and lie_together(axes)) or not is_better_fused(x, axes)
        return summing_kernel(self.name, x, axes, is_called) if x.size else None

    def eager(self, x: np.ndarray, divisor: np.ndarray, *, axes: Axes) -> np.ndarray:
        return np.asarray(x.sum(axes) / divisor)  # Only an empty array comes here.

    def expand(self, x: Array, divisor: Array, *, axes: Axes) -> Array:
        """Small terms would vanish if they were scaled, so both sums are formed."""
        plain = ops.div(ops.total(x, axes), divisor)
        small = ops.div(ops.total(ops.mul(x, ops.constant(x, 1 / _HEADROOM)), axes), divisor)
        overflowed = ops.ne(ops.sub(plain, plain), ops.constant(x, 0))
        return ops.select(overflowed, ops.mul(small, ops.constant(x, _HEADROOM)), plain)

    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, divisor: Array, *, axes: Axes
    ) -> Array:
        if index:
            return ops.mul(tangent, ops.neg(ops.div(result, divisor)))
        return self.bind(tangent, divisor, axes=axes)

    def transpose(self, cotangent: Array, x: Any, divisor: Any, *, axes: Axes) -> list[Tangent]:
        if self is not reduce_mean_p or isinstance(divisor, Linear):
            raise self._missing("Transpose rule (for reverse-mode differentiation)")
        kept = shapes.other_axes(x.aval.ndim, axes)
        return [ops.broadcast_in_dim(ops.div(cotangent, divisor), x.aval.shape, kept), None]

    def batch(self, axis: Axis, x: Batched, divisor: Batched, *, axes: Axes) -> Batched:
        if divisor.dim is None and not divisor.shape:
            result = self.bind(x.value, divisor.value, axes=x.physical_axes(axes))
            return Batched(result, x.dim_without(axes))
        divisors = ops.batched_at(divisor, 0, axis)
        shape = (axis.size, *shapes.without(x.shape, axes))
        divisors = ops.broadcast_in_dim(divisors, shape, range(divisors.ndim))
        shifted = tuple(a + 1 for a in axes)
        return Batched(self.bind(ops.batched_at(x, 0, axis), divisors, axes=shifted), 0)


@functools.cache  # A rule's trace is remembered by its identity.
def _mean_square_by(squares: SumOfSquares, is_root: bool) -> Rule:
    def mean_square(x: Array, divisor: Array, *, axes: Axes) -> Array:
        total, unit = squares(x, axes, is_root)
        mean = ops.div(total, ops.convert_like(divisor, total))
        return ops.convert_like(
            ops.mul(ops.sqrt(mean) if is_root else ops.mul(mean, unit), unit), x
        )

    return mean_square


class MeanSquare(Mean):
    """The mean of the squares, or with `is_root` its square root."""

    linear = None

    def __init__(self, name: str, is_root: bool) -> None:
        super().__init__(name)
        self.is_root = is_root

    def decomposition(self, site: Site, *types: Any, **params: Any) -> Rule | None:
        squares = quicker_squares(site, types[0], params["axes"])
        return squares and _mean_square_by(squares, self.is_root)

    def expand(self, x: Array, divisor: Array, *, axes: Axes) -> Array:
        return _mean_square_by(normalized_squares, self.is_root)(x, divisor, axes=axes)

    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, divisor: Array, *, axes: Axes
    ) -> Array:
        if index:
            divisor = ops.add(divisor, divisor) if self.is_root else divisor
            return super().partial(index, tangent, result, x, divisor, axes=axes)
        mean = reduce_mean_p.bind(ops.mul(tangent, x), divisor, axes=axes)
        return ops.div(mean, result) if self.is_root else ops.mul(mean, ops.constant(x, 2))


reduce_mean_p = Mean("reduce_mean")
reduce_mean_square_p = MeanSquare("reduce_mean_square", is_root=False)
reduce_root_mean_square_p = MeanSquare("reduce_root_mean_square", is_root=True)
MEANS = (reduce_mean_p, reduce_mean_square_p, reduce_root_mean_square_p)


def reduce_mean(x: Array, divisor: Array, axes: Sequence[int]) -> Array:
    """`sum(x, axes) / divisor`, for a real divisor, and numbers of single or double precision."""
    if dtypes.kind(x.dtype) != "c":
        return reduce_mean_p.apply(x, divisor, axes)
    return ops.make_complex(*[reduce_mean(part(x), divisor, axes) for part in (ops.real, ops.imag)])


def reduce_mean_square(x: Array, divisor: Array, axes: Sequence[int], root: bool) -> Array:
    """`reduce_mean(abs(x) ** 2, divisor, axes)`, or its `root`."""
    if dtypes.kind(x.dtype) == "c":
        x, axes = ops.stack([ops.real(x), ops.imag(x)], x.ndim), [*axes, x.ndim]
    return (reduce_root_mean_square_p if root else reduce_mean_square_p).apply(x, divisor, axes)
