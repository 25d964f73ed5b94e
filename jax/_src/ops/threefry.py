"""The streams of the default generator, Threefry-2x32, which have native kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops import threefry_philox
from jax._src.ops.conversion import bitcast_convert_type_p
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim

# Up to this many counters, a compiler gains more from fusing than the call of a kernel does.
_MOST_FUSED = 16


def _call_of(kernel: str, keys: ArrayType, length: int) -> KernelCall:
    return KernelCall(kernel, when_compiled=not 0 < keys.size // 2 * length <= _MOST_FUSED)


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
        return _call_of(self.name, types[0], length)

    def batch(self, axis: Axis, keys: Batched, starts: Batched, *, length: Dim) -> list[Batched]:
        words = threefry2x32(ops.batched_at(keys, 0, axis), ops.batched_at(starts, 0, axis), length)
        return [Batched(word, 0) for word in words]

    def expand(self, keys: Array, starts: Array, *, length: Dim) -> list[Array]:
        start = [ops.expand_dims(starts, [-1]), threefry_philox.word(0)]
        low, high = threefry_philox.plus(start, threefry_philox.positions(length, keys.ndim))
        return threefry_philox.threefry(threefry_philox.words_of(keys), [high, low])


threefry_p = Threefry("threefry_words")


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
        return _call_of(self.name, types[0], length)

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
        """It takes the steps of the kernel in jaxlib/cpu/random.cc, to give the same bits."""
        bits = threefry_bits_p.bind(keys, length=length)
        mantissa = ops.convert(ops.shift_right_logical(bits, threefry_philox.word(9)), dtypes.int32)
        u = ops.convert(mantissa, self.dtype) * 2**-22 + (2**-24 - 1)
        w = -_logarithm((1 - u) * (1 + u))
        ratio = ops.select(w < 5, _horner(_CENTRE, w - 2.5), _horner(_TAIL, ops.sqrt(w) - 3))
        return math.sqrt(2) * (ratio * u)


# Giles, "Approximating the erfinv function" (GPU Computing Gems, 2011).
_CENTRE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAIL = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)
_ROOT_OF_HALF = 0x3F3504F3


def _horner(coefficients: Sequence[float], x: Array) -> Any:
    return functools.reduce(lambda total, c: total * x + c, coefficients)  # type: ignore[arg-type, return-value]


def _logarithm(x: Array) -> Array:
    bits = bitcast_convert_type_p.bind(x, new_dtype=dtypes.int32)
    exponent = (bits - _ROOT_OF_HALF) >> 23
    near_one = bitcast_convert_type_p.bind(bits - (exponent << 23), new_dtype=x.dtype)
    ratio = (near_one - 1) / (near_one + 1)
    series = _horner([2 / 9, 2 / 7, 2 / 5, 2 / 3, 2], ratio * ratio)
    return ops.convert(exponent, x.dtype) * math.log(2) + ratio * series


threefry_normal_p = ThreefryNormal("threefry_normal", dtypes.float32)
