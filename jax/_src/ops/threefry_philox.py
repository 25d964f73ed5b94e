"""The Threefry and Philox block ciphers, written in primitives for every platform.

Each maps the 32-bit words of a key and of a counter to as many words as the counter has. Words are
arrays that broadcast together. See Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy
as 1, 2, 3" (SC 2011).
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from jax._src import ops
from jax._src.core.values import Array, scalar
from jax._src.types import dtypes
from jax._src.types.shapes import Dim

Words = Sequence[Array]

_KEY_PARITY = 0x1BD11BDA
_ROTATIONS = {
    2: ((13,), (15,), (26,), (6,), (17,), (29,), (16,), (24,)),
    4: ((10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)),
}
_MULTIPLIERS = {2: (0xD256D193,), 4: (0xD2511F53, 0xCD9E8D57)}
_KEY_INCREMENTS = (0x9E3779B9, 0xBB67AE85)


def word(value: int) -> Array:
    return scalar(value, dtypes.uint32)


def words_of(keys: Array) -> Words:
    """The words along the last axis, which each of them keeps with extent 1."""
    return ops.split(keys, (1,) * keys.shape[-1], keys.ndim - 1)


def joined(high: Array, low: Array) -> Array:
    """The 64-bit numbers with these halves."""
    high, low = ops.convert(high, dtypes.uint64), ops.convert(low, dtypes.uint64)
    return ops.bitwise_or(ops.shift_left(high, ops.constant(high, 32)), low)


def plus(number: Words, step: Array) -> list[Array]:
    """Adds a word to a number of several words, the lowest of which comes first."""
    total = []
    for part in number:
        total.append(ops.add(part, step))
        step = ops.convert(ops.lt(total[-1], step), dtypes.uint32)
    return total


def positions(length: Dim, rank: int = 1) -> Array:
    """The words from 0 to `length - 1`, along the last of `rank` axes."""
    if isinstance(length, int) and length >= 2**32:
        raise NotImplementedError(
            "Only the default generator, on the CPU, draws 2 ** 32 values or more from one key. "
            "Split the key, and draw in parts."
        )
    return ops.broadcasted_iota(dtypes.uint32, (*[1] * (rank - 1), length), rank - 1)


def threefry(key: Words, counter: Words) -> list[Array]:
    """Threefry with 20 rounds, on two or four words."""
    size = len(key)
    schedule = [*key, functools.reduce(ops.bitwise_xor, key, word(_KEY_PARITY))]
    x = list(map(ops.add, counter, key))
    for step in range(20):
        partners = range(1, size, 2)[:: -1 if step % 2 else 1]
        for a, b, amount in zip(
            range(0, size, 2), partners, _ROTATIONS[size][step % 8], strict=True
        ):
            x[a] = ops.add(x[a], x[b])
            rotated = ops.bitwise_or(
                ops.shift_left(x[b], word(amount)), ops.shift_right_logical(x[b], word(32 - amount))
            )
            x[b] = ops.bitwise_xor(rotated, x[a])
        if step % 4 == 3:
            group = step // 4 + 1
            x = [ops.add(x[i], schedule[(group + i) % (size + 1)]) for i in range(size)]
            x[-1] = ops.add(x[-1], word(group))
    return x


def philox(key: Words, counter: Words) -> list[Array]:
    """Philox with 10 rounds, on two or four words. The key has half as many."""
    x = list(counter)
    for _ in range(10):
        products = [
            ops.mul(ops.convert(x[2 * i], dtypes.uint64), scalar(multiplier, dtypes.uint64))
            for i, multiplier in enumerate(_MULTIPLIERS[len(x)])
        ]
        for i, product in enumerate(reversed(products)):
            high = ops.shift_right_logical(product, ops.constant(product, 32))
            mask = ops.bitwise_xor(x[2 * i + 1], key[i])
            x[2 * i] = ops.bitwise_xor(ops.convert(high, dtypes.uint32), mask)
            x[2 * i + 1] = ops.convert(product, dtypes.uint32)
        key = [ops.add(part, word(_KEY_INCREMENTS[i])) for i, part in enumerate(key)]
    return x


def by_halves(key: Words, counters: Array) -> Array:
    """Threefry-2x32 of a vector. A block is a word of its first half and one of the second."""
    half = (counters.size + 1) // 2
    padded = ops.pad(counters, word(0), [(0, 2 * half - counters.size, 0)])
    block = threefry(key, ops.split(padded, (half, half)))
    return ops.slice_in_dim(ops.concatenate(block, 0), 0, counters.size)
