"""Gauss's hypergeometric function."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import xlogy
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import is_pole, lgamma
from jax._src.ops.special.language import (
    INF,
    exchanged,
    first_of,
    is_finite,
    is_odd,
    iterate,
    lesser,
    signed,
    when,
)
from jax._src.scipy.special.evaluation import evaluate_strong
from jax._src.scipy.special.gamma import gamma_sign
from jax._src.scipy.special.hypergeometric.methods import (
    MOST_TERMS,
    UNKNOWN,
    Equation,
    Series,
    ends_before,
)


def hyp2f1(a: ArrayLike, b: ArrayLike, c: ArrayLike, x: ArrayLike) -> Array:
    """Gauss's hypergeometric function. Unless it is a polynomial, it is infinite for `x > 1`."""
    return evaluate_strong("hyp2f1", _hyp2f1, a, b, c, x)


def _gauss_sum(a: Real, b: Real, c: Real) -> Real:
    """The value at one, DLMF 15.4.20."""
    excess = c - a - b
    size = np.exp((lgamma(c) - lgamma(c - a)) + (lgamma(excess) - lgamma(c - b)))
    sign = plain(gamma_sign(c) * gamma_sign(c - a) * gamma_sign(c - b))
    return first_of(
        (excess <= 0, plain(gamma_sign(a) * gamma_sign(b) * gamma_sign(c)) * INF),
        (is_pole(c - a) | is_pole(c - b), 0.0),
        otherwise=sign * size,
    )


def _transformed(a: Real, b: Real, c: Real, x: Real) -> tuple[Equation, Real, Real, Real]:
    """An equal problem between zero and one: its equation, point, `1 - point` and log factor."""
    # Pfaff's transformation, DLMF 15.8.1.
    is_left = x < 0
    point, rest = np.where(is_left, x / (x - 1), x), np.where(is_left, 1 / (1 - x), 1 - x)
    power = np.where(is_left, a, 0.0)
    b, other = exchanged(is_left, b, c - b)
    # Euler's, where it gives a polynomial, or fewer changes of sign.
    has_gain = is_pole(c - a) | is_pole(other) | (lesser(c - a, other) > lesser(a, b))
    switches = has_gain & ~is_pole(a) & ~is_pole(b)
    switches = switches & (is_pole(c - a) | is_pole(other) | (lesser(a, b) < 0))
    power = power + np.where(switches, other - a, 0.0)
    equation = Equation(np.where(switches, c - a, a), np.where(switches, other, b), c)
    return equation, point, rest, xlogy(power, rest)


def _about_one(equation: Equation, rest: Real, scale: Real, applies: Real) -> Series:
    """DLMF 15.8.7. It holds only at whole degrees, so it has no derivatives by the parameters."""
    a, b, c = equation
    leads = is_pole(a) & ~(is_pole(b) & (b > a))
    b, a = exchanged(leads, a, b)
    mirrored = Equation(a, b, a + b - c + 1)
    applies = applies & ends_before(a, mirrored.c)

    def step(n: Real, product: Real) -> tuple[Real, Sequence[Real]]:
        return n >= -a, [product * (c - b + (n - 1)) / (c + (n - 1))]

    (factor,) = iterate(step, [1.0], applies & (a < 0), MOST_TERMS)
    return Series(applies & (factor != 0), *mirrored, rest, factor, scale)


def _euler_polynomial(a: Real, b: Real, c: Real, x: Real, applies: Real) -> Series:
    """DLMF 15.8.1, where it ends. That takes out a root at one, at which other forms cancel."""
    power = c - a - b
    applies = applies & (is_pole(c - a) | is_pole(c - b))
    sign = signed((x > 1) & is_odd(power), 1.0)
    return Series(applies, c - a, c - b, c, x, sign, xlogy(power, np.abs(1 - x)))


@formula()
def _hyp2f1(a: Real, b: Real, c: Real, x: Real) -> Real:
    is_valid, is_regular = is_finite(a, b, c, x), ~is_pole(c)
    ends = ends_before(a, c) | ends_before(b, c)
    equation, point, rest, scale = _transformed(a, b, c, x)
    is_polynomial = is_pole(equation.a) | is_pole(equation.b)
    is_general = is_valid & is_regular & (x < 1)
    converges = is_polynomial | (point < 0.9)
    choices = [
        Series(is_valid & (ends | (is_regular & (np.abs(x) < 0.6))), a, b, c, x),
        Series(is_general & converges, *equation, point, 1.0, scale),
    ]
    if not dual.level_of(a, b, c):
        applies = is_valid & is_regular & is_polynomial & (ends | (x < 1))
        choices.append(_about_one(equation, rest, scale, applies))
        choices.append(_euler_polynomial(a, b, c, x, is_valid & is_regular & (ends | (x < 1))))
    found = UNKNOWN.by_series(choices).improved(
        is_general, lambda on: equation.integrate(point, rest, on)[0].times(1.0, scale)
    )
    value = when((x == 1) & ~ends, lambda: _gauss_sum(a, b, c), found.result())
    return first_of(
        (is_valid & is_pole(c) & (x == 0), 1.0),
        (~ends & is_valid & (is_pole(c) | (x > 1)), INF),
        otherwise=value,
    )


_hyp2f1.define_derivatives(
    None,
    None,
    None,
    lambda a, b, c, x: np.where(a * b == 0, 0.0, a * b / c * _hyp2f1(a + 1, b + 1, c + 1, x)),
)
