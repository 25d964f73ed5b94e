"""The formulas of I and K, of any real order.

Debye's expansions hold away from the origin of order and argument. Near it, I is its power series,
and K is raised from an order of at most one half, by the two methods of N. Temme (1975).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import sinpi, times_exp
from jax._src.ops.special.formula import Formula, Function, formula
from jax._src.ops.special.gamma import lgamma
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    branch,
    first_of,
    greater,
    is_finite,
    is_nan,
    is_negligible,
    iterate,
    signed,
)
from jax._src.scipy.special.bessel.methods import (
    debye_sums,
    growth_rate,
    log_gamma_slope,
    needs_both_kinds,
    raise_order,
    reflected,
    share,
)

_FAR = 40.0
"""From this distance from the origin on, Debye's expansions are exact to rounding."""


def _by_debye(v: Real, x: Real, sign: int, shift: Real, factor: Real = 1.0) -> Real:
    """I or, if `sign` is -1, K, times `exp(shift - sign * x)`. DLMF 10.41.3 and 10.41.4."""
    larger = plain(greater(v, x))
    radius = larger * np.sqrt((v / larger) ** 2 + (x / larger) ** 2)
    inverse, excess = 1 / radius, v * (0.5 * v / (0.5 * radius + 0.5 * x))
    even, odd = debye_sums((v * inverse) ** 2, inverse)
    height = np.sqrt(inverse * (0.5 / PI if sign > 0 else 0.5 * PI)) * (even + sign * odd)
    return times_exp(factor * height, sign * (excess - v * np.log1p((v + excess) / x)), shift)


def _regions(v: Real, x: Real, active: Real) -> tuple[Real, Real]:
    """Where a positive, finite point is near the origin, and where it is far."""
    is_inside, is_near = active & (x > 0) & is_finite(v, x), v * v + x * x < _FAR**2
    return is_inside & is_near, is_inside & ~is_near


def first_kind_times(factor: Real, v: Real, x: Real, is_scaled: bool = False) -> Real:
    """A multiple of I, which may be in range where I is not. Neither `v` nor `x` is negative."""
    is_near, is_far = _regions(v, x, x > 0)

    def step(k: Real, total: Real, term: Real) -> tuple[Real, Sequence[Real]]:
        term = term * (0.25 * x * x / (k * (v + k)))
        return is_negligible(term, total), (total + term, term)

    def by_series() -> Real:
        """DLMF 10.25.2."""
        total = iterate(step, [1.0, 1.0], is_near, 100, unroll=8)[0]
        return times_exp(
            factor * total, v * (np.log(x) - np.log(2)) - lgamma(v + 1), -x if is_scaled else 0.0
        )

    value = branch(is_far, lambda: _by_debye(v, x, 1, 0.0 if is_scaled else x, factor), NAN)
    return first_of(
        ((x == INF) & (v < INF), 0.0 if is_scaled else INF),
        ((x == 0) & (v == 0), factor),
        (((x == 0) & (v > 0)) | ((v == INF) & (x < INF)), 0.0),
        otherwise=branch(is_near, by_series, value),
    )


def _by_temme_series(mu: Real, x: Real, active: Real) -> tuple[Real, Real]:
    """K at `mu` and at `mu + 1`, for an `x` up to two."""
    half, up, down = 0.5 * x, log_gamma_slope(mu), log_gamma_slope(-mu)
    power = np.power(half, mu)
    p, q = 0.5 * np.exp(mu * up) / power, 0.5 * np.exp(-mu * down) * power
    f = q * growth_rate(mu, up + down - 2 * np.log(half), p / q)

    def step(k: Real, f: Real, p: Real, q: Real, *sums: Real) -> tuple[Real, Sequence[Real]]:
        ratio = half * half / (k * (k * k - mu * mu))
        f, p, q = ratio * (k * f + p + q), ratio * (k + mu) * p, ratio * (k - mu) * q
        done = is_negligible(f, sums[0]) & is_negligible(p - k * f, sums[1])
        return done, (f, p, q, sums[0] + f, sums[1] + (p - k * f))

    *_, at_mu, above = iterate(step, [f, p, q, f, p], active, 40, unroll=4)
    return at_mu, above / half


def _by_miller(mu: Real, x: Real, active: Real) -> tuple[Real, Real]:
    """`exp(x)` times the same for a larger `x`, from the recurrence of Tricomi's function U."""
    top = np.floor(170 / x) + 12

    def step(count: Real, ratio: Real, total: Real) -> tuple[Real, Sequence[Real]]:
        k = top + 1 - count
        ratio = ((k - 0.5) ** 2 - mu * mu) / (2 * (k + x) - ratio)
        return k <= 1, (ratio, ratio / k * (1 + total))

    ratio, total = iterate(step, [0.0, 0.0], active, 100, unroll=4)
    at_mu = np.sqrt(0.5 * PI / x) / (1 + total)
    return at_mu, at_mu * (1 + (mu + 0.5 - ratio) / x)


