"""The Cauchy distribution wrapped around the circle from 0 to `2 pi`."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.wrapcauchy import isf, logpdf, pdf, ppf

_publish(globals())
