"""The generators: how each makes a key from a seed, derives keys, and draws bits.

All work on the words of a single key, uint32[n], and give JAX's streams bit for bit.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops import threefry_philox
from jax._src.ops.rng import rng_bit_generator
from jax._src.ops.threefry import threefry_bits_p
from jax._src.ops.threefry_philox import Words, word
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim, Shape

BY_NAME: dict[str, Generator] = {}
BY_DTYPE: dict[DType, Generator] = {}


class Generator:
    """Making one registers the dtype of its keys, and the name of one that is built in.

    Attributes:
      key_shape: that of a key's words as users see them. They are stored along one axis.
      spec: what `jax.random.key_impl` gives.
    """

    def __init__(self, name: str, tag: str, key_size: int, is_builtin: bool = True) -> None:
        self.name = name
        self.spec: Any = name
        self.key_shape: Shape = (key_size,)
        self.dtype = dtypes.ExtendedDType(
            f"key<{tag}>", dtypes.prng_key, dtypes.uint32, (key_size,)
        )
        BY_DTYPE[self.dtype] = self
        if is_builtin:
            BY_NAME[name] = self

    def shown(self, words: Array) -> Array:
        """The stored words of some keys, in `key_shape`."""
        return ops.reshape(words, words.shape[:-1] + self.key_shape)

    def from_integer(self, number: Array) -> Array:
        """The key for a seed."""
        width = min(32, dtypes.bits(number.dtype))
        high = ops.shift_right_logical(number, ops.constant(number, width))
        return self.seed(*[ops.reshape(ops.convert(x, dtypes.uint32), [1]) for x in (high, number)])

    def split_into(self, key: Array, shape: Shape) -> Array:
        """New keys, along the axes of `shape`."""
        return ops.reshape(self.split(key, math.prod(shape)), (*shape, *self.dtype.storage_shape))

    def seed(self, high: Array, low: Array) -> Array:
        """The key for the two halves of a seed, each uint32[1]."""
        raise NotImplementedError

    def split(self, key: Array, count: Dim) -> Array:
        """New keys along a first axis."""
        raise NotImplementedError

    def fold_in(self, key: Array, data: Array) -> Array:
        """The new key for a scalar uint32."""
        raise NotImplementedError

    def bits(self, key: Array, shape: Shape, dtype: DType) -> Array:
        raise NotImplementedError

    def block(self, key: Array, size: Dim) -> Words:
        """As many independent streams of words, each uint32[size], as one key gives at once."""
        return [self.bits(key, (size,), dtypes.uint32)]


def _as_keys(words: Words) -> Array:
    return ops.concatenate([ops.expand_dims(part, [1]) for part in words], 1)


def streams_of(block: Words, count: int, shape: Shape, dtype: DType) -> list[Array]:
    """Shares a block's words among `count` streams, mixing neighbours where there are too many."""
    is_wide = dtype == dtypes.uint64
    size = len(block) // (count * (1 + is_wide))
    x = [functools.reduce(ops.bitwise_xor, block[i : i + size]) for i in range(0, len(block), size)]
    if is_wide:
        x = list(map(threefry_philox.joined, x[::2], x[1::2]))
    return [ops.reshape(ops.convert(part, dtype), shape) for part in x]


