"""Rewrites a few random draws in a loop as arithmetic, so that the loop can become one kernel."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops import threefry_philox
from jax._src.ops.threefry import threefry_p
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.xla.steering.storing import computed_once

# From about this many on, the vectorized kernel repays its call.
_MOST_COUNTERS = 64


def applies(keys: ArrayType, *_: ArrayType, length: int) -> bool:
    return 0 < math.prod(keys.shape[:-1]) * length <= _MOST_COUNTERS


def words(keys: Array, starts: Array, *, length: int) -> list[Array]:
    """As one number, since XLA would repeat the rounds for each word and each user."""
    both = computed_once(threefry_philox.joined(*threefry_p.expand(keys, starts, length=length)))
    high = ops.shift_right_logical(both, ops.constant(both, 32))
    return [ops.convert(high, dtypes.uint32), ops.convert(both, dtypes.uint32)]


def bits(keys: Array, *, length: int) -> Array:
    starts = ops.full(keys.shape[:-1], threefry_philox.word(0))
    return ops.bitwise_xor(*threefry_p.expand(keys, starts, length=length))
