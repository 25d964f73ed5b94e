"""Carlson's symmetric elliptic integrals, by his duplication (DLMF 19.26.18 and 19.36)."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import (
    INF,
    NAN,
    branch,
    exchanged,
    first_of,
    greater,
    is_finite,
    iterate,
    lesser,
    polynomial,
)
from jax._src.scipy.special.evaluation import evaluate

_SPREAD = 0.01
"""Once the arguments are this near to each other, the Taylor series below are exact to rounding."""


def elliprf(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """Half the integral of `((t + x) * (t + y) * (t + z)) ** -0.5` over all positive `t`.

    >>> jax.scipy.special.elliprf(1.0, 2.0, 4.0).round(4)
    Array(0.6851, dtype=float32, weak_type=True)
    """
    return evaluate("elliprf", symmetric_f, x, y, z)


def elliprc(x: ArrayLike, y: ArrayLike) -> Array:
    """`elliprf(x, y, y)`. For a negative `y`, it is Cauchy's principal value.

    >>> jax.scipy.special.elliprc(1.0, 2.0).round(4)
    Array(0.7854, dtype=float32, weak_type=True)
    """
    return evaluate("elliprc", _symmetric_c, x, y)


def elliprj(x: ArrayLike, y: ArrayLike, z: ArrayLike, p: ArrayLike) -> Array:
    """The integral of the third kind: `elliprf` with the factor `3 / (t + p)` in its integrand.

    For a negative `p`, it is Cauchy's principal value.

    >>> jax.scipy.special.elliprj(1.0, 2.0, 4.0, 3.0).round(4)
    Array(0.2638, dtype=float32, weak_type=True)
    """
    return evaluate("elliprj", _symmetric_j, x, y, z, p)


def elliprd(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """`elliprj(x, y, z, z)`, an integral of the second kind.

    >>> jax.scipy.special.elliprd(1.0, 2.0, 4.0).round(4)
    Array(0.2184, dtype=float32, weak_type=True)
    """
    return evaluate("elliprd", symmetric_d, x, y, z)


def elliprg(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Array:
    """The mean of `sqrt(x u ** 2 + y v ** 2 + z w ** 2)` over the unit sphere of `(u, v, w)`.

    >>> jax.scipy.special.elliprg(1.0, 2.0, 4.0).round(4)
    Array(1.5053, dtype=float32, weak_type=True)
    """
    return evaluate("elliprg", _symmetric_g, x, y, z)


def _are_close(*numbers: Real) -> Real:
    low, high = (functools.reduce(pick, map(plain, numbers)) for pick in (lesser, greater))
    return ~(high - low > _SPREAD * low)


def _duplicated(*numbers: Real) -> list[Real]:
    """Arguments that are four times nearer to each other. The first three are `x`, `y` and `z`."""
    a, b, c = (0.5 * np.sqrt(each) for each in numbers[:3])
    shift = a * (b + c) + b * c
    return [0.25 * each + shift for each in numbers]


def _is_regular(x: Real, y: Real, z: Real) -> Real:
    return (x >= 0) & (y >= 0) & (z >= 0) & ~_diverges(x, y, z) & is_finite(x, y, z)


def _diverges(x: Real, y: Real, z: Real) -> Real:
    return ((x == 0) & ((y == 0) | (z == 0))) | ((y == 0) & (z == 0))


def _with_ends(x: Real, y: Real, z: Real, has_pole: Real, value: Real) -> Real:
    return first_of(
        (~((x >= 0) & (y >= 0) & (z >= 0)), NAN),
        (_diverges(x, y, z) | has_pole, INF),
        (~is_finite(x, y, z), 0.0),
        otherwise=value,
    )


@formula()
def symmetric_f(x: Real, y: Real, z: Real) -> Real:
    def step(_: Real, *numbers: Real) -> tuple[Real, Sequence[Real]]:
        moved = _duplicated(*numbers)
        return _are_close(*moved), moved

    u, v, w = iterate(step, [x, y, z], _is_regular(x, y, z), 30, unroll=2)
    mean = u + ((v - u) + (w - u)) / 3
    a, b = (mean - u) / mean, (mean - v) / mean
    e2, e3 = a * b - (a + b) ** 2, -a * b * (a + b)
    series = e2 * polynomial(e2, [-1 / 10, 1 / 24, -5 / 208])  # DLMF 19.36.1.
    series = series + e3 * (polynomial(e2, [1 / 14, -3 / 44, 1 / 16]) + 3 / 104 * e3)
    return _with_ends(x, y, z, False, (1 + series) / np.sqrt(mean))


def _third_kind_series(x: Real, y: Real, z: Real, p: Real, weight: Real) -> Real:
    """`weight` times the integral, for arguments that are near to each other: DLMF 19.36.2."""
    mean = p + ((x - p) + (y - p) + (z - p)) / 5
    a, b, c, d = ((mean - each) / mean for each in (x, y, z, p))
    product, e2 = a * b * c, a * b + (a + b) * c - 3 * d * d
    e3 = product + d * (2 * e2 + 4 * d * d)
    e4, e5 = d * (2 * product + d * (e2 + 3 * d * d)), product * d * d
    series = e2 * polynomial(e2, [-3 / 14, 9 / 88, -1 / 16]) + e5 * (3 / 26 - 9 / 68 * e2)
    series = series + e3 * (polynomial(e2, [1 / 6, -9 / 52, 45 / 272]) + 3 / 40 * e3)
    series = series + e4 * (3 / 20 * e2 - 3 / 22 - 9 / 68 * e3)
    return weight * (1 + series) / mean / np.sqrt(mean)


@formula()
def symmetric_d(x: Real, y: Real, z: Real) -> Real:
    def step(_: Real, total: Real, weight: Real, *numbers: Real) -> tuple[Real, Sequence[Real]]:
        moved = _duplicated(*numbers)
        total = total + 0.75 * weight / moved[2] / np.sqrt(numbers[2])
        return _are_close(*moved), (total, 0.25 * weight, *moved)

    active = _is_regular(x, y, z) & (z > 0)
    total, weight, u, v, w = iterate(step, [0.0, 1.0, x, y, z], active, 30, unroll=2)
    return _with_ends(x, y, z, z == 0, total + _third_kind_series(u, v, w, w, weight))


symmetric_f.define_derivatives(
    lambda x, y, z: symmetric_d(y, z, x) / -6,
    lambda x, y, z: symmetric_d(z, x, y) / -6,
    lambda x, y, z: symmetric_d(x, y, z) / -6,
)


def _arc_ratio(excess: Real, whole: Real) -> Real:
    """`elliprc(1, whole)`, where `whole` is an accurate `1 + excess` (DLMF 19.2.18 and 19.2.19)."""
    root = np.sqrt(np.abs(excess))
    angle = np.where(
        excess > 0, np.arctan2(root, 1.0), 0.5 * np.log1p(2 * root * (1 + root) / whole)
    )
    series = polynomial(-excess, [1 / n for n in range(1, 20, 2)])
    return np.where(np.abs(excess) < 0.01, series, angle / root)


@formula()
def _symmetric_c(x: Real, y: Real) -> Real:
    # DLMF 19.2.20 takes a principal value to an ordinary one.
    first, second = np.where(y < 0, x - y, x), np.abs(y)
    factor = np.where(y < 0, np.sqrt(x) / np.sqrt(first), 1.0)
    value = np.where(
        (x >= 0) & ~is_finite(x, y) & (y == y), 0.0, factor * symmetric_f(first, second, second)
    )
    return np.where(y == 0, NAN, value)


def _sorted(x: Real, y: Real, z: Real) -> tuple[Real, Real, Real]:
    x, y = exchanged(y < x, x, y)
    y, z = exchanged(z < y, y, z)
    return *exchanged(y < x, x, y), z


def _third_kind(x: Real, y: Real, z: Real, p: Real, active: Real) -> Real:
    def step(_: Real, total: Real, weight: Real, *numbers: Real) -> tuple[Real, Sequence[Real]]:
        moved, (*roots, root) = _duplicated(*numbers), map(np.sqrt, numbers)
        a, b, c = (1 / (root + each) for each in roots)
        excess = ((root - roots[0]) * a) * ((root - roots[1]) * b) * ((root - roots[2]) * c)
        whole = 8 * (root * a) * (moved[3] * b * c)
        total = total + 6 * weight * _arc_ratio(excess, whole) * a * b * c
        return _are_close(*moved), (total, 0.25 * weight, *moved)

    # A `p` far above the others comes only four times nearer in each step.
    total, weight, x, y, z, p = iterate(step, [0.0, 1.0, x, y, z, p], active, 1100)
    return total + _third_kind_series(x, y, z, p, weight)


@formula()
def _symmetric_j(x: Real, y: Real, z: Real, p: Real) -> Real:
    """For a negative `p`, DLMF 19.20.14 gives it by the integral at a positive one."""
    low, middle, high = _sorted(x, y, z)
    shift = (high - middle) * ((middle - low) / (middle - p))
    other = np.where(p < 0, middle + shift, p)
    active = _is_regular(x, y, z) & (p != 0) & is_finite(p)
    value = _third_kind(x, y, z, other, active)

    def principal_value() -> Real:
        rest = _symmetric_c(low / middle * high, p / middle * other) - symmetric_f(x, y, z)
        return (shift * value + 3 * rest) / (middle - p)

    value = np.where(np.abs(p) == INF, 0.0, branch(active & (p < 0), principal_value, value))
    return np.where((p == 0) | (p != p), NAN, _with_ends(x, y, z, False, value))


def _slope_of_the_mean(x: Real, y: Real, z: Real) -> Real:
    """The derivative of `elliprg` by `x`. Its terms have one sign (DLMF 19.21.9)."""
    terms = (np.where(b == 0, 0.0, b * symmetric_d(x, a, b)) for a, b in [(y, z), (z, y)])
    return np.where((y == 0) & (z == 0), 0.25 / np.sqrt(x), sum(terms) / 12)


@formula()
def _symmetric_g(x: Real, y: Real, z: Real) -> Real:
    """DLMF 19.21.10, whose terms have one sign if its last argument is the middle one."""
    low, middle, high = _sorted(x, y, z)
    root = np.sqrt(high)
    low, ratio = low / high, middle / high
    value = ratio * symmetric_f(low, 1.0, ratio) + np.sqrt(low / ratio)
    value = value + (ratio - low) * (1 - ratio) / 3 * symmetric_d(low, 1.0, ratio)
    value = 0.5 * root * np.where(ratio > 1e-30, value, 1.0)
    return np.where((x >= 0) & (y >= 0) & (z >= 0), value, NAN)


_symmetric_g.define_derivatives(
    _slope_of_the_mean,
    lambda x, y, z: _slope_of_the_mean(y, z, x),
    lambda x, y, z: _slope_of_the_mean(z, x, y),
)
