"""The number of failures before the `n`-th success, when each has the chance `p`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.gamma import betaln, log_beta_density
from jax._src.ops.special.language import INF, lesser, when
from jax._src.scipy.stats.definition import function, is_count, log_mass


@function
def logpmf(k: Real, n: Real, p: Real, loc: Real = 0) -> Real:
    count = k - loc
    later = log_beta_density(n, count + 1, p) + np.log(p) - np.log(n + count)
    value = np.where(count == 0, n * np.log(p), later)
    return log_mass((p > 0) & (p <= 1) & (n > 0), count, INF, value)


@function
def pmf(k: Real, n: Real, p: Real, loc: Real = 0) -> Real:
    count, chance = k - loc, np.exp(logpmf.formula(k, n, p, loc))

    def from_powers() -> Real:
        """Zero too, and with the derivatives that the logarithm lacks."""
        log_ways = -betaln(n, count + 1) - np.log(n + count)
        return np.power(p, n) * np.power(1 - p, count) * np.exp(lesser(log_ways, 80.0))

    return when((p == 1) & (chance == 0) & is_count(count), from_powers, chance)
