"""Evenly spaced numbers, on a linear or a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation
from jax._src.numpy.conversion import array_behind
from jax._src.numpy.operands import operand, promote, static_integer
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.dimensions import is_symbolic_dim, max_dim
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Dim


def arange(
    start: Any,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike | None = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Returns numbers that are a fixed step apart, from `start` up to but without `stop`.

    The three numbers decide the shape, so they must be static under `jit`. For a traced start,
    write `start + jnp.arange(length)`. With a fractional step, rounding can change the length, so
    prefer `linspace`.

    Args:
        start: the first number. If `stop` is not given, this is the end, and the range starts at 0.
        stop: the end of the range, which is left out.
        step: the distance between neighbours, by default 1. It may be negative.
        dtype: the dtype of the result, by default the common dtype of the arguments.
        device: the device or sharding to put the result on.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        A vector of `ceil((stop - start) / step)` numbers, or an empty one if that is not positive.

    Examples:
        >>> jnp.arange(4)
        Array([0, 1, 2, 3], dtype=int32)
        >>> jnp.arange(1, 0, -0.25)
        Array([1.  , 0.75, 0.5 , 0.25], dtype=float32)
    """
    given = [
        concrete(x, "An argument of `jnp.arange`") for x in (start, stop, step) if x is not None
    ]
    if any(map(is_symbolic_dim, given)):
        bounds = (0, start) if stop is None else (start, stop)
        counts = _symbolic_arange(*shapes.integers([*bounds, 1 if step is None else step]))
        return creation.on_device(
            creation.astype(counts, creation.dtype_or(dtype, "i", "arange")), device, out_sharding
        )
    if any(manipulation.shape(x) for x in given):
        raise ValueError(
            f"arange needs scalars, got shapes {list(map(manipulation.shape, given))}."
        )
    numbers = [x if type(x) is int else np.asarray(array_behind(x)).item() for x in given]
    dtype = promotion.result_type(*given) if dtype is None else dtypes.requested(dtype, "arange")
    if stop is None:
        numbers.insert(0, 0)
    if step is None:
        numbers.append(1)
    if numbers[2] == 0:
        raise ValueError("arange needs a step other than zero.")
    return creation.on_device(_arange(*numbers, dtype=dtype), device, out_sharding)


