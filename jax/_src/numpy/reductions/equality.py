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
    """Whether `isclose` holds for all elements."""
    return totals.all(ufuncs.isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Whether two arrays have the same shape and the same elements."""
    x, y = map(creation.asarray, by_value.kept_unsigned(a1, a2))
    if x.shape != y.shape:
        return ops.full((), False)
    same = ufuncs.equal(x, y)
    if equal_nan and dtypes.is_inexact(x.dtype) and dtypes.is_inexact(y.dtype):
        same = ops.bitwise_or(same, ops.bitwise_and(ufuncs.isnan(x), ufuncs.isnan(y)))
    return totals.all(same)


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Array:
    """Whether two arrays can be broadcast together, and then have the same elements."""
    x, y = map(creation.asarray, by_value.kept_unsigned(a1, a2))
    shape = shapes.try_broadcast([x.shape, y.shape])
    if shape is None:
        return ops.full((), False)
    return array_equal(ops.broadcast_to(x, shape), ops.broadcast_to(y, shape))
