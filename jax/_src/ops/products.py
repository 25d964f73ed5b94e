"""Matrix products and general contractions."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.base.errors import TypePromotionError
from jax._src.base.platforms import GPUS
from jax._src.core.primitive import LARGE, Axis, Batched, Linear, Offers, Rule, Site, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops import long_products, precision as precisions
from jax._src.ops.arithmetic import known_factor
from jax._src.ops.families import (
    ANY,
    Differentiable,
    check_axes,
    check_kind,
    check_same_dtype,
    widened,
)
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.ops.precision import Precision, PrecisionLike
from jax._src.ops.reduction import check_reduction_order
from jax._src.options import config
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Axes, Shape

_MOST_WORK_WITHOUT_BLAS, _LARGEST_SMALL_FACTOR = 1 << 22, 16
# The kernel computes whole tiles, so a thinner result is worth a call only if it is small.
_TILE_ROWS, _TILE_COLUMNS = 6, 16
_MOST_THIN_TERMS, _MOST_THIN_WORK = 256, 1 << 18

DimensionNumbers = tuple[tuple[Axes, Axes], tuple[Axes, Axes]]
DotDimensionNumbers = tuple[
    tuple[Sequence[int], Sequence[int]], tuple[Sequence[int], Sequence[int]]
]


def dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    dimension_numbers: Sequence[Sequence[Sequence[int]]],
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
    reduction_order: Any = None,
) -> Array:
    """Multiplies two arrays, and sums over pairs of their axes.

    `jnp.matmul`, `jnp.tensordot` and `jnp.einsum` are built on this, and are easier to read.

    Args:
      lhs: the left array.
      rhs: the right array.
      dimension_numbers: `((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch))`, four static
        sequences of axes. Contracting axes are paired and summed over. Batch axes are paired and
        kept.
      precision: a `Precision` or its name, a pair of them, or a `DotAlgorithm`.
      preferred_element_type: the dtype of the result, by default that of the operands.
      out_sharding: how the result is sharded along explicit mesh axes.
      reduction_order: must be None.

    Returns:
      An array with the batch axes, then the other axes of `lhs`, then those of `rhs`.

    Examples:
      >>> a, b = jnp.array([[1, 2], [3, 4]]), jnp.array([[10, 0], [1, 1]])
      >>> jax.lax.dot_general(a, b, (((1,), (0,)), ((), ())))  # a @ b
      Array([[12,  2],
             [34,  4]], dtype=int32)
      >>> jax.lax.dot_general(a, b, (((1,), (1,)), ((0,), (0,))))  # Row times row.
      Array([10,  7], dtype=int32)
    """
    check_reduction_order(reduction_order)
    x, y = as_array(lhs), as_array(rhs)
    if x.dtype != y.dtype:
        x, y, preferred_element_type = _in_one_dtype(x, y, preferred_element_type)
    numbers = tuple(tuple(map(_as_axes, pair)) for pair in dimension_numbers)
    result = dot_general_p.apply(x, y, precision, preferred_element_type, dimension_numbers=numbers)
    return ops.placed_sum(result, out_sharding, x, y)


def _as_axes(axes: Any) -> Axes:
    return (axes,) if type(axes) is int else shapes.integers(axes)


def _in_one_dtype(x: Array, y: Array, preferred: Any) -> tuple[Array, Array, Any]:
    with config.numpy_dtype_promotion("standard"):
        try:
            common = promotion.join([(z.dtype, z.weak_type) for z in (x, y)])
        except TypePromotionError:  # As between two formats of fp8.
            common = promotion.join([(dtypes.working(z.dtype), False) for z in (x, y)])
            if preferred is None:
                preferred = max(x.dtype, y.dtype, key=lambda d: (_generality(d), dtypes.bits(d)))
    return ops.convert(x, *common), ops.convert(y, *common), preferred


def dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    *,
    dimension_numbers: DotDimensionNumbers | None = None,
    out_sharding: Any = None,
    reduction_order: Any = None,
) -> Array:
    """The product of two vectors or matrices, or with `dimension_numbers`, `dot_general`."""
    x, y = as_array(lhs), as_array(rhs)
    if dimension_numbers is None:
        if not (1 <= x.ndim <= 2 and 1 <= y.ndim <= 2):
            raise ValueError(
                f"dot needs dimension_numbers for anything but vectors and matrices, got shapes "
                f"{x.shape} and {y.shape}."
            )
        dimension_numbers = ((x.ndim - 1,), (0,)), ((), ())
    return dot_general(
        x,
        y,
        dimension_numbers,
        precision,
        preferred_element_type,
        out_sharding=out_sharding,
        reduction_order=reduction_order,
    )


def batch_matmul(lhs: ArrayLike, rhs: ArrayLike, precision: PrecisionLike = None) -> Array:
    """The products of two stacks of matrices."""
    x, y = as_array(lhs), as_array(rhs)
    return dot_general(x, y, stacked_matrices("batch_matmul", x, y), precision)


def stacked_matrices(name: str, x: Array, y: Array) -> DimensionNumbers:
    if not 2 <= x.ndim == y.ndim:
        raise ValueError(
            f"{name} needs operands of one rank, at least 2, got {x.shape} and {y.shape}."
        )
    batch = tuple(range(x.ndim - 2))
    return ((x.ndim - 1,), (x.ndim - 2,)), (batch, batch)


class Roles(NamedTuple):
    """The axes of one operand of a contraction."""

    batch: Axes
    free: Axes
    contracting: Axes


def roles(numbers: DimensionNumbers, lhs_rank: int, rhs_rank: int) -> tuple[Roles, Roles]:
    (lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch) = numbers
    return (
        Roles(lhs_batch, shapes.other_axes(lhs_rank, lhs_batch, lhs_contracting), lhs_contracting),
        Roles(rhs_batch, shapes.other_axes(rhs_rank, rhs_batch, rhs_contracting), rhs_contracting),
    )


def _result_shape(x: Shape, y: Shape, left: Roles, right: Roles) -> Shape:
    return shapes.take(x, left.batch + left.free) + shapes.take(y, right.free)


def _tiled_product(x: ArrayType, y: ArrayType, left: Roles, right: Roles) -> KernelCall | None:
    """If rows, columns and terms each lie along one axis at most."""
    if x.dtype not in (dtypes.float32, dtypes.float64) or any(
        map(is_symbolic_dim, x.shape + y.shape)
    ):
        return None
    if max(map(len, (left.free, right.free, left.contracting))) > 1 or not (x.size and y.size):
        return None
    batch = shapes.take(x.shape, left.batch)
    m, n, k = (
        math.prod(shapes.take(z.shape, axes))
        for z, axes in [(x, left.free), (y, right.free), (x, left.contracting)]
    )
    work = math.prod(batch) * max(m, _TILE_ROWS) * max(n, _TILE_COLUMNS) * k
    is_thin = m < _TILE_ROWS or n < _TILE_COLUMNS
    if is_thin and (k > _MOST_THIN_TERMS or work > _MOST_THIN_WORK):
        return None
    if long_products.block_length(m, n, k, x.dtype):
        return None
    steps = [
        math.prod(z.shape[axis + 1 :])
        for z, own in [(x, left), (y, right)]
        for axis in (*own.batch, *(own.free or [0]), *(own.contracting or [0]))
    ]
    flops = 2 * math.prod(batch) * m * n * k
    return KernelCall("matmul", (*batch, m, n, k, *steps), flops=flops, when_compiled=False)


def block_length(
    x: ArrayType,
    y: ArrayType,
    on_cpu: bool = True,
    *,
    dimension_numbers: DimensionNumbers,
    preferred_element_type: DType | None,
    **_: Any,
) -> int | None:
    """How many terms each block has, if the product is so long that it is cut into blocks."""
    left, right = roles(dimension_numbers, x.ndim, y.ndim)
    groups = (x, left.free), (y, right.free), (x, left.contracting)
    m, n, terms = (math.prod(shapes.take(z.shape, axes)) for z, axes in groups)
    dtype = x.dtype if preferred_element_type is None else preferred_element_type
    return long_products.block_length(m, n, terms, working_dtype(x.dtype, dtype), on_cpu)


def _generality(dtype: DType) -> int:
    return "bifc".index(dtypes.kind(dtype).replace("u", "i"))


class Bilinear(Differentiable):
    """A sum of products of two operands, with a `precision` and a `preferred_element_type`."""

    def apply(self, x: Array, y: Array, precision: Any, dtype: Any, **params: Any) -> Array:
        precision = precisions.as_precision(precision)
        dtype = None if dtype is None else dtypes.kept(dtypes.named(dtype))
        if not isinstance(precision, precisions.Algorithm):
            return self.bind(x, y, **params, precision=precision, preferred_element_type=dtype)
        if dtypes.kind(x.dtype) == "c":
            raise TypeError(f"The algorithm {precision} cannot multiply complex numbers.")
        return self.apply_algorithm(
            x, y, precision=precision, preferred_element_type=dtype, **params
        )

    def apply_algorithm(
        self,
        x: Array,
        y: Array,
        *,
        precision: precisions.Algorithm,
        preferred_element_type: DType | None,
        on_gpu: bool = False,
        **params: Any,
    ) -> Array:
        """Rounds the operands, and multiplies them in the dtype of the algorithm's sum."""
        *operands, total = precisions.rounded_operands(precision, x, y)
        pair = (precisions.precision_on_gpu(precision) if on_gpu else Precision.HIGHEST,) * 2
        result = self.bind(*operands, **params, precision=pair, preferred_element_type=total)
        return ops.convert(result, preferred_element_type or x.dtype)

    def result_type(
        self, x: ArrayType, y: ArrayType, shape: Shape, preferred: DType | None
    ) -> ArrayType:
        check_kind(self, x, ANY)
        check_same_dtype(self, [x, y])
        dtype = x.dtype if preferred is None else preferred
        if _generality(dtype) < _generality(x.dtype):
            raise TypeError(f"{self} cannot give {dtype} for operands of {x.dtype}.")
        return x.update(shape, dtype, x.weak_type and y.weak_type and preferred is None)

    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, y: Array, **params: Any
    ) -> Array:
        return self.bind(*((x, tangent) if index else (tangent, y)), **params)

    def linear_and_known(self, x: Any, y: Any) -> tuple[Linear, Array]:
        return (x, known_factor(y)) if isinstance(x, Linear) else (y, x)

    def as_cotangent(self, product: Array, linear: Linear) -> Array:
        if dtypes.kind(linear.aval.dtype) != "c":
            product = ops.real_part(product)
        return ops.convert(product, linear.aval.dtype, product.weak_type)


