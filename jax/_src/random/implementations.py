"""`jax.extend.random`: generators as JAX's extension interface has them, and a user's own."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops import threefry_philox
from jax._src.random import generators, keys
from jax._src.random.generators import Generator
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim, Shape


@dataclasses.dataclass(eq=False, repr=False)
class PRNGImpl:
    """A generator's functions on the words of one key. It can be the `impl` of `jax.random.key`."""

    key_shape: Shape
    seed: Callable[[Array], Array]
    split: Callable[[Array, Shape], Array]
    random_bits: Callable[[Array, int, Shape], Array]
    fold_in: Callable[[Array, Array], Array]
    name: str
    tag: str
    generator: Generator = dataclasses.field(init=False)

    def __repr__(self) -> str:
        return f"PRNGSpec({self.name!r})"


class _Defined(Generator):
    """Its keys are stored flat, and the user's functions see them in their own shape."""

    def __init__(self, impl: PRNGImpl) -> None:
        super().__init__(impl.name, impl.tag, math.prod(impl.key_shape), is_builtin=False)
        self.key_shape, self.spec = impl.key_shape, impl
        self._impl = impl

    def from_integer(self, number: Array) -> Array:
        return self._stored("seed", self._impl.seed(number), ())

    def split(self, key: Array, count: Dim) -> Array:
        return self.split_into(key, (count,))

    def split_into(self, key: Array, shape: Shape) -> Array:
        return self._stored("split", self._impl.split(self.shown(key), shape), shape)

    def fold_in(self, key: Array, data: Array) -> Array:
        return self._stored("fold_in", self._impl.fold_in(self.shown(key), data), ())

    def bits(self, key: Array, shape: Shape, dtype: DType) -> Array:
        bits = self._impl.random_bits(self.shown(key), dtypes.bits(dtype), shape)
        return self._checked("random_bits", bits, shape, dtype)

    def _stored(self, function: str, result: Any, shape: Shape) -> Array:
        words = self._checked(function, result, (*shape, *self.key_shape), dtypes.uint32)
        return ops.reshape(words, (*shape, *self.dtype.storage_shape))

    def _checked(self, function: str, result: Any, shape: Shape, dtype: DType) -> Array:
        x = as_array(result, f"The result of {function}")
        if (x.shape, x.dtype) != (shape, dtype):
            raise TypeError(
                f"The function {function} of the generator {self.name} must return "
                f"{x.aval.update(shape, dtype).str_short()}, got {x.aval.str_short()}."
            )
        return x


def define_prng_impl(
    *,
    key_shape: Shape,
    seed: Callable[[Array], Array],
    split: Callable[[Array, Shape], Array],
    random_bits: Callable[[Array, int, Shape], Array],
    fold_in: Callable[[Array, Array], Array],
    name: str = "<unnamed>",
    tag: str = "?",
) -> PRNGImpl:
    """A generator of your own, for the `impl` of `jax.random.key`. Every sampler then uses it.

    Each function takes the uint32 words of one key, of `key_shape`, and must be traceable.

    Args:
      key_shape: the shape of the words of one key.
      seed: maps an integer scalar to a key.
      split: maps a key and a shape to so many keys.
      random_bits: maps a key, a width in bits and a shape to unsigned integers.
      fold_in: maps a key and a uint32 scalar to a key.
      name: shows in messages and in `jax.random.key_impl`.
      tag: shows in the dtype of its keys, as in `key<tag>`.
    """
    impl = PRNGImpl(shapes.as_shape(key_shape), seed, split, random_bits, fold_in, name, tag)
    impl.generator = _Defined(impl)
    return impl


def _built_in(name: str) -> PRNGImpl:
    generator = generators.BY_NAME[name]
    impl = PRNGImpl(
        generator.key_shape,
        lambda number: generator.from_integer(as_array(number)),
        lambda key, shape: generator.split_into(as_array(key), shapes.as_shape(shape)),
        lambda key, width, shape: generator.bits(
            as_array(key), shapes.as_shape(shape), dtypes.of_kind("u", width)
        ),
        lambda key, data: generator.fold_in(as_array(key), ops.convert(data, dtypes.uint32)),
        name,
        generator.dtype.name.removeprefix("key<").removesuffix(">"),
    )
    impl.generator = generator
    return impl


threefry_prng_impl = _built_in("threefry2x32")
rbg_prng_impl = _built_in("rbg")
unsafe_rbg_prng_impl = _built_in("unsafe_rbg")


def random_seed(seeds: ArrayLike, impl: PRNGImpl) -> Array:
    """A key for each of an array of integers."""

    def seeded(numbers: Any) -> Array:
        return (
            vmap(seeded)(numbers) if getattr(numbers, "ndim", 0) else keys.key(numbers, impl=impl)
        )

    return seeded(seeds)


def seed_with_impl(impl: PRNGImpl, seed: ArrayLike) -> Array:
    """`random_seed`, with its arguments the other way round."""
    return random_seed(seed, impl)


def threefry_2x32(keypair: Any, count: ArrayLike) -> Array:
    """Enciphers uint32 counters under a key of two words. The first half pairs with the second."""
    words, counters = [as_array(word) for word in keypair], as_array(count)
    if len(words) != 2 or any(x.dtype != dtypes.uint32 for x in (*words, counters)):
        raise TypeError(
            f"threefry_2x32 requires two words and counters of dtype uint32, got "
            f"{[x.aval for x in words]} and {counters.aval}."
        )
    flat = threefry_philox.by_halves(words, ops.reshape(counters, [counters.size]))
    return ops.reshape(flat, counters.shape)
