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
    """The key for an integer seed. The same key always gives the same numbers.

    `impl` or `dtype` chooses the generator: "threefry2x32", which is the fastest on the CPU,
    "threefry4x32", "philox2x32", "philox4x32", "rbg" or "unsafe_rbg".

    >>> first, second = jax.random.split(jax.random.key(0))
    >>> jax.random.bits(first)
    Array(3617712097, dtype=uint32)
    """
    generator = _named(impl, dtype)
    return ops.from_physical(_seeded("key", seed, generator), generator.dtype)


def PRNGKey(seed: ArrayLike, *, impl: Implementation = None) -> Array:  # noqa: N802
    """Like `key`, in the legacy form of plain uint32 words. Every function takes both forms.

    Such a key does not remember its generator, and is used with `jax_default_prng_impl`.
    """
    if config.current().enable_custom_prng:
        return key(seed, impl=impl)
    generator = _named(impl)
    return generator.shown(_seeded("PRNGKey", seed, generator))


def key_data(keys: ArrayLike) -> Array:
    """The uint32 words of each key, along a new last axis."""
    x = _checked("key_data", keys)
    return generator_of(x).shown(words_of(x))


def wrap_key_data(
    key_bits_array: ArrayLike, *, impl: Implementation = None, dtype: Implementation = None
) -> Array:
    """The inverse of `key_data`."""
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
    """`num` new keys, independent of each other. `num` may be a shape."""
    return _split(single_key("split", key), shape=shapes.as_shape(num))


@composite
def _split(key: Array, *, shape: Shape) -> Array:
    return _in_form_of(key, generator_of(key).split_into(words_of(key), shape))


def fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    """A new key for each value of the 32-bit integer `data`."""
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
    """Unsigned integers whose bits are all random.

    With a `num_streams` of 1, 2 or 4, the result is a tuple of so many independent arrays, which
    costs less than drawing them one by one.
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
