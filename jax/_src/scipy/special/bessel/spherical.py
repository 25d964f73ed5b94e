"""The spherical Bessel functions, which are those of half an odd order, over a root."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import checked
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import Formula, Function, formula
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    branch,
    is_integer,
    is_odd,
    iterate,
    signed,
)
from jax._src.scipy.special.bessel import modified, ordinary
from jax._src.scipy.special.bessel.methods import raise_order
from jax._src.scipy.special.evaluation import evaluate_strong, whole
from jax._src.types import dtypes, promotion

_MOST_STEPS = 100
"""Up to this order, the recurrence from a sine and a cosine is quicker than the general formula."""


def spherical_jn(n: ArrayLike, z: ArrayLike, derivative: bool = False) -> Array:
    """The spherical Bessel function of the first kind or, with `derivative`, its slope in `z`.

    An order `n` that is negative, or not a whole number, gives NaN.

    >>> jax.scipy.special.spherical_jn(jnp.arange(3), 2.0).round(4)
    Array([0.4546, 0.4354, 0.1984], dtype=float32)
    """
    return _evaluate("spherical_jn", _spherical_jn, n, z, derivative)


def spherical_yn(n: ArrayLike, z: ArrayLike, derivative: bool = False) -> Array:
    """The spherical Bessel function of the second kind. See `spherical_jn`.

    >>> jax.scipy.special.spherical_yn(jnp.arange(3), 2.0).round(4)
    Array([ 0.2081, -0.3506, -0.734 ], dtype=float32)
    """
    return _evaluate("spherical_yn", _spherical_yn, n, z, derivative)


def spherical_in(n: ArrayLike, z: ArrayLike, derivative: bool = False) -> Array:
    """The modified spherical Bessel function of the first kind. See `spherical_jn`.

    >>> jax.scipy.special.spherical_in(jnp.arange(3), 2.0).round(4)
    Array([1.8134, 0.9744, 0.3519], dtype=float32)
    """
    return _evaluate("spherical_in", _spherical_in, n, z, derivative)


def spherical_kn(n: ArrayLike, z: ArrayLike, derivative: bool = False) -> Array:
    """The modified spherical Bessel function of the second kind. See `spherical_jn`.

    >>> jax.scipy.special.spherical_kn(jnp.arange(3), 2.0).round(4)
    Array([0.1063, 0.1594, 0.3454], dtype=float32)
    """
    return _evaluate("spherical_kn", _spherical_kn, n, z, derivative)


def _evaluate(name: str, function: Formula, n: ArrayLike, z: ArrayLike, derivative: bool) -> Array:
    if dtypes.is_integer(promotion.element_type(checked(name, n))[0]):
        n = whole(name, "n", n)
    if concrete(derivative, f"The `derivative` of `{name}`"):
        function = function.derivative(1)
    return evaluate_strong(name, function, n, z)


def _is_order(n: Real) -> Real:
    return (n >= 0) & (n < INF) & is_integer(n)


def _from_cylindrical(function: Formula, n: Real, x: Real, active: Real, otherwise: Real) -> Real:
    """DLMF 10.47.3 to 10.47.9."""

    def compute() -> Real:
        return math.sqrt(0.5 * PI) / np.sqrt(x) * function(n + 0.5, np.where(active, x, NAN))

    return branch(active, compute, otherwise)


def _by_miller(n: Real, x: Real, active: Real) -> Real:
    """The first kind below its turning point, as a product of ratios of neighbouring orders."""
    top = n + np.floor(3 * np.sqrt(n)) + 9

    def step(count: Real, ratio: Real, product: Real) -> tuple[Real, Sequence[Real]]:
        k = top + 1 - count
        pivot = 2 * k + 1 - x * ratio
        ratio = x / np.where(pivot == 0, 1e-30, pivot)
        return k <= 1, (ratio, np.where(k <= n, product * ratio, product))

    ratio, product = iterate(step, [0.0, 1.0], active, 2 * _MOST_STEPS, unroll=4)
    # The orders 0 and -1 have no root in common, so both together give the factor.
    below = 1 - x * ratio
    return product * (x * np.sin(x) + below * np.cos(x)) / (x * x + below * below)


def _regular(n: Real, z: Real, value: Real) -> Real:
    """Completes a function of the first kind."""
    value = np.where(z == 0, np.where(n == 0, 1.0, 0.0), value)
    return np.where(_is_order(n), signed((z < 0) & is_odd(n), value), NAN)


@formula()
def _spherical_jn(n: Real, z: Real) -> Real:
    x, is_low = np.abs(z), n <= _MOST_STEPS
    is_rising = is_low & (x < n)
    value = raise_order(-0.5, x, (np.cos(x), np.sin(x)), n, is_low & ~is_rising)[1] / x
    value = branch(is_rising, lambda: _by_miller(n, x, is_rising), value)
    value = _from_cylindrical(ordinary.first_kind, n, x, ~is_low, value)
    return _regular(n, z, np.where(x == INF, 0.0, value))


@formula()
def _spherical_yn(n: Real, z: Real) -> Real:
    x, is_low = np.abs(z), n <= _MOST_STEPS
    value = raise_order(-0.5, x, (np.sin(x), -np.cos(x)), n, is_low)[1] / x
    value = np.where(x == INF, 0.0, _from_cylindrical(ordinary.second_kind, n, x, ~is_low, value))
    return np.where(_is_order(n), signed((z < 0) & ~is_odd(n), value), NAN)


@formula()
def _spherical_in(n: Real, z: Real) -> Real:
    x = np.abs(z)
    value = modified.first_kind_times(math.sqrt(0.5 * PI) / np.sqrt(x), n + 0.5, x)
    return _regular(n, z, value)


@formula()
def _spherical_kn(n: Real, z: Real) -> Real:
    x = np.abs(z)
    value = _from_cylindrical(modified.modified_second_kind, n, x, x >= 0, NAN)
    value = branch(z < 0, lambda: -PI * _spherical_in(n, x) - signed(is_odd(n), value), value)
    return np.where(_is_order(n), value, NAN)


def _derivative(function: Formula, lower: int, upper: int) -> Function:
    """DLMF 10.51.1 and 10.51.4, in the form that holds at zero too."""

    def slope(n: Real, z: Real) -> Real:
        above = upper * (n + 1) / (2 * n + 1) * function(n + 1, z)
        below = np.where(n == 0, 0.0, lower * n / (2 * n + 1) * function(n - 1, z))
        return np.where((np.abs(above) == INF) & _is_order(n), above, below + above)

    return slope


for _function, _signs in {
    _spherical_jn: (1, -1),
    _spherical_yn: (1, -1),
    _spherical_in: (1, 1),
    _spherical_kn: (-1, -1),
}.items():
    _function.define_derivatives(None, _derivative(_function, *_signs))
    _function.refuse_derivative(0, "the order")
    _function.derivative(1).refuse_derivative(0, "the order")
