"""Functions that combine the elements along axes."""

# ruff: noqa: F401

from jax._src.numpy.reductions.common import Axis
from jax._src.numpy.reductions.equality import allclose, array_equal, array_equiv
from jax._src.numpy.reductions.extremes import argmax, argmin, max, min, minmax, ptp
from jax._src.numpy.reductions.moments import average, mean, std, var
from jax._src.numpy.reductions.nan_reductions import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from jax._src.numpy.reductions.quantiles import (
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
)
from jax._src.numpy.reductions.totals import (
    all,
    any,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    prod,
    sum,
)
