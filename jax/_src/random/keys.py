"""Keys, typed and legacy, and the bits that they stand for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NewType

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.eager.composite import composite
from jax._src.options import config
from jax._src.random import generators
from jax._src.random.generators import Generator
from jax._src.transforms.key_reuse import consume_p
from jax._src.types import dtypes, narrowing, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape

Key = NewType("Key", Array)
"""For annotating an array of keys."""

Implementation = Any
"""A generator's name, key dtype or `PRNGImpl`, or None for `jax_default_prng_impl`."""


def _named(impl: Implementation, dtype: Implementation = None) -> Generator:
    if impl is not None and dtype is not None:
        raise ValueError("Cannot specify both `impl` and `dtype`: either names the generator.")
    chosen = next(x for x in (impl, dtype, config.current().default_prng_impl) if x is not None)
    if isinstance(chosen, dtypes.ExtendedDType) and chosen in generators.BY_DTYPE:
        return generators.BY_DTYPE[chosen]
    if isinstance(defined := getattr(chosen, "generator", None), Generator):
        return defined
    if not isinstance(chosen, str):
        raise TypeError(f"A PRNG implementation is a name or the dtype of a key, got {chosen!r}.")
    if chosen not in generators.BY_NAME:
        raise ValueError(
            f"Unrecognized PRNG implementation {chosen!r}. There are "
            f"{', '.join(generators.BY_NAME)}."
        )
    return generators.BY_NAME[chosen]


def generator_of(keys: Array) -> Generator:
    """Legacy keys belong to the default generator."""
    found = generators.BY_DTYPE.get(keys.dtype)
    return found or generators.BY_NAME[config.current().default_prng_impl]


def _check_words(function: str, words: Array, generator: Generator) -> None:
    if words.dtype != dtypes.uint32 or words.shape[-1:] != generator.dtype.storage_shape:
        raise TypeError(
            f"Expected a PRNG key in {function}, got {words.aval.str_short()}. Make one with "
            f"`jax.random.key(seed)`. The data of a {generator.name} key are "
            f"uint32{list(generator.key_shape)}."
        )


def _checked(function: str, keys: ArrayLike) -> Array:
    x = keys if isinstance(keys, Array) else as_array(keys, f"The key of {function}")
    if x.dtype in generators.BY_DTYPE:
        return x
    _check_words(function, x, generator_of(x))
    if (mode := config.current().legacy_prng_key) != "allow":
        message = (
            f"Legacy uint32 key array passed as key to jax.random.{function}, with "
            f"jax_legacy_prng_key={mode!r}. Make keys with `jax.random.key(seed)`."
        )
        if mode == "error":
            raise ValueError(message)
        source.warn(message)
    return x


def single_key(function: str, key: ArrayLike) -> Array:
    """A user's key, checked, and still in the form that it came in. `function` consumes it."""
    x = _unconsumed_key(function, key)
    if config.current().debug_key_reuse and x.dtype in generators.BY_DTYPE:
        return consume_p.bind(x, function=function)
    return x


def _unconsumed_key(function: str, key: ArrayLike) -> Array:
    x = _checked(function, key)
    shape = x.shape if x.dtype in generators.BY_DTYPE else x.shape[:-1]
    if shape:
        raise ValueError(
            f"{function} accepts a single key, but got keys of shape {shape}. Use vmap."
        )
    return x


def words_of(keys: Array) -> Array:
    return ops.to_physical(keys) if keys.dtype in generators.BY_DTYPE else keys


def typed(keys: Array) -> Array:
    if keys.dtype in generators.BY_DTYPE:
        return keys
    return ops.from_physical(keys, generator_of(keys).dtype)


def _in_form_of(key: Array, words: Array) -> Array:
    return ops.from_physical(words, key.dtype) if key.dtype in generators.BY_DTYPE else words


def _seeded(function: str, seed: ArrayLike, generator: Generator) -> Array:
    if isinstance(seed, int):
        seed = np.int64(seed)
    if narrowing.is_wide_integer(seed):  # Without x64, a seed is its low 32 bits.
        seed = ops.convert_element_type(seed, dtypes.canonicalize_dtype(np.asarray(seed).dtype))
    number = as_array(seed, "The seed")
    if number.shape or not dtypes.is_integer(number.dtype):
        raise TypeError(
            f"{function} accepts a scalar integer seed, got {number.aval.str_short()}. Use "
            "vmap for several."
        )
    return _seed(number, generator=generator)