class _Threefry(Generator):
    def seed(self, high: Array, low: Array) -> Array:
        return ops.concatenate([high, low], 0)

    def split(self, key: Array, count: Dim) -> Array:
        if config.current().threefry_partitionable:
            return _as_keys(self.block(key, count))
        return ops.reshape(self._unpartitionable_words(key, 2 * count), (count, 2))

    def fold_in(self, key: Array, data: Array) -> Array:
        return ops.concatenate(ops.threefry2x32(key, data, 1), 0)

    def bits(self, key: Array, shape: Shape, dtype: DType) -> Array:
        size, width = math.prod(shape), dtypes.bits(dtype)
        if config.current().threefry_partitionable:
            if width == 64:
                return streams_of(self.block(key, size), 1, shape, dtype)[0]
            return ops.reshape(ops.convert(threefry_bits_p.bind(key, length=size), dtype), shape)
        words = self._unpartitionable_words(key, (size * width + 31) // 32)
        if width == 64:
            return ops.reshape(threefry_philox.joined(*ops.split(words, (size, size))), shape)
        parts = ops.bitcast_convert_type(words, dtype)
        return ops.reshape(ops.slice_in_dim(ops.reshape(parts, [parts.size]), 0, size), shape)

    def block(self, key: Array, size: Dim) -> Words:
        if config.current().threefry_partitionable:
            return ops.threefry2x32(key, word(0), size)
        return [self._unpartitionable_words(part, size) for part in self.split(key, 2)]

    def _unpartitionable_words(self, key: Array, size: Dim) -> Array:
        return threefry_philox.by_halves(
            threefry_philox.words_of(key), threefry_philox.positions(size)
        )


class _CounterBased(Generator):
    """Keys come from counters that end in their position, and bits from those that start so."""

    def __init__(
        self,
        name: str,
        tag: str,
        cipher: Callable[[Words, Words], Words],
        key_size: int,
        block_size: int,
    ) -> None:
        super().__init__(name, tag, key_size)
        self._cipher, self._key_size, self._block_size = cipher, key_size, block_size

    def seed(self, high: Array, low: Array) -> Array:
        zeros = [word(0)] * self._block_size
        seed = [high, low, *zeros[2:]]
        key, counter = (seed, zeros) if self._key_size == self._block_size else (zeros, seed)
        return ops.concatenate(self._cipher(key[: self._key_size], counter)[: self._key_size], 0)

    def split(self, key: Array, count: Dim) -> Array:
        return _as_keys(self._derive(key, threefry_philox.positions(count)))

    def fold_in(self, key: Array, data: Array) -> Array:
        return ops.concatenate(self._derive(key, data), 0)

    def bits(self, key: Array, shape: Shape, dtype: DType) -> Array:
        return streams_of(self.block(key, math.prod(shape)), 1, shape, dtype)[0]

    def block(self, key: Array, size: Dim) -> Words:
        counter = [word(0), threefry_philox.positions(size), *[word(0)] * (self._block_size - 2)]
        return self._cipher(threefry_philox.words_of(key), counter)

    def _derive(self, key: Array, last: Array) -> Words:
        counter = [*[word(0)] * (self._block_size - 1), last]
        return self._cipher(threefry_philox.words_of(key), counter)[: self._key_size]


class _Rbg(Generator):
    """Draws with `rng_bit_generator`, and derives each half of a key with threefry."""

    def seed(self, high: Array, low: Array) -> Array:
        return ops.concatenate([high, low, high, low], 0)

    def split(self, key: Array, count: Dim) -> Array:
        return ops.concatenate([THREEFRY.split(half, count) for half in _halves(key)], 1)

    def fold_in(self, key: Array, data: Array) -> Array:
        return ops.concatenate([THREEFRY.fold_in(half, data) for half in _halves(key)], 0)

    def bits(self, key: Array, shape: Shape, dtype: DType) -> Array:
        return rng_bit_generator(key, shape, dtype)[1]


def _halves(key: Array) -> Sequence[Array]:
    return ops.split(key, (2, 2))


class _UnsafeRbg(_Rbg):
    """Also derives keys with `rng_bit_generator`, from every tenth block."""

    def split(self, key: Array, count: Dim) -> Array:
        return ops.slice_in_dim(self.bits(key, (10 * count, 4), dtypes.uint32), 0, None, 10)

    def fold_in(self, key: Array, data: Array) -> Array:
        seeded = self.seed(ops.reshape(word(0), [1]), ops.reshape(data, [1]))
        blocks = self.bits(seeded, (10, 4), dtypes.uint32)
        return ops.bitwise_xor(key, ops.index_in_dim(blocks, 9, keepdims=False))


THREEFRY = _Threefry("threefry2x32", "fry", 2)
_CounterBased("threefry4x32", "fry4", threefry_philox.threefry, key_size=4, block_size=4)
_CounterBased("philox2x32", "phx2", threefry_philox.philox, key_size=1, block_size=2)
_CounterBased("philox4x32", "phx4", threefry_philox.philox, key_size=2, block_size=4)
_Rbg("rbg", "rbg", 4)
_UnsafeRbg("unsafe_rbg", "urbg", 4)
