"""The Poisson distribution, with the mean `mu`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.gamma import lgamma, log_poisson
from jax._src.ops.special.incomplete import igammac
from jax._src.ops.special.language import (
    INF,
    LOG_ROOT_TWO_PI,
    is_negligible,
    iterate,
    polynomial,
    when,
)
from jax._src.scipy.stats.definition import function, function_in_double, is_count, log_mass, valid

# Of the expansion of the entropy in `1 / mu`, by Evans, Boersma, Blachman and Jagers (1988).
_ENTROPY_SERIES = [0.0, 1 / 12, 1 / 24, 19 / 360, 9 / 80, 863 / 2520]


@function
def logpmf(k: Real, mu: Real, loc: Real = 0) -> Real:
    return log_mass(mu >= 0, k - loc, INF, log_poisson(k - loc, mu))


@function
def pmf(k: Real, mu: Real, loc: Real = 0) -> Real:
    count = k - loc
    chance = np.exp(logpmf.formula(k, mu, loc))
    # Zero too, and with the derivatives that the logarithm lacks.
    return when(
        (mu == 0) & is_count(count - 1),
        lambda: np.power(mu, count) * np.exp(-mu - lgamma(count + 1)),
        chance,
    )


@function_in_double
def cdf(k: Real, mu: Real, loc: Real = 0) -> Real:
    return valid(mu >= 0, np.where(k < loc, 0.0, igammac(np.floor(k - loc) + 1, mu)))


@function_in_double
def entropy(mu: Real, loc: Real = 0) -> Real:
    def step(k: Real, total: Real) -> tuple[Real, list[Real]]:
        logarithm = log_poisson(k, mu)
        term = -logarithm * np.exp(logarithm)
        return (k > mu) & is_negligible(term, total), [total + term]

    (summed,) = iterate(step, [mu * np.exp(-mu)], (mu > 0) & (mu < 300), 1000)
    far = 0.5 * np.log(mu) + (LOG_ROOT_TWO_PI + 0.5) - polynomial(1 / mu, _ENTROPY_SERIES)
    return valid(mu >= 0, np.where(mu < 300, summed, far))
