"""Circular functions of angles that are measured in multiples of pi."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.ops.arithmetic import div, mul, neg, plus, square, sub, times
from jax._src.ops.creation import constant
from jax._src.ops.families import FLOAT, Composed, Elementwise, Partial
from jax._src.ops.trigonometric import acos_p, asin_p, atan2_p, atan_p


def _nearest(x: Array) -> Array:
    return ops.round(x, ops.RoundingMethod.TO_NEAREST_EVEN)


def _reduced(x: Array) -> tuple[Array, Array]:
    """The exact distance from the nearest integer, and whether that integer is odd."""
    whole = _nearest(x)
    half = times(0.5, whole)
    return sub(x, whole), ops.ne(half, ops.floor(half))


def _unless_zero(rest: Array, result: Array, zero: Array) -> Array:
    return ops.select(ops.eq(rest, constant(rest, 0)), zero, result)


def sinpi(x: ArrayLike) -> Array:
    """Elementwise `sin(pi * x)`, exact at multiples of a half, and accurate for large `x`."""
    return sinpi_p.bind(x)


def _sinpi(x: Array) -> Array:
    rest, is_odd = _reduced(x)
    sine = ops.sin(times(math.pi, rest))
    return _unless_zero(rest, ops.select(is_odd, neg(sine), sine), times(0, x))


sinpi_p = Composed("sinpi", FLOAT, _sinpi, lambda t, y, x: mul(t, times(math.pi, cospi(x))))


def cospi(x: ArrayLike) -> Array:
    """Elementwise `cos(pi * x)`, exact at multiples of a half, and accurate for large `x`."""
    return cospi_p.bind(x)


def _cospi(x: Array) -> Array:
    rest, is_odd = _reduced(x)
    to_zero = sub(constant(x, 0.5), ops.abs(rest))
    cosine = ops.sin(times(math.pi, to_zero))
    return _unless_zero(to_zero, ops.select(is_odd, neg(cosine), cosine), to_zero)


cospi_p = Composed("cospi", FLOAT, _cospi, lambda t, y, x: mul(t, times(-math.pi, sinpi(x))))


def tanpi(x: ArrayLike) -> Array:
    """Elementwise `tan(pi * x)`, which is infinite halfway between integers."""
    return tanpi_p.bind(x)


tanpi_p = Composed(
    "tanpi",
    FLOAT,
    lambda x: div(_sinpi(x), _cospi(x)),
    lambda t, y, x: mul(t, times(math.pi, plus(1, square(y)))),
)


def _in_half_turns(radians: Elementwise) -> Composed:
    """An inverse function whose result is divided by pi."""

    def scaled(index: int) -> Partial:
        return lambda t, y, *xs: radians.partial(index, times(1 / math.pi, t), y, *xs)

    return Composed(
        f"{radians}pi",
        FLOAT,
        lambda *xs: times(1 / math.pi, radians.bind(*xs)),
        *map(scaled, range(len(radians.partials))),
    )


def asinpi(x: ArrayLike) -> Array:
    """Elementwise `asin(x) / pi`."""
    return asinpi_p.bind(x)


asinpi_p = _in_half_turns(asin_p)


def acospi(x: ArrayLike) -> Array:
    """Elementwise `acos(x) / pi`."""
    return acospi_p.bind(x)


acospi_p = _in_half_turns(acos_p)


def atanpi(x: ArrayLike) -> Array:
    """Elementwise `atan(x) / pi`."""
    return atanpi_p.bind(x)


atanpi_p = _in_half_turns(atan_p)


def atan2pi(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `atan2(x, y) / pi`."""
    return atan2pi_p.bind(x, y)


atan2pi_p = _in_half_turns(atan2_p)
