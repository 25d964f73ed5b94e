"""The normal distribution."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.truncnorm import cdf, isf, logcdf, logpdf, logsf, pdf, ppf, sf

_publish(globals())
