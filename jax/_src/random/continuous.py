"""Distributions that are sampled by inverting their distribution function in closed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg.matrices import check_choice
from jax._src.numpy.ufuncs import where
from jax._src.options import config
from jax._src.random.keys import random_bits, sample_dtype
from jax._src.random.rounding import rounded_between
from jax._src.random.sampling import (
    as_fraction,
    between,
    draw,
    drawn_dtype,
    fractions,
    positive_fractions,
    signed_fractions,
    widened_shape,
)
from jax._src.types import dtypes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape


def uniform(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    minval: ArrayLike = 0.0,
    maxval: ArrayLike = 1.0,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws samples that are spread evenly from `minval` up to, but not including, `maxval`.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      minval: the lower bound, a scalar or an array.
      maxval: the upper bound, which is never drawn.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of the shape that `shape` and both bounds broadcast to.

    Examples:
      >>> jax.random.uniform(jax.random.key(42), (3,), minval=10, maxval=20).round(2)
      Array([14.89, 16.8 , 16.16], dtype=float32)
    """
    is_unit = type(minval) is type(maxval) is float and (minval, maxval) == (0, 1)
    bounds, dtype = [] if is_unit else [minval, maxval], sample_dtype("uniform", dtype, "f")
    shape = widened_shape("uniform", shape, bounds) if bounds else shape
    return draw(_uniform, key, bounds, shape, dtype, out_sharding, result_dtype=dtype)


@composite
def _uniform(key: Array, *bounds: Array, shape: Shape, dtype: DType, result_dtype: DType) -> Array:
    u = fractions(key, shape, dtype)
    if not bounds and result_dtype == dtype:
        return u
    if not bounds:
        last = 1 - float(dtypes.finfo(result_dtype).epsneg)
        return ops.convert(ops.min(u, ops.constant(u, last)), result_dtype)
    low, high = bounds
    # A width that overflows is added in two halves.
    half = where(high - low == math.inf, high / 2 - low / 2, 0)
    x = u * where(half == 0, high - low, half) + low + u * half
    return rounded_between(x, low, high, result_dtype, includes_low=True)


