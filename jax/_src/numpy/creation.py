"""Making arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core import transfers
from jax._src.core.refs import Ref
from jax._src.core.staging import made_here
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl, ArrayLike, snapshot_of, typeof
from jax._src.devices import shards
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation
from jax._src.numpy.conversion import from_object
from jax._src.numpy.index_values import signed_index
from jax._src.numpy.operands import checked, operand, static_integer
from jax._src.ops.conversion import convert_as_requested, convert_implicitly
from jax._src.ops.creation import as_extended
from jax._src.options import config
from jax._src.types import dtypes, narrowing, shapes
from jax._src.types.array_type import ArrayType, ShapeDtypeStruct
from jax._src.types.dtypes import DType, DTypeLike

# Less goes to an accelerator only once a program needs it, since the host often reads it first.
_LEAST_BYTES_TO_UPLOAD = 1 << 16


def dtype_or(dtype: DTypeLike | None, kind: str, function: str) -> DType:
    """The dtype that the user asks for, or else the default one of `kind`."""
    return dtypes.default(kind) if dtype is None else dtypes.requested(dtype, function)


def _as_named(dtype: DTypeLike, function: str) -> DType:
    """Like `dtypes.requested`, with its warning, but not narrowed."""
    dtypes.requested(dtype, function)
    return dtypes.named(dtype)


def _cast(function: str, x: Any, dtype: DTypeLike, position: int = 0) -> Array:
    """NumPy's 64-bit integers are cast as they are, since narrowing might refuse them."""
    if function.startswith("full") and isinstance(dtype, dtypes.ExtendedDType):
        return as_extended(checked(function, x, position), dtype)
    x = x if narrowing.is_wide_integer(x) else checked(function, x, position)
    return convert_as_requested(x, _as_named(dtype, function))


def on_device(x: Array, device: Any, out_sharding: Any) -> Array:
    if device is not None and out_sharding is not None:
        raise ValueError("Give either `device` or `out_sharding`, not both.")
    if config.current().has_guards:
        transfers.of_new_array(x)
    return made_here(ops.placed(x, out_sharding) if device is None else ops.moved(x, device))


