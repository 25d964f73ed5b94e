"""Choices among finitely many things."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg.matrices import check_choice
from jax._src.numpy import by_value, indexing, manipulation, searching, ufuncs
from jax._src.numpy.operands import checked, inexact, operand, widened
from jax._src.numpy.ufuncs import where
from jax._src.options import config
from jax._src.random.continuous import gumbel, gumbel_mode
from jax._src.random.keys import random_bits, sample_dtype, single_key, split
from jax._src.random.refining import fine_fractions, fine_waits, last_digits, scattered
from jax._src.random.sampling import drawn_dtype, fractions_of, ranked, sample_shape
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

# From here up, a probability has no digits beyond those of a random word.
_LEAST_WHOLE_CHANCE = 2.0**-9


def bernoulli(
    key: ArrayLike,
    p: ArrayLike = 0.5,
    shape: Sequence[int] | None = None,
    mode: str = "low",
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws booleans that are true with probability `p`.

    Args:
      key: a single random key.
      p: the probability, a float or an array of floats.
      shape: the static shape of the result, to which the parameters must broadcast. By default, it
        is theirs.
      mode: with "low", the probability is right to 2e-16, in any dtype of `p`. "high" draws twice
        the bits, and is right to 1e-22.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      A boolean array.

    Examples:
      Dropout zeroes some elements, and scales up the others:

      >>> is_kept = jax.random.bernoulli(jax.random.key(0), 0.5, (6,))
      >>> jnp.where(is_kept, jnp.ones(6) / 0.5, 0)
      Array([0., 0., 2., 2., 0., 2.], dtype=float32)
    """
    check_choice("bernoulli", "mode", mode, ("low", "high"))
    chance = operand("bernoulli", p)
    if dtypes.kind(chance.dtype) != "f":
        raise TypeError(
            f"The probability of bernoulli must have a floating dtype, got {chance.dtype}."
        )
    shape = sample_shape("bernoulli", shape, chance.shape)
    is_whole = mode == "low" and isinstance(p, float) and p >= _LEAST_WHOLE_CHANCE
    key = single_key("bernoulli", key)
    result = _bernoulli(key, chance, shape=shape, mode=mode, is_whole=is_whole)
    return ops.placed(result, out_sharding)


@composite
def _bernoulli(key: Array, p: Array, *, shape: Shape, mode: str, is_whole: bool) -> Array:
    """Compares random words with the number of words that `p` is worth, which may be `is_whole`."""
    p = ranked(widened(p), len(shape))
    unsigned = drawn_dtype(p.dtype)
    if mode == "low":
        words = random_bits(key, shape, unsigned)
    else:
        coarse, words = random_bits(key, (2, *shape), unsigned)
        p = (p - fractions_of(coarse, p.dtype)) * 2.0 ** dtypes.finfo(p.dtype).nmant
    worth = p * 2.0 ** dtypes.bits(unsigned)
    limit = ops.convert(worth, unsigned)
    if not is_whole:
        is_rounded_up = last_digits(key, p.dtype) < worth - ops.convert(limit, p.dtype)
        limit += ops.convert(is_rounded_up, unsigned)
    return (words < limit) | (p >= 1)


