"""The fast Fourier transform, as a primitive."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.linalg import matrices
from jax._src.ops.families import LinearPrimitive
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Shape

# StableHLO transforms at most this many axes at once.
_MOST_AXES = 3


class FftType(enum.IntEnum):
    """A transform: forward or inverse, between complex arrays or with a real one."""

    FFT = 0
    IFFT = 1
    RFFT = 2
    IRFFT = 3


def fft(x: ArrayLike, fft_type: FftType | str, fft_lengths: Sequence[int]) -> Array:
    """The discrete Fourier transform over the last axes. An inverse one divides by the length.

    Args:
      x: real for `RFFT`, and otherwise cast to complex.
      fft_type: an `FftType`, or its name.
      fft_lengths: the extents of the transformed axes, in the real array if there is one. Its
        spectrum has `n // 2 + 1` entries along the last axis.
    """
    if isinstance(fft_type, str):
        matrices.check_choice("fft", "fft_type", fft_type.upper(), tuple(FftType.__members__))
        fft_type = FftType[fft_type.upper()]
    kind, lengths, x = FftType(fft_type), shapes.as_shape(fft_lengths), as_array(x)
    if kind is FftType.RFFT and matrices.is_complex(x):
        raise ValueError(f"rfft takes only real input, got {x.dtype}. Use fft for complex input.")
    x = ops.convert(x, dtypes.to_inexact(x.dtype)) if kind is FftType.RFFT else _as_complex(x)
    if len(lengths) <= _MOST_AXES:
        return fft_p.bind(x, fft_type=kind, fft_lengths=lengths) if lengths else x

    def leading_axes(y: Array) -> Array:
        order = tuple(range(y.ndim))
        order = order[-_MOST_AXES:] + order[:-_MOST_AXES]
        y = fft(ops.transpose(y, order), FftType(kind % 2), lengths[:-_MOST_AXES])
        return ops.transpose(y, shapes.inverse_permutation(order))

    if kind is FftType.IRFFT:
        return fft(leading_axes(x), kind, lengths[-_MOST_AXES:])
    return leading_axes(fft(x, kind, lengths[-_MOST_AXES:]))


def _as_complex(x: Array) -> Array:
    return ops.convert(x, matrices.complex_dtype(dtypes.to_inexact(x.dtype)))


def spectrum_shape(lengths: Shape) -> Shape:
    """The extents of the transform of a real array."""
    return (*lengths[:-1], lengths[-1] // 2 + 1 if lengths[-1] != 0 else 0)


class Fft(LinearPrimitive):
    def core_ranks_for(self, *, fft_lengths: Shape, **_: Any) -> tuple[int, ...]:
        """As `MatrixPrimitive.core_ranks`, which here depends on the parameters."""
        return (len(fft_lengths),)

    def infer(self, x: ArrayType, *, fft_type: FftType, fft_lengths: Shape) -> ArrayType:
        if type(fft_type) is not FftType or matrices.is_complex(x) == (fft_type is FftType.RFFT):
            raise TypeError(f"fft has no transform {fft_type!r} of {x.str_short()}.")
        given = spectrum_shape(fft_lengths) if fft_type is FftType.IRFFT else fft_lengths
        if x.shape[-len(given) :] != given or min(fft_lengths) < 0:
            raise ValueError(
                f"{fft_type.name} of lengths {fft_lengths} needs a shape that ends in {given}, got "
                f"{x.shape}."
            )
        if dtypes.to_real(x.dtype) not in (dtypes.float32, dtypes.float64):
            raise ValueError(f"rfft takes float32 or float64, got {x.dtype}. Cast it first.")
        made = spectrum_shape(fft_lengths) if fft_type is FftType.RFFT else fft_lengths
        is_real = fft_type is FftType.IRFFT
        dtype = dtypes.to_real(x.dtype) if is_real else matrices.complex_dtype(x.dtype)
        return x.update(x.shape[: -len(made)] + made, dtype, weak_type=False)

    def native_kernel(self, x: ArrayType, *, fft_type: FftType, fft_lengths: Shape) -> KernelCall:
        return KernelCall("fft", (fft_type, len(fft_lengths), False))

    def transpose(
        self, cotangent: Array, x: Any, *, fft_type: FftType, fft_lengths: Shape
    ) -> list[Tangent]:
        if fft_type in (FftType.FFT, FftType.IFFT):
            return [fft(cotangent, fft_type, fft_lengths)]
        size = max(math.prod(fft_lengths), 1)
        if fft_type is FftType.RFFT:
            weighted = ops.conj(cotangent) * (float(size) / _multiplicities(cotangent, fft_lengths))
            return [fft(weighted, FftType.IRFFT, fft_lengths)]
        spectrum = ops.conj(fft(cotangent, FftType.RFFT, fft_lengths))
        return [spectrum * (_multiplicities(spectrum, fft_lengths) / float(size))]

    def batch(self, axis: Axis, x: Batched, **params: Any) -> Batched:
        return Batched(self.bind(ops.batched_at(x, 0, axis), **params), 0)

    def lower(self, out: Builder, result: ArrayType, x: Node, **params: Any) -> Node:
        kind, lengths = params["fft_type"].name, params["fft_lengths"]
        return out.op("fft", x, type=result, fft_type=kind, fft_length=lengths)


fft_p = Fft("fft")


def _multiplicities(spectrum: Array, lengths: Shape) -> Array:
    """How many entries of the whole spectrum each one of its half stands for."""
    index = matrices.positions(spectrum, -1)
    has_twin = (index > 0) & (index < (lengths[-1] + 1) // 2)
    return ops.convert(has_twin, spectrum.dtype) + 1