@composite
def _seed(number: Array, *, generator: Generator) -> Array:
    if offset := config.current().random_seed_offset:
        number = ops.add(number, ops.constant(number, offset))
    return generator.from_integer(number)


def key(seed: ArrayLike, *, impl: Implementation = None, dtype: Implementation = None) -> Array:
    """Makes a random key from an integer seed.

    Unlike in NumPy, there is no hidden state. Every sampler takes a key, and the same key always
    gives the same numbers. So use each key once, and get more from `split` or `fold_in`.

    Args:
      seed: an integer scalar, which may be traced.
      impl: the generator: "threefry2x32", which is the fastest on the CPU, "threefry4x32",
        "philox2x32", "philox4x32", "rbg" or "unsafe_rbg". The default is the option
        `jax_default_prng_impl`.
      dtype: chooses the generator by the dtype of its keys, in place of `impl`.

    Returns:
      A key, which is an array of shape `()` with a dtype of its own.

    Examples:
      >>> key = jax.random.key(0)
      >>> print(jax.random.uniform(key) == jax.random.uniform(key))
      True
      >>> first, second = jax.random.split(key)
      >>> print(jax.random.uniform(first) == jax.random.uniform(second))
      False
    """
    generator = _named(impl, dtype)
    return ops.from_physical(_seeded("key", seed, generator), generator.dtype)


def PRNGKey(seed: ArrayLike, *, impl: Implementation = None) -> Array:  # noqa: N802
    """Makes a random key in the older form of plain uint32 words.

    Every function takes both forms, but prefer `key`. This form does not remember its generator,
    and is used with the one that `jax_default_prng_impl` names.

    Args:
      seed: an integer scalar.
      impl: the name of the generator, as for `key`.

    Returns:
      A uint32 array, which for the default generator has the shape `(2,)`.

    Examples:
      >>> jax.random.PRNGKey(42)
      Array([ 0, 42], dtype=uint32)
    """
    if config.current().enable_custom_prng:
        return key(seed, impl=impl)
    generator = _named(impl)
    return generator.shown(_seeded("PRNGKey", seed, generator))


def key_data(keys: ArrayLike) -> Array:
    """Returns the uint32 words that keys consist of, for example to save them.

    Args:
      keys: a key, or an array of keys.

    Returns:
      A uint32 array, with the words of each key along a new last axis.

    Examples:
      >>> jax.random.key_data(jax.random.key(42))
      Array([ 0, 42], dtype=uint32)
    """
    x = _checked("key_data", keys)
    return generator_of(x).shown(words_of(x))


def wrap_key_data(
    key_bits_array: ArrayLike, *, impl: Implementation = None, dtype: Implementation = None
) -> Array:
    """Makes keys from their uint32 words, and so undoes `key_data`.

    Args:
      key_bits_array: the words, with those of one key along the last axis.
      impl: the name of the generator that they belong to, as for `key`.
      dtype: the dtype of that generator's keys, in place of `impl`.

    Returns:
      An array of keys.

    Examples:
      >>> restored = jax.random.wrap_key_data(jnp.array([0, 42], "uint32"))
      >>> print(restored == jax.random.key(42))
      True
    """
    generator, words = _named(impl, dtype), as_array(key_bits_array, "The key data")
    rank = words.ndim - len(generator.key_shape)
    if words.shape[rank:] == generator.key_shape:
        words = ops.reshape(words, words.shape[:rank] + generator.dtype.storage_shape)
    _check_words("wrap_key_data", words, generator)
    return ops.from_physical(words, generator.dtype)


def key_impl(keys: ArrayLike) -> Implementation:
    """The name of the generator of `keys`, or else what `define_prng_impl` gave for it."""
    return generator_of(_checked("key_impl", keys)).spec


def key_dtype(impl_spec: Implementation = None) -> DType:
    """The dtype of a generator's keys."""
    return _named(impl_spec).dtype


def clone(key: ArrayLike) -> Array:
    """A copy of keys, which gives the same numbers. `jax.debug_key_reuse` takes it for new."""
    keys = _checked("clone", key)
    return _in_form_of(keys, words_of(keys))


