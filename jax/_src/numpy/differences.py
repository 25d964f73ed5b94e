"""Differences between neighbours, and what is built on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation, reductions, ufuncs
from jax._src.numpy.operands import (
    checked,
    floating,
    inexact,
    operand,
    promote,
    refuse_complex,
    static_integer,
    strong,
    to_number,
    widened,
)
from jax._src.numpy.runs import Run
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_symbolic_dim


def _part(x: Array, start: int | None, stop: int | None, axis: int) -> Array:
    """`x[start:stop]` along `axis`."""
    run = Run.of(slice(start, stop), x.shape[axis])
    return ops.slice_in_dim(x, run.start, run.stop, axis=axis)


def _steps(x: Array, axis: int) -> Array:
    subtract = ops.ne if x.dtype == dtypes.bool_ else ops.sub
    return subtract(_part(x, 1, None, axis), _part(x, None, -1, axis))


def diff(
    a: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Computes the difference between each element and the one before it.

    Args:
        a: an array with at least one axis. Booleans give whether the two differ.
        n: how many times to take differences. Must be static under `jit`.
        axis: the axis to work along. Must be static under `jit`.
        prepend: values to put before `a` first. A scalar stands for one layer.
        append: values to put after `a` first.

    Returns:
        An array that is shorter by `n` along `axis`, apart from what was added.

    Examples:
        >>> squares = jnp.array([1, 4, 9, 16])
        >>> jnp.diff(squares)
        Array([3, 5, 7], dtype=int32)
        >>> jnp.diff(squares, prepend=0)
        Array([1, 3, 5, 7], dtype=int32)
    """
    x, n = operand("diff", a), static_integer(n, "The `n` of `jnp.diff`")
    if n < 0:
        raise ValueError(f"diff needs a nonnegative order, got {n}.")
    if n == 0:
        return x
    axis = shapes.as_axis(axis, x.ndim)
    if prepend is not None or append is not None:
        parts = promote("diff", *[part for part in (prepend, x, append) if part is not None])
        layer = shapes.replaced(x.shape, axis, 1)
        x = ops.concatenate(
            [part if part.ndim else ops.broadcast_to(part, layer) for part in parts], axis
        )
    for _ in range(n if is_symbolic_dim(x.shape[axis]) else min(n, x.shape[axis])):
        x = _steps(x, axis)
    return x


def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Array:
    """Computes the differences between neighbours in a flattened array.

    Args:
        ary: the array, which is flattened.
        to_end: values to put after the differences.
        to_begin: values to put before the differences.

    Returns:
        A vector with the dtype of `ary`.

    Examples:
        >>> jnp.ediff1d(jnp.array([[1, 4], [9, 16]]), to_begin=0)
        Array([0, 3, 5, 7], dtype=int32)
    """
    x = manipulation.ravel(operand("ediff1d", ary))
    steps = ops.sub(_part(x, 1, None, 0), _part(x, None, -1, 0))
    parts = [checked("ediff1d", part) for part in (to_begin, steps, to_end) if part is not None]
    return ops.concatenate([manipulation.ravel(ops.convert_like(part, x)) for part in parts], 0)


@composite
def _slopes(f: Array, spacing: Array, *, axis: int, edge_order: int) -> Array:
    """The slope at each point of the parabola through it and its neighbours."""
    values = strong(widened(f))
    if spacing.ndim:
        layer = shapes.replaced([1] * f.ndim, axis, f.shape[axis] - 1)
        widths = ops.reshape(_steps(spacing, 0), layer)
        before, after = _part(widths, None, -1, axis), _part(widths, 1, None, axis)
    else:
        widths = before = after = spacing
    chords = _steps(values, axis) / widths
    left, right = _part(chords, None, -1, axis), _part(chords, 1, None, axis)
    bends = (right - left) / (before + after)
    if spacing.ndim:
        middle = left + bends * before
    else:
        middle = (_part(values, 2, None, axis) - _part(values, None, -2, axis)) / (2 * spacing)
    first, last = _part(chords, None, 1, axis), _part(chords, -1, None, axis)
    if edge_order == 2:
        first -= _part(bends * before, None, 1, axis)
        last += _part(bends * after, -1, None, axis)
    return ops.convert_like(ops.concatenate([first, middle, last], axis), f)


