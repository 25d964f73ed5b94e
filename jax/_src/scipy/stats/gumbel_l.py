"""Gumbel's distribution of minima, whose standard `sf` is `exp(-exp(z))`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.scipy.stats import gumbel_r
from jax._src.scipy.stats.definition import (
    function,
    located,
    mirror_of,
)

logpdf, pdf = (
    mirror_of(gumbel_r.logpdf, "logpdf", __name__),
    mirror_of(gumbel_r.pdf, "pdf", __name__),
)
cdf, sf = mirror_of(gumbel_r.sf, "cdf", __name__), mirror_of(gumbel_r.cdf, "sf", __name__)
logcdf = mirror_of(gumbel_r.logsf, "logcdf", __name__)
logsf = mirror_of(gumbel_r.logcdf, "logsf", __name__)


@function
def ppf(p: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gumbel_l.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([-2.2504,  0.3266], dtype=float32)
    """
    return located(np.log(-np.log1p(-p)), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gumbel_l.isf(1e-30).round(4)
    Array(4.2352, dtype=float32, weak_type=True)
    """
    return located(np.log(0.0 - np.log(q)), loc, scale)