def array(
    object: Any,
    dtype: DTypeLike | None = None,
    copy: bool = True,
    order: str | None = "K",
    ndmin: int = 0,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Makes an array from another array, a number, a buffer, or nested sequences of those.

    Unless `jax_enable_x64` is set, 64-bit data becomes 32-bit, and an integer that does not fit
    raises `OverflowError`. Unlike in NumPy, the elements can only be booleans and numbers. Later
    writes to `object` never change the result, whatever `copy` says.

    Args:
        object: the data to convert.
        dtype: the dtype of the result, by default inferred from the data.
        copy: whether the result must survive the deletion or donation of `object`.
        order: "K", "C" or None, which all mean row-major order.
        ndmin: the least number of axes. Missing ones are added in front, with length 1.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array with the contents of `object`.

    Examples:
        >>> jnp.array([[1, 2], [3, 4]], dtype=jnp.int8)
        Array([[1, 2],
               [3, 4]], dtype=int8)
        >>> jnp.array([1, 2.5])
        Array([1. , 2.5], dtype=float32)
    """
    result = asarray(object, dtype, order)
    if copy and result is object and isinstance(result, ArrayImpl):
        result = snapshot_of(result)
    return on_device(manipulation.with_rank(result, ndmin), device, out_sharding)


@source.keeps_identity
def asarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    copy: bool | None = None,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Converts the input to an array, and returns it unchanged if it already is one.

    It accepts all that `array` does. Most functions of `jax.numpy` refuse lists, so convert those
    with this first.

    Args:
        a: an array, a number, a buffer, or nested sequences of those.
        dtype: the dtype of the result, by default that of the data.
        order: "K", "C" or None, which all mean row-major order.
        copy: if true, the result is a new array, as that of `array` is.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        `a` itself if it is a JAX array of the right dtype, and otherwise a new array.

    Examples:
        >>> x = jnp.asarray([1, 2, 3])
        >>> jnp.asarray(x) is x
        True
        >>> jnp.asarray(x, jnp.float32)
        Array([1., 2., 3.], dtype=float32)
    """
    if copy:
        return array(a, dtype, order=order, device=device, out_sharding=out_sharding)
    if order not in (None, "K", "C"):
        raise NotImplementedError(f"Arrays are always in row-major order, got order={order!r}.")
    target = None if dtype is None else _as_named(dtype, "array")
    result = on_device(from_object(a, target), device, out_sharding)
    if type(a) is np.ndarray and a.nbytes >= _LEAST_BYTES_TO_UPLOAD and is_eager():
        return shards.upload(cast(ArrayImpl, result))
    return result


def astype(
    x: ArrayLike, dtype: DTypeLike | None, /, *, copy: bool = False, device: Any = None
) -> Array:
    """Casts an array to another dtype.

    A float that becomes an integer is rounded towards zero.

    Args:
        x: the array to cast.
        dtype: the new dtype. None stands for the default float.
        copy: whether the result must survive the deletion or donation of `x`.
        device: the device or sharding to put the result on.

    Returns:
        An array of `dtype` in the shape of `x`. It is never weakly typed.

    Examples:
        >>> jnp.astype(jnp.array([-1.75, 0.5, 2.75]), jnp.int32)
        Array([-1,  0,  2], dtype=int32)
    """
    result = _cast("astype", x, float if dtype is None else dtype)
    return ops.moved(array(result) if copy else result, device)


def copy(a: ArrayLike, order: str | None = None) -> Array:
    """Returns a copy of an array that survives the deletion or donation of the original.

    Arrays are immutable, so unlike in NumPy you need no copy to guard against writes.

    Args:
        a: the array to copy.
        order: "K", "C" or None, which all mean row-major order.

    Returns:
        A new array with the contents of `a`.

    Examples:
        >>> x = jnp.arange(3)
        >>> y = jnp.copy(x)
        >>> x.delete()
        >>> y
        Array([0, 1, 2], dtype=int32)
    """
    return array(operand("copy", a), order=order)


def full(
    shape: Any,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Makes an array that is filled with one value.

    Args:
        shape: the length of each axis, or one integer for a vector. Must be static under `jit`.
        fill_value: a scalar, or an array that broadcasts to `shape`. It may be traced.
        dtype: the dtype of the result, by default that of `fill_value`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of `shape` that repeats `fill_value`.

    Examples:
        >>> jnp.full(3, 7, dtype=jnp.float32)
        Array([7., 7., 7.], dtype=float32)
        >>> jnp.full((2, 3), jnp.array([1, 2, 3]))
        Array([[1, 2, 3],
               [1, 2, 3]], dtype=int32)
    """
    value = checked("full", fill_value, 1) if dtype is None else _cast("full", fill_value, dtype, 1)
    return on_device(manipulation.broadcast_to(value, shape), device, out_sharding)


def _new_type(function: str, shape: Any, dtype: DTypeLike | None) -> ArrayType:
    if type(dtype) is int:
        raise TypeError(
            f"{function} takes the shape as one argument, and got the dtype {dtype}. Write "
            f"`jnp.{function}(({shape}, {dtype}))`."
        )
    return ArrayType(shapes.as_shape(shape), dtype_or(dtype, "f", function))


def zeros(
    shape: Any, dtype: DTypeLike | None = None, *, device: Any = None, out_sharding: Any = None
) -> Array:
    """Makes an array of zeros.

    Args:
        shape: the length of each axis, or one integer for a vector. Must be static under `jit`.
        dtype: the dtype of the result, by default float32, or float64 with `jax_enable_x64`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of `shape` in which every element is 0, or False if it is boolean.

    Examples:
        >>> jnp.zeros((2, 3))
        Array([[0., 0., 0.],
               [0., 0., 0.]], dtype=float32)
        >>> jnp.zeros(2, bool)
        Array([False, False], dtype=bool)
    """
    return on_device(ops.filled(_new_type("zeros", shape, dtype), 0), device, out_sharding)


def ones(
    shape: Any, dtype: DTypeLike | None = None, *, device: Any = None, out_sharding: Any = None
) -> Array:
    """Makes an array of ones.

    Args:
        shape: the length of each axis, or one integer for a vector. Must be static under `jit`.
        dtype: the dtype of the result, by default float32, or float64 with `jax_enable_x64`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of `shape` in which every element is 1, or True if it is boolean.

    Examples:
        >>> jnp.ones(3)
        Array([1., 1., 1.], dtype=float32)
        >>> jnp.ones((2, 2), int)
        Array([[1, 1],
               [1, 1]], dtype=int32)
    """
    return on_device(ops.filled(_new_type("ones", shape, dtype), 1), device, out_sharding)


def empty(
    shape: Any, dtype: DTypeLike | None = None, *, device: Any = None, out_sharding: Any = None
) -> Array:
    """Makes an array whose contents do not matter.

    Unlike in NumPy, the memory is initialized, so this is no faster than `zeros`.

    Args:
        shape: the length of each axis, or one integer for a vector. Must be static under `jit`.
        dtype: the dtype of the result, by default float32, or float64 with `jax_enable_x64`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of zeros.

    Examples:
        >>> jnp.empty(3).at[1].set(5.0)
        Array([0., 5., 0.], dtype=float32)
    """
    return zeros(shape, dtype, device=device, out_sharding=out_sharding)


def _placed_like(x: Array, model: Any, device: Any, out_sharding: Any) -> Array:
    if device is None and out_sharding is None:
        return made_here(ops.placed_like(x, model))
    return on_device(x, device, out_sharding)


def _type_like(function: str, a: Any, dtype: DTypeLike | None, shape: Any) -> ArrayType:
    if isinstance(a, Array | ShapeDtypeStruct | Ref) or not (
        hasattr(a, "shape") and hasattr(a, "dtype")
    ):
        aval = typeof(a if hasattr(a, "shape") else checked(function, a))
        aval = getattr(aval, "inner_aval", aval)
    else:
        aval = ArrayType(a.shape, dtypes.canonicalize_dtype(a.dtype, allow_extended_dtype=True))
    if dtype is not None:
        aval = aval.update(dtype=dtypes.requested(dtype, function), weak_type=False)
    return aval if shape is None else aval.update(shapes.as_shape(shape))


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Makes an array with the shape and dtype of another, filled with one value.

    Args:
        a: the array whose shape and dtype are used. Its values are not read.
        fill_value: a scalar, or an array that broadcasts to the result. It is cast to its dtype.
        dtype: a dtype to use in place of that of `a`.
        shape: a shape to use in place of that of `a`. Must be static under `jit`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        The filled array. Without `dtype`, it is weakly typed if `a` is.

    Examples:
        >>> jnp.full_like(jnp.array([0.5, 1.5]), 7)
        Array([7., 7.], dtype=float32)
    """
    aval = _type_like("full_like", a, None, shape)
    if dtype is not None or isinstance(aval.dtype, dtypes.ExtendedDType):
        value = _cast("full_like", fill_value, aval.dtype if dtype is None else dtype, 1)
    else:
        value = convert_implicitly(checked("full_like", fill_value, 1), aval.dtype, aval.weak_type)
    return _placed_like(manipulation.broadcast_to(value, aval.shape), a, device, out_sharding)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Makes an array of zeros with the shape and dtype of another.

    Args:
        a: the array whose shape and dtype are used. Its values are not read.
        dtype: a dtype to use in place of that of `a`.
        shape: a shape to use in place of that of `a`. Must be static under `jit`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of zeros. Without `dtype`, it is weakly typed if `a` is.

    Examples:
        >>> params = {"weights": jnp.array([0.5, 1.5])}
        >>> jax.tree.map(jnp.zeros_like, params)
        {'weights': Array([0., 0.], dtype=float32)}
    """
    return _placed_like(
        ops.filled(_type_like("zeros_like", a, dtype, shape), 0), a, device, out_sharding
    )


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Makes an array of ones with the shape and dtype of another.

    Args:
        a: the array whose shape and dtype are used. Its values are not read.
        dtype: a dtype to use in place of that of `a`.
        shape: a shape to use in place of that of `a`. Must be static under `jit`.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of ones. Without `dtype`, it is weakly typed if `a` is.

    Examples:
        >>> x = jnp.array([4, 5], jnp.uint8)
        >>> jnp.ones_like(x)
        Array([1, 1], dtype=uint8)
        >>> jnp.ones_like(x, shape=3)
        Array([1, 1, 1], dtype=uint8)
    """
    return _placed_like(
        ops.filled(_type_like("ones_like", a, dtype, shape), 1), a, device, out_sharding
    )


def empty_like(
    prototype: ArrayLike, dtype: DTypeLike | None = None, shape: Any = None, *, device: Any = None
) -> Array:
    """Makes an array with the shape and dtype of another, whose contents do not matter.

    Args:
        prototype: the array whose shape and dtype are used.
        dtype: a dtype to use in place of that of `prototype`.
        shape: a shape to use in place of that of `prototype`. Must be static under `jit`.
        device: the device or sharding to put the result on.

    Returns:
        An array of zeros, as from `zeros_like`. Unlike in NumPy, the memory is initialized.

    Examples:
        >>> jnp.empty_like(jnp.array([3, 4]))
        Array([0, 0], dtype=int32)
    """
    return zeros_like(prototype, dtype, shape, device=device)


@composite
def _band(k: Array, *, shape: shapes.Shape, dtype: DType, test: Callable[..., Array]) -> Array:
    """Ones where the number of the diagonal passes `test` against `k`."""
    offsets = ops.sub(
        ops.broadcasted_iota(k.dtype, shape, 1), ops.broadcasted_iota(k.dtype, shape, 0)
    )
    return ops.convert(test(offsets, k), dtype)


def _banded(
    function: str, rows: int, columns: int | None, k: Any, dtype: DTypeLike | None
) -> Array:
    shape = shapes.as_shape((rows, rows if columns is None else columns))
    if any(extent < 0 for extent in shape):
        raise ValueError(f"{function} needs nonnegative extents, got {shape}.")
    offset = signed_index(function, k)
    if offset.shape:
        raise ValueError(f"{function} needs a scalar `k`, got shape {offset.shape}.")
    dtype = dtype_or(dtype, "f", function)
    return _band(offset, shape=shape, dtype=dtype, test=ops.eq if function == "eye" else ops.le)


def eye(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: ArrayLike = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
) -> Array:
    """Makes a matrix with ones on one diagonal and zeros elsewhere.

    Args:
        N: the number of rows. Must be static under `jit`.
        M: the number of columns, by default `N`. Must be static under `jit`.
        k: the diagonal: 0 is the main one, and positive numbers lie above it. It may be traced.
        dtype: the dtype of the result, by default floating.
        device: the device or sharding to put the result on.

    Returns:
        A matrix of shape `(N, M)`.

    Examples:
        >>> jnp.eye(2)
        Array([[1., 0.],
               [0., 1.]], dtype=float32)
        >>> jnp.eye(2, 3, k=1, dtype=int)
        Array([[0, 1, 0],
               [0, 0, 1]], dtype=int32)
    """
    return ops.moved(_banded("eye", N, M, k, dtype), device)


def identity(n: int, dtype: DTypeLike | None = None) -> Array:
    """Makes a square matrix with ones on the main diagonal and zeros elsewhere.

    Args:
        n: the number of rows and of columns. Must be static under `jit`.
        dtype: the dtype of the result, by default floating.

    Returns:
        The identity matrix of shape `(n, n)`.

    Examples:
        >>> jnp.identity(2)
        Array([[1., 0.],
               [0., 1.]], dtype=float32)
    """
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = None) -> Array:  # noqa: N803
    """Makes a matrix with ones on and below a diagonal, and zeros above it.

    Args:
        N: the number of rows. Must be static under `jit`.
        M: the number of columns, by default `N`. Must be static under `jit`.
        k: the highest diagonal of ones: 0 is the main one, and positive numbers lie above it.
        dtype: the dtype of the result, by default floating.

    Returns:
        A matrix of shape `(N, M)`.

    Examples:
        A causal attention mask, in which each position sees itself and those before it:

        >>> jnp.tri(3, dtype=bool)
        Array([[ True, False, False],
               [ True,  True, False],
               [ True,  True,  True]], dtype=bool)
    """
    return _banded("tri", N, M, k, dtype)


def _triangle(function: str, m: ArrayLike, k: int) -> Array:
    x = operand(function, m)
    if x.ndim < 2:
        raise ValueError(f"{function} needs at least two axes, got shape {x.shape}.")
    return _masked_triangle(x, signed_index(function, k), is_lower=function == "tril")


@composite
def _masked_triangle(x: Array, k: Array, *, is_lower: bool) -> Array:
    mask = _band(k, shape=x.shape[-2:], dtype=dtypes.bool_, test=ops.le if is_lower else ops.ge)
    return ops.zero_unless(ops.broadcast_to(mask, x.shape), x)


def tril(m: ArrayLike, k: int = 0) -> Array:
    """Keeps the lower triangle of a matrix, and sets the other elements to zero.

    Args:
        m: a matrix, or a stack of them in the last two axes.
        k: the highest diagonal to keep: 0 is the main one, and -1 leaves that out.

    Returns:
        An array with the shape and dtype of `m`.

    Examples:
        >>> jnp.tril(jnp.arange(1, 10).reshape(3, 3))
        Array([[1, 0, 0],
               [4, 5, 0],
               [7, 8, 9]], dtype=int32)
    """
    return _triangle("tril", m, k)


def triu(m: ArrayLike, k: int = 0) -> Array:
    """Keeps the upper triangle of a matrix, and sets the other elements to zero.

    Args:
        m: a matrix, or a stack of them in the last two axes.
        k: the lowest diagonal to keep: 0 is the main one, and 1 leaves that out.

    Returns:
        An array with the shape and dtype of `m`.

    Examples:
        >>> jnp.triu(jnp.arange(1, 10).reshape(3, 3), k=1)
        Array([[0, 2, 3],
               [0, 0, 6],
               [0, 0, 0]], dtype=int32)
    """
    return _triangle("triu", m, k)


def diag(v: ArrayLike, k: int = 0) -> Array:
    """Makes a diagonal matrix from a vector, or extracts a diagonal from a matrix.

    Args:
        v: a vector or a matrix.
        k: the diagonal: 0 is the main one, and positive numbers lie above it. Must be static under
            `jit`.

    Returns:
        For a vector, a square matrix with `len(v) + abs(k)` rows. For a matrix, a vector.

    Examples:
        >>> jnp.diag(jnp.array([1, 2]))
        Array([[1, 0],
               [0, 2]], dtype=int32)
        >>> jnp.diag(jnp.array([[1, 2], [3, 4]]))
        Array([1, 4], dtype=int32)
    """
    x = operand("diag", v)
    if x.ndim == 2:
        return manipulation.diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, got shape {x.shape}.")
    return _diagonal_matrix(x, k=static_integer(k, "The offset of a diagonal"))


@composite
def _diagonal_matrix(x: Array, *, k: int) -> Array:
    size = x.size + abs(k)
    columns = ops.pad(x, ops.constant(x, 0), [(max(k, 0), max(-k, 0), 0)])
    return ops.zero_unless(eye(size, k=k, dtype=bool), ops.broadcast(columns, [size]))
