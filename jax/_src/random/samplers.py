"""Samples of distributions. For one key they are JAX's, to rounding."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.execute.composite import composite
from jax._src.numpy import indexing, manipulation, reductions, ufuncs
from jax._src.numpy.operands import checked, operand
from jax._src.random.keys import random_bits, sample_dtype, single_key, split
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape


def _sample_shape(function: str, shape: Any, *parameters: Shape) -> Shape:
    """The requested shape, to which the parameters must broadcast, or else theirs."""
    if shape is None:
        return shapes.broadcast_shapes(*parameters)
    wanted = shapes.as_shape(shape)
    if shapes.try_broadcast([wanted, *parameters]) != wanted:
        raise ValueError(
            f"The parameters of {function} have shapes {parameters}, which do not "
            f"broadcast to {wanted}."
        )
    return wanted


def _ranked(x: Array, shape: Shape) -> Array:
    return ops.expand_dims(x, range(len(shape) - x.ndim)) if x.shape else x


def uniform(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    minval: ArrayLike = 0.0,
    maxval: ArrayLike = 1.0,
) -> Array:
    """Uniform samples from `minval` up to, but without, `maxval`."""
    dtype = sample_dtype("uniform", dtype, "f")
    low, high = (ops.convert(checked("uniform", bound), dtype) for bound in (minval, maxval))
    return _uniform(
        single_key("uniform", key),
        low,
        high,
        shape=_sample_shape("uniform", shape, low.shape, high.shape),
    )


@composite
def _uniform(words: Array, low: Array, high: Array, *, shape: Shape) -> Array:
    """Random bits become the mantissa of a number between 1 and 2."""
    width, mantissa = dtypes.bits(low.dtype), dtypes.finfo(low.dtype).nmant
    drawn, unsigned = (8 if mantissa < 8 else width), dtypes.of_kind("u", width)
    bits = ops.convert(random_bits(words, shape, dtypes.of_kind("u", drawn)), unsigned)
    one = np.ones((), low.dtype).view(unsigned)
    fractions = ops.bitcast_convert_type((bits >> (drawn - mantissa)) | one, low.dtype) - 1
    low, high = _ranked(low, shape), _ranked(high, shape)
    return ops.max(low, fractions * (high - low) + low)


def normal(key: ArrayLike, shape: Sequence[int] = (), dtype: DTypeLike | None = None) -> Array:
    """Samples of the standard normal distribution."""
    return _normal(
        single_key("normal", key),
        shape=shapes.as_shape(shape),
        dtype=sample_dtype("normal", dtype, "f"),
    )


@composite
def _normal(words: Array, *, shape: Shape, dtype: DType) -> Array:
    just_above_minus_one = -1 + float(dtypes.finfo(dtype).epsneg)
    return math.sqrt(2) * ops.erf_inv(uniform(words, shape, dtype, just_above_minus_one, 1.0))


def exponential(key: ArrayLike, shape: Sequence[int] = (), dtype: DTypeLike | None = None) -> Array:
    """Samples of the exponential distribution with mean 1."""
    return -ops.log1p(
        -uniform(single_key("exponential", key), shape, sample_dtype("exponential", dtype, "f"))
    )


def gumbel(key: ArrayLike, shape: Sequence[int] = (), dtype: DTypeLike | None = None) -> Array:
    """Samples of the standard Gumbel distribution."""
    dtype = sample_dtype("gumbel", dtype, "f")
    return -ops.log(
        -ops.log(uniform(single_key("gumbel", key), shape, dtype, float(dtypes.finfo(dtype).tiny)))
    )


def bernoulli(key: ArrayLike, p: ArrayLike = 0.5, shape: Sequence[int] | None = None) -> Array:
    """Booleans that are true with probability `p`."""
    chance = operand("bernoulli", p)
    if dtypes.kind(chance.dtype) != "f":
        raise TypeError(
            f"The probability of bernoulli must have a floating dtype, got {chance.dtype}."
        )
    shape = _sample_shape("bernoulli", shape, chance.shape)
    return uniform(single_key("bernoulli", key), shape, chance.dtype) < _ranked(chance, shape)


def categorical(
    key: ArrayLike, logits: ArrayLike, axis: int = -1, shape: Sequence[int] | None = None
) -> Array:
    """Indices along `axis`, drawn with the probabilities `softmax(logits, axis)`."""
    scores, axis = manipulation.along_axis("categorical", logits, axis)
    batch = shapes.without(scores.shape, [axis])
    shape = _sample_shape("categorical", shape, batch)
    axis += len(shape) - len(batch)
    noise = gumbel(
        single_key("categorical", key),
        shapes.inserted(shape, axis, scores.shape[axis - len(shape) - 1]),
        scores.dtype,
    )
    return reductions.argmax(noise + _ranked(scores, noise.shape), axis)


def randint(
    key: ArrayLike,
    shape: Sequence[int],
    minval: ArrayLike,
    maxval: ArrayLike,
    dtype: DTypeLike | None = None,
) -> Array:
    """Uniform integers from `minval` up to, but without, `maxval`. Both are clipped to `dtype`."""
    dtype = sample_dtype("randint", dtype, "iu")
    low, high = (checked("randint", bound) for bound in (minval, maxval))
    shape = _sample_shape("randint", shape, manipulation.shape(low), manipulation.shape(high))
    working = dtype if dtypes.bits(dtype) >= 32 else dtypes.int32
    (low, _), (high, includes_high) = _clipped(low, dtype, working), _clipped(high, dtype, working)
    return ops.convert(
        _randint(single_key("randint", key), low, high, includes_high, shape=shape), dtype
    )


def _clipped(bound: Any, dtype: DType, working: DType) -> tuple[Array, Any]:
    """The nearest value in the range of `dtype`, and whether `bound` lies above that range."""
    lowest, highest = dtypes.lowest(dtype), dtypes.highest(dtype)
    if not isinstance(bound, Array):
        return ops.convert(min(max(int(bound), lowest), highest), working), int(bound) > highest
    if not dtypes.is_integer(bound.dtype):
        bound = ops.convert(bound, dtypes.default("i"))
    lowest, highest = (
        max(lowest, dtypes.lowest(bound.dtype)),
        min(highest, dtypes.highest(bound.dtype)),
    )
    return ops.convert(ufuncs.clip(bound, lowest, highest), working), bound > highest


@composite
def _randint(words: Array, low: Array, high: Array, includes_high: Any, *, shape: Shape) -> Array:
    """The remainder of a number of twice the width, which makes the bias small."""
    width = dtypes.bits(low.dtype)
    unsigned = dtypes.of_kind("u", width)
    low, high, includes_high = (
        _ranked(operand("randint", x), shape) for x in (low, high, includes_high)
    )
    # A span that wraps around to zero is the whole range, and `rem` by zero changes nothing.
    span = ops.convert(high - low, unsigned) + ops.convert(includes_high, unsigned)
    span = ufuncs.where(high <= low, 1, span)
    upper, lower = (ops.rem(random_bits(half, shape, unsigned), span) for half in split(words))
    root = ops.rem(ops.constant(span, 2 ** (width // 2)), span)
    return low + ops.convert(ops.rem(upper * ops.rem(root * root, span) + lower, span), low.dtype)


def permutation(key: ArrayLike, x: ArrayLike, axis: int = 0, independent: bool = False) -> Array:
    """`x` shuffled along `axis`, or the numbers below an integer `x` in random order.

    With `independent`, each line along the axis is shuffled in its own way.
    """
    words = single_key("permutation", key)
    if manipulation.ndim(x) == 0:
        return _shuffled(
            words, ops.iota(int, operator.index(concrete(x, "The length of a permutation"))), axis=0
        )
    array, axis = manipulation.along_axis("permutation", x, axis)
    if independent or array.ndim == 1:
        return _shuffled(words, array, axis=axis)
    return indexing.take(array, permutation(words, array.shape[axis]), axis, mode="clip")


@composite
def _shuffled(words: Array, x: Array, *, axis: int) -> Array:
    """Sorts by random numbers, so often that two elements are unlikely to tie each time."""
    for _ in range(math.ceil(3 * math.log(max(x.size, 1)) / math.log(2**32 - 1))):
        words, drawn = split(words)
        x = ops.sort_key_val(random_bits(drawn, x.shape, dtypes.uint32), x, axis)[1]
    return x
