"""The formulas of J and Y, of any real order.

Debye's expansions hold except near the turning point, where the order equals the argument. There,
recurrences start from orders at which they hold. Small arguments have Neumann's series.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jax._src.ops.special import fits
from jax._src.ops.special.double_double import DoubleDouble
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import cospi, sinpi, times_exp
from jax._src.ops.special.formula import Function, formula
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    branch,
    first_of,
    greater,
    is_finite,
    is_nan,
    iterate,
    lesser,
    polynomial,
    signed,
)
from jax._src.scipy.special.bessel.methods import (
    MOST_STEPS,
    debye_sums,
    growth_rate,
    log_gamma_slope,
    needs_both_kinds,
    raise_order,
    reflected,
    share,
)

_FAR = 42.0
"""From this argument on, Debye's expansion holds at the lowest orders."""

_LONGEST_PHASE = 1e12
"""Beyond this many radians, rounding would leave a wave with hardly a digit."""


_HALVINGS = 8
"""So many bring an angle below 0.19, unless J underflows."""

_PRECISE_PI = DoubleDouble(PI, 1.2246467991473532e-16)


def _precise_exponent(v: Real, x: Real, sign: Real) -> DoubleDouble:
    """`root - v * atan(root / v)`, or the same with `atanh` if `sign` is one.

    `root` is that of `abs(x ** 2 - v ** 2)`. Each step of Borchardt's iteration halves the angle,
    of either kind. Then all but the first term of its series are too small to need two floats.
    """
    order, radius = DoubleDouble(plain(v)), DoubleDouble(plain(x))
    gap = (order - radius).scaled(sign)
    root, mean = (gap * (order + radius)).sqrt(), order
    for _ in range(_HALVINGS):
        mean = (mean + radius).scaled(0.5)
        radius = (mean * radius).sqrt()
    first = root / mean
    square = sign * (first.high / 2**_HALVINGS) ** 2
    rest = first.high * square * polynomial(square, [1 / n for n in range(3, 25, 2)])
    return root - order * (first + DoubleDouble(rest))


def _phase(v: Real, x: Real, root: Real, exponent: DoubleDouble) -> tuple[Real, Real]:
    """The cosine and the sine of `root - v * atan(root / v) - pi / 4`."""
    is_far = root > v  # Then most of it is `x - v * pi / 2`, whose terms are reduced exactly.
    ratio = np.where(is_far, v / root, root / v)
    remainder = ratio * ratio * fits.ATAN_REMAINDER(ratio * ratio)
    rest = np.where(is_far, v * (ratio + ratio * remainder - v / (x + root)), -root * remainder)
    quarters = np.where(is_far, v - 4 * np.rint(0.25 * v), 0.0) + 0.5
    angle, turns = np.where(is_far, x, 0.0), np.where(rest < _LONGEST_PHASE, rest / PI, NAN)
    precise = (exponent - DoubleDouble(plain(angle))) / _PRECISE_PI
    lost = (precise + DoubleDouble(np.where(is_far, 0.5 * plain(v), 0.0))).correction_to(turns)
    turns = (turns - 2 * np.rint(0.5 * turns)) - 0.5 * quarters + lost
    a, b, c, d = np.cos(angle), np.sin(angle), cospi(turns), sinpi(turns)
    return a * c - b * d, b * c + a * d


def _by_debye(v: Real, x: Real) -> tuple[Real, Real]:
    """DLMF 10.19.3 and 10.19.6."""
    oscillates = x > v
    root = np.sqrt(np.abs(x - v)) * np.sqrt(0.25 * x + 0.25 * v) * 2
    inverse, sign = 1 / root, np.where(oscillates, -1.0, 1.0)
    even, odd = debye_sums(sign * (v * inverse) ** 2, inverse, sign)
    exponent = _precise_exponent(v, x, sign)
    height, (cosine, sine) = np.sqrt(2 / PI * inverse), _phase(v, x, root, exponent)
    square = (root / v) ** 2
    decay = np.where(
        square < 0.03,
        root * square * fits.ATANH_REMAINDER(square),
        v * np.log1p((v - x + root) / x) - root,
    )
    lost = exponent.correction_to(-decay)
    falling, rising = (
        times_exp(0.5 * height * (even + odd), -decay, lost),
        times_exp(height * (odd - even), decay, -lost),
    )
    return (
        np.where(oscillates, height * (cosine * even + sine * odd), falling),
        np.where(oscillates, height * (sine * even - cosine * odd), rising),
    )


