"""Uniform numbers with more digits than those of `fractions`, for events that are rare.

`fractions` takes the first 23 bits of a 32-bit word, as JAX does, so it cannot tell probabilities
apart that differ by less than 1e-7. The numbers here start with the same digits, go on with the
rest of the word, and end in digits that come from the key. So a discrete sample is JAX's wherever
the 23 bits decide it, and no second word has to be enciphered.
"""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array
from jax._src.numpy.ufuncs import where
from jax._src.options import config
from jax._src.random.keys import random_bits, words_of
from jax._src.random.sampling import fractions, fractions_of
from jax._src.types import dtypes
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape

# With a word of 32 bits they fill a float64.
_KEY_DIGITS = 20
# Below this, three terms of the series of `-log(1 - x)` are exact in float32.
_SHORT_WAIT = 2.0**-10


def scattered(words: Array) -> Array:
    """Fibonacci hashing: any run of consecutive words is spread evenly over all words."""
    golden_ratio = 0x9E3779B97F4A7C15 >> (64 - dtypes.bits(words.dtype))
    return words * ops.constant(words, golden_ratio | 1)


def last_digits(key: Array, dtype: DType) -> Array:
    """A scalar strictly between 0 and 1, which is uniform over keys, also of consecutive seeds.

    All samples of a call share it. It decides only about one in 2 ** 32, so they stay independent.
    """
    word = ops.index_in_dim(words_of(key), -1, keepdims=False)
    digits = ops.convert(scattered(word + 1) >> (32 - _KEY_DIGITS), dtype)
    return (digits + 0.5) * 2.0**-_KEY_DIGITS


def refined(key: Array, words: Array, dtype: DType) -> Array:
    """The fractions with the digits of `words`, then those of their key. None is zero."""
    return (ops.convert(words, dtype) + last_digits(key, dtype)) * 2.0 ** -dtypes.bits(words.dtype)


def fine_fractions(key: Array, shape: Shape, dtype: DType) -> Array:
    """`fractions` of float32 or float64, refined to a float64 strictly between 0 and 1.

    Operators keep that dtype only under `config.enable_x64(True)`.
    """
    with config.enable_x64(True):
        if dtype == dtypes.float64:
            return fractions(key, shape, dtype) + 2.0**-53
        return refined(key, random_bits(key, shape, dtypes.uint32), dtypes.float64)


def fine_waits(key: Array, shape: Shape, dtype: DType) -> Array:
    """The exponential samples `-log(fractions)`, with the short ones refined. All are finite."""
    if dtype == dtypes.float64:
        return -ops.log(fine_fractions(key, shape, dtype))
    words = random_bits(key, shape, dtypes.uint32)
    rest = refined(key, ~words, dtype)
    long = -ops.log(ops.max(fractions_of(words, dtype), ops.constant(rest, 2.0**-24)))
    return where(rest < _SHORT_WAIT, rest * (1 + rest * (1 / 2 + rest * (1 / 3))), long)
