"""Making arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import tree
from jax._src.core.trace import Tracer, concrete
from jax._src.core.values import Array, ArrayImpl, ArrayLike, as_array, snapshot_of, typeof
from jax._src.numpy import manipulation
from jax._src.numpy.operands import HOST_TYPES, checked, operand, promote
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType, DTypeLike


def _dtype_or(dtype: DTypeLike | None, kind: str, function: str) -> DType:
    return dtypes.default(kind) if dtype is None else dtypes.requested(dtype, function)


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    copy: bool = True,
    order: str | None = "K",
    ndmin: int = 0,
) -> Array:
    """An array with the contents of an array, a number, a buffer, or nested sequences of those.

    Later writes to `object` never change the result, whatever `copy` says.

    >>> jnp.array([[1, 2], [3, 4]], dtype=jnp.int8)
    Array([[1, 2],
           [3, 4]], dtype=int8)
    """
    result = asarray(object, dtype, order)
    if copy and result is object and isinstance(result, ArrayImpl):
        result = snapshot_of(result)
    return ops.expand_dims(result, range(ndmin - result.ndim)) if ndmin > result.ndim else result


def asarray(
    a: Any, dtype: DTypeLike | None = None, order: str | None = None, *, copy: bool | None = None
) -> Array:
    """Like `array`, and returns `a` itself if that is an array of the right dtype."""
    if copy:
        return array(a, dtype, order=order)
    if order not in (None, "K", "C"):
        raise NotImplementedError(f"Arrays are always in row-major order, got order={order!r}.")
    target = None if dtype is None else dtypes.requested(dtype, "array")
    if isinstance(a, list | tuple):
        return _from_nested(a, target)
    if type(a) is int and target is not None and dtypes.is_integer(target):
        a = np.asarray(a, target)  # Refuses what does not fit.
    elif not (
        isinstance(a, (Array, *HOST_TYPES)) or hasattr(a, "__jax_array__") or hasattr(a, "aval")
    ):
        if a is None:
            raise ValueError("None is not a valid value for jnp.array.")
        a = np.asarray(a)
    return as_array(a) if target is None else ops.convert(a, target)


def _from_nested(items: Any, dtype: DType | None) -> Array:
    leaves, structure = tree.flatten(items)
    if structure.num_leaves != len(tree.leaves(items, lambda node: node is None)):
        raise ValueError("None is not a valid value for jnp.array.")
    # Long lists of Python numbers are common, and one of each type is enough to find the dtype.
    numbers = {type(leaf): leaf for leaf in leaves if type(leaf) in dtypes.PYTHON_KINDS}
    arrays = [asarray(leaf) for leaf in leaves if type(leaf) not in numbers]
    if dtype is None:
        dtype = promotion.result_type(*numbers.values(), *arrays) if leaves else dtypes.default("f")
    if isinstance(dtype, dtypes.ExtendedDType) or any(isinstance(x, Tracer) for x in arrays):
        return manipulation.stack([asarray(item, dtype) for item in items])
    if arrays:
        items = structure.unflatten(np.asarray(x) if isinstance(x, Array) else x for x in leaves)
    return as_array(np.array(items, dtype))


def astype(x: ArrayLike, dtype: DTypeLike | None, /, *, copy: bool = False) -> Array:
    """Casts `x`. The result is never weakly typed."""
    result = ops.convert(checked("astype", x), _dtype_or(dtype, "f", "astype"))
    return array(result) if copy else result


def copy(a: ArrayLike, order: str | None = None) -> Array:
    """An array that survives the deletion or donation of `a`."""
    return array(operand("copy", a), order=order)


def full(shape: Any, fill_value: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """An array of `shape` that repeats `fill_value`."""
    return manipulation.broadcast_to(asarray(checked("full", fill_value), dtype), shape)


def zeros(shape: Any, dtype: DTypeLike | None = None) -> Array:
    """An array of zeros, by default floating."""
    return ops.filled(ArrayType(shapes.as_shape(shape), _dtype_or(dtype, "f", "zeros")), 0)


def ones(shape: Any, dtype: DTypeLike | None = None) -> Array:
    """An array of ones, by default floating."""
    return ops.filled(ArrayType(shapes.as_shape(shape), _dtype_or(dtype, "f", "ones")), 1)


def empty(shape: Any, dtype: DTypeLike | None = None) -> Array:
    """An array whose contents do not matter. They are zeros."""
    return zeros(shape, dtype)


def _type_like(function: str, a: Any, dtype: DTypeLike | None, shape: Any) -> ArrayType:
    aval = typeof(a if hasattr(a, "shape") else checked(function, a))
    aval = getattr(aval, "inner_aval", aval)
    if dtype is not None:
        aval = aval.update(dtype=dtypes.requested(dtype, function), weak_type=False)
    return aval if shape is None else aval.update(shapes.as_shape(shape))


def full_like(
    a: ArrayLike, fill_value: ArrayLike, dtype: DTypeLike | None = None, shape: Any = None
) -> Array:
    """Like `full`, with the shape, dtype and weakness of `a` as defaults."""
    aval = _type_like("full_like", a, dtype, shape)
    value = ops.convert(checked("full_like", fill_value, 1), aval.dtype, aval.weak_type)
    return manipulation.broadcast_to(value, aval.shape)


def zeros_like(a: ArrayLike, dtype: DTypeLike | None = None, shape: Any = None) -> Array:
    """Zeros, with the shape, dtype and weakness of `a` as defaults."""
    return ops.filled(_type_like("zeros_like", a, dtype, shape), 0)


def ones_like(a: ArrayLike, dtype: DTypeLike | None = None, shape: Any = None) -> Array:
    """Ones, with the shape, dtype and weakness of `a` as defaults."""
    return ops.filled(_type_like("ones_like", a, dtype, shape), 1)


def empty_like(prototype: ArrayLike, dtype: DTypeLike | None = None, shape: Any = None) -> Array:
    """Like `empty`, with the shape, dtype and weakness of `prototype` as defaults."""
    return zeros_like(prototype, dtype, shape)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: DTypeLike | None = None) -> Array:
    """Numbers `step` apart, from `start` up to but without `stop`. One argument is `stop`.

    The arguments decide the shape, so they cannot be traced.
    """
    given = [
        concrete(x, "An argument of `jnp.arange`") for x in (start, stop, step) if x is not None
    ]
    dtype = promotion.result_type(*given) if dtype is None else dtypes.requested(dtype, "arange")
    numbers = [np.asarray(x).item() for x in given]
    if len(numbers) == 1:
        return ops.iota(dtype, max(int(np.ceil(numbers[0])), 0))
    if stop is None:
        numbers.insert(0, 0)
    if numbers[2:] == [0]:
        raise ValueError("arange needs a step other than zero.")
    return ops.convert(np.arange(*numbers), dtype)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced points from `start` to `stop`. With `retstep`, also their distance."""
    num = operator.index(concrete(num, "The `num` of `jnp.linspace`"))
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    ends = promote("linspace", start, stop, adjust=dtypes.to_inexact)
    dtype = ends[0].dtype if dtype is None else dtypes.requested(dtype, "linspace")
    working = dtypes.accumulator(dtypes.to_inexact(dtype))
    first, last = manipulation.broadcast_arrays(*[ops.convert(x, working) for x in ends])
    intervals, shape = num - endpoint, (num, *first.shape)
    counts = ops.broadcasted_iota(working, shape, 0)
    divisor = ops.constant(first, max(intervals, 1))
    before, after = ops.div(counts, divisor), ops.div(ops.sub(divisor, counts), divisor)
    points = ops.add(
        ops.mul(ops.stretch(first, shape), after), ops.mul(ops.stretch(last, shape), before)
    )
    if dtypes.is_integer(dtype):
        points = ops.floor(points)
    result = ops.convert(manipulation.moveaxis(points, 0, axis), dtype)
    if not retstep:
        return result
    return result, ops.div(
        ops.sub(last, first), ops.constant(first, intervals if intervals > 0 else np.nan)
    )


