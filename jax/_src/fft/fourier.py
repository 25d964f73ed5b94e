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
    """Computes the discrete Fourier transform along one axis, which may have any length.

    Entry `k` of the result is the sum of `a[j] * exp(-2j * pi * j * k / n)` over `j`.

    Args:
      a: a real or complex array.
      n: the static length to which the input is cut, or extended with zeros.
      axis: the axis to transform. It must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array with `n` entries along `axis`. The frequency zero comes first, then the
      positive ones, then the negative: see `fftfreq`.

    Examples:
      >>> wave = jnp.array([1.0, 0.0, -1.0, 0.0])  # One period of a cosine.
      >>> abs(jnp.fft.fft(wave))
      Array([0., 2., 0., 2.], dtype=float32)
    """
    return _along_one("fft", FftType.FFT, a, n, axis, norm)


def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Computes the inverse of `fft`, which turns a spectrum back into a signal.

    Args:
      a: a spectrum, in the order that `fft` gives.
      n: the static length to which the input is cut, or extended with zeros.
      axis: the axis to transform. It must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array with `n` entries along `axis`.

    Examples:
      >>> jnp.fft.ifft(jnp.fft.fft(jnp.array([1.0, 2.0, 3.0, 4.0]))).real
      Array([1., 2., 3., 4.], dtype=float32)
    """
    return _along_one("ifft", FftType.IFFT, a, n, axis, norm)


def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Computes the Fourier transform of a real array, for the frequencies that are not negative.

    The other entries of `fft` are the complex conjugates of these.

    Args:
      a: a real array.
      n: the static length to which the input is cut, or extended with zeros.
      axis: the axis to transform. It must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array with `n // 2 + 1` entries along `axis`, for the frequencies of `rfftfreq`.

    Examples:
      >>> signal = jnp.sin(2 * jnp.pi * 5 * jnp.arange(64) / 64)  # Five periods.
      >>> spectrum = jnp.fft.rfft(signal)
      >>> print(spectrum.shape, abs(spectrum).argmax())
      (33,) 5
    """
    return _along_one("rfft", FftType.RFFT, a, n, axis, norm)


def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Computes the inverse of `rfft`, which turns half a spectrum into a real signal.

    Args:
      a: the entries for the frequencies that are not negative.
      n: the static length of the result. The default, `2 * (a.shape[axis] - 1)`, is even, so give
        it for a signal of odd length.
      axis: the axis to transform. It must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A real array with `n` entries along `axis`.

    Examples:
      >>> spectrum = jnp.fft.rfft(jnp.array([1.0, 2.0, 3.0]))
      >>> jnp.fft.irfft(spectrum, n=3).round(3)
      Array([1., 2., 3.], dtype=float32)
    """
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
    """Computes the discrete Fourier transform along any number of axes.

    Args:
      a: a real or complex array.
      s: the static lengths to which `axes` are cut, or extended with zeros.
      axes: the static axes to transform. By default the last `len(s)`, or without `s`, all.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array, which is `fft` applied along each of `axes` in turn.

    Examples:
      >>> print(jnp.fft.fftn(jnp.ones((2, 2, 2)))[0, 0, 0].real)  # The sum of all elements.
      8.0
    """
    return _transform("fftn", FftType.FFT, a, s, axes, norm)


def ifftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Computes the inverse of `fftn`.

    Args:
      a: a spectrum, in the order that `fftn` gives.
      s: the static lengths to which `axes` are cut, or extended with zeros.
      axes: the static axes to transform. By default the last `len(s)`, or without `s`, all.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array.

    Examples:
      >>> x = jnp.arange(8.0).reshape(2, 2, 2)
      >>> print(jnp.allclose(jnp.fft.ifftn(jnp.fft.fftn(x)), x))
      True
    """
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
    """Computes the discrete Fourier transform along two axes, by default the last two.

    Args:
      a: a real or complex array.
      s: the static lengths to which `axes` are cut, or extended with zeros.
      axes: the two axes to transform. They must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array, with the frequency zero at the start of both axes.

    Examples:
      >>> stripes = jnp.array([[1.0, -1.0], [1.0, -1.0]])
      >>> abs(jnp.fft.fft2(stripes))
      Array([[0., 4.],
             [0., 0.]], dtype=float32)
    """
    return _along_two("fft2", FftType.FFT, a, s, axes, norm)


