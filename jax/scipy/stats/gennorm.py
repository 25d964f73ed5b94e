"""The generalized normal distribution."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.gennorm import cdf, isf, logpdf, pdf, ppf

_publish(globals())
