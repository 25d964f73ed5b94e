"""The number of trials up to the first success, when each has the chance `p`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import xlog1py
from jax._src.ops.special.language import INF, when
from jax._src.scipy.stats.definition import function, is_count, log_mass


@function
def logpmf(k: Real, p: Real, loc: Real = 0) -> Real:
    failures = k - loc - 1
    return log_mass((p > 0) & (p <= 1), failures, INF, xlog1py(failures, -p) + np.log(p))


@function
def pmf(k: Real, p: Real, loc: Real = 0) -> Real:
    failures, chance = k - loc - 1, np.exp(logpmf.formula(k, p, loc))
    # Zero too, and with the derivatives that the logarithm lacks.
    return when((p == 1) & is_count(failures - 1), lambda: p * np.power(1 - p, failures), chance)
