"""Kummer's confluent hypergeometric function."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import sine_of_sum, sinpi, sum_error, times_exp
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import is_pole, lgamma
from jax._src.ops.special.language import (
    EPSILON,
    INF,
    NAN,
    PI,
    continued_fraction,
    first_of,
    greater,
    is_finite,
    is_negligible,
    iterate,
    signed,
)
from jax._src.scipy.special.evaluation import evaluate_strong
from jax._src.scipy.special.gamma import gamma_sign
from jax._src.scipy.special.hypergeometric.methods import (
    MOST_TERMS,
    UNKNOWN,
    Equation,
    Estimate,
    Series,
    ends_before,
    shrinkage,
)

_SPACING = 2.0**-12
"""Nearer than this to a polynomial, `a` is interpolated."""


def hyp1f1(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """Kummer's confluent hypergeometric function. It is differentiable by all its arguments.

    >>> jax.scipy.special.hyp1f1(-2.0, 1.0, 3.0)
    Array(-0.5, dtype=float32)
    """
    return evaluate_strong("hyp1f1", _hyp1f1, a, b, x)


def _reciprocal_gamma(a: Real, lost: Real) -> tuple[Real, Real]:
    """`1 / gamma(a + lost)` as a factor and an exponent, which are smooth at the poles."""
    is_left = a < 0.5
    exponent = signed(~is_left, lgamma(np.where(is_left, 1 - a, a)))
    return np.where(is_left, sine_of_sum(a, lost) / PI, 1.0), exponent


def _asymptotic(a: Real, lost: Real, b: Real, gap: Real, x: Real, active: Real) -> Estimate:
    """DLMF 13.7.1, for a large positive `x`, and without the factor `exp(x)`. `gap` is `b - a`."""

    def step(n: Real, total: Real, term: Real, size: Real) -> tuple[Real, Sequence[Real]]:
        term = term * (gap + (n - 1)) * (n - a) / (n * x)
        return is_negligible(term, total), (total + term, term, size + np.abs(plain(term)))

    total, _, size = iterate(step, [1.0, 1.0, 1.0], active, 200, unroll=4)
    factor, exponent = _reciprocal_gamma(a, lost)
    scale = lgamma(b) + exponent - gap * np.log(x)
    neglected = lgamma(b) - lgamma(gap) - a * np.log(x) + np.abs(a * (1 - gap)) / x - scale - x
    error = size / np.abs(total) + np.exp(neglected - np.log(np.abs(factor))) / EPSILON
    return Estimate(total * factor * plain(gamma_sign(b)), scale, plain(error))


def _lowered(a: Real, b: Real, x: Real, active: Real) -> Estimate:
    """Integrates at a positive denominator, and lowers that to `b` by DLMF 13.3.18 and 13.3.20.

    The equation alone would lose the solution, since the other one grows as `x ** (1 - b)`. As
    there, the squared amplitude over the Wronskian tells how rounding errors grow.
    """
    steps = np.where(b < 0, np.floor(2 - b), 0.0)
    start, derivative = Equation(a, None, b + steps).integrate(x, 0.0, active)

    def strength(c: Real, y: Real, derivative: Real) -> tuple[Real, Real]:
        rate = np.abs(c / x - 1) + np.sqrt(np.abs(a / x)) + 1 / x
        amplitude = plain(np.abs(y) + np.abs(derivative) / rate)
        return amplitude, amplitude * amplitude * plain(rate)

    def step(
        count: Real, y: Real, derivative: Real, scale: Real, error: Real, worst: Real
    ) -> tuple[Real, Sequence[Real]]:
        c = b + (steps - count)
        before = strength(c + 1, y, derivative)[1]
        y, derivative = y + x * derivative / c, (a * y + x * derivative) / c
        amplitude, after = strength(c, y, derivative)
        error = 3 + error * plain(np.abs(x * (c - a)) / (c * c)) * (before / after)
        factor, taken = shrinkage(amplitude)
        return count >= steps, (
            y * factor,
            derivative * factor,
            scale + taken,
            error,
            greater(worst, error),
        )

    state = start.value, derivative, start.scale, start.error, start.error
    y, _, scale, _, error = iterate(step, state, active & (steps > 0), MOST_TERMS, unroll=2)
    return Estimate(y, scale, plain(error))


def _connected(a: Real, lost: Real, b: Real, x: Real, active: Real) -> Estimate:
    """For a negative `b`, the sum of a multiple of Tricomi's U and of the other solution at zero.

    That is DLMF 13.2.42. The multiple of U comes from their Wronskian, and from the continued
    fraction of its recurrence in `a`, DLMF 13.3.7.
    """
    gap = a - b + 1
    other = Equation(gap, None, 2 - b).series(x, active)
    ratio = continued_fraction(
        2 * (a + 1) + x - b, lambda n: (-(a + n) * (gap + n), 2 * (a + n + 1) + x - b), active, 5000
    )
    falling = (1 - b) / ((1 - b + a * (1 - gap * ratio)) * other.total + other.weighted)
    factor, exponent = _reciprocal_gamma(a, lost)
    terms = [lgamma(gap), exponent, -2 * lgamma(1 - b), (1 - b) * np.log(x)]
    rising = other.total * factor * PI / (sinpi(b) * (1 - b))
    scales = x - other.scale, sum(terms) + other.scale
    sizes = (plain(s + np.log(np.abs(y))) for s, y in zip(scales, (falling, rising), strict=True))
    scale = greater(*sizes)
    falling, rising = times_exp(falling, scales[0], -scale), times_exp(rising, scales[1], -scale)
    error = 30 * np.abs(falling) + (30 + sum(map(np.abs, terms))) * np.abs(rising)
    return Estimate(falling + rising, scale, plain(error / np.abs(falling + rising)))


def _by_degree(a: Real, b: Real, x: Real, active: Real) -> Estimate:
    """A polynomial beyond its roots, where the recurrence in `a` is stable (DLMF 13.3.1)."""

    def step(n: Real, before: Real, value: Real, scale: Real) -> tuple[Real, Sequence[Real]]:
        after = ((2 * (n - 1) + b - x) * value - (n - 1) * before) / (b + (n - 1))
        factor, taken = shrinkage(plain(np.abs(after) + np.abs(value)))
        return n >= -a, (value * factor, after * factor, scale + taken)

    _, value, scale = iterate(step, [0.0, 1.0, 0.0], active, MOST_TERMS, unroll=2)
    return Estimate(value, scale, plain(10 - a))


def _beside_a_polynomial(a: Real, lost: Real, b: Real, x: Real, active: Real) -> Estimate:
    """Interpolates in `a`, from the polynomial and from four points at which integration holds."""
    degree = np.rint(a)
    position, centre = (a - degree + lost) / _SPACING, _by_degree(degree, b, x, active)

    def weight(node: Real) -> Real:
        """Lagrange's, among the nodes from -2 to 2."""
        factors = (np.where(node == k, 1.0, (position - k) / (node - k)) for k in range(-2, 3))
        return functools.reduce(operator.mul, factors)

    def step(
        count: Real, moving: Real, total: Real, scale: Real, error: Real
    ) -> tuple[Real, Sequence[Real]]:
        node = np.where(count <= 2, count - 3, count - 2)
        found = _lowered(degree + node * _SPACING, b, x, moving > 0)
        larger = plain(greater(scale, found.scale))
        term, shrink = (
            weight(node) * found.value * np.exp(found.scale - larger),
            np.exp(scale - larger),
        )
        error = plain(error * shrink + np.abs(term) * found.error)
        return count >= 4, (moving, total * shrink + term, larger, error)

    first = weight(np.float64(0)) * centre.value
    state = np.where(active, 1.0, 0.0), first, centre.scale, plain(np.abs(first)) * centre.error
    _, total, scale, error = iterate(step, state, active, 4)
    return Estimate(total, scale, plain(error / np.abs(total)) + 1e4)


