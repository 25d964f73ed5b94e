"""Integrals of sampled functions."""

from jax._src.base.source import publish as _publish
from jax._src.numpy.differences import trapezoid
from jax._src.scipy.quadrature import cumulative_trapezoid, simpson

_publish(globals())
