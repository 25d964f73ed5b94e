"""Matrix products and general contractions."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.base import config
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.families import (
    ANY,
    Differentiable,
    check_axes,
    check_kind,
    check_same_dtype,
    widened,
)
from jax._src.stablehlo import syntax
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Axes, Shape

DimensionNumbers = tuple[tuple[Axes, Axes], tuple[Axes, Axes]]


class Precision(enum.Enum):
    """How exactly an accelerator multiplies float32 matrices. The CPU is always exact."""

    DEFAULT = 0
    HIGH = 1
    HIGHEST = 2

    @classmethod
    def _missing_(cls, value: object) -> Precision | None:
        names = {
            "fastest": "default",
            "bfloat16": "default",
            "tensorfloat32": "high",
            "float32": "highest",
        }
        return cls.__members__.get(names.get(str(value), str(value)).upper())


def dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    dimension_numbers: Sequence[Sequence[Sequence[int]]],
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Multiplies two arrays, and sums over pairs of axes.

    The result has the batch axes, then the other axes of `lhs`, then those of `rhs`.

    Args:
      dimension_numbers: `((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch))`.
      precision: a `Precision` or its name, or a pair of them.
      preferred_element_type: the dtype of the result.
    """
    x, y = as_array(lhs), as_array(rhs)
    if x.dtype != y.dtype:
        common = promotion.join([(x.dtype, x.weak_type), (y.dtype, y.weak_type)])
        x, y = ops.convert(x, *common), ops.convert(y, *common)
    precision = precision if precision is not None else config.current().default_matmul_precision
    if precision is not None:
        pair = precision if isinstance(precision, tuple | list) else (precision, precision)
        precision = tuple(map(Precision, pair))
    dtype = (
        None
        if preferred_element_type is None
        else dtypes.canonicalize_dtype(preferred_element_type)
    )
    numbers = tuple(tuple(map(shapes.integers, pair)) for pair in dimension_numbers)
    return dot_general_p.bind(
        x, y, dimension_numbers=numbers, precision=precision, preferred_element_type=dtype
    )


def dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """The product of two vectors or matrices."""
    x, y = as_array(lhs), as_array(rhs)
    if not (1 <= x.ndim <= 2 and 1 <= y.ndim <= 2):
        raise TypeError(f"dot takes vectors and matrices, got shapes {x.shape} and {y.shape}.")
    return dot_general(x, y, (((x.ndim - 1,), (0,)), ((), ())), precision, preferred_element_type)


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


class DotGeneral(Differentiable):
    def infer(
        self,
        x: ArrayType,
        y: ArrayType,
        *,
        dimension_numbers: DimensionNumbers,
        precision: Any,
        preferred_element_type: DType | None,
    ) -> ArrayType:
        check_kind(self, x, ANY)
        check_same_dtype(self, [x, y])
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
        dtype = x.dtype if preferred_element_type is None else preferred_element_type
        if ANY.index(dtypes.kind(dtype).replace("u", "i")) < ANY.index(
            dtypes.kind(x.dtype).replace("u", "i")
        ):
            raise TypeError(f"dot_general cannot give {dtype} for operands of {x.dtype}.")
        weak_type = x.weak_type and y.weak_type and preferred_element_type is None
        return x.update(_result_shape(x.shape, y.shape, left, right), dtype, weak_type)

    def eager(
        self,
        x: np.ndarray,
        y: np.ndarray,
        *,
        dimension_numbers: DimensionNumbers,
        precision: Any,
        preferred_element_type: DType | None,
    ) -> np.ndarray:
        dtype = x.dtype if preferred_element_type is None else preferred_element_type
        working = _working_dtype(x.dtype, dtype)

        def as_matrices(array: np.ndarray, *groups: Axes) -> np.ndarray:
            extents = [math.prod(shapes.take(array.shape, group)) for group in groups]
            return (
                widened(array.astype(working, copy=False))
                .transpose(sum(groups, ()))
                .reshape(extents)
            )

        left, right = roles(dimension_numbers, x.ndim, y.ndim)
        product = as_matrices(x, *left) @ as_matrices(y, right.batch, right.contracting, right.free)
        return product.reshape(_result_shape(x.shape, y.shape, left, right)).astype(
            dtype, copy=False
        )

    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, y: Array, **params: Any
    ) -> Array:
        return self.bind(*((x, tangent) if index else (tangent, y)), **params)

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
        if isinstance(x, Linear) and isinstance(y, Linear):
            raise ValueError(
                "Cannot transpose a function that is not linear: it multiplies its inputs."
            )
        left, right = roles(dimension_numbers, x.aval.ndim, y.aval.ndim)
        batch = tuple(range(len(left.batch)))
        left_free = tuple(range(len(batch), len(batch) + len(left.free)))
        right_free = tuple(range(len(batch) + len(left.free), cotangent.ndim))
        linear, own, known, other, summed = (
            (x, left, y, right, right_free)
            if isinstance(x, Linear)
            else (y, right, x, left, left_free)
        )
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
        if dtypes.kind(linear.aval.dtype) != "c":
            result = ops.real_part(result)
        result = ops.convert(result, linear.aval.dtype, result.weak_type)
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

    def lower(
        self,
        out: Builder,
        x: Value,
        y: Value,
        *,
        dimension_numbers: DimensionNumbers,
        precision: Any,
        preferred_element_type: DType | None,
    ) -> Value:
        left, right = roles(dimension_numbers, len(x.shape), len(y.shape))
        dtype = out.result_type.dtype
        working = _working_dtype(x.dtype, dtype)
        attributes: dict[str, Any] = {
            "dot_dimension_numbers": syntax.record(
                "dot",
                lhs_batching_dimensions=left.batch,
                rhs_batching_dimensions=right.batch,
                lhs_contracting_dimensions=left.contracting,
                rhs_contracting_dimensions=right.contracting,
            )
        }
        if precision is not None:
            cases = [syntax.enum("precision", case.name) for case in precision]
            attributes["precision_config"] = syntax.attribute_list(cases)
        result = out.op(
            "stablehlo.dot_general",
            out.convert(x, working),
            out.convert(y, working),
            type=out.result_type.update(dtype=working),
            **attributes,
        )
        return out.convert(result, dtype)


def _working_dtype(operands: DType, result: DType) -> DType:
    """What a product is computed in: the wider of the two, and at least float32 for floats."""
    narrows = dtypes.kind(operands) == dtypes.kind(result) and dtypes.bits(result) < dtypes.bits(
        operands
    )
    return dtypes.accumulator(operands if narrows else result)


dot_general_p = DotGeneral("dot_general")
