"""Interpolation on grids, and splines."""

from jax._src.base.source import publish as _publish
from jax._src.scipy.interpolate import RegularGridInterpolator
from jax._src.scipy.piecewise import PPoly
from jax._src.scipy.splines import CubicHermiteSpline, CubicSpline, PchipInterpolator

_publish(globals())
