"""The von Mises distribution."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.vonmises import isf, logpdf, pdf, ppf

_publish(globals())
