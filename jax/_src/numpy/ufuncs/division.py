"""Division with a remainder, and common divisors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value
from jax._src.numpy.operands import elementwise, to_number
from jax._src.numpy.ufuncs.floats import copysign
from jax._src.numpy.ufuncs.selection import choose
from jax._src.ops import checked
from jax._src.ops.arithmetic import div_p, rem_p
from jax._src.ops.families import REAL, Composed
from jax._src.types import dtypes, shapes


def _floored(x: Array, y: Array, rest: Array) -> tuple[Array, Array]:
    """`rem` goes with a quotient that is rounded towards zero, and Python's is rounded down.

    Returns by how much the two differ, and the remainder of the latter.
    """
    zero = ops.constant(x, 0)
    is_off = ops.bitwise_and(ops.ne(rest, zero), ops.ne(ops.lt(rest, zero), ops.lt(y, zero)))
    return ops.convert_like(is_off, x), choose(is_off, ops.add(rest, y), rest)


def _is_zero(x: Array) -> Array:
    return ops.eq(x, ops.constant(x, 0))


def _quotient(x: Array, y: Array) -> Array:
    rest, ratio = rem_p.bind(x, y), div_p.bind(x, y)
    step, _ = _floored(x, y, rest)
    if dtypes.is_integer(x.dtype):
        return choose(_is_zero(y), 0, ops.sub(ratio, step))
    quotient = ops.round(ops.sub(ops.div(ops.sub(x, rest), y), step))
    return choose(_is_zero(y), ratio, copysign(quotient, ratio))


def _modulus(x: Array, y: Array) -> Array:
    _, modulus = _floored(x, y, rem_p.bind(x, y))
    return choose(_is_zero(y), 0, modulus) if dtypes.is_integer(x.dtype) else copysign(modulus, y)


floor_divide_p = Composed("floor_divide", REAL, _quotient, kernel=np.floor_divide)
remainder_p = Composed(
    "remainder",
    REAL,
    _modulus,
    lambda t, *_: t,
    lambda t, _, x, y: ops.mul(t, ops.neg(floor_divide_p.bind(x, y))),
    kernel=np.remainder,
)


def _divide(x: Array, y: Array, *, parts: tuple[int, ...]) -> list[Array]:
    results = [(remainder_p if part else floor_divide_p).bind(x, y) for part in parts]
    checked.require_nonzero_divisor("rem" if parts[0] else "div", x, y)
    return results


def _wraps(given: Sequence[Any]) -> bool:
    return by_value.would_wrap(given) and dtypes.is_integer(by_value.common_type(given).dtype)


def _divmod(function: str, x1: ArrayLike, x2: ArrayLike, *parts: int) -> list[Array]:
    """Those of the quotient (0) and the remainder (1) that are asked for."""
    given = by_value.taken(function, x1, x2)
    if not _wraps(given):
        return _divide(*elementwise(function, *given, adjust=to_number), parts=parts)
    (x_is_negative, x), (y_is_negative, y) = by_value.signs_and_magnitudes(function, *given)
    quotient, rest = _divide(x, y, parts=(0, 1))
    are_opposed = ops.ne(x_is_negative, y_is_negative)
    is_off = ops.bitwise_and(are_opposed, ops.bitwise_not(_is_zero(rest)))
    results = (
        by_value.negated_where(are_opposed, ops.add(quotient, ops.convert_like(is_off, x))),
        by_value.negated_where(y_is_negative, choose(is_off, ops.sub(y, rest), rest)),
    )
    return [ops.convert(results[part], *by_value.common_type(given)) for part in parts]


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """Computes the floored quotient and the remainder together, as `divmod(x1, x2)` does.

    Args:
        x1: the dividends.
        x2: the divisors, which broadcast with `x1`.

    Returns:
        The pair of `floor_divide(x1, x2)` and `remainder(x1, x2)`.

    Examples:
        >>> minutes, seconds = jnp.divmod(jnp.array([59, 135]), 60)
        >>> minutes, seconds
        (Array([0, 2], dtype=int32), Array([59, 15], dtype=int32))
    """
    quotient, modulus = _divmod("divmod", x1, x2, 0, 1)
    return quotient, modulus


def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Divides elementwise and rounds down, as `x1 // x2` does.

    Args:
        x1: the dividends.
        x2: the divisors, which broadcast with `x1`.

    Returns:
        The quotients, in the common dtype. An integer divided by zero gives zero.

    Examples:
        >>> jnp.floor_divide(jnp.array([7, -7]), 2)
        Array([ 3, -4], dtype=int32)
    """
    return _divmod("floor_divide", x1, x2, 0)[0]


