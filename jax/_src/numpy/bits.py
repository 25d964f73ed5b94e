"""Reading the bits of an array in another way."""

from __future__ import annotations

import operator
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike

_BYTE = dtypes.from_name("uint8")


def _grouped(x: Array, size: int) -> Array:
    """The last axis cut into groups, along a new last axis."""
    return ops.reshape(x, (*x.shape[:-1], x.shape[-1] // size, size))


def _ungrouped(x: Array) -> Array:
    return ops.reshape(x, (*x.shape[:-2], x.shape[-2] * x.shape[-1]))


def _resized(x: Array, extent: int) -> Array:
    """The last axis cut, or padded with zeros."""
    padding = [(0, 0, 0)] * (x.ndim - 1) + [(0, extent - x.shape[-1], 0)]
    return ops.pad(x, ops.constant(x, 0), padding)


def _shifts(shape: shapes.Shape, bitorder: str) -> Array:
    if bitorder not in ("big", "little"):
        raise ValueError(f"A bitorder is 'big' or 'little', got {bitorder!r}.")
    places = ops.iota(_BYTE, 8)
    return ops.broadcast_to(ops.rev(places, [0]) if bitorder == "big" else places, shape)


def packbits(a: ArrayLike, axis: int | None = None, bitorder: str = "big") -> Array:
    """Packs each eight truth values along an axis into one byte.

    Args:
        a: booleans or integers. What is not zero is a set bit.
        axis: the axis to pack along, which is padded with zeros to whole bytes. By default, the
            array is flattened. Must be static under `jit`.
        bitorder: "big" if the first element is the highest bit of a byte, or "little" if it is the
            lowest.

    Returns:
        An array of uint8.

    Examples:
        >>> jnp.packbits(jnp.array([1, 0, 1]))
        Array([160], dtype=uint8)
    """
    x, axis = manipulation.along_axis("packbits", a, axis)
    if dtypes.kind(x.dtype) not in "biu":
        raise TypeError(f"packbits needs integers or booleans, got {x.dtype}.")
    return _pack(x, axis=axis, bitorder=bitorder)


@composite
def _pack(x: Array, *, axis: int, bitorder: str) -> Array:
    bits = ops.convert(ops.convert(ops.move_axis(x, axis, x.ndim - 1), dtypes.bool_), _BYTE)
    groups = _grouped(_resized(bits, -(-bits.shape[-1] // 8) * 8), 8)
    packed = ops.reduce_sum(ops.shift_left(groups, _shifts(groups.shape, bitorder)), [x.ndim])
    return ops.move_axis(packed, x.ndim - 1, axis)


def unpackbits(
    a: ArrayLike, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    """Unpacks each byte into eight zeros and ones. This is the inverse of `packbits`.

    Args:
        a: an array of uint8.
        axis: the axis to unpack along. By default, the array is flattened. Must be static under
            `jit`.
        count: how many bits to return, or if negative, how many to leave off the end. Must be
            static under `jit`.
        bitorder: "big" if the first element is the highest bit of a byte, or "little" if it is the
            lowest.

    Returns:
        An array of uint8.

    Examples:
        >>> jnp.unpackbits(jnp.array([160], jnp.uint8), count=3)
        Array([1, 0, 1], dtype=uint8)
    """
    x, axis = manipulation.along_axis("unpackbits", a, axis)
    if x.dtype != _BYTE:
        raise TypeError(f"unpackbits needs the dtype uint8, got {x.dtype}.")
    total = 8 * x.shape[axis]
    count = total if count is None else operator.index(count)
    if count < -total:
        raise ValueError(f"unpackbits cannot leave out {-count} of {total} bits.")
    return _unpack(x, axis=axis, count=count + total * (count < 0), bitorder=bitorder)


@composite
def _unpack(x: Array, *, axis: int, count: int, bitorder: str) -> Array:
    packed = ops.move_axis(x, axis, x.ndim - 1)
    copies = ops.broadcast_in_dim(packed, (*packed.shape, 8), range(x.ndim))
    shifted = ops.shift_right_logical(copies, _shifts(copies.shape, bitorder))
    bits = _ungrouped(ops.bitwise_and(shifted, ops.constant(x, 1)))
    return ops.move_axis(_resized(bits, count), x.ndim - 1, axis)


def view(self: Array, dtype: DTypeLike | None = None, type: Any = None) -> Array:
    """Reads the bytes of the array as another dtype, without converting the values.

    Args:
        dtype: the new dtype. If its elements have another size, the last axis grows or shrinks.
        type: must be None, since arrays have no subclasses.

    Returns:
        An array of `dtype` with the same bytes.

    Examples:
        >>> hex(jnp.float32(1).view(jnp.uint32))
        '0x3f800000'
    """
    if type is not None:
        raise NotImplementedError("`view` takes no `type`, since arrays have no subclasses.")
    target = self.dtype if dtype is None else dtypes.requested(dtype, "view")
    if target == self.dtype:
        return self
    if "X" in (dtypes.kind(self.dtype), dtypes.kind(target)):
        raise TypeError(f"Cannot view {self.dtype} as {target}. Use `jax.random.key_data`.")
    old, new = dtypes.bits(self.dtype), dtypes.bits(target)
    if self.ndim == 0:
        if old != new:
            raise ValueError("A 0d array can be viewed only as a dtype of the same itemsize.")
        return ops.reshape(_view(ops.reshape(self, (1,)), dtype=target), ())
    if self.shape[-1] * old % new:
        raise ValueError(
            f"Cannot view {self.aval.str_short()} as {target}: the bytes along the last axis must "
            "be a multiple of its itemsize."
        )
    return _view(self, dtype=target)


@composite
def _view(x: Array, *, dtype: DType) -> Array:
    if dtypes.kind(x.dtype) == "c":
        x = _ungrouped(manipulation.stack([ops.real(x), ops.imag(x)], -1))
    elif x.dtype == dtypes.bool_:
        x = ops.convert(x, _BYTE)
    part = _BYTE if dtype == dtypes.bool_ else dtypes.to_real(dtype)
    old, new = dtypes.bits(x.dtype), dtypes.bits(part)
    if part != x.dtype:
        x = ops.bitcast_convert_type(_grouped(x, new // old) if new > old else x, part)
        x = _ungrouped(x) if new < old else x
    if dtypes.kind(dtype) == "c":
        return ops.make_complex(*manipulation.unstack(_grouped(x, 2), axis=-1))
    return ops.convert(x, dtype)


def byteswap(self: Array) -> Array:
    """Reverses the order of the bytes within each number, and each part of a complex one."""
    width = dtypes.to_real(self.dtype).itemsize
    if width == 1:
        return self
    groups = _grouped(view(manipulation.ravel(self), _BYTE), width)
    return ops.reshape(view(_ungrouped(ops.rev(groups, [1])), self.dtype), self.shape)
