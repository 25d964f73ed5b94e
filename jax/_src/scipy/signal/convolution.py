"""Convolution and correlation in any number of dimensions."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.fft import fourier
from jax._src.linalg import matrices
from jax._src.numpy import manipulation, padding
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes, Shape

Span = tuple[int, int]
"""Where the result starts and stops, along one axis of the full convolution."""


def _operands(function: str, in1: ArrayLike, in2: ArrayLike) -> list[Array]:
    x, y = matrices.inexact(function, in1, in2)
    if x.ndim != y.ndim or 0 in (x.size, y.size):
        raise ValueError(
            f"{function} needs two nonempty arrays with the same number of dimensions, got the "
            f"shapes {x.shape} and {y.shape}."
        )
    return [x, y]


def _spans(function: str, first: Shape, second: Shape, mode: str) -> tuple[Span, ...]:
    matrices.check_choice(function, "mode", mode, ("full", "same", "valid"))
    pairs = list(zip(first, second, strict=True))
    if mode == "full":
        return tuple((0, n + k - 1) for n, k in pairs)
    if mode == "same":
        return tuple(((k - 1) // 2, (k - 1) // 2 + n) for n, k in pairs)
    if any(n < k for n, k in pairs) and any(n > k for n, k in pairs):
        raise ValueError(
            f"In the mode 'valid', one input of {function} must be at least as large as the other "
            f"along every axis, got {first} and {second}."
        )
    return tuple((min(n, k) - 1, max(n, k)) for n, k in pairs)


@composite
def _direct(x: Array, y: Array, *, spans: tuple[Span, ...], precision: Any) -> Array:
    if not spans:
        return x * y
    x, kernel = (x, y) if x.size >= y.size else (y, x)
    padding = [
        (k - 1 - start, stop - n)
        for (start, stop), n, k in zip(spans, x.shape, kernel.shape, strict=True)
    ]
    result = ops.conv_general_dilated(
        x[None, None],
        manipulation.flip(kernel)[None, None],
        [1] * x.ndim,
        padding,
        precision=precision,
    )
    return result[0, 0]


def _smooth_length(least: int) -> int:
    """The first length from `least` with no prime factor above 5, for which an FFT is quick."""
    powers = range(least.bit_length())
    odd_parts = [3**i * 5**j for i, j in itertools.product(powers, powers)]
    return min(odd << ((least - 1) // odd).bit_length() for odd in odd_parts)


@composite
def _through_spectra(x: Array, y: Array, *, axes: Axes, spans: tuple[Span, ...]) -> Array:
    if not axes:
        return x * y
    lengths = [_smooth_length(x.shape[axis] + y.shape[axis] - 1) for axis in axes]
    forward, backward = (
        (fourier.fftn, fourier.ifftn) if matrices.is_complex(x) else (fourier.rfftn, fourier.irfftn)
    )
    first, second = (
        forward(ops.convert(z, dtypes.accumulator(z.dtype)), lengths, axes) for z in (x, y)
    )
    result = backward(first * second, lengths, axes)
    for axis, span in zip(axes, spans, strict=True):
        result = ops.slice_in_dim(result, *span, axis=axis)
    return ops.convert(result, x.dtype)


def fftconvolve(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Sequence[int] | None = None
) -> Array:
    """`convolve` by the FFT, which is faster for large kernels. Axes not in `axes` broadcast."""
    x, y = _operands("fftconvolve", in1, in2)
    axes = shapes.as_axes(axes, x.ndim)
    if shapes.try_broadcast([shapes.without(z.shape, axes) for z in (x, y)]) is None:
        raise ValueError(
            f"fftconvolve cannot broadcast the shapes {x.shape} and {y.shape} off the axes {axes}."
        )
    spans = _spans("fftconvolve", shapes.take(x.shape, axes), shapes.take(y.shape, axes), mode)
    return _through_spectra(x, y, axes=axes, spans=spans)


def _convolve(function: str, x: Array, y: Array, mode: str, method: str, precision: Any) -> Array:
    matrices.check_choice(function, "method", method, ("auto", "direct", "fft"))
    spans = _spans(function, x.shape, y.shape, mode)
    if method == "fft":
        return _through_spectra(x, y, axes=tuple(range(x.ndim)), spans=spans)
    return _direct(x, y, spans=spans, precision=precision)


def convolve(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto", precision: Any = None
) -> Array:
    """The convolution of two arrays of one rank, as floats.

    Args:
      in1, in2: the signal and the kernel.
      mode: "full" gives every overlap, "same" the middle ones in the shape of `in1`, and "valid"
        those in which one array lies wholly within the other.
      method: "direct", which "auto" also means, or "fft".
      precision: that of the products in the direct method, as for `jnp.dot`.

    >>> jax.scipy.signal.convolve(jnp.array([1, 2, 3]), jnp.array([1, 10]))
    Array([ 1., 12., 23., 30.], dtype=float32)
    """
    x, y = _operands("convolve", in1, in2)
    return _convolve("convolve", x, y, mode, method, precision)


def correlate(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto", precision: Any = None
) -> Array:
    """`convolve` with `in2` reversed and conjugated."""
    x, y = _operands("correlate", in1, in2)
    return _convolve("correlate", x, manipulation.flip(y.conj()), mode, method, precision)


_PADDINGS = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


def _planar(
    function: str, x: Array, y: Array, mode: str, boundary: str, fill: Any, precision: Any
) -> Array:
    if x.ndim != 2:
        raise ValueError(f"{function} needs two matrices, got the shapes {x.shape} and {y.shape}.")
    matrices.check_choice(function, "boundary", boundary, tuple(_PADDINGS))
    spans = _spans(function, x.shape, y.shape, mode)
    if function == "correlate2d" and mode == "same":  # SciPy rounds the middle up here.
        spans = tuple((k // 2, k // 2 + n) for n, k in zip(x.shape, y.shape, strict=True))
    is_zero = boundary == "fill" and isinstance(fill, int | float) and fill == 0
    if mode != "valid" and not is_zero:
        margins = [k - 1 for k in y.shape]
        options = {"constant_values": fill} if boundary == "fill" else {}
        x = padding.pad(x, [(margin, margin) for margin in margins], _PADDINGS[boundary], **options)
        spans = tuple(
            (a + margin, b + margin) for (a, b), margin in zip(spans, margins, strict=True)
        )
    return _direct(x, y, spans=spans, precision=precision)


def convolve2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: ArrayLike = 0,
    precision: Any = None,
) -> Array:
    """`convolve` for matrices. `in1` goes on as `boundary` says: "fill", "wrap" or "symm"."""
    x, y = _operands("convolve2d", in1, in2)
    return _planar("convolve2d", x, y, mode, boundary, fillvalue, precision)


def correlate2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: ArrayLike = 0,
    precision: Any = None,
) -> Array:
    """`convolve2d` with `in2` reversed and conjugated."""
    x, y = _operands("correlate2d", in1, in2)
    return _planar(
        "correlate2d", x, manipulation.flip(y.conj()), mode, boundary, fillvalue, precision
    )