class DotGeneral(Bilinear):
    defaults = usual(out_sharding=None)
    with_options = staticmethod(dot_general)

    def infer(
        self,
        x: ArrayType,
        y: ArrayType,
        *,
        dimension_numbers: DimensionNumbers,
        precision: Any,
        preferred_element_type: DType | None,
    ) -> ArrayType:
        left, right = roles(dimension_numbers, x.ndim, y.ndim)
        check_axes(self, left.batch + left.contracting, x.ndim)
        check_axes(self, right.batch + right.contracting, y.ndim)
        for role, (lhs_axes, rhs_axes) in zip(
            ("contracting", "batch"), dimension_numbers, strict=True
        ):
            extents = shapes.take(x.shape, lhs_axes), shapes.take(y.shape, rhs_axes)
            if extents[0] != extents[1]:
                raise TypeError(
                    f"dot_general requires {role} dimensions to have the same shape, got "
                    f"{extents[0]} and {extents[1]}, from {x.str_short()} and {y.str_short()}."
                )
        shape = _result_shape(x.shape, y.shape, left, right)
        return self.result_type(x, y, shape, preferred_element_type)

    def apply_algorithm(self, x: Array, y: Array, **params: Any) -> Array:
        """The algorithm stays a parameter, so that the derivatives use it too."""
        dtype = params["preferred_element_type"] or x.dtype
        if dtypes.kind(x.dtype) == dtypes.kind(dtype) == "f":
            return self.bind(x, y, **params)
        return super().apply_algorithm(x, y, **params)

    def decomposition(self, site: Site, x: ArrayType, y: ArrayType, **params: Any) -> Rule | None:
        if not isinstance(algorithm := params["precision"], precisions.Algorithm):
            return None
        is_single = {x.dtype, params["preferred_element_type"] or x.dtype} == {dtypes.float32}
        if site.platform == "cuda" and is_single and precisions.is_in_passes(algorithm):
            return None
        return self._rounded_on_gpu if site.platform in GPUS else self._rounded

    def _rounded(self, x: Array, y: Array, on_gpu: bool = False, **params: Any) -> Array:
        result = super().apply_algorithm(x, y, on_gpu=on_gpu, **params)
        return ops.convert(result, result.dtype, self.infer(x.aval, y.aval, **params).weak_type)

    _rounded_on_gpu = functools.partialmethod(_rounded, on_gpu=True)

    def native_kernel(self, x: ArrayType, y: ArrayType, **params: Any) -> KernelCall | None:
        """For products of matrices, and for long ones in which an operand has one vector for each
        of a leading batch, or both have the same vectors. Those sums do not drift. Either kernel
        reads its operands where they lie, and a compiler would rather fuse it.
        """
        left, right = roles(params["dimension_numbers"], x.ndim, y.ndim)
        if (params["preferred_element_type"] or x.dtype) != x.dtype:
            return None
        if tiled := _tiled_product(x, y, left, right):
            return tiled
        if x.dtype != dtypes.float32:
            return None
        if len(left.contracting) != 1 or x.shape[left.contracting[0]] <= LONGEST_CHAIN:
            return None
        call = KernelCall(
            "long_dot", left.contracting, flops=2 * max(x.size, y.size), when_compiled=False
        )
        if left == right and not left.free and list(left.batch) == sorted(left.batch):
            return call if x.size else None
        if x.size and y.size and left.batch == right.batch == tuple(range(len(left.batch))):
            if math.prod(shapes.take(y.shape, right.free)) == 1:
                return call
            if math.prod(shapes.take(x.shape, left.free)) == 1:
                return call._replace(options=right.contracting, operands=(1, 0))
        return None

    def eager_for(self, result: ArrayType, x: ArrayType, y: ArrayType, **params: Any) -> Rule:
        def as_matrices(aval: ArrayType, *groups: Axes) -> tuple[Axes, list[int]]:
            return sum(groups, ()), [math.prod(shapes.take(aval.shape, group)) for group in groups]

        left, right = roles(params["dimension_numbers"], x.ndim, y.ndim)
        x_order, x_shape = as_matrices(x, *left)
        y_order, y_shape = as_matrices(y, right.batch, right.contracting, right.free)
        is_long, shape = block_length(x, y, **params), result.shape
        multiply = long_products.multiply_matrices if is_long else operator.matmul
        working = working_dtype(x.dtype, result.dtype)

        def product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            a, b = x.transpose(x_order).reshape(x_shape), y.transpose(y_order).reshape(y_shape)
            return multiply(a, b).reshape(shape)

        def in_working_dtype(*operands: np.ndarray) -> np.ndarray:
            wide = [widened(z).astype(working, copy=False) for z in operands]
            return product(*wide).astype(result.dtype, copy=False)

        return product if x.dtype == working == result.dtype else in_working_dtype

    def is_worth_compiling(self, result: ArrayType, *types: ArrayType) -> bool:
        work = math.isqrt(math.prod(x.size for x in (result, *types)))
        if not dtypes.is_inexact(result.dtype):
            return work >= _MOST_WORK_WITHOUT_BLAS
        # As for points that are rotated. BLAS would copy them into panels for so few operations.
        return result.size >= LARGE and min(x.size for x in types) <= _LARGEST_SMALL_FACTOR

    def transpose(
        self,
        cotangent: Array,
        x: Any,
        y: Any,
        *,
        dimension_numbers: DimensionNumbers,
        precision: Any,
        preferred_element_type: DType | None,
    ) -> list[Tangent]:
        linear, known = self.linear_and_known(x, y)
        left, right = roles(dimension_numbers, x.aval.ndim, y.aval.ndim)
        batch = tuple(range(len(left.batch)))
        left_free = tuple(range(len(batch), len(batch) + len(left.free)))
        right_free = tuple(range(len(batch) + len(left.free), cotangent.ndim))
        own, other, summed = (left, right, right_free) if linear is x else (right, left, left_free)
        known = ops.convert(known, cotangent.dtype, known.weak_type)
        # The known operand's contracting axes appear in its own order.
        contracted = tuple(
            a for _, a in sorted(zip(other.contracting, own.contracting, strict=True))
        )
        # The operand that goes first is the one whose axes do, which often saves a transposition.
        if contracted and own.free and contracted[0] < own.free[0]:
            numbers = ((other.free, summed), (other.batch, batch))
            result, axes = dot_general(known, cotangent, numbers, precision), contracted + own.free
        else:
            numbers = ((summed, other.free), (batch, other.batch))
            result, axes = dot_general(cotangent, known, numbers, precision), own.free + contracted
        result = ops.transpose(result, shapes.inverse_permutation(own.batch + axes))
        result = self.as_cotangent(result, linear)
        return [result, None] if linear is x else [None, result]

    def batch(
        self,
        axis: Axis,
        x: Batched,
        y: Batched,
        *,
        dimension_numbers: DimensionNumbers,
        **params: Any,
    ) -> Batched:
        contracting, batch = (
            (x.physical_axes(a), y.physical_axes(b)) for a, b in dimension_numbers
        )
        left, right = roles((contracting, batch), x.value.ndim, y.value.ndim)
        if x.dim is not None and y.dim is not None:
            batch, dim = ((x.dim, *batch[0]), (y.dim, *batch[1])), 0
        elif x.dim is not None:
            dim = len(left.batch) + left.free.index(x.dim)
        else:
            dim = len(left.batch) + len(left.free) + right.free.index(y.dim)
        return Batched(
            self.bind(x.value, y.value, dimension_numbers=(contracting, batch), **params), dim
        )

    def sharding_offers(
        self, result: ArrayType, x: ArrayType, y: ArrayType, /, **params: Any
    ) -> Offers:
        (x_summed, y_summed), (x_batch, y_batch) = params["dimension_numbers"]
        x_free = shapes.without(x.spec_axes, (*x_summed, *x_batch))
        y_free = shapes.without(y.spec_axes, (*y_summed, *y_batch))
        yield from enumerate([*(x.spec_axes[axis] for axis in x_batch), *x_free, *y_free])
        yield from enumerate(y.spec_axes[axis] for axis in y_batch)

    def lower(self, out: Builder, result: ArrayType, x: Node, y: Node, **params: Any) -> Node:
        working = working_dtype(x.dtype, result.dtype)
        factors = x.dtype if working == dtypes.float32 and has_units_for(out, x.dtype) else working
        operands = [casting.cast(out, z, factors) for z in (x, y)]
        if factors == result.dtype and not block_length(x.type, y.type, False, **params):
            working = factors  # A GPU's kernel sums in float32 all the same, and rounds at its end.
        del params["preferred_element_type"]
        product = out.op("dot_general", *operands, type=result.update(dtype=working), **params)
        return casting.cast(out, product, result.dtype)


def working_dtype(operands: DType, result: DType) -> DType:
    """What a product is computed in: the wider of the two, and at least float32 for floats."""
    is_same_kind = dtypes.kind(operands) == dtypes.kind(result)
    narrows = is_same_kind and dtypes.bits(result) < dtypes.bits(operands)
    return dtypes.working(operands if narrows else result)


def has_units_for(out: Builder, dtype: DType) -> bool:
    """Whether the platform multiplies this narrow dtype as it is, and sums in float32."""
    return out.platform in GPUS and dtype in (dtypes.float16, dtypes.bfloat16)


dot_general_p = DotGeneral("dot_general")