def _by_neumann(v: Real, x: Real, top: Real, active: Real) -> tuple[Real, Real, Real]:
    """`J(v)`, `Y(mu)` and `Y(mu + 1)`, where `mu` is what `v` has beside a whole number.

    Miller's recurrence gives multiples of `J(mu + k) / (x / 2) ** k`, downwards from `k = top`.
    Neumann's series over the even `k` give their factor (DLMF 10.23.15), and `Y` (M. Goldstein
    and R. Thaler, 1959).
    """
    whole = np.rint(v)
    mu, square, pairs = v - whole, 0.25 * x * x, np.floor(0.5 * top) + 1

    def step(
        count: Real, even: Real, odd: Real, wanted: Real, *sums: Real
    ) -> tuple[Real, Sequence[Real]]:
        """`even` is at `k = 2 j`, and `odd` above it. The sums go by Horner's rule."""
        j = pairs + 1 - count
        order, shared = mu + 2 * j, square * (mu + j) / ((j + 1) * (j + 1 - mu))
        ratio = -shared * (2 * mu + j)
        sums = (
            order * even + shared * (j + 1 - mu) * sums[0],
            order * even + ratio * sums[1],
            order * ((mu - j) * even + square * odd) + ratio * sums[2],
        )
        odd = order * even - square * odd
        even = (order - 1) * odd - square * even
        wanted = first_of((whole == 2 * j - 1, odd), (whole == 2 * j - 2, even), otherwise=wanted)
        return j <= 1, (even, odd, wanted, *sums)

    even, odd, wanted, norm, lower, upper = iterate(step, [1.0] + [0.0] * 5, active, 64, unroll=4)
    half, slope = 0.5 * x, log_gamma_slope(mu)
    leading = np.power(half, mu) * np.exp(-mu * slope)
    factor, power = leading / (even + square * norm), 1 / (leading * leading)
    singular = mu * fits.COT_REMAINDER(mu * mu) + growth_rate(mu, 2 * (slope - np.log(half)), power)
    weight = 2 * factor * power / (1 - mu)
    at_mu = weight * square * lower - singular * (factor * even)
    above = (
        weight * half * upper - singular * half * (factor * odd) - power * (factor * even) / half
    )
    first = np.power(half, whole) * (leading * (wanted / (even + square * norm)))
    return first, at_mu / PI, above / PI


def _by_wronskian(v: Real, x: Real, top: Real, seconds: Sequence[Real], active: Real) -> Real:
    """`J(v)` from Miller's recurrence, `Y(v)` and `Y(v + 1)`, by DLMF 10.5.2."""
    steps = np.floor(top - v) + 1

    def step(count: Real, value: Real, above: Real) -> tuple[Real, Sequence[Real]]:
        return count >= steps, (2 * (v + (steps + 1 - count)) / x * value - above, value)

    value, above = iterate(step, [1.0, 0.0], active, MOST_STEPS, unroll=8)
    return 2 / PI / x * value / (above * seconds[0] - value * seconds[1])


def _both_kinds(v: Real, x: Real, needs_second: Real) -> tuple[Real, Real]:
    """`J` and, where it is needed, `Y`. The order is not negative."""
    # This far from the turning point, `J` has fallen or turned by about 38 in its exponent.
    width = 12 * np.exp(np.log(plain(x)) / 3)
    low, high = plain(x) - width, greater(plain(x) + width + 2, 16.0)
    is_inside = (x > 0) & is_finite(v, x)
    is_turning = is_inside & (v >= low) & (v <= high)
    is_near, is_between = is_turning & (x < _FAR), is_turning & (x >= _FAR)
    is_reached = is_between & (width < 0.3 * MOST_STEPS)
    steps = np.where(is_near, np.rint(v), np.where(is_reached, np.floor(v - low) + 2, 0.0))
    start = v - steps
    first, second = branch(is_inside & ~is_near, lambda: _by_debye(start, x), (NAN, NAN))
    above = branch(is_reached, lambda: _by_debye(start + 1, x)[1], NAN)
    top = greater(high, plain(v) + greater(0.4 * width, 15.0))
    first, *seconds = branch(
        is_near, lambda: _by_neumann(v, x, top, is_near), (first, second, above)
    )
    seconds = raise_order(start, x, seconds, steps, is_reached | (is_near & needs_second))
    first = branch(is_reached, lambda: _by_wronskian(v, x, top, seconds, is_reached), first)
    is_unknown = is_nan(v, x) | (is_between & ~is_reached) | (lesser(v, x) == INF)
    at_an_end = (x == 0) | (v == INF)
    return (
        first_of(
            (is_unknown, NAN),
            (x == INF, 0.0),
            (at_an_end, np.where(v == 0, 1.0, 0.0)),
            otherwise=first,
        ),
        first_of((is_unknown, NAN), (x == INF, 0.0), (at_an_end, -INF), otherwise=seconds[0]),
    )


def _is_beyond_scipy(result: Real, v: Real, x: Real) -> Real:
    loses_phase = (abs(x) > 1e7) | ((abs(x) > 200) & (abs(v) > 8))
    return loses_phase | ~((abs(result) < 1e280) & (abs(result) > 1e-280))


@formula(scipy="jv", doubt=_is_beyond_scipy)
def first_kind(order: Real, z: Real) -> Real:
    v, is_mixed = signed(order < 0, order), needs_both_kinds(order)
    first, second = _both_kinds(v, signed(z < 0, z), is_mixed)
    mirrored = cospi(v) * first - np.where(is_mixed, share(sinpi(v), second), 0.0)  # DLMF 10.4.7.
    return reflected(order, z, np.where(order < 0, mirrored, first))


@formula(scipy="yv", doubt=_is_beyond_scipy)
def second_kind(order: Real, x: Real) -> Real:
    v = signed(order < 0, order)
    first, second = _both_kinds(v, x, x > 0)
    mirrored = sinpi(v) * first + share(cospi(v), second)
    return first_of((x < 0, NAN), (order < 0, mirrored), otherwise=second)


def _derivative(function: Function) -> Function:
    """DLMF 10.6.1. Of two neighbours that overflow, the one further from order zero counts."""

    def slope(v: Real, x: Real) -> Real:
        below, above = 0.5 * function(v - 1, x), -0.5 * function(v + 1, x)
        overflow = (np.abs(below) == INF) & (np.abs(above) == INF)
        return np.where(overflow, np.where(v < 0, below, above), below + above)

    return slope


first_kind.define_derivatives(None, _derivative(first_kind))
second_kind.define_derivatives(None, _derivative(second_kind))
