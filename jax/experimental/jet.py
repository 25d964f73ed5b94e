"""Taylor-mode differentiation: many derivatives along a curve, in one pass."""

from jax._src.base.source import publish as _publish
from jax._src.taylor.jet import ZeroSeries, ZeroTerm, jet, zero_series, zero_term

_publish(globals())