def _column_minus_row(rows: int, columns: int | None) -> Array:
    shape = shapes.as_shape((rows, rows if columns is None else columns))
    return ops.sub(ops.broadcasted_iota(int, shape, 1), ops.broadcasted_iota(int, shape, 0))


def eye(N: int, M: int | None = None, k: ArrayLike = 0, dtype: DTypeLike | None = None) -> Array:  # noqa: N803
    """A matrix of zeros, with ones on the diagonal that lies `k` above the main one."""
    offsets = _column_minus_row(N, M)
    return ops.convert(ops.eq(offsets, ops.convert_like(k, offsets)), _dtype_or(dtype, "f", "eye"))


def identity(n: int, dtype: DTypeLike | None = None) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = None) -> Array:  # noqa: N803
    """A matrix with ones on and below the diagonal `k`, and zeros above it."""
    offsets = _column_minus_row(N, M)
    return ops.convert(ops.le(offsets, ops.convert_like(k, offsets)), _dtype_or(dtype, "f", "tri"))


def _lower_mask(function: str, x: Array, k: int) -> Array:
    if x.ndim < 2:
        raise ValueError(f"{function} needs at least two axes, got shape {x.shape}.")
    return ops.stretch(tri(x.shape[-2], x.shape[-1], k, bool), x.shape)


def tril(m: ArrayLike, k: int = 0) -> Array:
    """Matrices with zeros above the diagonal `k`."""
    x = operand("tril", m)
    return ops.zero_unless(_lower_mask("tril", x, k), x)


def triu(m: ArrayLike, k: int = 0) -> Array:
    """Matrices with zeros below the diagonal `k`."""
    x = operand("triu", m)
    return ops.zero_unless(ops.bitwise_not(_lower_mask("triu", x, k - 1)), x)


def diag(v: ArrayLike, k: int = 0) -> Array:
    """The matrix with a vector as its diagonal `k`, or that diagonal of a matrix."""
    x = operand("diag", v)
    if x.ndim == 2:
        return manipulation.diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, got shape {x.shape}.")
    size = x.size + abs(k)
    columns = ops.pad(x, ops.constant(x, 0), [(max(k, 0), max(-k, 0), 0)])
    return ops.zero_unless(eye(size, k=k, dtype=bool), ops.broadcast(columns, [size]))
