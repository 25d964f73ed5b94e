"""The normal distribution, and those that are made from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg.matrices import check_choice
from jax._src.numpy import manipulation
from jax._src.numpy.ufuncs import logaddexp, where
from jax._src.ops.special.normal import log_ndtr, ndtri, ndtri_exp
from jax._src.ops.threefry import threefry_normal_p
from jax._src.options import config
from jax._src.random import generators, keys
from jax._src.random.discrete import rademacher
from jax._src.random.rounding import rounded_between
from jax._src.random.sampling import (
    as_fraction,
    between,
    draw,
    drawn_dtype,
    fractions,
    positive_fractions,
    signed_fractions,
)
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

_ROOT_TWO = math.sqrt(2)
_ONE = np.float32(1)

# Within this many deviations, `erf` loses no more digits of a probability than its draw has.
_CENTRE = 3


def normal(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    mode: str | None = None,
    out_sharding: Any = None,
) -> Array:
    """Draws samples of the normal distribution with mean 0 and variance 1.

    Unlike NumPy's, it has no `loc` and `scale`: multiply the result, and add to it.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: a floating or complex dtype. Complex samples also have variance 1.
      mode: how far the tails reach. With "low", float32 samples lie within 5.4 of zero. With "high"
        they reach 6.3, and with "highest" 9.1. The default is the option `jax_random_normal_mode`,
        which starts as "low".
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`.

    Examples:
      >>> heights = 170 + 10 * jax.random.normal(jax.random.key(0), (100_000,))
      >>> print(heights.mean().round(), heights.std().round())
      170.0 10.0
    """
    mode = config.current().random_normal_mode if mode is None else mode
    check_choice("normal", "mode", mode, ("low", "high", "highest"))
    result = _normal(
        keys.single_key("normal", key),
        shape=shapes.as_shape(shape),
        dtype=keys.sample_dtype("normal", dtype, "fc"),
        mode=mode,
    )
    return ops.placed(result, out_sharding)


@composite
def _normal(key: Array, *, shape: Shape, dtype: DType, mode: str) -> Array:
    if (wide := dtypes.accumulator(dtype)) != dtype:
        return ops.convert(_normal(key, shape=shape, dtype=wide, mode=mode), dtype)
    if dtypes.kind(dtype) == "c":
        real = dtypes.to_real(dtype)
        parts = [_normal(x, shape=shape, dtype=real, mode=mode) for x in keys.split(key)]
        return ops.make_complex(*[part / _ROOT_TWO for part in parts])
    if mode != "low":
        is_low, inner, outer = _folded(key, shape, dtype, 1 if mode == "high" else 2)
        size = where(inner < outer, _ROOT_TWO * ops.erf_inv(2 * inner), -ndtri.bind(outer))
        return where(is_low, -size, size)
    is_default = keys.generator_of(key) is generators.THREEFRY
    if is_default and dtype == dtypes.float32 and config.current().threefry_partitionable:
        samples = threefry_normal_p.bind(keys.words_of(key), length=math.prod(shape))
        return ops.reshape(samples, shape)
    return _ROOT_TWO * ops.erf_inv(signed_fractions(key, shape, dtype))


def _folded(key: Array, shape: Shape, dtype: DType, count: int) -> tuple[Array, Array, Array]:
    """Uniform numbers that keep `count` words of precision both at 1/2 and at the ends.

    Returns whether each is below 1/2, its distance from 1/2, and that from the nearer end.
    """
    first, *rest = keys.random_streams(key, shape, drawn_dtype(dtype), count)
    width = dtypes.bits(first.dtype)
    half_step = 2.0 ** -(width * count + 1)
    inner = as_fraction([first << 1 >> 1, *rest], dtype) + half_step
    outer = as_fraction([~first << 1 >> 1, *[~word for word in rest]], dtype) + half_step
    return first >> (width - 1) == 1, inner, outer


def truncated_normal(
    key: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    mode: str = "low",
    out_sharding: Any = None,
) -> Array:
    """Draws standard normal samples, given that they lie strictly between two bounds.

    The interval may lie far in a tail.

    Args:
      key: a single random key.
      lower: the lower bound, which may be minus infinity.
      upper: the upper bound, which may be infinity.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      mode: "low", or "high" to use all bits of each random word.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of samples.

    Examples:
      >>> x = jax.random.truncated_normal(jax.random.key(0), 10, 11, (1000,))
      >>> print(x.min() > 10, x.mean().round(1))
      True 10.1
    """
    check_choice("truncated_normal", "mode", mode, ("low", "high"))
    if mode == "low" and all(
        isinstance(bound, int | float) and abs(bound) <= _CENTRE for bound in (lower, upper)
    ):
        mode = "central"
    dtype = keys.sample_dtype("truncated_normal", dtype, "f")
    options = {"mode": mode, "result_dtype": dtype}
    return draw(_truncated_normal, key, [lower, upper], shape, dtype, out_sharding, **options)


@composite
def _truncated_normal(
    key: Array,
    lower: Array,
    upper: Array,
    *,
    shape: Shape,
    dtype: DType,
    mode: str,
    result_dtype: DType,
) -> Array:
    if mode == "central":
        ends = ops.erf(lower / _ROOT_TWO), ops.erf(upper / _ROOT_TWO)
        x = _ROOT_TWO * ops.erf_inv(between(key, shape, dtype, *ends))
    else:
        # Mirrored, most of the interval is negative, where probabilities keep their precision.
        is_mirrored = lower + upper > 0
        if mode == "high":
            is_low, _, outer = _folded(key, shape, dtype, 1)
        else:
            u = positive_fractions(key, shape, dtype)
            is_low, outer = (u < 0.5) != is_mirrored, ops.min(u, 1 - u)
        a, b = where(is_mirrored, -upper, lower), where(is_mirrored, -lower, upper)
        x = _quantile(a, b, where(is_low, outer, 1 - outer), where(is_low, 1 - outer, outer))
        x = where(is_mirrored, -x, x)
    return rounded_between(x, lower, upper, result_dtype)


def _quantile(a: Array, b: Array, below: Array, above: Array) -> Array:
    """The point with these shares of the mass of [a, b] below and above it. `a + b <= 0`."""
    # There is no mass beyond these ends, and an infinite one would have no derivative.
    b = where(b > 40, 40, b)
    a = where(a < -2 * abs(b) - 40, -2 * abs(b) - 40, a)

    def log_mass(sign: int) -> Array:
        return logaddexp(
            ops.log(above) + log_ndtr.bind(sign * a),
            ops.log(below) + log_ndtr.bind(sign * b),
        )

    left, right = log_mass(1), log_mass(-1)
    x = ndtri_exp.bind(where(left < right, left, right))
    return where(left < right, x, -x)


def lognormal(
    key: ArrayLike,
    sigma: ArrayLike = _ONE,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws positive samples whose logarithm is normal, with mean 0.

    Args:
      key: a single random key.
      sigma: the standard deviation of the logarithm.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      dtype: a floating dtype. The default is float32, or float64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of samples, whose median is 1.

    Examples:
      >>> print(jnp.log(jax.random.lognormal(jax.random.key(0), 0.5, (10_000,))).std().round(1))
      0.5
    """
    return draw(_lognormal, key, [sigma], shape, dtype, out_sharding)


@composite
def _lognormal(key: Array, sigma: Array, *, shape: Shape, dtype: DType) -> Array:
    return ops.exp(normal(key, shape, dtype) * sigma)


def maxwell(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples of the length of a standard normal vector in three dimensions."""
    return draw(_maxwell, key, [], shape, dtype, out_sharding)


@composite
def _maxwell(key: Array, *, shape: Shape, dtype: DType) -> Array:
    return ops.sqrt(ops.square(normal(key, (*shape, 3), dtype)).sum(-1))


def double_sided_maxwell(
    key: ArrayLike,
    loc: ArrayLike,
    scale: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
) -> Array:
    """`maxwell` samples with a random sign, times `scale`, plus `loc`.

    The shape of the result is `shape` followed by that of the parameters, which also stands in
    for an empty `shape`.
    """
    own = shapes.broadcast_shapes(manipulation.shape(loc), manipulation.shape(scale))
    shape = (*(shapes.as_shape(shape) or own), *own)
    return draw(_double_sided_maxwell, key, [loc, scale], shape, dtype)


@composite
def _double_sided_maxwell(
    key: Array, loc: Array, scale: Array, *, shape: Shape, dtype: DType
) -> Array:
    size_key, sign_key = keys.split(key)
    return rademacher(sign_key, shape, dtype) * maxwell(size_key, shape, dtype) * scale + loc


def wald(
    key: ArrayLike,
    mean: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Samples of the inverse Gaussian distribution with this `mean`, and shape parameter 1."""
    return draw(_wald, key, [mean], shape, dtype, out_sharding)


@composite
def _wald(key: Array, mean: Array, *, shape: Shape, dtype: DType) -> Array:
    """Michael, Schucany and Haas (1976). Their two roots are `mean / ratio` and `mean * ratio`."""
    normal_key, choice_key = keys.split(key)
    half = ops.abs(normal(normal_key, shape, dtype)) * ops.sqrt(mean) / 2
    ratio = ops.square(half + ops.sqrt(1 + half * half))
    is_small = fractions(choice_key, shape, dtype) <= 1 / (1 + 1 / ratio)
    return where(is_small, mean / ratio, mean * ratio)
