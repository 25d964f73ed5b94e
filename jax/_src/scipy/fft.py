"""SciPy's cosine transforms, through the FFT."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.fft import fourier
from jax._src.linalg import matrices
from jax._src.types import dtypes
from jax._src.types.shapes import Axes, Shape

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}


def _times(x: Array, factors: np.ndarray) -> Array:
    """Scales the last axis by numbers that were computed in double precision."""
    x = matrices.to_complex(x) if np.iscomplexobj(factors) else x
    return x * ops.convert(factors.reshape((1,) * (x.ndim - 1) + (-1,)), x.dtype)


def _turns(steps: np.ndarray, n: int) -> np.ndarray:
    return np.exp(-0.5j * np.pi * steps / n)


def _unscaled(x: Array, kind: int) -> Array:
    """The transform of the last axis. Types 2 and 3 are by Makhoul's method, of length n."""
    n, last = x.shape[-1], x.ndim - 1
    half = np.arange(n // 2 + 1)
    if kind == 1:
        return fourier.rfft(ops.concatenate([x, x[..., -2:0:-1]], last)).real
    if kind == 2:
        shuffled = ops.concatenate([x[..., ::2], x[..., 1::2][..., ::-1]], last)
        y = _times(fourier.rfft(shuffled), 2 * _turns(half, n))
        return ops.concatenate([y.real, -y.imag[..., 1 : (n + 1) // 2][..., ::-1]], last)
    if kind == 3:
        mirrored = ops.concatenate(
            [ops.full_like(x[..., :1], 0), -x[..., ::-1][..., : n // 2]], last
        )
        y = _times(ops.make_complex(x[..., : n // 2 + 1], mirrored), n * _turns(-half, n))
        y = fourier.irfft(y, n)
        pairs = ops.concatenate([v[..., : (n + 1) // 2, None] for v in (y, y[..., ::-1])], last + 1)
        return pairs.reshape(*x.shape[:-1], 2 * pairs.shape[-2])[..., :n]
    index = np.arange(n)
    y = fourier.fft(_times(x, _turns(index, n)), 2 * n)[..., :n]
    return _times(y, 2 * _turns(index + 0.5, n)).real


def _scaled(x: Array, kind: int, power: float) -> Array:
    n = x.shape[-1]
    scales = np.full(n, (2.0 * (n - 1 if kind == 1 else n)) ** -power)
    if power != 0.5:
        return _times(_unscaled(x, kind), scales) if power else _unscaled(x, kind)
    # An entry that lies on a mirror counts once where the others count twice.
    weights = np.ones(n)
    weights[[0, -1] if kind == 1 else 0] = math.sqrt(2)
    y = _unscaled(_times(x, weights) if kind in (1, 3) else x, kind)
    return _times(y, scales / weights if kind in (1, 2) else scales)


@composite
def _transform(x: Array, *, kind: int, axes: Axes, lengths: Shape, power: float) -> Array:
    if matrices.is_complex(x):
        parts = [
            _transform(v, kind=kind, axes=axes, lengths=lengths, power=power)
            for v in (x.real, x.imag)
        ]
        return ops.make_complex(*parts)
    x = fourier.cut_or_padded(ops.convert(x, dtypes.accumulator(x.dtype)), axes, lengths)
    for axis in axes if x.size else ():
        x = ops.move_axis(
            _scaled(ops.move_axis(x, axis, x.ndim - 1), kind, power), x.ndim - 1, axis
        )
    return x


def _cosine_transform(
    function: str,
    x: ArrayLike,
    kind: int,
    s: fourier.Integers,
    axes: fourier.Integers,
    norm: str | None,
) -> Array:
    matrices.check_choice(function, "type", kind, tuple(_INVERSE_TYPES))
    (x,) = matrices.inexact(function, x)
    chosen, lengths = fourier.transformed_axes(function, x, s, axes)
    if kind == 1 and 1 in lengths:
        raise ValueError(f"{function} of type 1 needs at least two points, got lengths {lengths}.")
    power = fourier.norm_power(function, norm)
    if function.startswith("i"):
        kind, power = _INVERSE_TYPES[kind], 1 - power
    return _transform(x, kind=kind, axes=chosen, lengths=lengths, power=power)


def dct(
    x: ArrayLike, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Array:
    """The discrete cosine transform along one axis.

    Args:
      x: the samples.
      type: 1, 2, 3 or 4. Type 2 is `2 * sum(x[j] * cos(pi * k * (j + 0.5) / n))`.
      n: the length to cut the input to, or to extend it to with zeros.
      axis: the axis along which they lie.
      norm: "backward", the default, leaves all scaling to `idct`, and "forward" none. "ortho" makes
        the transform orthogonal.
    """
    return _cosine_transform("dct", x, type, None if n is None else [n], [axis], norm)


def idct(
    x: ArrayLike, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
) -> Array:
    """The inverse of `dct` with the same `type` and `norm`."""
    return _cosine_transform("idct", x, type, None if n is None else [n], [axis], norm)


def dctn(
    x: ArrayLike,
    type: int = 2,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
) -> Array:
    """`dct` with the lengths `s` along `axes`, which default to the last `len(s)`, or to all."""
    return _cosine_transform("dctn", x, type, s, axes, norm)


def idctn(
    x: ArrayLike,
    type: int = 2,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
) -> Array:
    """The inverse of `dctn`."""
    return _cosine_transform("idctn", x, type, s, axes, norm)
