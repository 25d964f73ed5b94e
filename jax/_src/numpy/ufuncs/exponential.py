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
    """The exponential."""
    return ops.exp(inexact("exp", x))


@like_numpy
def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return ops.expm1(inexact("expm1", x))


def exp2(x: ArrayLike, /) -> Array:
    """`2 ** x`."""
    return ops.exp2(inexact("exp2", x))


@like_numpy
def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return ops.log(inexact("log", x))


@like_numpy
def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return ops.log1p(inexact("log1p", x))


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2, which is exact for powers of 2."""
    return ops.log2(inexact("log2", x))


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10, which is exact for powers of 10."""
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
    """`log(exp(x1) + exp(x2))` without overflow."""
    return _logaddexp(*elementwise("logaddexp", x1, x2, adjust=dtypes.to_inexact), unit=1)


def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log2(2**x1 + 2**x2)` without overflow."""
    x, y = elementwise("logaddexp2", x1, x2, adjust=dtypes.to_inexact)
    return strong(_logaddexp(x, y, unit=math.log(2)))
