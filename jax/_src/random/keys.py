"""Keys, and the bits that they stand for. Both are JAX's, bit for bit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array, scalar
from jax._src.execute.composite import composite
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

KEY_DTYPE = dtypes.ExtendedDType("key<fry>", dtypes.prng_key, dtypes.uint32, (2,))


def _check_impl(impl: str | None) -> None:
    if impl not in (None, "threefry2x32"):
        raise ValueError(f"The only PRNG implementation is 'threefry2x32', got {impl!r}.")


def _seed_words(function: str, seed: ArrayLike) -> Array:
    number = as_array(np.int64(seed) if isinstance(seed, int) else seed, "The seed")
    if number.shape or not dtypes.is_integer(number.dtype):
        raise TypeError(
            f"{function} accepts a scalar integer seed, got {number.aval.str_short()}. Use "
            "vmap for several."
        )
    high = ops.shift_right_logical(number, ops.constant(number, 32))
    return ops.concatenate(
        [ops.reshape(ops.convert(word, dtypes.uint32), [1]) for word in (high, number)], 0
    )


def key(seed: ArrayLike, *, impl: str | None = None) -> Array:
    """The key for an integer seed. The same key always gives the same numbers.

    >>> first, second = jax.random.split(jax.random.key(0))
    >>> jax.random.bits(first)
    Array(3617712097, dtype=uint32)
    """
    return wrap_key_data(_seed_words("key", seed), impl=impl)


def PRNGKey(seed: ArrayLike, *, impl: str | None = None) -> Array:  # noqa: N802
    """Like `key`, in the older form of two plain uint32 words. Every function takes both forms."""
    _check_impl(impl)
    return _seed_words("PRNGKey", seed)


def key_data(keys: ArrayLike) -> Array:
    """The two uint32 words of each key, along a new last axis."""
    x = as_array(keys, "The key")
    if x.dtype is KEY_DTYPE:
        return ops.to_physical(x)
    if x.dtype != dtypes.uint32 or x.shape[-1:] != KEY_DTYPE.storage_shape:
        raise TypeError(
            f"Expected a PRNG key, got {x.aval.str_short()}. Make one with `jax.random.key(seed)`."
        )
    return x


def wrap_key_data(key_bits_array: ArrayLike, *, impl: str | None = None) -> Array:
    """The inverse of `key_data`."""
    _check_impl(impl)
    return ops.from_physical(as_array(key_bits_array), KEY_DTYPE)


def single_key(function: str, key: ArrayLike) -> Array:
    """The words of one key."""
    words = key_data(key)
    if words.ndim != 1:
        raise ValueError(
            f"{function} accepts a single key, but got keys of shape {words.shape[:-1]}. Use vmap."
        )
    return words


def _in_form_of(key: Any, words: Array) -> Array:
    return wrap_key_data(words) if key.dtype is KEY_DTYPE else words


@composite
def _derive(words: Array, start: Array, *, shape: Shape) -> Array:
    halves = ops.threefry(words, start, math.prod(shape))
    return ops.concatenate([ops.reshape(half, (*shape, 1)) for half in halves], len(shape))


def split(key: ArrayLike, num: int | Sequence[int] = 2) -> Array:
    """`num` new keys, independent of each other. `num` may be a shape."""
    return _in_form_of(
        key, _derive(single_key("split", key), scalar(0, dtypes.uint32), shape=shapes.as_shape(num))
    )


def fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    """A new key for each value of the 32-bit integer `data`."""
    start = ops.convert(data, dtypes.uint32)
    if start.shape:
        raise TypeError(f"fold_in accepts a scalar, got shape {start.shape}. Use vmap for several.")
    return _in_form_of(key, _derive(single_key("fold_in", key), start, shape=()))


def random_bits(words: Array, shape: Shape, dtype: DType) -> Array:
    high, low = ops.threefry(words, scalar(0, dtypes.uint32), math.prod(shape))
    if dtype == dtypes.uint64:
        high, low = ops.convert(high, dtype), ops.convert(low, dtype)
        high = ops.shift_left(high, ops.constant(high, 32))
    return ops.reshape(ops.convert(ops.bitwise_xor(high, low), dtype), shape)


def sample_dtype(function: str, dtype: DTypeLike | None, kinds: str) -> DType:
    """The requested dtype, which must be of one of `kinds`. The first is the default."""
    result = dtypes.default(kinds[0]) if dtype is None else dtypes.requested(dtype, function)
    if dtypes.kind(result) not in kinds or dtypes.bits(result) < 8:
        expected = {"f": "a floating", "u": "an unsigned integer", "i": "an integer"}[kinds[0]]
        raise ValueError(f"The dtype of {function} must be {expected} dtype, got {result}.")
    return result


def bits(key: ArrayLike, shape: Sequence[int] = (), dtype: DTypeLike | None = None) -> Array:
    """Unsigned integers whose bits are all random."""
    return random_bits(
        single_key("bits", key), shapes.as_shape(shape), sample_dtype("bits", dtype, "u")
    )
