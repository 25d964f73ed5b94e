"""The parts of complex numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import floating, operand
from jax._src.types import dtypes


def real(val: ArrayLike, /) -> Array:
    """Returns the real part of each element, as `val.real` does.

    Args:
        val: complex numbers. Real ones are returned as they are.

    Returns:
        A real array: float32 for complex64, and float64 for complex128.

    Examples:
        >>> jnp.real(jnp.array([1 + 2j, 3 - 4j]))
        Array([1., 3.], dtype=float32)
    """
    return ops.real_part(operand("real", val))


def imag(val: ArrayLike, /) -> Array:
    """Returns the imaginary part of each element, as `val.imag` does.

    Args:
        val: complex numbers. Real ones give zeros.

    Returns:
        A real array: float32 for complex64, and float64 for complex128.

    Examples:
        >>> jnp.imag(jnp.array([1 + 2j, 3 - 4j]))
        Array([ 2., -4.], dtype=float32)
    """
    array = operand("imag", val)
    return ops.imag(array) if dtypes.kind(array.dtype) == "c" else ops.filled(array.aval, 0)


def conjugate(x: ArrayLike, /) -> Array:
    """Negates the imaginary part of each element. `jnp.conj` is the same function.

    Args:
        x: complex numbers. Real ones are returned as they are.

    Returns:
        The complex conjugates, with the dtype of `x`.

    Examples:
        >>> jnp.conj(jnp.array([1 + 2j, 3 - 4j]))
        Array([1.-2.j, 3.+4.j], dtype=complex64)
    """
    array = operand("conjugate", x)
    return ops.conj(array) if dtypes.kind(array.dtype) == "c" else array


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """Computes the angle of each complex number from the positive real axis.

    Args:
        z: complex numbers. A negative real number has the angle `pi`.
        deg: whether to return degrees in place of radians. Must be static under `jit`.

    Returns:
        Real angles from `-pi` to `pi`, or from -180 to 180.

    Examples:
        >>> jnp.angle(jnp.array([1, 1j, -1, 1 - 1j]), deg=True).round()
        Array([  0.,  90., 180., -45.], dtype=float32)
    """
    x = floating("angle", z)
    radians = ops.atan2(imag(x), real(x))
    return ops.mul(radians, ops.constant(radians, 180 / math.pi)) if deg else radians


def iscomplex(x: ArrayLike) -> Array:
    """Tests whether each element has an imaginary part other than zero."""
    return ops.convert(imag(operand("iscomplex", x)), dtypes.bool_)


def isreal(x: ArrayLike) -> Array:
    """Tests whether the imaginary part of each element is zero."""
    return ops.bitwise_not(iscomplex(operand("isreal", x)))


def iscomplexobj(x: Any) -> bool:
    """Tests whether `x` has a complex dtype, whatever its values. Lists are looked into."""
    if isinstance(x, list | tuple):
        return any(map(iscomplexobj, x))
    if hasattr(x, "__jax_array__"):
        x = x.__jax_array__()
    return getattr(x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype, "kind", None) == "c"


def isrealobj(x: Any) -> bool:
    """Tests whether `x` has a dtype that is not complex, whatever its values."""
    return not iscomplexobj(x)