def _second_kind(v: Real, x: Real, scaling: int, active: Real) -> Real:
    """K times `exp(scaling * x)`."""
    is_near, is_far = _regions(v, x, active)

    def by_recurrence() -> Real:
        steps, is_small, is_large = np.rint(v), is_near & (x <= 2), is_near & (x > 2)
        mu = v - steps
        values = branch(is_small, lambda: _by_temme_series(mu, x, is_small), (NAN, NAN))
        values = branch(is_large, lambda: _by_miller(mu, x, is_large), values)
        value = raise_order(mu, x, values, steps, is_near, sign=1)[0]
        return value * np.exp(np.where(is_small, scaling * x, (scaling - 1) * x))

    value = branch(is_far, lambda: _by_debye(v, x, -1, (scaling - 1) * x), NAN)
    return first_of(
        (is_nan(v, x) | (x < 0) | ((x == INF) & (v == INF)), NAN),
        ((x == 0) | (v == INF), INF),
        (x == INF, 0.0),
        otherwise=branch(is_near, by_recurrence, value),
    )


def _first_kind_anywhere(order: Real, z: Real, is_scaled: bool) -> Real:
    v, x, is_mixed = signed(order < 0, order), signed(z < 0, z), needs_both_kinds(order)

    def mixed_in() -> Real:
        """DLMF 10.27.2."""
        return share(2 / PI * sinpi(v), _second_kind(v, x, -1 if is_scaled else 0, is_mixed))

    value = first_kind_times(1.0, v, x, is_scaled) + branch(is_mixed, mixed_in, 0.0)
    return reflected(order, z, np.where(order == -INF, NAN, value))


def _is_beyond_scipy(result: Real, v: Real, x: Real) -> Real:
    return (abs(v) > 1e3) | ~((abs(result) < 1e280) & (abs(result) > 1e-280))


@formula(scipy="iv", doubt=lambda y, v, x: (v < 0) | _is_beyond_scipy(y, v, x))
def modified_first_kind(v: Real, z: Real) -> Real:
    return _first_kind_anywhere(v, z, is_scaled=False)


@formula(scipy="ive", doubt=lambda y, v, x: (v < 0) | _is_beyond_scipy(y, v, x))
def scaled_modified_first_kind(v: Real, z: Real) -> Real:
    return _first_kind_anywhere(v, z, is_scaled=True)


@formula(scipy="kv", doubt=_is_beyond_scipy)
def modified_second_kind(v: Real, x: Real) -> Real:
    return _second_kind(signed(v < 0, v), x, 0, x > 0)


@formula(scipy="kve", doubt=_is_beyond_scipy)
def scaled_modified_second_kind(v: Real, x: Real) -> Real:
    return _second_kind(signed(v < 0, v), x, 1, x > 0)


def _neighbours(function: Formula, v: Real, x: Real) -> Real:
    """The derivative of I, and minus that of K, by DLMF 10.29.1."""
    return 0.5 * function(v - 1, x) + 0.5 * function(v + 1, x)


def _scaled_derivative(function: Formula, sign: int) -> Function:
    def slope(v: Real, x: Real) -> Real:
        neighbours = _neighbours(function, v, x)
        near = sign * (
            neighbours - np.where(np.abs(neighbours) == INF, 0.0, np.sign(x) * function(v, x))
        )
        # Far out those terms cancel, while the expansion has a slope that does not.
        by_debye = dual.differentiate(lambda v, x: _by_debye(v, x, sign, 0.0), 1)
        is_far = (np.abs(x) if sign > 0 else x) > greater(2 * np.abs(v), 100.0)

        def far() -> Real:
            value = by_debye(signed(v < 0, v), np.abs(x))
            return reflected(v, x, signed(x < 0, value))

        return branch(is_far & is_finite(x), far, near)

    return slope


modified_first_kind.define_derivatives(None, lambda v, x: _neighbours(modified_first_kind, v, x))
modified_second_kind.define_derivatives(None, lambda v, x: -_neighbours(modified_second_kind, v, x))
scaled_modified_first_kind.define_derivatives(
    None, _scaled_derivative(scaled_modified_first_kind, 1)
)
scaled_modified_second_kind.define_derivatives(
    None, _scaled_derivative(scaled_modified_second_kind, -1)
)
