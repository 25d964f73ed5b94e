"""Linear interpolation."""

from __future__ import annotations

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation, searching, ufuncs
from jax._src.numpy.operands import HOST_TYPES, checked, inexact, promote, refuse_complex
from jax._src.numpy.ufuncs.selection import choose
from jax._src.options import config
from jax._src.types import dtypes, promotion


def between(start: Array, end: Array, fraction: Array) -> Array:
    """The point at `fraction` of the way. It is exact at both ends, and where they are equal."""
    step = end - start
    is_finite = ufuncs.isfinite(step)
    step = choose(is_finite, step, 0)
    is_early = ufuncs.real(fraction) < 0.5
    ordinary = choose(is_early, start + step * fraction, end - step * (1 - fraction))
    # An end that is infinite or NaN must not be multiplied by zero.
    first = choose(is_finite | (fraction == 1), 0, start)
    last = choose(is_finite | (fraction == 0), 0, end)
    return choose(is_finite, ordinary, first * (1 - fraction) + last * fraction)


def _wrapped(x: Array, knots: Array, values: Array, period: Array) -> tuple[Array, Array, Array]:
    """The points and knots in one period, with one more knot beyond each of its ends."""
    period = abs(period)
    knots, values = ops.sort_key_val(knots % period, values)
    knots = ops.concatenate([knots[-1:] - period, knots, knots[:1] + period], 0)
    return x % period, knots, ops.concatenate([values[-1:], values, values[:1]], 0)


@composite
def _interpolate(
    points: Array,
    knots: Array,
    values: Array,
    left: Array | None,
    right: Array | None,
    period: Array | None,
    *,
    extend_left: bool,
    extend_right: bool,
) -> Array:
    x = ops.reshape(points, (points.size,))
    if period is not None:
        x, knots, values = _wrapped(x, knots, values, period)
    if knots.size == 1:
        knots, values = ops.broadcast_to(knots, (2,)), ops.broadcast_to(values, (2,))
    upper = ufuncs.clip(searching.searchsorted(knots, x, "right"), 1, knots.size - 1)
    start, end = (manipulation.pick(knots, index, 0) for index in (upper - 1, upper))
    is_before, is_after = x < knots[0], x > knots[-1]
    # No width of zero or infinity, and no far point that is replaced below, may be divided.
    is_flat = (end == start) | (start == -np.inf) | (end == np.inf)
    is_flat |= (is_before & (not extend_left)) | (is_after & (not extend_right))
    fraction = choose(is_flat, 0, x - start) / choose(is_flat, 1, end - start)
    is_past = (x >= end) | ((start == -np.inf) & (x > start))
    fraction = choose(is_flat, choose(x != x, np.nan, ops.convert_like(is_past, x)), fraction)
    low, high = (manipulation.pick(values, index, 0) for index in (upper - 1, upper))
    result = ops.reshape(between(low, high, ops.convert_like(fraction, values)), points.shape)
    for is_outside, value in [(is_before, left), (is_after, right)]:
        if value is not None:
            result = choose(ops.reshape(is_outside, points.shape), value, result)
    return result


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | str | None = None,
    right: ArrayLike | str | None = None,
    period: ArrayLike | None = None,
) -> Array:
    """Interpolates linearly between given points.

    Knots may repeat, and the function then jumps. Gradients stay finite.

    Args:
        x: the positions to evaluate at, in any shape.
        xp: a vector of rising positions, the knots. Their order is not checked.
        fp: the value at each knot.
        left: the value before the first knot, by default `fp[0]`. With "extrapolate", the first
            piece goes on.
        right: the value after the last knot, by default `fp[-1]`, or "extrapolate".
        period: makes the function periodic. The knots may then be in any order, and `left` and
            `right` are ignored.

    Returns:
        The values at `x`, as floats.

    Examples:
        >>> xp, fp = jnp.array([0.0, 2.0]), jnp.array([0.0, 8.0])
        >>> jnp.interp(jnp.array([0.5, 3.0]), xp, fp)
        Array([2., 8.], dtype=float32)
        >>> jnp.interp(jnp.array([0.5, 3.0]), xp, fp, right="extrapolate")
        Array([ 2., 12.], dtype=float32)
    """
    points, knots = promote("interp", x, xp, adjust=dtypes.to_inexact)
    values = inexact("interp", fp)
    refuse_complex("interp", points)
    if knots.ndim != 1 or knots.shape != values.shape or knots.size == 0:
        raise ValueError(
            "interp needs `xp` and `fp` as vectors of one length other than zero, got shapes "
            f"{knots.shape} and {values.shape}."
        )
    for end in (left, right):
        if isinstance(end, str) and end != "extrapolate":
            raise ValueError(f"interp takes a number or 'extrapolate' for an end, got {end!r}.")
    with config.numpy_dtype_promotion("standard"):
        result_type = promotion.join(map(promotion.element_type, (points, values)))
    working = dtypes.accumulator(result_type.dtype)
    points, knots = (ops.convert(array, dtypes.to_real(working)) for array in (points, knots))
    if period is not None:
        if np.ndim(period) or (isinstance(period, HOST_TYPES) and period == 0):
            raise ValueError(f"interp needs a scalar other than zero as the period, got {period}.")
        period, left, right = ops.convert(checked("interp", period), knots.dtype), None, None
    before, after = [
        None
        if end is None or isinstance(end, str)
        else ops.convert(checked("interp", end), working)
        for end in (left, right)
    ]
    result = _interpolate(
        points,
        knots,
        ops.convert(values, working),
        before,
        after,
        period,
        extend_left=isinstance(left, str),
        extend_right=isinstance(right, str),
    )
    return ops.convert(result, *result_type)
