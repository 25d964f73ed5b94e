"""Small operations on stacks of matrices, in which the rules of linear algebra are written."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import operands
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import min_dim
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim


def inexact(function: str, *values: ArrayLike) -> list[Array]:
    """The arguments in one floating or complex dtype, which is not weak."""
    given: list[Any] = list(values)
    if all(
        isinstance(x, Array) and x.dtype is given[0].dtype and not x.aval.weak_type for x in given
    ) and dtypes.is_inexact(given[0].dtype):
        return given
    promoted = operands.promote(function, *values, adjust=dtypes.to_inexact)
    return [ops.convert(x, x.dtype) for x in promoted]


def check_square(function: str, a: Any) -> None:
    if len(a.shape) < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"{function} needs a matrix of shape [..., n, n], got shape {a.shape}.")


def check_matrix(function: str, a: Array, error: type[Exception] = ValueError) -> None:
    if a.ndim < 2:
        raise error(f"{function} needs a matrix of shape [..., m, n], got shape {a.shape}.")


def square(function: str, value: ArrayLike) -> Array:
    """An argument that must be a stack of square matrices."""
    (a,) = inexact(function, value)
    check_square(function, a)
    return a


def check_choice(function: str, name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{function}: `{name}` must be one of {choices}, got {value!r}.")


def broadcast_batches(function: str, *given: Array) -> list[Array]:
    """Stacks of matrices, with their batch axes broadcast together."""
    batch = shapes.try_broadcast([x.shape[:-2] for x in given])
    if batch is None:
        described = " and ".join(str(x.shape) for x in given)
        raise ValueError(f"{function} cannot broadcast the batch axes of shapes {described}.")
    return [ops.broadcast_to(x, batch + x.shape[-2:]) for x in given]


def is_complex(x: Any) -> bool:
    return dtypes.kind(x.dtype) == "c"


def complex_dtype(dtype: DType) -> DType:
    return dtypes.complex128 if dtypes.to_real(dtype) == dtypes.float64 else dtypes.complex64


def to_complex(x: Array) -> Array:
    return ops.convert(x, complex_dtype(x.dtype))


def like(x: Array, other: Array) -> Array:
    """`x` in the dtype of `other`. If that is real, the real part is taken."""
    return ops.convert(x if is_complex(other) else ops.real_part(x), other.dtype)


def epsilon(x: Array) -> float:
    return float(dtypes.finfo(x.dtype).eps)


def conjugate(x: Array) -> Array:
    return ops.conj(x) if is_complex(x) else x


def transposed(a: Array) -> Array:
    return ops.move_axis(a, a.ndim - 1, a.ndim - 2)


def adjoint(a: Array) -> Array:
    return conjugate(transposed(a))


def hermitian_part(a: Array) -> Array:
    # Halving first cannot overflow.
    return a * 0.5 + adjoint(a) * 0.5


def product(a: Array, *others: Array) -> Array:
    """The matrix product, from the left and in full precision. Batch axes must be equal."""
    batch = tuple(range(a.ndim - 2))
    numbers = (((a.ndim - 1,), (a.ndim - 2,)), (batch, batch))
    for other in others:
        a = ops.dot_general(a, other, numbers, ops.Precision.HIGHEST)
    return a


def as_row(x: Array) -> Array:
    return ops.expand_dims(x, [x.ndim - 1])


def as_column(x: Array) -> Array:
    return ops.expand_dims(x, [x.ndim])


def per_matrix(x: Array) -> Array:
    """One scalar for each matrix, with the axes to broadcast against it."""
    return ops.expand_dims(x, [x.ndim, x.ndim + 1])


def scale_columns(a: Array, factors: Array) -> Array:
    return a * as_row(like(factors, a))


def positions(x: Array, axis: int) -> Array:
    """The index of each element along an axis, with all other axes of extent 1."""
    axis %= x.ndim
    shape = shapes.replaced((1,) * x.ndim, axis, x.shape[axis])
    return ops.broadcasted_iota(dtypes.int32, shape, axis)


def choose(condition: Array, x: Any, y: Any) -> Array:
    """`where`, for a condition of full rank and cases of one dtype, or one Python scalar."""
    x = x if isinstance(x, Array) else ops.constant(y, x)
    y = y if isinstance(y, Array) else ops.constant(x, y)
    shape = shapes.broadcast_shapes(condition.shape, x.shape, y.shape)
    return ops.select(*[ops.broadcast_to(value, shape) for value in (condition, x, y)])


def reciprocal_or_zero(x: Array) -> Array:
    return choose(x == 0, 0, 1 / choose(x == 0, 1, x))


def on_diagonal(a: Array, offset: int = 0) -> Array:
    return positions(a, -2) + offset == positions(a, -1)


def lower_part(a: Array, offset: int = 0) -> Array:
    return choose(positions(a, -2) + offset >= positions(a, -1), a, 0)


def upper_part(a: Array, offset: int = 0) -> Array:
    return choose(positions(a, -2) + offset <= positions(a, -1), a, 0)


def identity_like(a: Array) -> Array:
    return ops.broadcast_to(ops.convert(on_diagonal(a), a.dtype), a.shape)


def unit_lower_part(a: Array) -> Array:
    return choose(on_diagonal(a), 1, lower_part(a, -1))


def diagonal(a: Array, offset: int = 0) -> Array:
    return a.diagonal(offset, -2, -1)


def hermitian_from(a: Array, lower: bool) -> Array:
    """The Hermitian matrix that one triangle of `a` stands for."""
    strict = lower_part(a, -1) if lower else upper_part(a, 1)
    return choose(on_diagonal(a), like(ops.real_part(a), a), strict + adjoint(strict))


def resized(a: Array, rows: Dim, columns: Dim) -> Array:
    """`a` cut, or extended with zeros, at the bottom and the right."""
    if a.shape[-2:] == (rows, columns):
        return a
    padding = [(0, rows - a.shape[-2], 0), (0, columns - a.shape[-1], 0)]
    return ops.pad(a, ops.constant(a, 0), [(0, 0, 0)] * (a.ndim - 2) + padding)


def take(a: Array, indices: Array, axis: int) -> Array:
    """The rows (axis -2) or columns (axis -1) that `indices` names for each matrix."""
    batch, axis = tuple(range(a.ndim - 2)), axis % a.ndim
    whole = shapes.other_axes(a.ndim, batch, [axis])
    sizes = [extent if i in whole else min_dim(extent, 1) for i, extent in enumerate(a.shape)]
    numbers = ops.GatherDimensionNumbers(whole, (axis,), (axis,), batch, batch)
    return ops.gather(a, as_column(indices), numbers, sizes, mode="clip") if a.size else a


def from_blocks(*rows: list[Array]) -> Array:
    ndim = rows[0][0].ndim
    return ops.concatenate([ops.concatenate(row, ndim - 1) for row in rows], ndim - 2)


def pivot_size(x: Array) -> Array:
    """The measure by which LAPACK chooses pivots."""
    return abs(x.real) + abs(x.imag) if is_complex(x) else abs(x)


def squared_size(x: Array) -> Array:
    """`abs(x) ** 2`, which is smooth at zero."""
    return ops.square(x.real) + ops.square(x.imag) if is_complex(x) else ops.square(x)


def exchange(order: Array, k: Array, other: Array) -> Array:
    """Indices in the shape of `order` that exchange position `k` with each batch's `other`."""
    index, other = positions(order, -1), as_column(other)
    return choose(index == k, other, choose(index == other, k, index))


def sorted_with_order(x: Array) -> tuple[Array, Array]:
    """`x` sorted along its last axis, and the place that each element came from."""
    return ops.sort_key_val(x, ops.broadcast_to(positions(x, -1), x.shape))


def inverse_permutation(permutation: Array) -> Array:
    return sorted_with_order(permutation)[1]