def exponential(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the exponential distribution with mean 1.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`. Divide it by a rate to get the waiting times between events of that rate.

    Examples:
      >>> waits = jax.random.exponential(jax.random.key(0), (10_000,)) / 4
      >>> print(waits.mean().round(2))
      0.25
    """
    return draw(_exponential, key, [], shape, dtype, out_sharding)


@composite
def _exponential(key: Array, *, shape: Shape, dtype: DType) -> Array:
    return -ops.log1p(-fractions(key, shape, dtype))


def cauchy(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the standard Cauchy distribution, whose heavy tails leave it no mean.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`.

    Examples:
      Half of the samples lie between -1 and 1:

      >>> print((abs(jax.random.cauchy(jax.random.key(0), (10_000,))) < 1).mean().round(1))
      0.5
    """
    return draw(_cauchy, key, [], shape, dtype, out_sharding)


@composite
def _cauchy(key: Array, *, shape: Shape, dtype: DType) -> Array:
    return ops.tan(math.pi * (between(key, shape, dtype, float(dtypes.finfo(dtype).eps)) - 0.5))


def laplace(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the Laplace distribution, whose density is `exp(-abs(x)) / 2`.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`, with mean 0 and variance 2.

    Examples:
      >>> print(jax.random.laplace(jax.random.key(0), (100_000,)).var().round(1))
      2.0
    """
    return draw(_laplace, key, [], shape, dtype, out_sharding)


@composite
def _laplace(key: Array, *, shape: Shape, dtype: DType) -> Array:
    u = signed_fractions(key, shape, dtype)
    return ops.sign(u) * ops.log1p(-ops.abs(u))


def logistic(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples whose distribution function is the sigmoid."""
    return draw(_logistic, key, [], shape, dtype, out_sharding)


@composite
def _logistic(key: Array, *, shape: Shape, dtype: DType) -> Array:
    u = positive_fractions(key, shape, dtype)
    return ops.log(u) - ops.log1p(-u)


def gumbel(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    mode: str | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the standard Gumbel distribution.

    The `argmax` of logits plus such noise is a `categorical` sample.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      mode: how far the tail reaches. With "low", the default, float32 samples stay below 16. "high"
        and "highest" draw twice the bits, and reach twice as far or more. The option
        `jax_high_dynamic_range_gumbel` makes "high" the default.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`.

    Examples:
      >>> key, logits = jax.random.key(0), jnp.array([1.0, 0.0, 2.0])
      >>> noisy = logits + jax.random.gumbel(key, (3,))
      >>> print(noisy.argmax() == jax.random.categorical(key, logits))
      True
    """
    return draw(_gumbel, key, [], shape, dtype, out_sharding, mode=gumbel_mode(mode))


def gumbel_mode(mode: str | None) -> str:
    if mode is None:
        mode = "high" if config.current().high_dynamic_range_gumbel else "low"
    check_choice("gumbel", "mode", mode, ("low", "high", "highest"))
    return mode


@composite
def _gumbel(key: Array, *, shape: Shape, dtype: DType, mode: str) -> Array:
    if mode == "low":
        return -ops.log(-ops.log(positive_fractions(key, shape, dtype)))
    limits = dtypes.finfo(dtype)
    if mode == "high":
        coarse, fine = fractions(key, (2, *shape), dtype)
        tail = where(coarse < 0.5, coarse + float(limits.eps) * fine, coarse)
    else:
        words = random_bits(key, (2, *shape), drawn_dtype(dtype))
        tail = ops.min(as_fraction(list(words), dtype), 1 - limits.epsneg)
    return -ops.log(-ops.log1p(-(tail + float(limits.tiny))))


def pareto(
    key: ArrayLike,
    b: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples with the density `b / x ** (b + 1)`, from 1 up."""
    return draw(_pareto, key, [b], shape, dtype, out_sharding)


@composite
def _pareto(key: Array, b: Array, *, shape: Shape, dtype: DType) -> Array:
    return ops.exp(_exponential(key, shape=shape, dtype=dtype) / b)


def rayleigh(
    key: ArrayLike,
    scale: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples of the length of a normal vector in the plane, whose parts have deviation `scale`."""
    return draw(_rayleigh, key, [scale], shape, dtype, out_sharding)


@composite
def _rayleigh(key: Array, scale: Array, *, shape: Shape, dtype: DType) -> Array:
    return scale * ops.sqrt(-2 * ops.log(positive_fractions(key, shape, dtype)))


def weibull_min(
    key: ArrayLike,
    scale: ArrayLike,
    concentration: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
) -> Array:
    """Samples with the distribution function `1 - exp(-(x / scale) ** concentration)`."""
    parameters = [scale, concentration]
    shape = widened_shape("weibull_min", shape, parameters)
    return draw(_weibull_min, key, parameters, shape, dtype)


@composite
def _weibull_min(key: Array, scale: Array, power: Array, *, shape: Shape, dtype: DType) -> Array:
    return _exponential(key, shape=shape, dtype=dtype) ** (1 / power) * scale


def triangular(
    key: ArrayLike,
    left: ArrayLike,
    mode: ArrayLike,
    right: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples whose density rises in a line from `left` to `mode`, and falls in one to `right`."""
    return draw(_triangular, key, [left, mode, right], shape, dtype, out_sharding)


@composite
def _triangular(
    key: Array, left: Array, mode: Array, right: Array, *, shape: Shape, dtype: DType
) -> Array:
    u, width = fractions(key, shape, dtype), right - left
    rises = u * width < mode - left
    # One root for both sides keeps that of an empty side, at zero, out of the gradient.
    reach = ops.sqrt(where(rises, u, 1 - u)) * ops.sqrt(
        width * where(rises, mode - left, right - mode)
    )
    return where(rises, left + reach, right - reach)
