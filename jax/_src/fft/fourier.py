"""NumPy's Fourier transforms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.fft.primitive import FftType, fft as transform_last_axes, spectrum_shape
from jax._src.linalg import matrices
from jax._src.numpy import manipulation
from jax._src.numpy.operands import checked, operand, whole_number
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Axes, Shape

Integers = Sequence[int] | None


def transformed_axes(function: str, x: Array, s: Integers, axes: Integers) -> tuple[Axes, Shape]:
    """The axes that a user's `s` and `axes` stand for, and their lengths."""
    lengths = None if s is None else shapes.as_shape(s)
    if axes is None and lengths is not None:
        axes = range(-len(lengths), 0)
    chosen = shapes.as_axes(axes, x.ndim)
    if lengths is None:
        return chosen, shapes.take(x.shape, chosen)
    if len(lengths) != len(chosen):
        raise ValueError(f"{function} needs one length for each of the axes {axes}, got {s}.")
    if any(length <= 0 for length in lengths):
        raise ValueError(f"{function} needs positive lengths, got {lengths}.")
    return chosen, lengths


def cut_or_padded(x: Array, axes: Axes, lengths: Shape) -> Array:
    padding = [(0, 0, 0)] * x.ndim
    for axis, length in zip(axes, lengths, strict=True):
        padding[axis] = (0, length - x.shape[axis], 0)
    return ops.pad(x, ops.constant(x, 0), padding) if any(map(any, padding)) else x


def norm_power(function: str, norm: str | None) -> float:
    """The power of the length that the forward transform is divided by."""
    matrices.check_choice(function, "norm", norm, (None, "backward", "ortho", "forward"))
    return {"ortho": 0.5, "forward": 1.0}.get(norm or "", 0.0)


def _transform(
    function: str, kind: FftType, a: ArrayLike, s: Integers, axes: Integers, norm: str | None
) -> Array:
    x, power = operand(function, a), norm_power(function, norm)
    chosen, lengths = transformed_axes(function, x, s, axes)
    if not chosen and kind in (FftType.RFFT, FftType.IRFFT):
        raise ValueError(f"{function} needs at least one axis to transform.")
    if kind is FftType.IRFFT and s is None:
        lengths = (*lengths[:-1], max(2 * (lengths[-1] - 1), 0))
    x = cut_or_padded(x, chosen, spectrum_shape(lengths) if kind is FftType.IRFFT else lengths)
    order = shapes.other_axes(x.ndim, chosen) + chosen
    y = transform_last_axes(ops.transpose(x, order), kind, lengths)
    y = ops.transpose(y, shapes.inverse_permutation(order))
    if not power or not y.size:
        return y
    return y * math.prod(lengths) ** (power if kind in (FftType.IFFT, FftType.IRFFT) else -power)


def _along_one(
    function: str, kind: FftType, a: ArrayLike, n: int | None, axis: Any, norm: str | None
) -> Array:
    if isinstance(n, Sequence) or isinstance(axis, Sequence):
        raise ValueError(f"{function} takes one length and one axis. Use {function}n for several.")
    return _transform(
        function, kind, a, None if n is None else [n], None if axis is None else [axis], norm
    )


def _along_two(
    function: str, kind: FftType, a: ArrayLike, s: Integers, axes: Sequence[int], norm: str | None
) -> Array:
    if len(axes) != 2:
        raise ValueError(f"{function} takes two axes, got {axes}. Use {function[:-1]}n for others.")
    return _transform(function, kind, a, s, axes, norm)


def fft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """The discrete Fourier transform along one axis, of any length.

    Args:
      n: the length to cut the input to, or to extend it to with zeros.
      norm: which direction divides by the length: "backward", the default, "forward", or "ortho"
        for its square root in both.

    >>> jnp.fft.fft(jnp.array([1.0, 1.0, 0.0, 0.0])).real.tolist()
    [2.0, 1.0, 0.0, 1.0]
    """
    return _along_one("fft", FftType.FFT, a, n, axis, norm)


def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """The inverse of `fft`."""
    return _along_one("ifft", FftType.IFFT, a, n, axis, norm)


def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """The first `n // 2 + 1` entries of the `fft` of a real array. The rest mirror them."""
    return _along_one("rfft", FftType.RFFT, a, n, axis, norm)


def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """The inverse of `rfft`. `n` is the length of the result, which is taken as even by default."""
    return _along_one("irfft", FftType.IRFFT, a, n, axis, norm)


