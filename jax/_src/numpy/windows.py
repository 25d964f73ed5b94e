"""Windows that taper the ends of a signal."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import checked, whole_number
from jax._src.ops import special
from jax._src.types import dtypes


def _length(function: str, length: int) -> int:
    return max(whole_number(length, f"The length of `jnp.{function}`"), 0)


def _tabulated(window: Callable[[int], np.ndarray], length: int) -> Array:
    return ops.convert(window(_length(window.__name__, length)), dtypes.default("f"))


def bartlett(M: int) -> Array:  # noqa: N803
    """Returns the Bartlett window of `M` points, a triangle that is zero at its ends."""
    return _tabulated(np.bartlett, M)


def blackman(M: int) -> Array:  # noqa: N803
    """Returns the Blackman window of `M` points, a sum of three cosines."""
    return _tabulated(np.blackman, M)


def hamming(M: int) -> Array:  # noqa: N803
    """Returns the Hamming window, a raised cosine that is 0.08 at its ends.

    Args:
        M: the number of points. Must be static under `jit`.

    Returns:
        A symmetric vector of floats.

    Examples:
        >>> jnp.hamming(5).round(2)
        Array([0.08, 0.54, 1.  , 0.54, 0.08], dtype=float32)
    """
    return _tabulated(np.hamming, M)


def hanning(M: int) -> Array:  # noqa: N803
    """Returns the Hann window, a raised cosine that is zero at its ends.

    Args:
        M: the number of points. For the periodic window of a spectrogram, ask for one more and drop
            the last. Must be static under `jit`.

    Returns:
        A symmetric vector of floats.

    Examples:
        >>> jnp.hanning(5).round(2)
        Array([0. , 0.5, 1. , 0.5, 0. ], dtype=float32)
    """
    return _tabulated(np.hanning, M)


def kaiser(M: int, beta: ArrayLike) -> Array:  # noqa: N803
    """Returns the Kaiser window of `M` points, which narrows as `beta` grows."""
    length, dtype = _length("kaiser", M), dtypes.default("f")
    if length <= 1:
        return ops.full((length,), 1, dtype)
    peak = abs(ops.convert(checked("kaiser", beta, 1), dtype))
    heights = peak * ops.convert(np.sqrt(1 - np.linspace(-1, 1, length) ** 2), dtype)
    # The scaled functions keep the quotient finite for a large `beta`.
    return special.bessel_i0e(heights) / special.bessel_i0e(peak) * ops.exp(heights - peak)