def gradient(
    f: ArrayLike,
    *varargs: ArrayLike,
    axis: int | Sequence[int] | None = None,
    edge_order: int | None = None,
) -> Any:
    """Estimates the slopes of sampled values along each axis, by central differences.

    This works on samples. To differentiate a function, use `jax.grad`.

    Args:
        f: the samples.
        *varargs: the distance between samples, by default 1, or for each axis a distance or a
            vector of positions.
        axis: the axis or axes to differentiate along, by default all. Must be static under `jit`.
        edge_order: the order of the one-sided differences at the ends, 1 (the default) or 2.

    Returns:
        A list with an array in the shape of `f` for each axis, or for one axis just the array.

    Examples:
        >>> jnp.gradient(jnp.array([0.0, 1.0, 4.0, 9.0]), edge_order=2)
        Array([0., 2., 4., 6.], dtype=float32)
    """
    x, *spacings = promote("gradient", f, *varargs, adjust=dtypes.to_inexact)
    axes, order = shapes.as_axes(axis, x.ndim), 1 if edge_order is None else edge_order
    if order not in (1, 2):
        raise ValueError(f"gradient takes the edge_order 1 or 2, got {edge_order}.")
    spacings = spacings or [ops.constant(x, 1)]
    if len(spacings) == 1 and spacings[0].ndim == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(
            f"gradient needs one spacing, or one for each of {len(axes)} axes, got {len(spacings)}."
        )
    results = []
    for which, spacing in zip(axes, spacings, strict=True):
        if x.shape[which] <= order:
            raise ValueError(
                f"gradient needs {order + 1} samples along axis {which}, got shape {x.shape}."
            )
        if spacing.shape not in ((), (x.shape[which],)):
            raise ValueError(
                f"gradient needs a scalar or {x.shape[which]} positions for axis {which}, got "
                f"shape {spacing.shape}."
            )
        results.append(_slopes(x, strong(widened(spacing)), axis=which, edge_order=order))
    return results[0] if len(results) == 1 else results


def _turned_back(
    x: Array, steps: Array, turns: Array, period: Array, threshold: Array, axis: int
) -> Array:
    """Whole turns are counted, so that errors of rounding do not add up."""
    turns = choose(ops.convert_like(abs(steps), threshold) < threshold, 0, turns)
    return x - reductions.cumulative_sum(turns, axis=axis, include_initial=True) * period


@composite
def _unwrap(p: Array, period: Array, threshold: Array, *, axis: int) -> Array:
    x = widened(p)
    steps = _steps(x, axis)
    turns = ufuncs.sign(steps) * ufuncs.ceil(abs(steps) / period - 0.5)  # Half a turn stays.
    return ops.convert(_turned_back(x, steps, turns, period, threshold, axis), p.dtype)


@composite
def _unwrap_integers(p: Array, period: Array, threshold: Array, *, axis: int) -> Array:
    x = ops.convert_like(p, period)
    steps = _steps(x, axis)
    turns = ufuncs.sign(steps) * ((abs(steps) + (period - 1) // 2) // period)
    return ops.convert(_turned_back(x, steps, turns, period, threshold, axis), p.dtype)


def unwrap(
    p: ArrayLike, discont: ArrayLike | None = None, axis: int = -1, period: ArrayLike = 2 * np.pi
) -> Array:
    """Removes the jumps from a periodic signal, such as a phase, by adding whole periods.

    Args:
        p: real numbers.
        discont: steps below this are left as they are, even if they exceed half a period.
        axis: the axis to work along. Must be static under `jit`.
        period: the length of one turn.

    Returns:
        An array in which, by default, no step is larger than half a period. Integers with an
        integer period stay integers.

    Examples:
        >>> jnp.unwrap(jnp.array([340, 355, 10, 25]), period=360)
        Array([340, 355, 370, 385], dtype=int32)
    """
    x, length = operand("unwrap", p), checked("unwrap", period, 3)
    refuse_complex("unwrap", x)
    if any(dtypes.is_inexact(ops.dtype_of(value)) for value in (x, length)):
        x = floating("unwrap", x)
        formula, working = _unwrap, dtypes.accumulator(x.dtype)
    else:
        x, _ = promote("unwrap", x, length, adjust=to_number)
        formula, working = _unwrap_integers, dtypes.of_kind("i", max(dtypes.bits(x.dtype), 32))
    axis, least = shapes.as_axis(axis, x.ndim), checked("unwrap", 0 if discont is None else discont)
    if x.size == 0:
        return strong(x)
    threshold = ops.convert(least, dtypes.to_inexact(working))
    return formula(x, ops.convert(length, working), threshold, axis=axis)


@composite
def _trapezoid(y: Array, widths: Array) -> Array:
    """Along the last axis."""
    heights = widened(y)
    sums = _part(heights, 1, None, y.ndim - 1) + _part(heights, None, -1, y.ndim - 1)
    shape = shapes.broadcast_shapes(sums.shape, widths.shape)
    areas = ops.mul(ops.broadcast_to(sums, shape), ops.broadcast_to(widths, shape))
    return ops.convert(reductions.sum(areas, -1) / 2, y.dtype)


def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    """Integrates sampled values along an axis, by the trapezoidal rule.

    Args:
        y: the samples.
        x: their positions, as a vector or with as many axes as `y`.
        dx: the distance between samples, if `x` is not given.
        axis: the axis to integrate along. Must be static under `jit`.

    Returns:
        The integrals, as floats, in an array without that axis.

    Examples:
        >>> jnp.trapezoid(jnp.array([0, 2, 2]), x=jnp.array([0, 1, 4]))
        Array(7., dtype=float32)
    """
    if x is None and type(dx) in (int, float):
        y = inexact("trapezoid", y)
    heights, spacing = promote("trapezoid", y, dx if x is None else x, adjust=dtypes.to_inexact)
    if x is None and spacing.ndim > 1:
        spacing = manipulation.moveaxis(manipulation.with_rank(spacing, heights.ndim), axis, -1)
    widths = widened(spacing)
    if x is not None:
        widths = diff(widths if widths.ndim == 1 else manipulation.moveaxis(widths, axis, -1))
    return _trapezoid(manipulation.moveaxis(heights, axis, -1), widths)
