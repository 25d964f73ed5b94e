"""Choices among finitely many things."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.execute.composite import composite
from jax._src.linalg.matrices import check_choice
from jax._src.numpy import by_value, indexing, manipulation, searching, ufuncs
from jax._src.numpy.operands import checked, inexact, operand
from jax._src.numpy.ufuncs import where
from jax._src.random.continuous import gumbel
from jax._src.random.drawing import fractions, ranked, sample_shape
from jax._src.random.keys import random_bits, sample_dtype, single_key, split
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape


def bernoulli(
    key: ArrayLike,
    p: ArrayLike = 0.5,
    shape: Sequence[int] | None = None,
    mode: str = "low",
    *,
    out_sharding: Any = None,
) -> Array:
    """Booleans that are true with probability `p`.

    In the `mode` "low", `p` is rounded up to a multiple of its dtype's `eps`. "high" draws twice
    the bits, for rare events.
    """
    check_choice("bernoulli", "mode", mode, ("low", "high"))
    chance = operand("bernoulli", p)
    if dtypes.kind(chance.dtype) != "f":
        raise TypeError(
            f"The probability of bernoulli must have a floating dtype, got {chance.dtype}."
        )
    shape = sample_shape("bernoulli", shape, chance.shape)
    result = _bernoulli(single_key("bernoulli", key), chance, shape=shape, mode=mode)
    return ops.placed(result, out_sharding)


@composite
def _bernoulli(key: Array, p: Array, *, shape: Shape, mode: str) -> Array:
    p = ranked(p, len(shape))
    if mode == "low":
        return fractions(key, shape, p.dtype) < p
    coarse, fine = fractions(key, (2, *shape), p.dtype)
    return fine * float(dtypes.finfo(p.dtype).eps) < p - coarse


def rademacher(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Random signs, 1 or -1. The default dtype is an integer."""
    dtype = sample_dtype("rademacher", dtype, "iufc")
    is_positive = bernoulli(single_key("rademacher", key), 0.5, shape, out_sharding=out_sharding)
    return 2 * ops.convert(is_positive, dtype) - 1