def ifft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """Computes the inverse of `fft2`.

    Args:
      a: a spectrum, in the order that `fft2` gives.
      s: the static lengths to which `axes` are cut, or extended with zeros.
      axes: the two axes to transform. They must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array.

    Examples:
      >>> jnp.fft.ifft2(jnp.ones((2, 2))).real  # A flat spectrum is that of a single point.
      Array([[1., 0.],
             [0., 0.]], dtype=float32)
    """
    return _along_two("ifft2", FftType.IFFT, a, s, axes, norm)


def rfft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """Computes the Fourier transform of a real array along two axes, and keeps half of the second.

    Args:
      a: a real array.
      s: the static lengths to which `axes` are cut, or extended with zeros.
      axes: the two axes to transform. They must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A complex array, in which the length `n` of the last of `axes` has become `n // 2 + 1`.

    Examples:
      >>> jnp.fft.rfft2(jnp.ones((3, 8, 8))).shape
      (3, 8, 5)
    """
    return _along_two("rfft2", FftType.RFFT, a, s, axes, norm)


def irfft2(
    a: ArrayLike, s: Integers = None, axes: Sequence[int] = (-2, -1), norm: str | None = None
) -> Array:
    """Computes the inverse of `rfft2`.

    Args:
      a: half a spectrum, as `rfft2` gives it.
      s: the static lengths of the result along `axes`. By default, the last is taken to be even.
      axes: the two axes to transform. They must be static.
      norm: which direction is divided by the length: the inverse with "backward", the default, or
        the forward one with "forward". "ortho" divides both by its square root.

    Returns:
      A real array.

    Examples:
      >>> spectrum = jnp.fft.rfft2(jnp.ones((4, 5)))
      >>> jnp.fft.irfft2(spectrum).shape, jnp.fft.irfft2(spectrum, s=(4, 5)).shape
      ((4, 4), (4, 5))
    """
    return _along_two("irfft2", FftType.IRFFT, a, s, axes, norm)


def fftfreq(
    n: int, d: ArrayLike = 1.0, *, dtype: DTypeLike | None = None, device: Any = None
) -> Array:
    """Returns the frequency of each entry of an `fft`.

    Args:
      n: the number of samples, which must be static.
      d: the spacing of the samples, for example in seconds.
      dtype: the floating dtype of the result.
      device: the device or sharding to put the result on.

    Returns:
      `n` frequencies, in cycles per unit of `d`: zero, the positive ones, and then the negative.

    Examples:
      >>> jnp.fft.fftfreq(4, d=0.25)
      Array([ 0.,  1., -2., -1.], dtype=float32)
    """
    n = _sample_count("fftfreq", n)
    index = ops.iota(dtypes.default("i"), n)
    cycles = matrices.choose(index < (n + 1) // 2, index, index - n)
    return ops.moved(_frequencies("fftfreq", cycles, n, d, dtype), device)


def rfftfreq(
    n: int, d: ArrayLike = 1.0, *, dtype: DTypeLike | None = None, device: Any = None
) -> Array:
    """Returns the frequency of each entry of an `rfft`.

    Args:
      n: the number of samples, which must be static.
      d: the spacing of the samples, for example in seconds.
      dtype: the floating dtype of the result.
      device: the device or sharding to put the result on.

    Returns:
      `n // 2 + 1` frequencies, in cycles per unit of `d`, from zero up.

    Examples:
      >>> jnp.fft.rfftfreq(8, d=1 / 16)  # Half a second at 16 samples a second.
      Array([0., 2., 4., 6., 8.], dtype=float32)
    """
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
    """Moves the frequency zero to the middle of a spectrum, so that the frequencies ascend.

    Args:
      x: a spectrum, in the order that `fft` gives.
      axes: the static axis or axes to shift, by default all.

    Returns:
      `x`, rolled by half the length of each of `axes`.

    Examples:
      >>> jnp.fft.fftshift(jnp.array([0, 1, 2, -2, -1]))
      Array([-2, -1,  0,  1,  2], dtype=int32)
    """
    return _rolled_by_half("fftshift", x, axes, 1)


def ifftshift(x: ArrayLike, axes: int | Integers = None) -> Array:
    """Moves the frequency zero back to the start of a spectrum, and so undoes `fftshift`.

    The two differ only along an axis of odd length.

    Args:
      x: a spectrum with the frequency zero in its middle.
      axes: the static axis or axes to shift, by default all.

    Returns:
      `x`, in the order that `ifft` takes.

    Examples:
      >>> jnp.fft.ifftshift(jnp.array([-2, -1, 0, 1, 2]))
      Array([ 0,  1,  2, -2, -1], dtype=int32)
    """
    return _rolled_by_half("ifftshift", x, axes, -1)
