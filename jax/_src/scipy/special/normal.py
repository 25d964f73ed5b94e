"""The error function and the normal distribution function, their inverses, and Owen's T."""

from __future__ import annotations

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.ops.special import normal
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import PI, gauss_rule, lesser, signed
from jax._src.scipy.special.evaluation import evaluate, evaluate_strong


def erf(x: ArrayLike) -> Array:
    """The error function."""
    return ops.erf(inexact("erf", x))


def erfc(x: ArrayLike) -> Array:
    """`1 - erf(x)`, accurate in the right tail."""
    return ops.erfc(inexact("erfc", x))


def erfinv(x: ArrayLike) -> Array:
    """The inverse of `erf`."""
    return evaluate("erfinv", normal.erfinv, x)


def erfcinv(y: ArrayLike) -> Array:
    """The inverse of `erfc`."""
    return evaluate_strong("erfcinv", normal.erfcinv, y)


def ndtr(x: ArrayLike) -> Array:
    """The distribution function of the standard normal distribution."""
    return evaluate_strong("ndtr", normal.ndtr, x)


def log_ndtr(x: ArrayLike, series_order: int = 3) -> Array:
    """The logarithm of `ndtr`. It is accurate in both tails, whatever `series_order` is."""
    if not isinstance(series_order, int):
        raise TypeError(f"log_ndtr: series_order must be a Python integer, got {series_order!r}.")
    if not 0 <= series_order <= 30:
        raise ValueError(f"log_ndtr: series_order must be from 0 to 30, got {series_order}.")
    return evaluate_strong("log_ndtr", normal.log_ndtr, x)


def ndtri(p: ArrayLike) -> Array:
    """The inverse of `ndtr`."""
    return evaluate_strong("ndtri", normal.ndtri, p)


def ndtri_exp(y: ArrayLike) -> Array:
    """The inverse of `log_ndtr`."""
    return evaluate_strong("ndtri_exp", normal.ndtri_exp, y)


def owens_t(h: ArrayLike, a: ArrayLike) -> Array:
    """Owen's T function: the chance that `X > h` and `0 < Y < a X`, for standard normal X and Y."""
    return evaluate_strong("owens_t", _owens_t, h, a)


@formula(scipy="owens_t", doubt=lambda y, h, a: abs(a) < 1e-3)
def _owens_t(h: Real, a: Real) -> Real:
    height, derivative = np.abs(h), np.abs(a)
    product = np.where((height == 0) | (derivative == 0), 0.0, height * derivative)
    is_steep = derivative > 1  # Owen's identity then exchanges the roles of the two variables.
    depth = np.where(is_steep, product, height)
    end = lesser(
        np.where(is_steep, 1 / derivative, derivative), 8.8 / depth
    )  # The rest is below 1e-17.
    total = 0.0
    for node, weight in gauss_rule(56)[28:]:  # The integrand is even.
        secant_squared = 1 + (end * node) ** 2
        total = total + weight * np.exp(-0.5 * depth * depth * secant_squared) / secant_squared
    integral = total * end / (2 * PI)
    first, second = normal.ndtr(-height), normal.ndtr(-product)
    exchanged = 0.5 * (first + second) - first * second - integral
    return signed(a < 0, np.where(is_steep, exchanged, integral))


_owens_t.define_derivatives(
    lambda h, a: -0.5 * normal.density(h) * normal.erf(a * h * normal.ROOT_HALF),
    lambda h, a: np.exp(-0.5 * h * h * (1 + a * a)) / (2 * PI * (1 + a * a)),
)
