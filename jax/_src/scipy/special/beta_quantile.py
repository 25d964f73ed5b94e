"""The inverses of the incomplete beta function.

They are found as log-odds, which keep the digits of both `x` and `1 - x`, and never underflow.
"""

from __future__ import annotations

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import log1mexp
from jax._src.ops.special.formula import Formula
from jax._src.ops.special.gamma import betaln, log_beta_density
from jax._src.ops.special.incomplete import beta_density, beta_tail
from jax._src.ops.special.language import (
    INF,
    NAN,
    branch,
    exchanged,
    first_of,
    is_finite,
    lesser,
    signed,
)
from jax._src.ops.special.normal import ndtri
from jax._src.scipy.special.evaluation import evaluate_strong
from jax._src.scipy.special.inversion import Bracket, Profile, expit_pair, inverse_of_cdf


def betaincinv(a: ArrayLike, b: ArrayLike, y: ArrayLike) -> Array:
    """The `x` at which `betainc(a, b, x)` is `y`. It is differentiable by all three arguments.

    >>> jax.scipy.special.betaincinv(2.0, 1.0, 0.25)
    Array(0.5, dtype=float32)
    """
    return evaluate_strong("betaincinv", beta_ppf, a, b, y)


def betainccinv(a: ArrayLike, b: ArrayLike, y: ArrayLike) -> Array:
    """The `x` at which `1 - betainc(a, b, x)` is `y`, accurate where `y` is small.

    >>> jax.scipy.special.betainccinv(1.0, 100.0, 1e-30).round(4)
    Array(0.4988, dtype=float32)
    """
    return evaluate_strong("betainccinv", beta_isf, a, b, y)


def _profile(a: Real, b: Real, t: Real) -> Profile:
    """The distribution of the log-odds. It is computed from the end that is nearer."""
    is_mirrored, log_odds = t > 0, signed(t > 0, t)
    (p, q), (x, rest) = exchanged(is_mirrored, a, b), expit_pair(log_odds)
    tail = beta_tail(p, q, x)
    log_density = log_beta_density(p, q, x) + np.log(x * rest)

    def leading_terms() -> tuple[Real, Real]:
        logarithm = p * log_odds - betaln(p, q)
        return logarithm - np.log(p), logarithm

    underflows = (log_odds < -690) & (log_odds > -np.inf)
    logarithm, log_density = branch(underflows, leading_terms, (tail.logarithm, log_density))
    is_upper = (tail.is_upper & ~underflows) ^ is_mirrored
    log_cdf = np.where(is_upper, log1mexp(logarithm), logarithm)
    return Profile(log_cdf, log_density, signed(is_mirrored, p * rest - q * x))


def _bracket(a: Real, b: Real, chance: Real) -> Bracket:
    # The density lies below the exponentials that it approaches at both ends.
    log_beta = betaln(a, b)
    low = (np.log(chance) + np.log(a) + log_beta) / a
    high = -(np.log1p(-chance) + np.log(b) + log_beta) / b
    # Abramowitz and Stegun's 26.5.22, for shapes from one on.
    z, first, second = -ndtri(chance), 1 / (2 * a - 1), 1 / (2 * b - 1)
    mean, square = 2 / (first + second), (z * z - 3) / 6
    shift = z * np.sqrt(mean + square) / mean - (second - first) * (square + 5 / 6 - 2 / (3 * mean))
    guess = first_of(
        (lesser(a, b) >= 1, np.log(a / b) - 2 * shift),
        (low < 0, low - log1mexp(low)),
        (high > 0, high + log1mexp(-high)),
        otherwise=np.log(a / b),
    )
    slack = 1e-9 * (1 + np.abs(np.log(a)) + np.abs(np.log(b)) + np.abs(log_beta))
    is_valid = (a > 0) & (b > 0) & is_finite(a, b) & (chance >= 0)
    guess = np.where(chance == 0, 0.0, guess)
    return Bracket(low - slack / a, np.where(is_valid, guess, NAN), high + slack / b)


_lower_log_odds = inverse_of_cdf("beta_log_odds", _profile, _bracket, shapes=2)


def log_odds_quantile(a: Real, b: Real, chance: Real, is_upper: Real) -> Real:
    """`log(x / (1 - x))` at the `x` that has this chance below it, or else above it."""
    is_mirrored = (chance > 0.5) ^ is_upper
    return signed(
        is_mirrored, _lower_log_odds(*exchanged(is_mirrored, a, b), lesser(chance, 1 - chance))
    )


def _is_beyond_scipy(result: Real, a: Real, b: Real, y: Real) -> Real:
    is_usual = (lesser(a, b) > 0.1) & (a + b < 500) & (y > 1e-12) & (y < 1)
    return ~is_usual


def _quantile(name: str, is_upper: bool) -> Formula:
    def value(a: Real, b: Real, y: Real) -> Real:
        # With an infinite shape, all of the distribution is at one end.
        limit = first_of(
            (y == int(is_upper), 0.0), (y == int(not is_upper), 1.0), otherwise=1 / (1 + b / a)
        )
        is_limit = (lesser(a, b) > 0) & (a + b == INF) & (y >= 0) & (y <= 1)
        return np.where(is_limit, plain(limit), expit_pair(log_odds_quantile(a, b, y, is_upper))[0])

    def by_chance(a: Real, b: Real, y: Real) -> Real:
        t = log_odds_quantile(a, b, y, is_upper)
        density = beta_density(*exchanged(t > 0, a, b), expit_pair(signed(t > 0, t))[0])
        return (-1 if is_upper else 1) / density

    quantile = Formula(value, name, scipy=name, doubt=_is_beyond_scipy)
    quantile.define_derivatives(None, None, by_chance)
    return quantile


beta_ppf, beta_isf = _quantile("betaincinv", False), _quantile("betainccinv", True)
