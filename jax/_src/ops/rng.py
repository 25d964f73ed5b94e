"""The random number generators of StableHLO, which take no key."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops import threefry_philox
from jax._src.ops.families import REAL, check_kind
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Dim, Shape


class RandomAlgorithm(enum.IntEnum):
    """The cipher of `rng_bit_generator`. The default is Philox."""

    RNG_DEFAULT = 0
    RNG_THREE_FRY = 1
    RNG_PHILOX = 2


def rng_bit_generator(
    key: ArrayLike,
    shape: Sequence[int],
    dtype: DTypeLike = np.uint32,
    algorithm: RandomAlgorithm = RandomAlgorithm.RNG_DEFAULT,
    *,
    out_sharding: Any = None,
) -> tuple[Array, Array]:
    """The next state of a generator, and unsigned integers whose bits are all random.

    `key` is the state, as uint32[4] or uint64[2]. Under `vmap`, all the bits come from the first
    state, and only that one advances.

    >>> state, bits = jax.lax.rng_bit_generator(jnp.zeros(4, "uint32"), (2,))
    >>> state.tolist(), bits.tolist()
    ([0, 0, 1, 0], [1713891541, 3781805453])
    """
    state, bits = rng_bit_generator_p.bind(
        key,
        shape=shapes.as_shape(shape),
        dtype=dtypes.requested(dtype, "rng_bit_generator"),
        algorithm=RandomAlgorithm(algorithm),
    )
    return state, ops.placed(bits, out_sharding)


class RngBitGenerator(Primitive):
    """The state is a key of 64 bits, then a counter. The bits are those of XLA's CPU back end."""

    defaults = usual(out_sharding=None)
    with_options = staticmethod(rng_bit_generator)
    multiple_results = True

    def infer(self, key: ArrayType, *, shape: Shape, dtype: DType, **_: Any) -> list[ArrayType]:
        if (key.shape, key.dtype) not in (((4,), dtypes.uint32), ((2,), dtypes.uint64)):
            raise TypeError(f"{self} needs a key of uint32[4] or uint64[2], got {key.str_short()}.")
        if dtypes.kind(dtype) != "u" or dtypes.bits(dtype) < 8:
            raise TypeError(f"{self} gives uint8, uint16, uint32 or uint64, not {dtype}.")
        return [key, key.update(shape, dtype=dtype, weak_type=False)]

    def batch(self, axis: Axis, keys: Batched, *, shape: Shape, **params: Any) -> list[Batched]:
        states, shape = ops.batched_at(keys, 0, axis), (axis.size, *shape)
        if axis.size == 0:
            return [Batched(states, 0), Batched(ops.full(shape, 0, params["dtype"]), 0)]
        first, bits = self.bind(ops.index_in_dim(states, 0, keepdims=False), shape=shape, **params)
        return [Batched(ops.dynamic_update_index_in_dim(states, first, 0, 0), 0), Batched(bits, 0)]

    def expand(
        self, key: Array, *, shape: Shape, dtype: DType, algorithm: RandomAlgorithm
    ) -> list[Array]:
        state = threefry_philox.words_of(
            ops.reshape(ops.bitcast_convert_type(key, dtypes.uint32), [4])
        )
        generate = _threefry_bits if algorithm == RandomAlgorithm.RNG_THREE_FRY else _philox_bits
        bits, blocks = generate(state, shape, dtype == dtypes.uint64)
        advanced = threefry_philox.plus(state[2:], ops.convert(blocks, dtypes.uint32))
        words = ops.concatenate([*state[:2], *advanced], 0)
        if key.dtype == dtypes.uint64:
            words = ops.bitcast_convert_type(ops.reshape(words, (2, 2)), key.dtype)
        return [words, ops.convert(bits, dtype)]


