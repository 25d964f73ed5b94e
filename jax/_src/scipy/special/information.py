"""Logarithms with care at their limits: entropies, odds and Box-Cox transforms."""

from __future__ import annotations

import math

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.ops.special import dual, elementary
from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import deviance, log_ratio, quotient
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, NAN, first_of, is_nan, polynomial
from jax._src.scipy.special.evaluation import evaluate


def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log(y)`, which is zero where `x` is, unless `y` is NaN."""
    return evaluate("xlogy", elementary.xlogy, x, y, complex=elementary.xlogy)


def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log1p(y)`, which is zero where `x` is, unless `y` is NaN."""
    return evaluate("xlog1py", elementary.xlog1py, x, y, complex=elementary.xlog1py)


def entr(x: ArrayLike) -> Array:
    """`-x * log(x)`. It is zero at zero, and `-inf` for a negative `x`."""
    return evaluate("entr", _entr, x)


@formula(single=True, scipy="entr")
def _entr(x: Real) -> Real:
    return np.where(x < 0, -INF, 0.0 - elementary.xlogy(x, x))


_entr.define_derivatives(lambda x: np.where(x < 0, 0.0, -1 - np.log(x)))


def rel_entr(p: ArrayLike, q: ArrayLike) -> Array:
    """`p * log(p / q)`. It is zero where `p` is, and infinite outside the domain."""
    return evaluate("rel_entr", _rel_entr, p, q)


def kl_div(p: ArrayLike, q: ArrayLike) -> Array:
    """`rel_entr(p, q) - p + q`, accurate also where `p` is close to `q`."""
    return evaluate("kl_div", _kl_div, p, q)


def _by_domain(p: Real, q: Real, inside: Real, on_edge: Real, outside: Real) -> Real:
    return first_of(
        (is_nan(p, q), NAN),
        ((p > 0) & (q > 0), inside),
        ((p == 0) & (q >= 0), on_edge),
        otherwise=outside,
    )


@formula(single=True, scipy="rel_entr")
def _rel_entr(p: Real, q: Real) -> Real:
    return _by_domain(p, q, p * log_ratio(p, q), 0.0, INF)


@formula(single=True)
def _kl_div(p: Real, q: Real) -> Real:
    return _by_domain(p, q, deviance(p, q, q - p), q, INF)


# Where `p` is zero its derivative counts as zero, so that a masked probability leaves gradients
# finite.
_rel_entr.define_derivatives(
    lambda p, q: _by_domain(p, q, log_ratio(p, q) + 1, 0.0, 0.0),
    lambda p, q: _by_domain(p, q, -quotient(p, q), 0.0, 0.0),
)
_kl_div.define_derivatives(
    lambda p, q: _by_domain(p, q, log_ratio(p, q), -1.0, 0.0),
    lambda p, q: _by_domain(p, q, (q - p) / q, 1.0, 0.0),
)


def expit(x: ArrayLike) -> Array:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return ops.logistic(inexact("expit", x))


def logit(x: ArrayLike) -> Array:
    """`log(x / (1 - x))`, the inverse of `expit`."""
    return evaluate("logit", log_odds, x, complex=_complex_log_odds)


@formula(single=True, scipy="logit")
def log_odds(p: Real) -> Real:
    return np.where(np.abs(p - 0.5) < 0.25, np.log1p((2 * p - 1) / (1 - p)), np.log(p / (1 - p)))


@formula()
def _complex_log_odds(p: Real) -> Real:
    return np.log(p / (1 - p))


log_odds.define_derivatives(lambda p: 1 / (p * (1 - p)))


def boxcox(x: ArrayLike, lmbda: ArrayLike) -> Array:
    """`(x ** lmbda - 1) / lmbda`, which passes smoothly through `log(x)` as `lmbda` does zero."""
    return evaluate("boxcox", _boxcox, x, lmbda, complex=_boxcox)


def boxcox1p(x: ArrayLike, lmbda: ArrayLike) -> Array:
    """`boxcox(1 + x, lmbda)`, accurate for a small `x`."""
    return evaluate("boxcox1p", _boxcox1p, x, lmbda, complex=_boxcox1p)


def _boxcox_of_log(logarithm: Real, power: Real) -> Real:
    t = power * logarithm
    series = logarithm * polynomial(t, [1 / math.factorial(k + 1) for k in range(15)])
    far = np.where(power == 0, logarithm, np.where(t == -INF, -1.0, np.expm1(t)) / power)
    return np.where(np.abs(dual.plain(t)) < 0.3, series, far)


@formula()
def _boxcox(x: Real, power: Real) -> Real:
    return _boxcox_of_log(np.log(x), power)


@formula()
def _boxcox1p(x: Real, power: Real) -> Real:
    return _boxcox_of_log(np.log1p(x), power)


_boxcox.define_derivatives(lambda x, power: np.power(x, power - 1))
_boxcox1p.define_derivatives(lambda x, power: np.power(1 + x, power - 1))
