"""The Laplace distribution."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.laplace import cdf, isf, logpdf, pdf, ppf

_publish(globals())
