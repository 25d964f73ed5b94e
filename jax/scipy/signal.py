"""Convolutions, filters and spectra."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.signal.band_limited import hilbert, resample
from jax._src.scipy.signal.convolution import (
    convolve,
    convolve2d,
    correlate,
    correlate2d,
    fftconvolve,
)
from jax._src.scipy.signal.filters import lfilter, lfilter_zi, lfiltic, sosfilt, sosfilt_zi
from jax._src.scipy.signal.spectra import csd, istft, stft, welch
from jax._src.scipy.signal.trends import detrend
from jax._src.scipy.signal.zero_phase import filtfilt, sosfiltfilt

_publish(globals())
