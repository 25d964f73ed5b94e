"""The regularized incomplete gamma and beta functions.

Each computes the logarithm of one tail, such that both tails follow from it with all their digits.
DLMF is the NIST Digital Library of Mathematical Functions.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jax._src.ops.special import dual, fits
from jax._src.ops.special.dual import Dual, Real
from jax._src.ops.special.elementary import erfcx, log1mexp
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import (
    betaln,
    imbalance,
    lgamma,
    lgamma1p,
    log_beta_density,
    log_gamma_density,
    log_poisson,
    log_rising,
    stirling_remainder,
)
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    continued_fraction,
    exchanged,
    first_of,
    is_finite,
    is_negligible,
    iterate,
    polynomial,
    signed,
    when,
)


class Tail(NamedTuple):
    """The probability on one side of a point, as its logarithm."""

    is_upper: Real
    logarithm: Real

    def side(self, upper: bool) -> Real:
        return np.where(self._is(upper), np.exp(self.logarithm), 0.0 - np.expm1(self.logarithm))

    def log_side(self, upper: bool) -> Real:
        return np.where(self._is(upper), self.logarithm, log1mexp(self.logarithm))

    def with_ends(self, is_valid: Real, all_above: Real, all_below: Real) -> Tail:
        """Fills in where the whole distribution is on one side of the point."""
        logarithm = first_of(
            (~is_valid | (all_above & all_below), NAN),
            (all_above | all_below, -INF),
            otherwise=self.logarithm,
        )
        return Tail(all_below | (self.is_upper & ~all_above), logarithm)

    def _is(self, upper: bool) -> Real:
        return self.is_upper if upper else ~self.is_upper


def _uniform_expansion(a: Real, x: Real) -> Real:
    """The smaller tail over the Poisson term, by Temme's expansion (DLMF 8.12.3 to 8.12.8)."""
    t = (x - a) / a
    eta = t * np.sqrt(2 * fits.LOG1P_REMAINDER(t))
    series = polynomial(1 / a, [polynomial(eta, row) for row in fits.TEMME])
    leading = np.sqrt(0.5 * PI * a) * erfcx(signed(x < a, eta) * np.sqrt(0.5 * a))
    return (leading + signed(x < a, series)) * np.exp(stirling_remainder(a))


def _off_zero(a: Real) -> Real:
    """A tail is constant in `x` where a shape is zero, but has a derivative by that shape."""
    return np.where(a == 0, a + 1e-100, a) if dual.level_of(a) else a


def _gamma_tail(a: Real, x: Real) -> tuple[Tail, Real]:
    """A tail, and the logarithm of its ratio to the Poisson term `x ** a / exp(x) / a!`."""
    is_inside = (a > 0) & (x > 0) & is_finite(a, x)
    is_central = (a >= 50) & (np.abs(x - a) < 0.4 * a)
    is_small = (a < 1) & (x < 1.5)
    is_upper = ~is_small & (x >= a + np.where(is_central, 0.0, 0.5))
    needs_loop = is_inside & ~is_central

    def step(n: Real, total: Real, term: Real) -> tuple[Real, Sequence[Real]]:
        """DLMF 8.7.1: the alternating form for small operands, and the positive one for others."""
        term = term * x / np.where(is_small, -n, a + n)
        added = np.where(is_small, term * a / (a + n), term)
        return is_negligible(added, total), (total + added, term)

    series = np.log1p(iterate(step, [0.0, 1.0], needs_loop & ~is_upper, 400, unroll=4)[0])
    fraction = continued_fraction(
        x - a + 1, lambda n: (n * (a - n), x - a + (2 * n + 1)), needs_loop & is_upper, 400
    )
    ratio = np.where(is_upper, np.log(a) + np.log(fraction), series)
    ratio = when(is_central, lambda: np.log(_uniform_expansion(a, x)), ratio)
    logarithm = ratio + np.where(is_small, a * np.log(x) - lgamma1p(a), log_poisson(a, x))
    tail = Tail(is_upper, logarithm).with_ends(
        (a >= 0) & (x >= 0), (x == 0) | (a == INF), (a == 0) | (x == INF)
    )
    return tail, np.where(is_small, ratio + x, ratio)


def gamma_tail(a: Real, x: Real) -> Tail:
    return _gamma_tail(_off_zero(a), x)[0]


def _is_beyond_scipy(result: Real, a: Real, x: Real) -> Real:
    return a > 100