def _philox_bits(state: threefry_philox.Words, shape: Shape, is_wide: bool) -> tuple[Array, Dim]:
    """Bits of 32 or 64, and the number of counters that they use."""
    size, per_block = math.prod(shape), 2 if is_wide else 4
    blocks = (size + per_block - 1) // per_block
    x = threefry_philox.philox(
        state[:2], threefry_philox.plus([*state[2:], *state[:2]], threefry_philox.positions(blocks))
    )
    if is_wide:
        x = [threefry_philox.joined(x[1], x[0]), threefry_philox.joined(x[3], x[2])]
    rows = ops.concatenate([ops.expand_dims(part, [1]) for part in x], 1)
    flat = ops.slice_in_dim(ops.reshape(rows, [rows.size]), 0, size)
    return ops.reshape(flat, shape), blocks


def _threefry_bits(state: threefry_philox.Words, shape: Shape, is_wide: bool) -> tuple[Array, Dim]:
    def encipher(blocks: Dim) -> list[Array]:
        return threefry_philox.threefry(
            state[:2], threefry_philox.plus(state[2:], threefry_philox.positions(blocks))
        )

    if is_wide:
        low, high = encipher(math.prod(shape))
        return ops.reshape(threefry_philox.joined(high, low), shape), low.size
    # The two words of a block are neighbours along the first even axis, or else the longest.
    full = shape or (1,)
    axis = next((i for i, n in enumerate(full) if n % 2 == 0), full.index(max(full)))
    pairs = (full[axis] + 1) // 2
    half = (*full[:axis], pairs, 1, *full[axis + 1 :])
    both = ops.concatenate([ops.reshape(x, half) for x in encipher(math.prod(half))], axis + 1)
    merged = ops.reshape(both, shapes.replaced(full, axis, 2 * pairs))
    return ops.reshape(ops.slice_in_dim(merged, 0, full[axis], axis=axis), shape), math.prod(half)


rng_bit_generator_p = RngBitGenerator("rng_bit_generator")


def rng_uniform(a: ArrayLike, b: ArrayLike, shape: Sequence[int]) -> Array:
    """Uniform samples from the scalar `a` up to, but without, `b`, which differ at each call.

    They come from a hidden state that cannot be seeded. `jax.random.uniform` is reproducible.
    """
    a, b, shape = as_array(a), as_array(b), shapes.as_shape(shape)
    wide = dtypes.accumulator(a.dtype)
    if wide == a.dtype:
        return rng_uniform_p.bind(a, b, shape=shape)
    # Samples with only as many bits as a narrow mantissa has would have a biased mean.
    rng_uniform_p.infer(a.aval, b.aval, shape=shape)
    x = rng_uniform_p.bind(ops.convert(a, wide), ops.convert(b, wide), shape=shape)
    return ops.min(ops.convert(x, a.dtype), ops.nextafter(b, a))


class RngUniform(Primitive):
    quick_eagerly = True

    def infer(self, a: ArrayType, b: ArrayType, *, shape: Shape) -> ArrayType:
        if a.dtype != b.dtype or a.shape or b.shape:
            raise ValueError(
                f"{self} needs two scalars of one dtype, got {a.str_short()} and {b.str_short()}."
            )
        check_kind(self, a, REAL)
        return a.update(shape, weak_type=a.weak_type and b.weak_type)

    def eager(self, a: np.ndarray, b: np.ndarray, *, shape: Shape) -> np.ndarray:
        source = np.random.default_rng()
        if dtypes.is_integer(a.dtype):
            wide = dtypes.of_kind(dtypes.kind(a.dtype), 64)
            return source.integers(int(a), max(int(b), int(a) + 1), shape, wide).astype(a.dtype)
        x = (float(a) + (float(b) - float(a)) * source.random(shape)).astype(a.dtype)
        return np.where(x == b, a, x)

    def lower(self, out: Builder, result: ArrayType, a: Node, b: Node, *, shape: Shape) -> Node:
        extents = out.integers(shape, ArrayType((len(shape),), dtypes.int64))
        return out.op("rng", a, b, extents, type=result)


rng_uniform_p = RngUniform("rng_uniform")
