"""Spectra of overlapping segments of a signal."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike
from jax._src.fft import fourier
from jax._src.linalg import matrices
from jax._src.numpy import creation, manipulation, padding, reductions
from jax._src.numpy.ufuncs import where
from jax._src.scipy.signal.trends import detrend
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType

Window = str | tuple[Any, ...] | ArrayLike
Trend = str | bool | Callable[[Array], Array]

_DEFAULT_LENGTH = 256
_EXTENSIONS: dict[str, dict[str, Any]] = {
    "zeros": {"mode": "constant"},
    "constant": {"mode": "edge"},
    "even": {"mode": "reflect"},
    "odd": {"mode": "reflect", "reflect_type": "odd"},
}


class _Segments(NamedTuple):
    """How a signal is cut up. Each segment is as long as the window."""

    window: Array
    step: int
    transform_length: int

    @property
    def length(self) -> int:
        return self.window.shape[0]

    def positions(self, count: int) -> Array:
        """The index in the signal of each sample, [count, length]."""
        starts = ops.broadcasted_iota(int, (count, 1), 0) * self.step
        return starts + ops.broadcasted_iota(int, (1, self.length), 1)


def _is_named(window: Window) -> bool:
    return isinstance(window, str) or (isinstance(window, tuple) and isinstance(window[0], str))


def _segments(
    function: str, window: Window, length: Any, overlap: Any, transform_length: Any, dtype: DType
) -> _Segments:
    if length is not None and (length := operator.index(length)) < 1:
        raise ValueError(f"{function}: nperseg must be a positive integer, got {length}.")
    if isinstance(window, str) and window == "hann":  # The default spares the import of SciPy.
        window = np.hanning(length + 1)[:-1] if length > 1 else np.ones(1)
    elif _is_named(window):
        import scipy.signal

        window = scipy.signal.get_window(window, length)
    weights = creation.asarray(window, dtypes.to_real(dtype))
    if weights.ndim != 1 or length not in (None, weights.size):
        raise ValueError(
            f"{function}: the window must be a vector of length nperseg={length}, got the shape "
            f"{weights.shape}."
        )
    length = weights.size
    overlap = length // 2 if overlap is None else operator.index(overlap)
    transform_length = length if transform_length is None else operator.index(transform_length)
    if not overlap < length <= transform_length:
        raise ValueError(
            f"{function} needs noverlap < nperseg <= nfft, got {overlap}, {length} and "
            f"{transform_length}."
        )
    return _Segments(weights, length - overlap, transform_length)


def _segments_of(
    function: str, x: Array, window: Window, length: Any, overlap: Any, transform_length: Any
) -> _Segments:
    """Segments that fit along the last axis of `x`."""
    size = x.shape[-1]
    if _is_named(window):
        length = _DEFAULT_LENGTH if length is None else length
        if length > size:
            source.warn(f"nperseg={length} is greater than the input length, using nperseg={size}.")
            length = size
    segments = _segments(function, window, length, overlap, transform_length, x.dtype)
    if segments.length > size:
        raise ValueError(f"{function}: the window of {segments.length} is longer than the signal.")
    return segments


def _signals(function: str, axis: int, *given: ArrayLike) -> list[Array]:
    """The arguments in single precision or more, with time last."""
    arrays = matrices.inexact(function, *given)
    return [
        manipulation.moveaxis(ops.convert(x, dtypes.accumulator(x.dtype)), axis, -1) for x in arrays
    ]


def _is_one_sided(x: Array, wanted: bool) -> bool:
    if wanted and matrices.is_complex(x):
        source.warn("Input data is complex, switching to return_onesided=False.")
    return bool(wanted) and not matrices.is_complex(x)


def _transformed(
    x: Array, segments: _Segments, trend: Trend, is_one_sided: bool, axis: int
) -> Array:
    """The spectrum of each segment, [..., segments, frequencies]."""
    frames = x[..., segments.positions((x.shape[-1] - segments.length) // segments.step + 1)]
    if callable(trend):
        # Like SciPy, show it each segment along the axis that time had in the signal.
        frames = (
            trend(frames)
            if axis == -1
            else manipulation.moveaxis(trend(manipulation.moveaxis(frames, -1, axis)), axis, -1)
        )
    elif trend:
        frames = detrend(frames, type=str(trend))
    frames *= _along_last(segments.window, frames)
    return (fourier.rfft if is_one_sided else fourier.fft)(frames, segments.transform_length)


def _along_last(vector: Array, x: Array) -> Array:
    return ops.expand_dims(ops.convert(vector, x.dtype), range(x.ndim - 1))


def _frequencies(segments: _Segments, fs: ArrayLike, is_one_sided: bool) -> Array:
    bins = (np.fft.rfftfreq if is_one_sided else np.fft.fftfreq)(segments.transform_length)
    return creation.asarray(bins, segments.window.dtype) * creation.asarray(
        fs, segments.window.dtype
    )


def _times(count: int, step: int, start: float, fs: ArrayLike, dtype: DType) -> Array:
    return creation.asarray(np.arange(count) * step + start, dtype) / creation.asarray(fs, dtype)


def _padded(x: Array, before: int, after: int, **options: Any) -> Array:
    return padding.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], **options)


def stft(
    x: ArrayLike,
    fs: ArrayLike = 1.0,
    window: Window = "hann",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Trend = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
) -> tuple[Array, Array, Array]:
    """The short-time Fourier transform along `axis`.

    Args:
      x: the signal.
      fs: the samples in a unit of time.
      window: weights, or what `scipy.signal.get_window` takes.
      nperseg, noverlap: the samples in a segment, and those that it shares with the next, by
        default half.
      nfft: the length to which a segment is padded with zeros.
      detrend: a `type` of `detrend`, or a function, for each segment.
      return_onesided: leaves out the negative frequencies of a real signal.
      boundary: how half a segment is added at each end: "zeros", "constant", "even", "odd", or
        None for not at all.
      padded: adds zeros to fill the last segment.
      axis: its axis of time.

    Returns:
      The frequencies, the times of the segments, and the transform, which has frequency along
      `axis` and time along a new last axis.
    """
    matrices.check_choice("stft", "boundary", boundary, (*_EXTENSIONS, None))
    (signal,) = _signals("stft", axis, x)
    position = shapes.as_axis(axis, signal.ndim)
    if signal.size == 0:
        empty = manipulation.moveaxis(signal, -1, position)
        return empty.real, empty.real, matrices.to_complex(empty)
    segments = _segments_of("stft", signal, window, nperseg, noverlap, nfft)
    if boundary is not None:
        signal = _padded(
            signal, segments.length // 2, segments.length // 2, **_EXTENSIONS[boundary]
        )
    if padded:
        missing = (segments.length - signal.shape[-1]) % segments.step % segments.length
        signal = _padded(signal, 0, missing)
    is_one_sided = _is_one_sided(signal, return_onesided)
    spectra = _transformed(signal, segments, detrend, is_one_sided, axis)
    start = segments.length / 2 if boundary is None else 0
    return (
        _frequencies(segments, fs, is_one_sided),
        _times(spectra.shape[-2], segments.step, start, fs, segments.window.dtype),
        manipulation.moveaxis(
            spectra / ops.convert(segments.window.sum(), spectra.dtype), -1, position
        ),
    )


def istft(
    Zxx: ArrayLike,  # noqa: N803
    fs: ArrayLike = 1.0,
    window: Window = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
) -> tuple[Array, Array]:
    """The times and the signal whose `stft`, with the same arguments, is closest to `Zxx`."""
    spectra = matrices.to_complex(*_signals("istft", -1, Zxx))
    if spectra.ndim < 2 or (time_axis - freq_axis) % spectra.ndim == 0:
        raise ValueError(
            f"istft needs different axes for time and frequency, got {time_axis} and {freq_axis} "
            f"for the shape {spectra.shape}."
        )
    time_axis, freq_axis = shapes.as_axes((time_axis, freq_axis), spectra.ndim)
    spectra = manipulation.moveaxis(spectra, (time_axis, freq_axis), (-2, -1))
    count, bins = spectra.shape[-2:]
    natural = 2 * (bins - 1) if input_onesided else bins
    nperseg = natural if nperseg is None else nperseg
    if nfft is None:
        nfft = nperseg if input_onesided and nperseg == natural + 1 else natural
    segments = _segments("istft", window, nperseg, noverlap, nfft, spectra.dtype)
    frames = (fourier.irfft if input_onesided else fourier.ifft)(spectra, nfft)
    weights, size = segments.window, segments.length + (count - 1) * segments.step
    frames = frames[..., : segments.length] * _along_last(weights * weights.sum(), frames)

    def overlapped(parts: Array) -> Array:
        total = creation.zeros((*parts.shape[:-2], size), parts.dtype)
        return total.at[..., segments.positions(count)].add(parts)

    coverage = overlapped(manipulation.broadcast_to(weights * weights, (count, segments.length)))
    signal = overlapped(frames)
    signal /= _along_last(where(coverage > 1e-10, coverage, 1), signal)
    if boundary:
        signal = signal[..., segments.length // 2 : size - segments.length // 2]
    times = _times(signal.shape[-1], 1, 0, fs, weights.dtype)
    return times, manipulation.moveaxis(signal, -1, time_axis - (freq_axis < time_axis))


def csd(
    x: ArrayLike,
    y: ArrayLike | None,
    fs: ArrayLike = 1.0,
    window: Window = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Trend = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Array, Array]:
    """The frequencies, and the cross spectral density of `x` and `y` by Welch's method.

    The shorter signal is padded with zeros, and None stands for `x` again. `scaling` is "density",
    per unit of frequency, or "spectrum". `average` combines the segments: "mean" or "median". The
    other arguments are those of `stft`.
    """
    matrices.check_choice("csd", "scaling", scaling, ("density", "spectrum"))
    matrices.check_choice("csd", "average", average, ("mean", "median"))
    signals = _signals("csd", axis, *([x] if y is None else [x, y]))
    batch = shapes.broadcast_shapes(*[signal.shape[:-1] for signal in signals])
    if any(signal.size == 0 for signal in signals):
        shape = (*batch, min(signal.shape[-1] for signal in signals))
        empty = manipulation.moveaxis(
            creation.zeros(shape, dtypes.to_real(signals[0].dtype)), -1, axis
        )
        return empty, empty if y is None else matrices.to_complex(empty)
    size = max(signal.shape[-1] for signal in signals)
    signals = [_padded(signal, 0, size - signal.shape[-1]) for signal in signals]
    segments = _segments_of("csd", signals[0], window, nperseg, noverlap, nfft)
    is_one_sided = _is_one_sided(signals[0], return_onesided)
    spectra = manipulation.broadcast_arrays(
        *[_transformed(signal, segments, detrend, is_one_sided, axis) for signal in signals]
    )
    power = spectra[0].conj() * spectra[-1]
    power = power.real if y is None else power
    power = power.mean(-2) if average == "mean" else _unbiased_median(power)

    weights, bins = segments.window, np.arange(power.shape[-1])
    has_twin = is_one_sided & (bins > 0) & (2 * bins < segments.transform_length)
    if scaling == "density":
        norm = creation.asarray(fs, weights.dtype) * (weights * weights).sum()
    else:
        norm = weights.sum() ** 2
    power *= _along_last(creation.asarray(1 + has_twin, weights.dtype) / norm, power)
    return _frequencies(segments, fs, is_one_sided), manipulation.moveaxis(power, -1, axis)


def _unbiased_median(power: Array) -> Array:
    """Over the segments. The bias is from Allen et al., "FINDCHIRP" (2012), appendix B."""
    if matrices.is_complex(power):
        return ops.make_complex(_unbiased_median(power.real), _unbiased_median(power.imag))
    terms = range(1, (power.shape[-2] - 1) // 2 * 2 + 2)
    return reductions.median(power, -2) / sum((-1) ** (n + 1) / n for n in terms)


def welch(
    x: ArrayLike,
    fs: ArrayLike = 1.0,
    window: Window = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Trend = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Array, Array]:
    """The frequencies, and the power spectral density of `x`: its `csd` with itself."""
    return csd(
        x,
        None,
        fs,
        window,
        nperseg,
        noverlap,
        nfft,
        detrend,
        return_onesided,
        scaling,
        axis,
        average,
    )