def rademacher(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws random signs: 1 or -1, with equal probability.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: the dtype of the result. The default is int32, or int64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`.

    Examples:
      >>> jax.random.rademacher(jax.random.key(0), (6,)).cumsum()  # A random walk.
      Array([-1, -2, -1,  0, -1,  0], dtype=int32)
    """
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
    """Draws class indices with the probabilities `softmax(logits)`.

    Args:
      key: a single random key.
      logits: floating logarithms of the probabilities, up to a constant. A class with minus
        infinity is never drawn.
      axis: the axis of `logits` that runs over the classes.
      shape: the static shape of the result. It ends in the shape of `logits` without `axis`, which
        is the default. Any axes before those hold repeated draws.
      replace: whether the repeated draws may give an index twice.
      mode: that of the `gumbel` noise which decides the draws.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An integer array of positions along `axis`.

    Examples:
      >>> logits = jnp.log(jnp.array([0.1, 0.2, 0.7]))
      >>> draws = jax.random.categorical(jax.random.key(0), logits, shape=(10_000,))
      >>> (jnp.bincount(draws) / 10_000).round(1)
      Array([0.1, 0.2, 0.7], dtype=float32)
    """
    scores, axis = manipulation.along_axis("categorical", logits, axis)
    shape = sample_shape("categorical", shape, shapes.without(scores.shape, [axis]))
    if dtypes.kind(scores.dtype) != "f":
        raise ValueError(f"The logits of categorical must have a float dtype, got {scores.dtype}.")
    formula = _with_replacement if replace else _without_replacement
    result = formula(single_key("categorical", key), scores, axis=axis, shape=shape, mode=mode)
    return ops.placed(result, out_sharding)


def _perturbed(key: Array, scores: Array, shape: Shape, mode: str | None) -> Array:
    """The largest of these marks a sample."""
    if gumbel_mode(mode) == "low":
        # An unlikely class wins by the far tail of its noise, which `gumbel` cuts off in this mode.
        noise = -ops.log(fine_waits(key, shape, scores.dtype))
    else:
        noise = gumbel(key, shape, scores.dtype, mode)
    return noise + ranked(scores, len(shape))


def _less(scores: Array, offset: Array) -> Array:
    """Removes an offset that all scores share, since a large one would round the noise away."""
    return scores - ops.zero_unless(ops.is_finite(offset), offset)


@composite
def _with_replacement(
    key: Array, scores: Array, *, axis: int, shape: Shape, mode: str | None
) -> Array:
    position = axis + len(shape) + 1 - scores.ndim
    full = shapes.inserted(shape, position, scores.shape[axis])
    scores = widened(ops.stop_gradient(scores))
    scores = _less(scores, scores.max(axis, keepdims=True, initial=-math.inf))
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
    # The order of low scores counts too, so none may end further from zero than it was.
    scores = widened(ops.stop_gradient(scores))
    lowest = scores.min(axis, keepdims=True, initial=math.inf, where=scores > -math.inf)
    highest = scores.max(axis, keepdims=True, initial=-math.inf)
    scores = _less(scores, ufuncs.clip(0, lowest, highest))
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
    """Draws random elements, or slices, of an array.

    Args:
      key: a single random key.
      a: the array to draw from, or a static integer `n`, which stands for `arange(n)`.
      shape: how many to draw, as the static shape that takes the place of `axis`.
      replace: whether a slice may be drawn twice.
      p: a weight for each slice, by default equal. Unlike in NumPy, they need not add up to 1.
      axis: the axis of `a` along which slices are drawn.
      mode: that of the `gumbel` noise which decides weighted draws without replacement.

    Returns:
      An array like `a`, with the axes `shape` in place of `axis`.

    Examples:
      >>> key = jax.random.key(0)
      >>> jax.random.choice(key, 5, (3,), replace=False)
      Array([0, 1, 4], dtype=int32)
      >>> jax.random.choice(key, jnp.array([10, 20, 30]), (6,), p=jnp.array([1.0, 0.0, 1.0]))
      Array([10, 10, 30, 30, 10, 30], dtype=int32)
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
        raise ValueError("choice cannot take samples from an empty population.")
    if is_count and size - 1 > dtypes.highest(dtypes.default("i")):
        raise OverflowError(
            f"choice: numbers below {size} do not fit {dtypes.default('i')}. With jax_enable_x64 "
            "they have 64 bits."
        )
    if not replace and count > max(size, 0):
        raise ValueError(
            f"choice cannot take {count} samples from {size} elements without replacement."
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
    weights = widened(ops.stop_gradient(weights))
    if replace:
        # A running sum in float32 would lose small weights, and misplace those of many classes.
        totals = ops.cumsum(ops.convert(weights, dtypes.float64))
        u = fine_fractions(key, shape, weights.dtype)
        with config.enable_x64(True):
            chosen = searching.searchsorted(totals, totals[-1] * (1 - u))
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
    """Draws integers uniformly from `minval` up to, but not including, `maxval`.

    Unlike in NumPy, the shape comes before the bounds. Both bounds are clipped to the range of
    `dtype`.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      minval: the lowest integer. It may be an array that broadcasts to `shape`.
      maxval: one more than the highest, likewise.
      dtype: an integer dtype. The default is int32, or int64 with x64.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`.

    Examples:
      >>> jax.random.randint(jax.random.key(0), (8,), 1, 7)  # Eight dice.
      Array([2, 1, 3, 2, 6, 4, 1, 6], dtype=int32)
    """
    dtype = sample_dtype("randint", dtype, "iu", TypeError)
    low, high = by_value.taken("randint", minval, maxval)
    shape = sample_shape("randint", shape, manipulation.shape(low), manipulation.shape(high))
    working = dtype if dtypes.bits(dtype) >= 32 else dtypes.int32
    is_static = isinstance(low, int) and isinstance(high, int)
    is_narrow = is_static and high - low <= 2 ** (dtypes.bits(working) // 2)
    (low, _), (high, includes_high) = _clipped(low, dtype, working), _clipped(high, dtype, working)
    result = _randint(
        single_key("randint", key),
        low,
        high,
        includes_high,
        shape=shape,
        is_narrow=is_narrow or dtypes.bits(dtype) <= 16,
    )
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
def _randint(
    key: Array, low: Array, high: Array, includes_high: Any, *, shape: Shape, is_narrow: bool
) -> Array:
    """The remainder of a number of two words, for a span of up to half a word's bits.

    For a wider span, JAX's stream is the remainder of the lower word alone, which is then evened
    out. `is_narrow` says that the span is known not to need that.
    """
    width = dtypes.bits(low.dtype)
    unsigned = dtypes.of_kind("u", width)
    low, high, includes_high = (
        ranked(operand("randint", x), len(shape)) for x in (low, high, includes_high)
    )
    # A span that wraps around to zero is the whole range, and `rem` by zero changes nothing.
    span = ops.convert(high - low, unsigned) + ops.convert(includes_high, unsigned)
    span = where(high <= low, 1, span)
    upper, lower = (random_bits(half, shape, unsigned) for half in split(key))
    root = ops.rem(ops.constant(span, 2 ** (width // 2)), span)
    upper_place = ops.rem(root * root, span)  # For a wide span, the square wraps around to zero.
    offset = ops.rem(ops.rem(upper, span) * upper_place + ops.rem(lower, span), span)
    if not is_narrow:
        offset = where(span > 2 ** (width // 2), _evened(offset, upper, lower, span), offset)
    return low + ops.convert(offset, low.dtype)


def _evened(remainder: Array, spare: Array, word: Array, span: Array) -> Array:
    """Makes the `remainder` of a random `word` by `span` uniform, with the fewest changes.

    The last words, after all whole spans, favour the `surplus` lowest remainders. For those words a
    new number is drawn. If it too is one of the lowest, the old one does as well, and stays.
    """
    surplus = ops.rem(~span + 1, span)
    # It is `span` times a fraction of two words. One would be as uneven as the remainder is.
    product = spare * span
    carry = product + ops.mulhi(scattered(word), span) < product
    redrawn = ops.mulhi(spare, span) + ops.convert(carry, span.dtype)
    return where((word > ~surplus) & (redrawn >= surplus), redrawn, remainder)


def permutation(
    key: ArrayLike,
    x: int | ArrayLike,
    axis: int = 0,
    independent: bool = False,
    *,
    out_sharding: Any = None,
) -> Array:
    """Shuffles an array along an axis, or puts a range of integers in random order.

    Args:
      key: a single random key.
      x: an array, or a static integer `n`, which stands for `arange(n)`.
      axis: the axis to shuffle along.
      independent: whether each line along the axis is shuffled in its own way. Otherwise whole
        slices, such as rows, stay together.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      A shuffled copy of `x`.

    Examples:
      >>> order = jax.random.permutation(jax.random.key(1), 5)
      >>> order
      Array([3, 2, 0, 1, 4], dtype=int32)
      >>> jnp.array([0, 10, 20, 30, 40])[order]
      Array([30, 20,  0, 10, 40], dtype=int32)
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
