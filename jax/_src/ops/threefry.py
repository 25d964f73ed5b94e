"""The streams of the default generator, Threefry-2x32, which have native kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops import threefry_philox
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim


def threefry2x32(keys: Array, starts: Array, length: Dim) -> Sequence[Array]:
    """Enciphers `length` consecutive 64-bit counters under each key.

    Args:
      keys: uint32[..., 2].
      starts: uint32[...], the first counter for each key.

    Returns:
      The high and the low words of the results, each uint32[..., length].
    """
    return threefry_p.bind(keys, starts, length=length)


class Threefry(Primitive):
    multiple_results = True

    def infer(self, keys: ArrayType, starts: ArrayType, *, length: Dim) -> list[ArrayType]:
        if keys.shape != (*starts.shape, 2) or {keys.dtype, starts.dtype} != {dtypes.uint32}:
            raise TypeError(
                f"threefry needs two uint32 words for each start, got {keys}, {starts}."
            )
        return [_stream_type(keys, length, dtypes.uint32)] * 2

    def native_kernel(self, *types: ArrayType, length: int) -> KernelCall:
        return KernelCall("threefry_words")

    def batch(self, axis: Axis, keys: Batched, starts: Batched, *, length: Dim) -> list[Batched]:
        words = threefry2x32(ops.batched_at(keys, 0, axis), ops.batched_at(starts, 0, axis), length)
        return [Batched(word, 0) for word in words]

    def expand(self, keys: Array, starts: Array, *, length: Dim) -> list[Array]:
        start = [ops.expand_dims(starts, [-1]), threefry_philox.word(0)]
        low, high = threefry_philox.plus(start, threefry_philox.positions(length, keys.ndim))
        return threefry_philox.threefry(threefry_philox.words_of(keys), [high, low])


threefry_p = Threefry("threefry2x32")


def _stream_type(keys: ArrayType, length: Dim, dtype: DType) -> ArrayType:
    return keys.update((*keys.shape[:-1], length), dtype=dtype, weak_type=False)


class _Sampler(Primitive):
    """One value for each of the first `length` counters of each key, without storing its words."""

    def __init__(self, name: str, dtype: DType) -> None:
        super().__init__(name)
        self.dtype = dtype

    def infer(self, keys: ArrayType, *, length: Dim) -> ArrayType:
        if keys.shape[-1:] != (2,) or keys.dtype != dtypes.uint32:
            raise TypeError(f"{self} needs keys of two uint32 words, got {keys}.")
        return _stream_type(keys, length, self.dtype)

    def native_kernel(self, *types: ArrayType, length: int) -> KernelCall:
        return KernelCall(self.name)

    def batch(self, axis: Axis, keys: Batched, *, length: Dim) -> Batched:
        return Batched(self.bind(ops.batched_at(keys, 0, axis), length=length), 0)


class ThreefryBits(_Sampler):
    """The exclusive or of the two words."""

    def expand(self, keys: Array, *, length: Dim) -> Array:
        return ops.bitwise_xor(
            *threefry2x32(keys, ops.full(keys.shape[:-1], threefry_philox.word(0)), length)
        )


threefry_bits_p = ThreefryBits("threefry_bits", dtypes.uint32)


class ThreefryNormal(_Sampler):
    """The normal quantile at the upper 23 of those bits."""

    def expand(self, keys: Array, *, length: Dim) -> Array:
        bits = ops.shift_right_logical(
            threefry_bits_p.bind(keys, length=length), threefry_philox.word(9)
        )
        x = ops.convert(bits, self.dtype)
        x = ops.add(ops.mul(x, ops.constant(x, 2**-22)), ops.constant(x, 2**-24 - 1))
        return ops.mul(ops.erf_inv(x), ops.constant(x, math.sqrt(2)))


threefry_normal_p = ThreefryNormal("threefry_normal", dtypes.float32)
