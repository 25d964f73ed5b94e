"""Exponentials and logarithms."""

from __future__ import annotations

import functools
import math
from typing import Any

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value
from jax._src.numpy.operands import elementwise, inexact, strong, widened
from jax._src.numpy.ufuncs.selection import choose
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.ops.log10 import log10_p
from jax._src.types import dtypes


@like_numpy
def exp(x: ArrayLike, /) -> Array:
    """Raises e to the power of each element.

    In float32, the result overflows to infinity above about 88.7. `logaddexp` and `jax.nn.softmax`
    avoid that.

    Args:
        x: real or complex exponents. Integers are converted to floats.

    Returns:
        The exponentials, in the shape of `x`.

    Examples:
        >>> jnp.exp(jnp.array([-jnp.inf, 0.0, 1.0])).round(3)
        Array([0.   , 1.   , 2.718], dtype=float32)
    """
    return ops.exp(inexact("exp", x))


@like_numpy
def expm1(x: ArrayLike, /) -> Array:
    """Computes `exp(x) - 1`, and stays accurate for `x` near zero.

    Args:
        x: real or complex exponents. Integers are converted to floats.

    Returns:
        The exponentials less one, in the shape of `x`.

    Examples:
        >>> print(f"{jnp.expm1(1e-10):.1e}, {jnp.exp(1e-10) - 1:.1e}")
        1.0e-10, 0.0e+00
    """
    return ops.expm1(inexact("expm1", x))


def exp2(x: ArrayLike, /) -> Array:
    """Raises 2 to the power of each element.

    Args:
        x: real or complex exponents.

    Returns:
        `2 ** x`, which is floating also for integers.

    Examples:
        >>> jnp.exp2(jnp.array([-1, 0.5, 3])).round(3)
        Array([0.5  , 1.414, 8.   ], dtype=float32)
    """
    return ops.exp2(inexact("exp2", x))


@like_numpy
def log(x: ArrayLike, /) -> Array:
    """Computes the natural logarithm of each element.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The logarithms. That of zero is `-inf`, and that of a negative real number NaN, without a
        warning.

    Examples:
        >>> jnp.log(jnp.array([2.0, 1.0, 0.0, -1.0])).round(3)
        Array([0.693, 0.   ,  -inf,   nan], dtype=float32)
    """
    return ops.log(inexact("log", x))


@like_numpy
def log1p(x: ArrayLike, /) -> Array:
    """Computes `log(1 + x)`, and stays accurate for `x` near zero.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The logarithms: `-inf` at -1, and NaN for real numbers below that.

    Examples:
        >>> print(f"{jnp.log1p(1e-10):.1e}, {jnp.log(1 + jnp.float32(1e-10)):.1e}")
        1.0e-10, 0.0e+00
    """
    return ops.log1p(inexact("log1p", x))


def log2(x: ArrayLike, /) -> Array:
    """Computes the logarithm to base 2 of each element.

    Args:
        x: real or complex numbers. A negative real one gives NaN.

    Returns:
        The logarithms, as floats. They are exact for powers of 2.

    Examples:
        >>> jnp.log2(jnp.array([0.5, 1.0, 1024.0]))
        Array([-1.,  0., 10.], dtype=float32)
    """
    return ops.log2(inexact("log2", x))


def log10(x: ArrayLike, /) -> Array:
    """Computes the logarithm to base 10 of each element.

    Args:
        x: real or complex numbers. A negative real one gives NaN.

    Returns:
        The logarithms, as floats. They are exact for powers of 10.

    Examples:
        >>> jnp.log10(jnp.array([1, 2, 1000])).round(3)
        Array([0.   , 0.301, 3.   ], dtype=float32)
    """
    return log10_p.bind(strong(inexact("log10", x)))


def _gap(x: Array, y: Array, unit: float) -> Array:
    """`x - y` as a natural logarithm. It is zero also for equal infinities."""
    is_infinite = ops.bitwise_not(ops.is_finite(ops.real_part(x)))
    gap = choose(ops.bitwise_and(ops.eq(x, y), is_infinite), 0, ops.sub(x, y))
    return gap if unit == 1 else ops.mul(gap, ops.constant(gap, unit))


@functools.partial(custom_jvp, nondiff_argnums=(2,))
def _log_of_sum(x: Array, y: Array, unit: float) -> Array:
    """`unit` is the natural logarithm of the base, which is e or 2."""
    gap = _gap(x, y, unit)
    if dtypes.kind(x.dtype) != "c":
        rise = (ops.log1p if unit == 1 else ops.log2p1)(ops.exp(ops.neg(ops.abs(gap))))
        return ops.add(ops.max(x, y), rise)
    x_leads = ops.gt(ops.real(x), ops.real(y))
    rise = ops.log1p(ops.exp(by_value.negated_where(x_leads, gap)))
    result = ops.add(choose(x_leads, x, y), ops.div(rise, ops.constant(rise, unit)))
    phase = ops.imag(result)
    turn = ops.constant(phase, 2 * math.pi / unit)
    principal = ops.sub(phase, ops.mul(ops.round(ops.div(phase, turn)), turn))
    return ops.make_complex(ops.real(result), principal)


@_log_of_sum.defjvp
def _log_of_sum_jvp(unit: float, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, y), (dx, dy) = primals, tangents
    gap = _gap(x, y, unit)
    shares = ops.mul(dx, ops.logistic(gap)), ops.mul(dy, ops.logistic(ops.neg(gap)))
    return _log_of_sum(x, y, unit), ops.add(*shares)


@composite
def _logaddexp(x: Array, y: Array, *, unit: float) -> Array:
    return ops.convert_like(_log_of_sum(widened(x), widened(y), unit), x)


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes `log(exp(x1) + exp(x2))` without overflow.

    Use it to add probabilities that are stored as logarithms. For a sum along an axis, see
    `jax.nn.logsumexp`.

    Args:
        x1: the logarithms of the first terms.
        x2: the logarithms of the second terms, which broadcast with `x1`.

    Returns:
        The logarithms of the sums.

    Examples:
        >>> print(f"{jnp.logaddexp(1000.0, 1000.0):.2f}")
        1000.69
    """
    return _logaddexp(*elementwise("logaddexp", x1, x2, adjust=dtypes.to_inexact), unit=1)


def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes `log2(2**x1 + 2**x2)` without overflow.

    Args:
        x1: the logarithms to base 2 of the first terms.
        x2: those of the second terms, which broadcast with `x1`.

    Returns:
        The logarithms to base 2 of the sums.

    Examples:
        >>> jnp.logaddexp2(500.0, 500.0).round(2)
        Array(501., dtype=float32)
    """
    x, y = elementwise("logaddexp2", x1, x2, adjust=dtypes.to_inexact)
    return strong(_logaddexp(x, y, unit=math.log(2)))
