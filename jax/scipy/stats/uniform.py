"""The uniform distribution from `loc` to `loc + scale`."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.uniform import cdf, isf, logpdf, pdf, ppf

_publish(globals())