def categorical(
    key: ArrayLike,
    logits: ArrayLike,
    axis: int = -1,
    shape: Sequence[int] | None = None,
    replace: bool = True,
    mode: str | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Indices along `axis`, drawn with the probabilities `softmax(logits, axis)`.

    Args:
      shape: that of the result. It ends in the shape of `logits` without `axis`, and any axes
        before those hold repeated draws.
      replace: whether the repeated draws may give an index twice.
      mode: that of the `gumbel` noise which decides.
    """
    scores, axis = manipulation.along_axis("categorical", logits, axis)
    shape = sample_shape("categorical", shape, shapes.without(scores.shape, [axis]))
    formula = _with_replacement if replace else _without_replacement
    result = formula(single_key("categorical", key), scores, axis=axis, shape=shape, mode=mode)
    return ops.placed(result, out_sharding)


def _perturbed(key: Array, scores: Array, shape: Shape, mode: str | None) -> Array:
    """The largest of these marks a sample."""
    return gumbel(key, shape, scores.dtype, mode) + ranked(scores, len(shape))


@composite
def _with_replacement(
    key: Array, scores: Array, *, axis: int, shape: Shape, mode: str | None
) -> Array:
    position = axis + len(shape) + 1 - scores.ndim
    full = shapes.inserted(shape, position, scores.shape[axis])
    return _perturbed(key, scores, full, mode).argmax(position)


@composite
def _without_replacement(
    key: Array, scores: Array, *, axis: int, shape: Shape, mode: str | None
) -> Array:
    leading = len(shape) + 1 - scores.ndim
    count, size = math.prod(shape[:leading]), scores.shape[axis]
    if count > size:
        raise ValueError(
            f"categorical cannot draw {count} samples without replacement from {size} categories."
        )
    perturbed = _perturbed(key, scores, shapes.inserted(shape[leading:], axis, size), mode)
    return ops.reshape(ops.move_axis(ops.top_k(perturbed, count, axis=axis)[1], axis, 0), shape)


def choice(
    key: ArrayLike,
    a: int | ArrayLike,
    shape: Sequence[int] = (),
    replace: bool = True,
    p: ArrayLike | None = None,
    axis: int = 0,
    mode: str | None = None,
) -> Array:
    """Random slices of `a` along `axis`, or numbers below an integer `a`.

    Args:
      shape: the axes that take the place of `axis`.
      replace: whether a slice may be drawn twice.
      p: a weight for each slice. By default they are equal.
      mode: that of the `gumbel` noise which decides weighted draws without replacement.

    >>> jax.random.choice(jax.random.key(0), 5, (3,), replace=False)
    Array([0, 1, 4], dtype=int32)
    """
    key, shape = single_key("choice", key), shapes.as_shape(shape)
    is_count = manipulation.ndim(checked("choice", a)) == 0
    if is_count:
        size = int(concrete(a, "The number of things that `choice` draws from"))
    else:
        array, axis = manipulation.along_axis("choice", a, axis)
        size = array.shape[axis]
    count = math.prod(shape)
    if count > 0 and size <= 0:
        raise ValueError("choice: `a` must be greater than 0 unless no samples are taken.")
    if not replace and count > max(size, 0):
        raise ValueError(
            f"Cannot take a larger sample (size {count}) than population (size {size}) when "
            "'replace=False'."
        )
    weights = None if p is None else inexact("choice", p)
    if weights is not None and weights.shape != (size,):
        raise ValueError(
            f"choice: p must be None or a vector with one weight for each of {size} things, got "
            f"shape {weights.shape}."
        )
    chosen = _choice(key, weights, size=size, shape=shape, replace=bool(replace), mode=mode)
    return chosen if is_count else indexing.take(array, chosen, axis, mode="clip")


@composite
def _choice(
    key: Array, weights: Array | None, *, size: int, shape: Shape, replace: bool, mode: str | None
) -> Array:
    count = math.prod(shape)
    if count == 0:
        return ops.full(shape, 0, int)
    if weights is None:
        if replace:
            return randint(key, shape, 0, size)
        return ops.reshape(permutation(key, size)[:count], shape)
    if replace:
        totals = ops.cumsum(ops.convert(weights, dtypes.accumulator(weights.dtype)))
        chosen = searching.searchsorted(
            totals, totals[-1] * (1 - fractions(key, shape, totals.dtype))
        )
    else:
        chosen = _without_replacement(key, ops.log(weights), axis=0, shape=shape, mode=mode)
    return ops.convert(chosen, dtypes.canonicalize_dtype(int))


def randint(
    key: ArrayLike,
    shape: Sequence[int],
    minval: ArrayLike,
    maxval: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Uniform integers from `minval` up to, but without, `maxval`. Both are clipped to `dtype`."""
    dtype = sample_dtype("randint", dtype, "iu", TypeError)
    low, high = by_value.taken("randint", minval, maxval)
    shape = sample_shape("randint", shape, manipulation.shape(low), manipulation.shape(high))
    working = dtype if dtypes.bits(dtype) >= 32 else dtypes.int32
    (low, _), (high, includes_high) = _clipped(low, dtype, working), _clipped(high, dtype, working)
    result = _randint(single_key("randint", key), low, high, includes_high, shape=shape)
    return ops.placed(ops.convert(result, dtype), out_sharding)


def _clipped(bound: Any, dtype: DType, working: DType) -> tuple[Array, Any]:
    """The nearest value in the range of `dtype`, and whether `bound` lies above that range."""
    lowest, highest = dtypes.lowest(dtype), dtypes.highest(dtype)
    if not isinstance(bound, Array):
        whole = bound if bound in (-math.inf, math.inf) else int(bound)
        return ops.convert(min(max(whole, lowest), highest), working), whole > highest
    if not dtypes.is_integer(bound.dtype):
        bound = ops.convert(bound, dtypes.default("i"))
    lowest = max(lowest, dtypes.lowest(bound.dtype))
    highest = min(highest, dtypes.highest(bound.dtype))
    return ops.convert(ufuncs.clip(bound, lowest, highest), working), bound > highest


@composite
def _randint(key: Array, low: Array, high: Array, includes_high: Any, *, shape: Shape) -> Array:
    """The remainder of a number of twice the width, which makes the bias small."""
    width = dtypes.bits(low.dtype)
    unsigned = dtypes.of_kind("u", width)
    low, high, includes_high = (
        ranked(operand("randint", x), len(shape)) for x in (low, high, includes_high)
    )
    # A span that wraps around to zero is the whole range, and `rem` by zero changes nothing.
    span = ops.convert(high - low, unsigned) + ops.convert(includes_high, unsigned)
    span = where(high <= low, 1, span)
    upper, lower = (ops.rem(random_bits(half, shape, unsigned), span) for half in split(key))
    root = ops.rem(ops.constant(span, 2 ** (width // 2)), span)
    return low + ops.convert(ops.rem(upper * ops.rem(root * root, span) + lower, span), low.dtype)


def permutation(
    key: ArrayLike,
    x: int | ArrayLike,
    axis: int = 0,
    independent: bool = False,
    *,
    out_sharding: Any = None,
) -> Array:
    """`x` shuffled along `axis`, or the numbers below an integer `x` in random order.

    With `independent`, each line along the axis is shuffled in its own way.
    """
    key = single_key("permutation", key)
    if manipulation.ndim(checked("permutation", x)) == 0:
        x = ops.iota(int, operator.index(concrete(x, "The length of a permutation")))
    array, axis = manipulation.along_axis("permutation", x, axis)
    if independent or (array.ndim == 1 and dtypes.kind(array.dtype) != "X"):
        result = _shuffled(key, array, axis=axis)
    else:
        result = indexing.take(array, permutation(key, array.shape[axis]), axis, mode="clip")
    return ops.placed(result, out_sharding)


@composite
def _shuffled(key: Array, x: Array, *, axis: int) -> Array:
    """Sorts by random numbers, so often that two elements are unlikely to tie each time."""
    for _ in range(math.ceil(3 * math.log(max(x.size, 1)) / math.log(2**32 - 1))):
        key, drawn = split(key)
        x = ops.sort_key_val(random_bits(drawn, x.shape, dtypes.uint32), x, axis)[1]
    return x
