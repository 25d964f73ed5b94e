"""What changes the spectrum of a whole periodic signal: its analytic part, and resampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.fft import fourier
from jax._src.linalg import matrices
from jax._src.numpy import creation, operands
from jax._src.scipy.signal.filters import filter_operands
from jax._src.types import shapes


def hilbert(x: ArrayLike, N: int | None = None, axis: int = -1) -> Array:  # noqa: N803
    """The analytic signal: `x`, with its Hilbert transform along `axis` as the imaginary part.

    Args:
      x: a real signal.
      N: the length of the result. `x` is first cut to it, or extended with zeros.
      axis: its axis of time.

    >>> jax.scipy.signal.hilbert(jnp.array([1.0, 0.0, -1.0, 0.0])).imag.round(3) + 0
    Array([ 0.,  1.,  0., -1.], dtype=float32)
    """
    (x,) = filter_operands("hilbert", x)
    operands.refuse_complex("hilbert", x)
    axis = shapes.as_axis(axis, x.ndim)
    length = x.shape[axis] if N is None else operands.static_integer(N, "The `N` of hilbert")
    if length < 1:
        raise ValueError(f"hilbert needs a positive length `N`, got {length}.")
    return _analytic(x, length=length, axis=axis)


@composite
def _analytic(x: Array, *, length: int, axis: int) -> Array:
    x = _resized(x, length, axis)
    spectrum = fourier.rfft(x, axis=axis)
    frequency = matrices.positions(spectrum, axis)
    turned = ops.make_complex(spectrum.imag, -spectrum.real)
    turned = matrices.choose((frequency > 0) & (frequency < (length + 1) // 2), turned, 0)
    return ops.make_complex(x, fourier.irfft(turned, length, axis))


def _resized(x: Array, length: int, axis: int) -> Array:
    padding = shapes.replaced([(0, 0, 0)] * x.ndim, axis, (0, length - x.shape[axis], 0))
    return x if length == x.shape[axis] else ops.pad(x, ops.constant(x, 0), padding)


def resample(
    x: ArrayLike,
    num: int,
    t: ArrayLike | None = None,
    axis: int = 0,
    window: str | float | tuple[Any, ...] | ArrayLike | Callable[[Any], Any] | None = None,
    domain: str = "time",
) -> Any:
    """`num` samples of the periodic signal `x`, from its spectrum cut or extended with zeros.

    Args:
      x: one period of the signal.
      num: the new number of samples, which must be static under `jit`.
      t: the evenly spaced times of `x`. If they are given, the new times are a second result.
      axis: the axis of time.
      window: weights for the spectrum of `x`: an array in the order of `fftfreq`, a function of
        those frequencies, or what `scipy.signal.get_window` takes, to be centred at zero.
      domain: "freq" says that `x` is the spectrum already.

    >>> jax.scipy.signal.resample(jnp.array([3.0, 1.0]), 4)
    Array([3., 2., 1., 2.], dtype=float32)
    """
    matrices.check_choice("resample", "domain", domain, ("time", "freq"))
    (x,) = filter_operands("resample", x)
    axis, num = shapes.as_axis(axis, x.ndim), operands.static_integer(num, "The `num` of resample")
    length = x.shape[axis]
    if length < 1 or num < 1:
        raise ValueError(f"resample needs at least one sample, got {length} and num={num}.")
    weights = None if window is None else _weights(window, length)
    y = _resampled(x, weights, num=num, axis=axis, is_spectrum=domain == "freq")
    if t is None:
        return y
    (t,) = filter_operands("resample", t)
    if t.ndim != 1 or t.size < 2:
        raise ValueError(f"resample needs a vector of two or more times `t`, got {t.shape}.")
    return y, t[0] + (t[1] - t[0]) * (length / num) * ops.iota(t.dtype, num)


def _weights(window: Any, length: int) -> Array:
    if callable(window):
        window = window(np.fft.fftfreq(length))
    elif isinstance(window, str | tuple | int | float):
        import scipy.signal

        window = np.fft.fftshift(scipy.signal.get_window(window, length))
    weights = creation.asarray(window)
    if weights.shape != (length,):
        raise ValueError(f"resample needs a window of shape {(length,)}, got {weights.shape}.")
    return weights


@composite
def _resampled(x: Array, weights: Array | None, *, num: int, axis: int, is_spectrum: bool) -> Array:
    length = x.shape[axis]
    kept = min(length, num)
    is_real = not (is_spectrum or matrices.is_complex(x))
    transform = fourier.rfft if is_real else fourier.fft
    spectrum = matrices.to_complex(x) if is_spectrum else transform(x, axis=axis)
    if weights is not None:
        weights = ops.convert(weights, spectrum.dtype)
        if is_real:  # The result is the real part, to which a frequency and its negative both add.
            opposite = ops.concatenate([weights[:1], weights[:0:-1]], 0)
            weights = ((weights + ops.conj(opposite)) / 2)[: length // 2 + 1]
        spectrum *= ops.broadcast_in_dim(weights, spectrum.shape, [axis])

    def part(start: int, stop: int) -> Array:
        return ops.slice_in_dim(spectrum, start, stop, axis=axis) * (num / length)

    # In an even length, the highest frequency and its negative are one entry.
    below, has_edge = (kept + 1) // 2, kept % 2 == 0
    edge = part(below, below + has_edge)
    if is_real:
        edge *= 2 if num < length else 0.5 if num > length else 1
        return fourier.irfft(ops.concatenate([part(0, below), edge], axis), num, axis)
    middle = [edge]
    if num < length:
        middle = [edge + part(length - below, length - below + has_edge)]
    elif num > length:
        zeros = ops.full(shapes.replaced(x.shape, axis, num - length - has_edge), 0, edge.dtype)
        middle = [edge / 2, zeros, edge / 2]
    negative = part(length - below + 1, length)
    return fourier.ifft(ops.concatenate([part(0, below), *middle, negative], axis), axis=axis)
