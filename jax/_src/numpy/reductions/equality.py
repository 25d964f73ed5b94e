"""Whether whole arrays are alike."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import by_value, creation, ufuncs
from jax._src.numpy.reductions import totals
from jax._src.types import dtypes, shapes


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Array:
    """Tests whether all elements of two arrays are equal within a tolerance.

    Args:
        a: the values to test.
        b: the reference values, which broadcast with `a`.
        rtol: the tolerance as a share of `abs(b)`.
        atol: the absolute tolerance, which decides near zero.
        equal_nan: whether two NaNs count as close. Must be static under `jit`.

    Returns:
        A boolean scalar array: whether `abs(a - b) <= atol + rtol * abs(b)` everywhere, as in
        `isclose`.

    Examples:
        >>> x = jnp.array([1.0, 2.0])
        >>> jnp.allclose(x, x + 1e-3)
        Array(False, dtype=bool)
        >>> jnp.allclose(x, x + 1e-3, atol=1e-2)
        Array(True, dtype=bool)
    """
    return totals.all(ufuncs.isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Tests whether two arrays have the same shape and the same elements.

    Args:
        a1: an array, or anything that `asarray` takes.
        a2: the array to compare it with.
        equal_nan: whether NaNs at the same position count as equal.

    Returns:
        A boolean scalar array. The dtypes need not match.

    Examples:
        >>> jnp.array_equal(jnp.array([1, 2]), jnp.array([1.0, 2.0]))
        Array(True, dtype=bool)
        >>> jnp.array_equal(jnp.ones(2), jnp.ones((1, 2)))
        Array(False, dtype=bool)
    """
    x, y = map(creation.asarray, by_value.kept_unsigned(a1, a2))
    if x.shape != y.shape:
        return ops.full((), False)
    same = ufuncs.equal(x, y)
    if equal_nan and dtypes.is_inexact(x.dtype) and dtypes.is_inexact(y.dtype):
        same = ops.bitwise_or(same, ops.bitwise_and(ufuncs.isnan(x), ufuncs.isnan(y)))
    return totals.all(same)


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Array:
    """Tests whether two arrays have the same elements after broadcasting.

    Args:
        a1: an array, or anything that `asarray` takes.
        a2: the array to compare it with.

    Returns:
        A boolean scalar array, which is false also if the shapes do not broadcast.

    Examples:
        >>> jnp.array_equiv(jnp.ones(2), jnp.ones((3, 2)))
        Array(True, dtype=bool)
    """
    x, y = map(creation.asarray, by_value.kept_unsigned(a1, a2))
    shape = shapes.try_broadcast([x.shape, y.shape])
    if shape is None:
        return ops.full((), False)
    return array_equal(ops.broadcast_to(x, shape), ops.broadcast_to(y, shape))