def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the remainder that has the sign of the divisor, as `x1 % x2` does.

    `jnp.mod` is the same function. For the sign of the dividend, use `fmod`.

    Args:
        x1: the dividends.
        x2: the divisors, which broadcast with `x1`.

    Returns:
        The remainders, in the common dtype. Modulo zero, an integer gives zero and a float NaN.

    Examples:
        >>> jnp.remainder(jnp.array([7, -7]), 3)
        Array([1, 2], dtype=int32)
    """
    return _divmod("remainder", x1, x2, 1)[0]


def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the remainder that has the sign of the dividend, as C does.

    For Python's `%`, use `remainder`.

    Args:
        x1: the dividends.
        x2: the divisors, which broadcast with `x1`.

    Returns:
        The remainders, in the common dtype. An integer modulo zero gives zero.

    Examples:
        >>> jnp.fmod(jnp.array([7, -7]), 3)
        Array([ 1, -1], dtype=int32)
    """
    given = by_value.taken("fmod", x1, x2)
    if _wraps(given):
        (is_negative, x), (_, y) = by_value.signs_and_magnitudes("fmod", *given)
        rest = by_value.negated_where(is_negative, fmod(x, y))
        return ops.convert(rest, *by_value.common_type(given))
    x, y = elementwise("fmod", *given, adjust=to_number)
    return choose(_is_zero(y), 0, ops.rem(x, y)) if dtypes.is_integer(x.dtype) else ops.rem(x, y)


@composite
def _euclid(x: Array, y: Array) -> Array:
    """For unsigned integers, so that the remainders fall and the loop ends."""

    def goes_on(pair: tuple[Array, Array]) -> Array:
        return ops.reduce_or(ops.convert(pair[1], dtypes.bool_), range(pair[1].ndim))

    def step(pair: tuple[Array, Array]) -> tuple[Array, Array]:
        is_done = _is_zero(pair[1])
        return choose(is_done, *pair), ops.rem(pair[0], choose(is_done, 1, pair[1]))

    shape = shapes.broadcast_shapes(x.shape, y.shape)
    return while_loop(goes_on, step, (ops.broadcast_to(x, shape), ops.broadcast_to(y, shape)))[0]


def _magnitudes(function: str, x1: ArrayLike, x2: ArrayLike) -> tuple[Array, Array, Any]:
    given = by_value.taken(function, x1, x2)
    common = by_value.common_type(given)
    if not dtypes.is_integer(common.dtype):
        raise ValueError(f"The arguments of {function} must be integers, got {common.dtype}.")
    (_, x), (_, y) = by_value.signs_and_magnitudes(function, *given)
    return x, y, common


def gcd(x1: ArrayLike, x2: ArrayLike) -> Array:
    """Computes the greatest common divisor of each pair of integers.

    Args:
        x1: integers of either sign.
        x2: integers that broadcast with `x1`.

    Returns:
        The divisors of their magnitudes. That of 0 and `n` is `abs(n)`.

    Examples:
        >>> jnp.gcd(jnp.array([12, -18, 0]), 8)
        Array([4, 2, 8], dtype=int32)
    """
    x, y, common = _magnitudes("gcd", x1, x2)
    return ops.convert(_euclid(x, y), *common)


def lcm(x1: ArrayLike, x2: ArrayLike) -> Array:
    """Computes the least common multiple of each pair of integers.

    Args:
        x1: integers of either sign.
        x2: integers that broadcast with `x1`.

    Returns:
        The multiples of their magnitudes, which wrap around on overflow. That of 0 and `n` is 0.

    Examples:
        >>> jnp.lcm(jnp.array([4, -6, 0]), 10)
        Array([20, 30,  0], dtype=int32)
    """
    x, y, common = _magnitudes("lcm", x1, x2)
    divisor = ops.max(_euclid(x, y), ops.constant(x, 1))
    return ops.convert(ops.mul(ops.div(x, divisor), y), *common)