@formula(scipy="gammainc", doubt=_is_beyond_scipy)
def igamma(a: Real, x: Real) -> Real:
    return gamma_tail(a, x).side(upper=False)


@formula(scipy="gammaincc", doubt=_is_beyond_scipy)
def igammac(a: Real, x: Real) -> Real:
    return gamma_tail(a, x).side(upper=True)


@formula()
def gamma_density(a: Real, x: Real) -> Real:
    # The power has the derivatives at zero that the exponential of a logarithm lacks.
    inside = np.exp(log_gamma_density(a, x))
    return when(x == 0, lambda: np.power(x, a - 1) * np.exp(-x - lgamma(a)), inside)


@formula()
def random_gamma_grad(a: Real, x: Real) -> Real:
    """How the quantile `x` of the gamma distribution moves with `a`."""
    level = (*dual.level_of(a, x), 1)
    tail, ratio = _gamma_tail(Dual(level, a, 1.0), x)
    (slope,) = dual.terms_at(level, tail.logarithm)
    change = slope * np.exp(dual.value_at(level, ratio)) * (x / a)
    return np.where((x == 0) & (a > 0), 0.0, signed(~tail.is_upper, change))


igamma_grad_a = igamma.derivative(0)
igamma.define_derivatives(igamma_grad_a, gamma_density)
igammac.define_derivatives(lambda a, x: -igamma_grad_a(a, x), lambda a, x: -gamma_density(a, x))


def beta_tail(a: Real, b: Real, x: Real) -> Tail:
    a, b = _off_zero(a), _off_zero(b)
    is_inside = (a > 0) & (b > 0) & (x > 0) & (x < 1) & is_finite(a, b)
    gap = imbalance(a, b, x)
    is_upper = gap < 2 * x - 1  # Past `(a + 1) / (a + b + 2)`, the mirror image converges faster.
    (p, q), gap = exchanged(is_upper, a, b), signed(is_upper, gap)
    near, far = exchanged(is_upper, x, 1 - x)
    is_small = p < 1

    def step(n: Real, total: Real, term: Real) -> tuple[Real, Sequence[Real]]:
        """DLMF 8.17.7."""
        term = term * ((n - q) * near / n)
        added = term * p / (p + n)
        return is_negligible(added, total), (total + added, term)

    def by_series() -> Real:
        series = iterate(step, [0.0, 1.0], is_inside & is_small, 400, unroll=4)[0]
        log_near = np.where(is_upper, np.log1p(-x), np.log(x))
        return p * log_near + log_rising(q, p) - lgamma1p(p) + np.log1p(series)

    def terms(n: Real) -> tuple[Real, Real]:
        """The fraction of DiDonato and Morris (1992), which does not cancel for a large `p`."""
        inverse = 1 / (p + (2 * n - 1))
        shared = n * ((q - n) * near) * inverse
        numerator = shared * ((p + (n - 1)) * inverse) * ((p + q + (n - 1)) * near)
        return numerator, n + shared + (p + n) / (p + (2 * n + 1)) * (gap + 1 + n * (1 + far))

    fraction = continued_fraction(p / (p + 1) * (gap + 1), terms, is_inside & ~is_small, 50_000)
    logarithm = log_beta_density(a, b, x) + np.log(x * (1 - x) * fraction)
    is_valid = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1)
    at_zero, at_one = (a == 0) | (b == INF), (b == 0) | (a == INF)
    return Tail(is_upper, when(is_small, by_series, logarithm)).with_ends(
        is_valid & ~(at_zero & at_one),
        (x == 0) | (at_one & (x < 1)),
        (x == 1) | (at_zero & (x > 0)),
    )


def nears_underflow(result: Real, a: Real, b: Real, x: Real) -> Real:
    """SciPy's incomplete beta function loses digits there."""
    return (result < 1e-200) & (x > 0) & (x < 1)


@formula(scipy="betainc", doubt=nears_underflow)
def betainc(a: Real, b: Real, x: Real) -> Real:
    return beta_tail(a, b, x).side(upper=False)


@formula()
def beta_density(a: Real, b: Real, x: Real) -> Real:
    def at_an_end() -> Real:
        return np.power(x, a - 1) * np.power(1 - x, b - 1) * np.exp(-betaln(a, b))

    return when((x == 0) | (x == 1), at_an_end, np.exp(log_beta_density(a, b, x)))


betainc.define_derivatives(None, None, beta_density)
