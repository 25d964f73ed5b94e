"""Associated Legendre functions and spherical harmonics, with the Condon-Shortley phase."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import Formula, formula
from jax._src.ops.special.gamma import log_rising
from jax._src.ops.special.language import PI, is_odd, iterate, signed
from jax._src.scipy.special.evaluation import evaluate_strong, whole
from jax._src.types import dtypes


def _normalized(n: Real, m: Real, z: Real, base: Real, exponent: Real) -> Real:
    """Of degree `n` and order `m >= 0`, where `base ** exponent` is `(1 - z ** 2) ** (m / 2)`."""

    def step(count: Real, before: Real, value: Real, scale: Real) -> tuple[Real, Sequence[Real]]:
        k = m + count
        back = np.sqrt((count - 1) * (k + m - 1) / np.abs(4 * (k - 1) ** 2 - 1))
        after = np.sqrt((4 * k * k - 1) / (count * (k + m))) * (z * value - back * before)
        is_huge = np.abs(dual.plain(after)) > 1e150
        shrink = np.where(is_huge, 2.0**-500, 1.0)
        return k >= n, (value * shrink, after * shrink, scale + np.where(is_huge, 500.0, 0.0))

    diagonal = np.sqrt((2 * m + 1) / (4 * PI**1.5) * np.exp(log_rising(m + 1, -0.5)))
    _, value, scale = iterate(step, [0.0, signed(is_odd(m), diagonal), 0.0], n > m, 1_000_000)
    # What was taken out of the polynomial goes into the power, which would underflow without it.
    factor = np.exp(np.where(m > 0, scale * math.log(2) / exponent, 0.0))
    return np.where(m > n, 0.0, value * np.power(base * factor, exponent))


def sph_harm_y(
    n: ArrayLike,
    m: ArrayLike,
    theta: ArrayLike,
    phi: ArrayLike,
    diff_n: int | None = None,
    n_max: int | None = None,
) -> Array:
    """The spherical harmonic of degree `n` and order `m`, which is zero where `abs(m) > n`.

    `theta` is the angle from the pole and `phi` the azimuth. `n_max` is not needed, since `n` may
    be traced. For derivatives, use `jax.jvp` and not `diff_n`.
    """
    if diff_n is not None:
        raise NotImplementedError("sph_harm_y does not support `diff_n`. Use `jax.jvp`.")
    name = "sph_harm_y"
    arguments = whole(name, "n", n), whole(name, "m", m), theta, phi
    parts = [
        evaluate_strong(name, part, *arguments) for part in (_real_harmonic, _imaginary_harmonic)
    ]
    return ops.make_complex(*[ops.convert(x, dtypes.accumulator(x.dtype)) for x in parts])


def _polar_part(n: Real, m: Real, theta: Real) -> Real:
    sine = np.sin(theta)
    value = _normalized(n, np.abs(m), np.cos(theta), signed(sine < 0, sine), np.abs(m))
    return signed((m < 0) & is_odd(m), value)


@formula()
def _real_harmonic(n: Real, m: Real, theta: Real, phi: Real) -> Real:
    return _polar_part(n, m, theta) * np.cos(m * phi)


@formula()
def _imaginary_harmonic(n: Real, m: Real, theta: Real, phi: Real) -> Real:
    return _polar_part(n, m, theta) * np.sin(m * phi)


@formula()
def _normalized_legendre(n: Real, m: Real, z: Real) -> Real:
    return _normalized(n, m, z, (1 - z) * (1 + z), 0.5 * m)


@formula()
def _legendre(n: Real, m: Real, z: Real) -> Real:
    norm = np.sqrt(4 * PI / (2 * n + 1)) * np.exp(0.5 * log_rising(n - m + 1, 2 * m))
    return np.where(m > n, 0.0, norm * _normalized_legendre(n, m, z))


def _table(name: str, function: Formula, m: int, n: int, z: ArrayLike) -> Array:
    orders, degrees = (operator.index(concrete(k, f"An order of `{name}`")) + 1 for k in (m, n))
    if min(orders, degrees) < 1:
        raise ValueError(f"{name} needs a nonnegative order and degree, got m={m} and n={n}.")
    x = ops.expand_dims(inexact(name, z), [0, 1])
    shape = (orders, degrees) + (1,) * (x.ndim - 2)
    grid = [whole(name, "n", ops.broadcasted_iota(dtypes.int32, shape, axis)) for axis in (1, 0)]
    return evaluate_strong(name, function, *grid, x)


def lpmn_values(m: int, n: int, z: ArrayLike, is_normalized: bool) -> Array:
    """The associated Legendre functions at `z`, with the shape `(m + 1, n + 1, *z.shape)`.

    The axes are order and degree. `is_normalized` scales them as in the spherical harmonics.
    """
    return _table("lpmn_values", _normalized_legendre if is_normalized else _legendre, m, n, z)


def lpmn(m: int, n: int, z: ArrayLike) -> tuple[Array, Array]:
    """The unnormalized `lpmn_values`, and their derivatives by `z`."""
    return _table("lpmn", _legendre, m, n, z), _table("lpmn", _legendre.derivative(2), m, n, z)
