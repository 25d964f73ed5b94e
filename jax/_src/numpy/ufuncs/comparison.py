"""Comparisons. Integers are compared by value, whatever their dtypes."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value
from jax._src.numpy.operands import operand, promote, same_rank, widened
from jax._src.numpy.ufuncs.floats import isfinite, isnan
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.types import dtypes, shapes


def _equal_elements(x: Array, y: Array) -> Array:
    if dtypes.kind(x.dtype) not in "0X":
        return ops.eq(x, y)
    shape = shapes.broadcast_shapes(x.shape, y.shape)
    if x.dtype is dtypes.float0:  # It has only one value.
        return ops.full(shape, True)
    same = ops.eq(*[ops.to_physical(ops.broadcast_to(array, shape)) for array in (x, y)])
    return ops.reduce_and(same, range(len(shape), same.ndim))


@like_numpy
def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether two arrays are equal, as `x1 == x2` does.

    To allow for rounding, use `isclose`. For one answer about whole arrays, use `array_equal`.

    Args:
        x1: the left side.
        x2: the right side, which broadcasts with `x1`.

    Returns:
        Booleans. NaN equals nothing, not even itself.

    Examples:
        >>> jnp.equal(jnp.array([1.0, 2.0, jnp.nan]), jnp.array([1.0, 3.0, jnp.nan]))
        Array([ True, False, False], dtype=bool)
    """
    return _equal_elements(*by_value.comparable("equal", x1, x2))


@like_numpy
def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether two arrays differ, as `x1 != x2` does.

    Args:
        x1: the left side.
        x2: the right side, which broadcasts with `x1`.

    Returns:
        Booleans, which are true wherever either side is NaN.

    Examples:
        >>> jnp.not_equal(jnp.array([0.0, 2.0, jnp.nan]), 0)
        Array([False,  True,  True], dtype=bool)
    """
    return ops.bitwise_not(_equal_elements(*by_value.comparable("not_equal", x1, x2)))


@like_numpy
def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether `x1 < x2`.

    Integers are compared by value, even if their common dtype could not hold both.

    Args:
        x1: the left side.
        x2: the right side, which broadcasts with `x1`.

    Returns:
        Booleans, which are false wherever either side is NaN.

    Examples:
        >>> jnp.less(jnp.array([1, 2, 3]), 2)
        Array([ True, False, False], dtype=bool)
        >>> jnp.less(jnp.array([200], jnp.uint8), 300)
        Array([ True], dtype=bool)
    """
    return ops.lt(*by_value.comparable("less", x1, x2))


@like_numpy
def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether `x1 <= x2`.

    Args:
        x1: the left side.
        x2: the right side, which broadcasts with `x1`.

    Returns:
        Booleans, which are false wherever either side is NaN.

    Examples:
        >>> jnp.less_equal(jnp.array([1, 2, 3]), 2)
        Array([ True,  True, False], dtype=bool)
    """
    return ops.le(*by_value.comparable("less_equal", x1, x2))


@like_numpy
def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether `x1 > x2`.

    Args:
        x1: the left side.
        x2: the right side, which broadcasts with `x1`.

    Returns:
        Booleans, which are false wherever either side is NaN.

    Examples:
        >>> lengths = jnp.array([[1], [2]])
        >>> jnp.greater(lengths, jnp.arange(3))
        Array([[ True, False, False],
               [ True,  True, False]], dtype=bool)
    """
    return ops.gt(*by_value.comparable("greater", x1, x2))


@like_numpy
def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether `x1 >= x2`.

    Args:
        x1: the left side.
        x2: the right side, which broadcasts with `x1`.

    Returns:
        Booleans. They are false for NaN, so this is not always the opposite of `less`.

    Examples:
        >>> jnp.greater_equal(jnp.array([-1.0, 0.0, jnp.nan]), 0)
        Array([False,  True, False], dtype=bool)
    """
    return ops.ge(*by_value.comparable("greater_equal", x1, x2))


@composite
def _isclose(x: Array, y: Array, rtol: Array, atol: Array, *, equal_nan: bool) -> Array:
    if dtypes.is_inexact(x.dtype):
        x, y = widened(x), widened(y)
        distance, size = ops.abs(ops.sub(x, y)), ops.abs(y)
    else:
        # Floats cannot tell neighbouring large integers apart, but they can hold the difference.
        unsigned, floating = dtypes.of_kind("u", dtypes.bits(x.dtype)), dtypes.to_inexact(x.dtype)
        ends = [ops.convert(extreme(x, y), unsigned) for extreme in (ops.max, ops.min)]
        distance, size = ops.convert(ops.sub(*ends), floating), ops.abs(ops.convert(y, floating))
    rtol, atol = ops.convert_like(rtol, size), ops.convert_like(atol, size)
    within = ops.le(distance, ops.add(atol, ops.mul(rtol, size)))
    close = ops.bitwise_or(ops.bitwise_and(within, isfinite(y)), ops.eq(x, y))
    return ops.bitwise_or(close, ops.bitwise_and(isnan(x), isnan(y))) if equal_nan else close


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Array:
    """Tests elementwise whether `abs(a - b) <= atol + rtol * abs(b)`.

    An infinity is close only to itself. The default `atol` is smaller than typical rounding errors
    of float32, so raise it to compare with zero.

    Args:
        a: the values to test.
        b: the reference values, which broadcast with `a`.
        rtol: the tolerance as a share of `abs(b)`.
        atol: the absolute tolerance, which decides near zero.
        equal_nan: whether two NaNs count as close. Must be static under `jit`.

    Returns:
        Booleans, in the common shape of the arguments.

    Examples:
        >>> jnp.isclose(jnp.array([1.000001, 1e-6]), jnp.array([1.0, 0.0]))
        Array([ True, False], dtype=bool)
    """
    given = by_value.taken("isclose", *by_value.kept_unsigned(a, b))
    x, y = promote(
        "isclose", *given, adjust=dtypes.to_inexact if by_value.would_wrap(given) else None
    )
    if isinstance(x.dtype, dtypes.ExtendedDType):
        return equal(x, y)
    arrays = same_rank("isclose", [x, y, operand("isclose", rtol), operand("isclose", atol)])
    return _isclose(
        *arrays, equal_nan=bool(concrete(equal_nan, "The `equal_nan` of `jnp.isclose`"))
    )
