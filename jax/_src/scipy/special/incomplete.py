"""The incomplete gamma and beta functions, and the inverses of the former."""

from __future__ import annotations

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special import incomplete
from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import log1mexp
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import lgamma, lgamma1p, log_gamma_density
from jax._src.ops.special.incomplete import gamma_density, gamma_tail, random_gamma_grad
from jax._src.ops.special.language import INF, NAN, first_of, greater, iterate, lesser, signed
from jax._src.ops.special.normal import ndtri
from jax._src.scipy.special.evaluation import evaluate, evaluate_strong


def gammainc(a: ArrayLike, x: ArrayLike) -> Array:
    """The regularized lower incomplete gamma function."""
    return evaluate("gammainc", incomplete.igamma, a, x)


def gammaincc(a: ArrayLike, x: ArrayLike) -> Array:
    """`1 - gammainc(a, x)`, accurate in the right tail."""
    return evaluate("gammaincc", incomplete.igammac, a, x)


def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """The regularized incomplete beta function. It is differentiable by all three arguments."""
    return evaluate("betainc", incomplete.betainc, a, b, x)


def gammaincinv(a: ArrayLike, y: ArrayLike) -> Array:
    """The `x` at which `gammainc(a, x)` is `y`."""
    return evaluate_strong("gammaincinv", lower_quantile, a, y)


def gammainccinv(a: ArrayLike, y: ArrayLike) -> Array:
    """The `x` at which `gammaincc(a, x)` is `y`. It is differentiable by both arguments.

    >>> jax.scipy.special.gammainccinv(1.0, 1e-30).round(2)
    Array(69.08, dtype=float32)
    """
    return evaluate_strong("gammainccinv", upper_quantile, a, y)


def _quantile(a: Real, chance: Real, is_upper: Real) -> Real:
    """Newton's method on the logarithm of the smaller tail, which is concave in `log(x)`."""
    target = np.log(chance)
    log_lower = np.where(is_upper, np.log1p(-chance), target)
    bound = np.exp((log_lower + np.where(a < 1, lgamma1p(a), lgamma(a + 1))) / a)
    # Wilson and Hilferty's approximation: the cube root of a gamma variable is nearly normal.
    root = 1 - 1 / (9 * a) + signed(is_upper, ndtri(chance)) / (3 * np.sqrt(a))
    guess = greater(bound, np.where(a > 0.2, a * root * root * root, 0.0))
    tolerance = 1e-9 / np.sqrt(1 + a) + 1e-15

    def step(_: Real, x: Real) -> tuple[Real, list[Real]]:
        tail = gamma_tail(a, x)
        found = np.where(tail.is_upper ^ is_upper, log1mexp(tail.logarithm), tail.logarithm)
        run = np.exp(found - log_gamma_density(a, x) - np.log(x))
        change = lesser(signed(is_upper, (target - found) * run), 1.0)
        return ~(np.abs(change) > tolerance), [x + x * np.expm1(change)]

    is_valid = (a > 0) & (chance >= 0)
    (x,) = iterate(step, [guess], is_valid & (chance > 0) & (guess > 1e-300) & (a < 1e30), 100)
    return first_of((~is_valid, NAN), (chance == 0, np.where(is_upper, INF, 0.0)), otherwise=x)


def _is_beyond_scipy(result: Real, a: Real, y: Real) -> Real:
    return (a > 1e4) | (a == 0) | (y < 0) | (y > 1)


@formula(scipy="gammaincinv", doubt=_is_beyond_scipy)
def lower_quantile(a: Real, y: Real) -> Real:
    return _quantile(a, lesser(y, 1 - y), y > 0.5)


@formula(scipy="gammainccinv", doubt=_is_beyond_scipy)
def upper_quantile(a: Real, y: Real) -> Real:
    return _quantile(a, lesser(y, 1 - y), y <= 0.5)


lower_quantile.define_derivatives(
    lambda a, y: random_gamma_grad(a, lower_quantile(a, y)),
    lambda a, y: 1 / gamma_density(a, lower_quantile(a, y)),
)
upper_quantile.define_derivatives(
    lambda a, y: random_gamma_grad(a, upper_quantile(a, y)),
    lambda a, y: -1 / gamma_density(a, upper_quantile(a, y)),
)
