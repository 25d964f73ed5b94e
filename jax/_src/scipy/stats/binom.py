"""The number of successes in `n` trials, each with the chance `p`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import xlog1py, xlogy
from jax._src.ops.special.gamma import betaln, log_beta_density
from jax._src.ops.special.language import first_of, is_finite, lesser, when
from jax._src.scipy.stats.definition import function, is_chance, is_count, log_mass


@function
def logpmf(k: Real, n: Real, p: Real, loc: Real = 0) -> Real:
    count = k - loc
    value = first_of(
        (count == 0, xlog1py(n, -p)),
        (count == n, xlogy(n, p)),
        otherwise=log_beta_density(count + 1, n - count + 1, p) - np.log1p(n),
    )
    return log_mass(is_chance(p) & (n >= 0), count, n, value)


@function
def pmf(k: Real, n: Real, p: Real, loc: Real = 0) -> Real:
    count, chance = k - loc, np.exp(logpmf.formula(k, n, p, loc))

    def from_powers() -> Real:
        """Zero too, and with the derivatives that the logarithm lacks."""
        log_ways = -betaln(count + 1, n - count + 1) - np.log1p(n)
        return np.power(p, count) * np.power(1 - p, n - count) * np.exp(lesser(log_ways, 80.0))

    is_inside = is_count(count, n) & is_finite(n)
    return when(is_inside & ((p == 0) | (p == 1)) & (chance == 0), from_powers, chance)
