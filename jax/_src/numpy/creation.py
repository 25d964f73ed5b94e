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
    """An array with the contents of an array, a number, a buffer, or nested sequences of those.

    Later writes to `object` never change the result, whatever `copy` says.

    >>> jnp.array([[1, 2], [3, 4]], dtype=jnp.int8)
    Array([[1, 2],
           [3, 4]], dtype=int8)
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
    """Like `array`, and returns `a` itself if that is an array of the right dtype."""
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
    """Casts `x`. The result is never weakly typed."""
    result = _cast("astype", x, float if dtype is None else dtype)
    return ops.moved(array(result) if copy else result, device)


def copy(a: ArrayLike, order: str | None = None) -> Array:
    """An array that survives the deletion or donation of `a`."""
    return array(operand("copy", a), order=order)


def full(
    shape: Any,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """An array of `shape` that repeats `fill_value`."""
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
    """An array of zeros, by default floating."""
    return on_device(ops.filled(_new_type("zeros", shape, dtype), 0), device, out_sharding)


def ones(
    shape: Any, dtype: DTypeLike | None = None, *, device: Any = None, out_sharding: Any = None
) -> Array:
    """An array of ones, by default floating."""
    return on_device(ops.filled(_new_type("ones", shape, dtype), 1), device, out_sharding)


def empty(
    shape: Any, dtype: DTypeLike | None = None, *, device: Any = None, out_sharding: Any = None
) -> Array:
    """An array whose contents do not matter. They are zeros."""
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
    """Like `full`, with the shape, dtype and weakness of `a` as defaults."""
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
    """Zeros, with the shape, dtype and weakness of `a` as defaults."""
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
    """Ones, with the shape, dtype and weakness of `a` as defaults."""
    return _placed_like(
        ops.filled(_type_like("ones_like", a, dtype, shape), 1), a, device, out_sharding
    )


def empty_like(
    prototype: ArrayLike, dtype: DTypeLike | None = None, shape: Any = None, *, device: Any = None
) -> Array:
    """Like `empty`, with the shape, dtype and weakness of `prototype` as defaults."""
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
    """A matrix of zeros, with ones on the diagonal that lies `k` above the main one."""
    return ops.moved(_banded("eye", N, M, k, dtype), device)


def identity(n: int, dtype: DTypeLike | None = None) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = None) -> Array:  # noqa: N803
    """A matrix with ones on and below the diagonal `k`, and zeros above it."""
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
    """Matrices with zeros above the diagonal `k`."""
    return _triangle("tril", m, k)


def triu(m: ArrayLike, k: int = 0) -> Array:
    """Matrices with zeros below the diagonal `k`."""
    return _triangle("triu", m, k)


def diag(v: ArrayLike, k: int = 0) -> Array:
    """The matrix with a vector as its diagonal `k`, or that diagonal of a matrix."""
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