def _estimate(a: Real, given: Real, x: Real, active: Real) -> Estimate:
    """By the first method that is good enough."""
    # A polynomial is smooth where `b` is a pole, and the next float spares each method that case.
    b = given + np.where(is_pole(given), plain(given) * 2.0**-52, 0.0)
    is_short = active & (is_pole(a) | ((x < 0) & (x > -50 - np.abs(b))))
    active = active & ~(is_pole(given) & (a >= -1))  # A straight line keeps its exact root.
    # Kummer's transformation makes the argument positive.
    is_left = x < 0
    size, first, gap = signed(is_left, x), np.where(is_left, b - a, a), np.where(is_left, a, b - a)
    shift, lost = np.where(is_left, x, 0.0), np.where(is_left, sum_error(b, -a), 0.0)
    ends = is_pole(first) & (lost == 0)

    def transformed(method: Callable[..., Estimate], *more: Real) -> Callable[[Real], Estimate]:
        return lambda on: method(first, *more, b, size, on).times(1.0, shift)

    far = UNKNOWN.improved(
        active & (size > 50) & ~ends,
        lambda on: _asymptotic(first, lost, b, gap, size, on).times(1.0, np.where(is_left, 0.0, x)),
    )
    found = far.by_series(
        [
            Series(is_short, a, None, given, x),
            Series(active, first, None, b, size, 1.0, shift, lost),
        ]
    )
    is_past_roots = active & (first < 0) & (size > greater(-first, 0.5 * b - 2 * first))
    if not dual.level_of(first):  # It holds at whole degrees alone.
        found = found.improved(is_past_roots & ends, transformed(_by_degree))
    has_fraction = (b < 0) & (gap < 1) & (2 * (first + 1) + size > b)
    found = found.improved(active & has_fraction, transformed(_connected, lost))
    found = found.improved(active, transformed(_lowered))
    is_beside = is_past_roots & (np.abs(first - np.rint(first)) < _SPACING) & ~(found.error < 1e5)
    return found.improved(is_beside, transformed(_beside_a_polynomial, lost))


@formula()
def _hyp1f1(a: Real, b: Real, x: Real) -> Real:
    ends, is_left, size = ends_before(a, b), x < 0, np.abs(x)
    found = _estimate(a, b, x, is_finite(a, b, x) & (ends | ~is_pole(b)))
    at_infinity = np.where(is_left, np.where(a > 0, 0.0, NAN), INF * gamma_sign(a) * gamma_sign(b))
    return first_of(
        (is_pole(b) & ~ends, INF),
        ((size == INF) & is_finite(a, b), np.where(a == 0, 1.0, at_infinity)),
        otherwise=found.result(),
    )


_hyp1f1.define_derivatives(
    None, None, lambda a, b, x: np.where(a == 0, 0.0, a / b * _hyp1f1(a + 1, b + 1, x))
)