def _symbolic_arange(start: Dim, stop: Dim, step: Dim) -> Array:
    distance, stride = (stop - start, step) if step > 0 else (start - stop, -step)
    counts = ops.iota(dtypes.default("i"), max_dim(-(-distance // stride), 0))
    return ops.add(ops.mul(counts, ops.constant(counts, step)), ops.constant(counts, start))


def _arange(*numbers: Any, dtype: DType) -> Array:
    start, stop, step = numbers
    if dtype == dtypes.bool_:
        raise TypeError("arange counts in numbers, got the dtype bool.")
    if (start, step) == (0, 1) and not isinstance(stop, complex):
        return ops.iota(dtype, max(math.ceil(stop), 0))
    if not dtypes.is_integer(dtype):
        return ops.convert(np.arange(*numbers), dtype)
    if not all(isinstance(x, int) for x in numbers) or not (values := range(*numbers)):
        return as_array(np.arange(*numbers, dtype=dtype))
    np.array([start, values[-1]], dtype)  # Refuses what does not fit.
    # An iota keeps a long range out of the constants of a compiled program.
    first, stride = (as_array(np.uint64(x % 2**64).astype(dtype)) for x in (start, step))
    counts = ops.iota(dtype, len(values))
    return ops.add(counts if step == 1 else ops.mul(counts, stride), first)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """Returns a given number of evenly spaced points between two ends.

    Args:
        start: the first point. It may be an array, and may be traced.
        stop: the other end, which broadcasts with `start`.
        num: the number of points. Must be static under `jit`.
        endpoint: whether the last point is `stop`. Otherwise it is one step short of that.
        retstep: whether to return the distance between neighbours too.
        dtype: the dtype of the result, by default floating. An integer dtype rounds down.
        axis: the axis of the result along which the points lie, if the ends are arrays.
        device: the device or sharding to put the result on.

    Returns:
        The points, or with `retstep` a pair of the points and their distance.

    Examples:
        >>> jnp.linspace(0, 1, 5)
        Array([0.  , 0.25, 0.5 , 0.75, 1.  ], dtype=float32)
        >>> jnp.linspace(0, 1, 4, endpoint=False)
        Array([0.  , 0.25, 0.5 , 0.75], dtype=float32)
    """
    num = static_integer(num, "The `num` of `jnp.linspace`")
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    ends = promote("linspace", start, stop, adjust=dtypes.to_inexact)
    dtype = ends[0].dtype if dtype is None else dtypes.requested(dtype, "linspace")
    working = dtypes.accumulator(dtypes.kept(dtypes.to_inexact(dtype)))
    points: Any
    step: Any
    if _spaced_on_host(num, start, stop):
        with np.errstate(all="ignore"):
            points, step = np.linspace(1.0 * start, 1.0 * stop, num, endpoint, retstep=True)
        points = np.floor(points) if dtypes.is_integer(dtype) else points
        shapes.as_axis(axis, 1)
    else:
        first, last = manipulation.broadcast_arrays(*[ops.convert(x, working) for x in ends])
        points, step = _linspace(
            first,
            last,
            num=num,
            intervals=num - bool(endpoint),
            axis=shapes.as_axis(axis, first.ndim + 1),
        )
        points = ops.floor(points) if dtypes.is_integer(dtype) else points
    result = ops.moved(ops.convert(points, dtype), device)
    step_dtype = dtype if dtypes.is_inexact(dtype) else working
    return (result, ops.convert(step, step_dtype)) if retstep else result


def _spaced_on_host(num: int, *ends: Any) -> bool:
    """Whether to compute points in double precision with NumPy, so that they are rounded once."""
    is_few = not is_symbolic_dim(num) and num <= 1 << 16
    return is_few and all(isinstance(x, int | float | complex) for x in ends)


@composite
def _linspace(
    first: Array, last: Array, *, num: int, intervals: int, axis: int
) -> tuple[Array, Array]:
    shape, half = (num, *first.shape), ops.constant(first, 0.5)
    # Halves cannot overflow.
    divisor = ops.constant(first, max_dim(intervals, 1))
    half_step = ops.div(ops.sub(ops.mul(last, half), ops.mul(first, half)), divisor)
    # Each point is measured from the nearer end, so that both ends are exact.
    counts = ops.broadcasted_iota(int, shape, 0)
    is_early = ops.le(counts, ops.constant(counts, max_dim(intervals, 0) // 2))
    counts = ops.select(is_early, counts, ops.sub(counts, ops.constant(counts, intervals)))
    offsets = ops.mul(
        ops.convert_like(ops.add(counts, counts), first), ops.broadcast_to(half_step, shape)
    )
    origins = ops.select(is_early, ops.broadcast_to(first, shape), ops.broadcast_to(last, shape))
    has_step = ops.gt(ops.constant(counts, intervals), ops.constant(counts, 0))
    two = ops.select(has_step, ops.constant(first, 2), ops.constant(first, np.nan))
    step = ops.mul(half_step, two)
    return manipulation.moveaxis(ops.add(origins, offsets), 0, axis), step


def _working_ends(
    function: str, start: ArrayLike, stop: ArrayLike, dtype: DTypeLike | None
) -> tuple[Sequence[Array], DType]:
    """The ends, of one shape and in the dtype to compute in, and the dtype of the result."""
    ends = promote(function, start, stop, adjust=dtypes.to_inexact)
    dtype = ends[0].dtype if dtype is None else dtypes.requested(dtype, function)
    working = dtypes.accumulator(dtypes.kept(dtypes.to_inexact(dtype)))
    return manipulation.broadcast_arrays(*[ops.convert(x, working) for x in ends]), dtype


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Array:
    """Returns powers of a base whose exponents are evenly spaced.

    To give the ends themselves in place of their exponents, use `geomspace`.

    Args:
        start: the first exponent.
        stop: the last exponent.
        num: the number of points. Must be static under `jit`.
        endpoint: whether the last exponent is `stop`. Otherwise it is one step short of that.
        base: the number that is raised to the exponents.
        dtype: the dtype of the result, by default floating.
        axis: the axis of the result along which the points lie, if the ends are arrays.
        device: the device or sharding to put the result on.

    Returns:
        `base ** linspace(start, stop, num)`.

    Examples:
        >>> jnp.logspace(0, 3, 4, base=2)
        Array([1., 2., 4., 8.], dtype=float32)
    """
    num = static_integer(num, "The `num` of `jnp.logspace`")
    ends, dtype = _working_ends("logspace", start, stop, dtype)
    if _spaced_on_host(num, start, stop, base):
        with np.errstate(all="ignore"):
            points: Any = np.logspace(1.0 * start, 1.0 * stop, num, endpoint, 1.0 * base)
    else:
        bases = ops.convert(operand("logspace", base), ends[0].dtype)
        first, last, bases = manipulation.broadcast_arrays(*ends, bases)
        powers = linspace(first, last, num, endpoint)
        points = ops.pow(ops.broadcast_to(bases, powers.shape), powers)
    return ops.moved(manipulation.moveaxis(ops.convert(points, dtype), 0, axis), device)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Array:
    """Returns points between two ends, each the same multiple of the one before.

    Args:
        start: the first point, which must not be zero.
        stop: the other end. If both are real, it needs the sign of `start`.
        num: the number of points. Must be static under `jit`.
        endpoint: whether the last point is `stop`. Otherwise it is one step short of that.
        dtype: the dtype of the result, by default floating.
        axis: the axis of the result along which the points lie, if the ends are arrays.
        device: the device or sharding to put the result on.

    Returns:
        A geometric sequence of `num` points.

    Examples:
        >>> jnp.geomspace(1, 1000, 4)
        Array([   1.,   10.,  100., 1000.], dtype=float32)
    """
    num = static_integer(num, "The `num` of `jnp.geomspace`")
    (first, last), dtype = _working_ends("geomspace", start, stop, dtype)
    if _spaced_on_host(num, start, stop):
        wide = complex if dtypes.kind(first.dtype) == "c" else float
        with np.errstate(all="ignore"):
            points: Any = np.geomspace(1.0 * start, 1.0 * stop, num, endpoint, wide)
        if dtypes.is_integer(dtype):  # 7.999999999999999 must not become 7.
            points = np.where(np.isclose(points, points.round(), 1e-14, 0), points.round(), points)
    else:
        points = _geomspace(first, last, num=num, endpoint=bool(endpoint))
    return ops.moved(manipulation.moveaxis(ops.convert(points, dtype), 0, axis), device)


@composite
def _geomspace(first: Array, last: Array, *, num: int, endpoint: bool) -> Array:
    direction = ops.div(first, ops.convert_like(ops.abs(first), first))
    logarithms = [ops.log(ops.div(end, direction)) for end in (first, last)]
    points = ops.exp(linspace(logarithms[0], logarithms[1], num, endpoint))
    points = ops.mul(points, ops.broadcast_to(direction, points.shape))
    if endpoint and num > 1:
        points = ops.dynamic_update_index_in_dim(points, last, num - 1, 0)
    return ops.dynamic_update_index_in_dim(points, first, 0, 0) if num else points
