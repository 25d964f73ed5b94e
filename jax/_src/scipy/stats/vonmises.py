"""The von Mises distribution, with a density in proportion to `exp(kappa * cos(z))`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special import fits
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import sinpi
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    gauss_rule,
    lesser,
    signed,
)
from jax._src.ops.special.modified_bessel import i0, i0e
from jax._src.ops.special.normal import ndtri
from jax._src.scipy.special.inversion import Bracket, Profile, expit_pair, inverse_of_cdf
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    function_in_double,
    located,
    standardized,
    valid,
)


@function
def logpdf(x: Real, kappa: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    value = -2 * kappa * np.sin(0.5 * z) ** 2 - np.log(2 * PI * i0e(kappa))
    value = np.where(kappa == 0, kappa * np.cos(z) - np.log(2 * PI * i0(kappa)), value)
    return valid(kappa >= 0, value - np.log(scale))


pdf = exponential_of(logpdf)


def _log_peak(kappa: Real) -> Real:
    """Of the density of the angle in half turns. Only `i0` has the right slope at zero."""
    return -np.log(2 * np.where(kappa == 0, i0(kappa) * np.exp(-kappa), i0e(kappa)))


def _profile(kappa: Real, direction: Real, t: Real) -> Profile:
    """The chance from an angle in the right half to the peak or, if `direction` is 1, to `pi`.

    That interval's share of the half has the log-odds `t`. The chance is a Gauss rule's.
    """
    length, rest = expit_pair(t)
    angle: Real = np.where(direction > 0, rest, length)
    sine = sinpi(0.5 * angle)
    # The rule stops where the density has fallen by the factor `exp(-40)`.
    last = plain(sine * sine + 20 / kappa)
    reach: Real = np.arctan2(np.sqrt(last), np.sqrt(1 - last)) * (2 / PI) - plain(angle)
    reach = np.where((direction > 0) & (last < 1), lesser(length, reach), length)
    total = 0.0
    for node, weight in gauss_rule(28):
        step = reach * (0.25 + 0.25 * node) * direction
        total = total + weight * np.exp(
            -2 * kappa * sinpi(angle + step) * step * fits.SINPI(step * step)
        )
    log_height = _log_peak(kappa) - 2 * kappa * sine * sine
    bend = rest - length + direction * PI * kappa * sinpi(angle) * length * rest
    log_density = log_height + np.log(length * rest)
    return Profile(log_height + np.log(0.5 * reach * total), log_density, bend)


def _bracket(kappa: Real, direction: Real, chance: Real) -> Bracket:
    # No density is above that at the peak, nor below that at `pi`.
    log_least = np.log(chance) - _log_peak(kappa)
    low = log_least - np.log1p(-np.exp(log_least))
    # For a large `kappa`, `2 * sqrt(kappa) * sin(x / 2)` is nearly normal.
    sine = -0.5 * ndtri(chance) / np.sqrt(kappa)
    angle = np.arctan2(sine, np.sqrt(1 - sine * sine)) * (2 / PI)
    in_tail = np.where(sine < 1, np.log((1 - angle) / angle), lesser(low + 2 * kappa, 0.0))
    high = np.where(direction > 0, np.log(10 + 10 * np.sqrt(kappa)), low + 1)
    guess = np.where(chance == 0, 0.0, np.where(direction > 0, in_tail, low))
    is_valid = (kappa >= 0) & (kappa < INF) & (chance >= 0)
    return Bracket(low - 1e-9, np.where(is_valid, guess, NAN), high)


_log_odds = inverse_of_cdf("vonmises_log_odds", _profile, _bracket, shapes=2)


@formula()
def _vonmises_quantile(q: Real, kappa: Real) -> Real:
    tail = lesser(q, 1 - q)
    is_central = tail > 0.25
    t = _log_odds(kappa, np.where(is_central, -1.0, 1.0), np.where(is_central, 0.5 - tail, tail))
    length, rest = expit_pair(t)
    size = np.where(is_central, PI * length, PI * rest)
    # As in SciPy, the density repeats along the whole line, so that is the support.
    return signed(q < 0.5, np.where((tail == 0) & (t == t), INF, size))


def _by_chance(q: Real, kappa: Real) -> Real:
    x = _vonmises_quantile(q, kappa)
    return np.where(np.abs(x) == INF, INF, np.exp(-logpdf.formula(x, kappa, 0.0, 1.0)))


_vonmises_quantile.define_derivatives(_by_chance)


@function_in_double
def ppf(q: Real, kappa: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.vonmises.ppf(jnp.array([0.05, 0.5]), 2.0).round(4)
    Array([-1.418,  0.   ], dtype=float32)
    """
    return located(_vonmises_quantile(q, kappa), loc, scale)


@function_in_double
def isf(q: Real, kappa: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.vonmises.isf(1e-30, 100.0).round(4)
    Array(1.223, dtype=float32, weak_type=True)
    """
    return located(-_vonmises_quantile(q, kappa), loc, scale)
