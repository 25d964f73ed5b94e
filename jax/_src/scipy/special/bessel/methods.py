"""What the ordinary and the modified Bessel functions of a real order are both computed with."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from jax._src.ops.special import fits
from jax._src.ops.special.dual import Real, level_of
from jax._src.ops.special.language import (
    INF,
    NAN,
    is_integer,
    is_odd,
    iterate,
    polynomial,
    signed,
)

MOST_STEPS = 1_000_000


def debye_sums(tilt: Real, inverse: Real, sign: Real = 1.0) -> tuple[Real, Real]:
    """The even and the odd terms of Debye's expansions, DLMF 10.19.3, 10.19.6 and 10.41.3.

    `inverse` is one over the root of `x ** 2 +- v ** 2`, and `tilt` is `(v * inverse) ** 2`. Both
    `sign` and `tilt` are negative where the function oscillates.
    """
    terms, square = [polynomial(tilt, row) for row in fits.DEBYE], sign * inverse * inverse
    return polynomial(square, terms[::2]), inverse * polynomial(square, terms[1::2])


def raise_order(
    order: Real, x: Real, values: Sequence[Real], steps: Real, active: Real, sign: int = -1
) -> list[Real]:
    """Takes the values at `order` and `order + 1` to those `steps` orders higher.

    This is the recurrence DLMF 10.6.1 or, if `sign` is one, 10.29.1. An infinity stays.
    """

    def step(k: Real, before: Real, value: Real) -> tuple[Real, Sequence[Real]]:
        after = 2 * (order + k) / x * value + sign * before
        return k >= steps, (value, np.where(np.abs(value) == INF, value, after))

    return iterate(step, values, active & (steps > 0), MOST_STEPS, unroll=8)


def log_gamma_slope(mu: Real) -> Real:
    """`lgamma(1 + mu) / mu`, for `abs(mu) <= 1/2`."""
    return (mu - 1) * fits.LGAMMA(1 + mu)


def growth_rate(mu: Real, slope: Real, power: Real) -> Real:
    """`(power - 1) / mu`, where `power` is `exp(mu * slope)`. It is smooth where `mu` is zero."""
    exponent = mu * slope
    series = polynomial(exponent, [1 / math.factorial(n) for n in range(1, 18)])
    return np.where(np.abs(exponent) < 0.5, slope * series, (power - 1) / mu)


def needs_both_kinds(order: Real) -> Real:
    """Whether the formula for a negative order, or its derivative by the order, has two terms."""
    return order < 0 if level_of(order) else (order < 0) & ~is_integer(order)


def share(weight: Real, value: Real) -> Real:
    """A term of such a formula. A weight of zero holds against a value that has overflowed."""
    return np.where(
        (weight == 0) & (np.abs(value) == INF) & (not level_of(weight)), 0.0, weight * value
    )


def reflected(order: Real, z: Real, value: Real) -> Real:
    """A function of the first kind at `z`, given that at `abs(z)`. Only whole orders have one."""
    left = (
        NAN if level_of(order) else np.where(is_integer(order), signed(is_odd(order), value), NAN)
    )
    return np.where(z < 0, left, value)