def _opposite(function: str, norm: str | None) -> str:
    return {0.0: "forward", 0.5: "ortho", 1.0: "backward"}[norm_power(function, norm)]


def hfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """The real `fft`, of length `n`, of a signal with Hermitian symmetry that is given by half."""
    x = matrices.conjugate(operand("hfft", a))
    return _along_one("hfft", FftType.IRFFT, x, n, axis, _opposite("hfft", norm))


def ihfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """The inverse of `hfft`."""
    return ops.conj(_along_one("ihfft", FftType.RFFT, a, n, axis, _opposite("ihfft", norm)))


def fftn(a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None) -> Array:
    """`fft` with the lengths `s` along `axes`, which default to the last `len(s)`, or to all."""
    return _transform("fftn", FftType.FFT, a, s, axes, norm)


def ifftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """The inverse of `fftn`."""
    return _transform("ifftn", FftType.IFFT, a, s, axes, norm)


def rfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """`fftn` of a real array, with only the first half along the last of `axes`, as in `rfft`."""
    return _transform("rfftn", FftType.RFFT, a, s, axes, norm)


def irfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """The inverse of `rfftn`. `s` gives the lengths of the result."""
    return _transform("irfftn", FftType.IRFFT, a, s, axes, norm)


def fft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """`fftn` along two axes."""
    return _along_two("fft2", FftType.FFT, a, s, axes, norm)


def ifft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """`ifftn` along two axes."""
    return _along_two("ifft2", FftType.IFFT, a, s, axes, norm)


def rfft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """`rfftn` along two axes."""
    return _along_two("rfft2", FftType.RFFT, a, s, axes, norm)


def irfft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """`irfftn` along two axes."""
    return _along_two("irfft2", FftType.IRFFT, a, s, axes, norm)


def fftfreq(
    n: int, d: ArrayLike = 1.0, *, dtype: DTypeLike | None = None, device: Any = None
) -> Array:
    """The frequency of each entry of an `fft` of `n` samples that are `d` apart.

    >>> jnp.fft.fftfreq(4).tolist()
    [0.0, 0.25, -0.5, -0.25]
    """
    n = _sample_count("fftfreq", n)
    index = ops.iota(dtypes.default("i"), n)
    cycles = matrices.choose(index < (n + 1) // 2, index, index - n)
    return ops.moved(_frequencies("fftfreq", cycles, n, d, dtype), device)


def rfftfreq(
    n: int, d: ArrayLike = 1.0, *, dtype: DTypeLike | None = None, device: Any = None
) -> Array:
    """The frequency of each entry of an `rfft` of `n` samples that are `d` apart."""
    n = _sample_count("rfftfreq", n)
    cycles = ops.iota(dtypes.default("i"), n // 2 + 1)
    return ops.moved(_frequencies("rfftfreq", cycles, n, d, dtype), device)


def _sample_count(function: str, n: Any) -> int:
    if isinstance(n, Sequence) or (count := whole_number(n, f"The `n` of `{function}`")) < 0:
        raise ValueError(f"{function} needs a count of samples, got {n!r}.")
    return count


def _frequencies(function: str, cycles: Array, n: int, d: Any, dtype: DTypeLike | None) -> Array:
    if isinstance(d, Sequence):
        raise ValueError(f"{function} needs one spacing, got {d!r}.")
    wanted = dtypes.default("f") if dtype is None else dtypes.requested(dtype, function)
    wanted = dtypes.to_inexact(wanted)
    working = dtypes.accumulator(wanted)
    spacing = checked(function, d, 1)
    # A Python number is multiplied before it is rounded.
    duration = (ops.convert(spacing, working) if isinstance(spacing, Array) else spacing) * float(n)
    return ops.convert(ops.convert(cycles, working) / duration, wanted)


def _rolled_by_half(function: str, x: ArrayLike, axes: Any, direction: int) -> Array:
    x = operand(function, x)
    chosen = shapes.as_axes(axes, x.ndim)
    shifts = [direction * (x.shape[axis] // 2) for axis in chosen]
    return manipulation.roll(x, shifts, chosen) if chosen else x


def fftshift(x: ArrayLike, axes: int | Integers = None) -> Array:
    """Moves the frequency zero to the middle of each of `axes`, by default all."""
    return _rolled_by_half("fftshift", x, axes, 1)


def ifftshift(x: ArrayLike, axes: int | Integers = None) -> Array:
    """The inverse of `fftshift`."""
    return _rolled_by_half("ifftshift", x, axes, -1)
