"""Student's t distribution."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.stats.t import isf, logpdf, pdf, ppf

_publish(globals())