def split(key: ArrayLike, num: int | Sequence[int] = 2) -> Array:
    """Derives new keys from a key, which are independent of each other.

    Do not draw from a key that you have split. A loop usually keeps one new key for its next step,
    and draws from the other.

    Args:
      key: a single key.
      num: how many keys to make, or their shape. It must be static.

    Returns:
      An array of keys, which can be unpacked, indexed or mapped over.

    Examples:
      >>> key, subkey = jax.random.split(jax.random.key(0))
      >>> roll = lambda key: jax.random.randint(key, (), 1, 7)
      >>> jax.vmap(roll)(jax.random.split(subkey, 5))
      Array([4, 5, 3, 1, 1], dtype=int32)
    """
    return _split(single_key("split", key), shape=shapes.as_shape(num))


@composite
def _split(key: Array, *, shape: Shape) -> Array:
    return _in_form_of(key, generator_of(key).split_into(words_of(key), shape))


def fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    """Derives a new key from a key and an integer.

    Each integer gives another key. So a step of a loop or a device can get its own from its number,
    and no key has to be passed along.

    Args:
      key: a single key, which may be used here many times.
      data: a 32-bit integer scalar, which may be traced.

    Returns:
      A single key.

    Examples:
      >>> key = jax.random.key(0)
      >>> [int(jax.random.randint(jax.random.fold_in(key, i), (), 0, 100)) for i in (0, 1, 0)]
      [91, 22, 91]
    """
    number = ops.convert_element_type(data, dtypes.uint32)
    if number.shape:
        raise TypeError(
            f"fold_in accepts a scalar, got shape {number.shape}. Use vmap for several."
        )
    return _fold_in(_unconsumed_key("fold_in", key), number)


@composite
def _fold_in(key: Array, data: Array) -> Array:
    return _in_form_of(key, generator_of(key).fold_in(words_of(key), data))


def random_bits(key: Array, shape: Shape, dtype: DType) -> Array:
    return generator_of(key).bits(words_of(key), shape, dtype)


def random_streams(key: Array, shape: Shape, dtype: DType, count: int) -> list[Array]:
    """Independent arrays of bits, from one block while it has words for all, or else from more."""
    if count == 1:
        return [random_bits(key, shape, dtype)]
    generator, words, size = generator_of(key), words_of(key), math.prod(shape)
    block, needed = generator.block(words, size), count * (2 if dtype == dtypes.uint64 else 1)
    if len(block) < needed:
        parts = generator.split(words, needed // len(block))
        block = [stream for part in parts for stream in generator.block(part, size)]
    return generators.streams_of(block, count, shape, dtype)


def sample_dtype(
    function: str, dtype: DTypeLike | None, kinds: str, error: type[Exception] = ValueError
) -> DType:
    """The requested dtype, which must be of one of `kinds`. The first is the default."""
    result = dtypes.default(kinds[0]) if dtype is None else dtypes.requested(dtype, function)
    if dtypes.kind(result) not in kinds:
        expected = {"f": "a float", "u": "an unsigned integer", "i": "an integer"}[kinds[0]]
        raise error(f"The dtype of {function} must be {expected} dtype, got {result}.")
    if dtypes.bits(result) < 8 and kinds[0] != "i":
        raise TypeError(f"{function} needs a dtype of 8 bits or more, got {result}.")
    return result


def bits(
    key: ArrayLike,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    *,
    num_streams: int | None = None,
    out_sharding: Any = None,
) -> Any:
    """Draws unsigned integers whose bits are all random.

    Args:
      key: a single random key.
      shape: the shape of the result, which must be static.
      dtype: an unsigned integer dtype. The default is uint32, or uint64 with x64.
      num_streams: 1, 2 or 4, to get so many independent arrays, which costs less than drawing them
        one by one.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of `shape`, or with `num_streams`, a tuple of such arrays.

    Examples:
      >>> jax.random.bits(jax.random.key(0), (4,), "uint8")
      Array([167, 146,  40,  53], dtype=uint8)
    """
    if num_streams not in (None, 1, 2, 4):
        raise ValueError(f"num_streams must be None, 1, 2, or 4, got {num_streams!r}.")
    streams = _bits(
        single_key("bits", key),
        shape=shapes.as_shape(shape),
        dtype=sample_dtype("bits", dtype, "u"),
        count=num_streams or 1,
    )
    placed = tuple(ops.placed(stream, out_sharding) for stream in streams)
    return placed if num_streams else placed[0]


@composite
def _bits(key: Array, *, shape: Shape, dtype: DType, count: int) -> list[Array]:
    return random_streams(key, shape, dtype, count)
