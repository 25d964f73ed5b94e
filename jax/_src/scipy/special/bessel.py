"""Bessel functions of real arguments."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.ops.special import modified_bessel
from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import sinpi, xlogy
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import lgamma
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    first_of,
    greater,
    is_integer,
    is_negligible,
    is_odd,
    iterate,
    polynomial,
    signed,
    when,
)
from jax._src.scipy.special.evaluation import evaluate, evaluate_strong, whole
from jax._src.types import dtypes

_FAR = 25.0
"""From here on, Hankel's expansions of the orders 0 and 1 are exact to rounding."""

_MOST_STEPS = 1_000_000


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and of order 0."""
    return evaluate("i0", modified_bessel.i0, x)


def i1(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and of order 1."""
    return evaluate("i1", modified_bessel.i1, x)


def i0e(x: ArrayLike) -> Array:
    """`exp(-abs(x)) * i0(x)`, which does not overflow."""
    return evaluate("i0e", modified_bessel.i0e, x)


def i1e(x: ArrayLike) -> Array:
    """`exp(-abs(x)) * i1(x)`, which does not overflow."""
    return evaluate("i1e", modified_bessel.i1e, x)


def jn(n: ArrayLike, z: ArrayLike) -> Array:
    """The Bessel function of the first kind, of the integer order `n`."""
    return evaluate_strong("jn", _first_kind, whole("jn", "n", n), z)


def yn(n: ArrayLike, z: ArrayLike) -> Array:
    """The Bessel function of the second kind, of the integer order `n`."""
    return evaluate_strong("yn", _second_kind, whole("yn", "n", n), z)


def iv(v: ArrayLike, z: ArrayLike) -> Array:
    """The modified Bessel function of the first kind, of the real order `v`."""
    return evaluate_strong("iv", _modified_first_kind, v, z)


def kn(n: ArrayLike, z: ArrayLike) -> Array:
    """The modified Bessel function of the second kind, of the integer order `n`."""
    return evaluate_strong("kn", _modified_second_kind, whole("kn", "n", n), z)


def bessel_jn(z: ArrayLike, *, v: int, n_iter: int = 50) -> Array:
    """`jn(n, z)` for each `n` from 0 to `v`, along a new first axis. `n_iter` has no effect."""
    count = operator.index(concrete(v, "The `v` of `bessel_jn`")) + 1
    if count < 1:
        raise ValueError(f"bessel_jn needs a nonnegative order `v`, got {v}.")
    x = ops.expand_dims(inexact("bessel_jn", z), [0])
    return jn(ops.broadcasted_iota(dtypes.int32, (count,) + (1,) * (x.ndim - 1), 0), x)


def _hankel(order: int, x: Real, cosine: Real, sine: Real) -> Real:
    """DLMF 10.17.3, given `sqrt(2)` times the cosine and the sine of the phase."""
    terms = [1.0]
    for k in range(1, 22):
        terms.append(terms[-1] * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k))
    inverse = 1 / x
    even, odd = (polynomial(-inverse * inverse, terms[start::2]) for start in (0, 1))
    return (even * cosine - inverse * odd * sine) * np.sqrt(inverse / PI)


def _raise_order(n: Real, x: Real, zeroth: Real, first: Real, active: Real) -> Real:
    def step(k: Real, before: Real, value: Real) -> tuple[Real, Sequence[Real]]:
        after = 2 * k / x * value - before
        return (k >= n - 1) | ~(np.abs(after) < INF), (value, after)

    active = active & (n > 1) & (np.abs(first) < INF)
    return np.where(n == 0, zeroth, iterate(step, [zeroth, first], active, _MOST_STEPS)[1])


def _miller(
    top: Real, x: Real, weights: Sequence[Callable[[Real], Real]], active: Real
) -> list[Real]:
    """`J(0, x)`, and for each weight the sum of `weight(k) * J(k, x)` over `k` from 1 to `top`.

    This is Miller's backward recurrence, on the ratios of neighbours so that nothing overflows.
    """
    start = np.floor(greater(top, x) + 12 * np.power(x, 1 / 3)) + 10
    weights = [lambda k: np.where(is_odd(k), 0.0, 2.0), *weights]

    def step(count: Real, ratio: Real, *sums: Real) -> tuple[Real, Sequence[Real]]:
        k = start + 1 - count
        pivot = 2 * k - x * ratio
        ratio = x / np.where(pivot == 0, 1e-30, pivot)
        return k <= 1, (ratio, *[ratio * (w(k) + s) for w, s in zip(weights, sums, strict=True)])

    _, norm, *sums = iterate(step, [0.0] * (len(weights) + 1), active, _MOST_STEPS)
    zeroth = 1 / (1 + norm)
    return [zeroth, *[zeroth * total for total in sums]]


def _is_beyond_scipy(result: Real, n: Real, x: Real) -> Real:
    loses_phase = (abs(x) > 1e7) | ((abs(x) > 200) & (abs(n) > 8) & (abs(n) < 1e4))
    return loses_phase | ~(abs(result) < INF)


@formula(scipy="jv", doubt=_is_beyond_scipy)
def _first_kind(order: Real, z: Real) -> Real:
    n, x = np.abs(order), np.abs(z)
    vanishes = (x == INF) | (xlogy(n, 0.5 * x) - lgamma(n + 1) < -750)
    is_far = (x >= _FAR) & (x > n)
    plus, minus = np.cos(x) + np.sin(x), np.sin(x) - np.cos(x)
    far = _raise_order(n, x, _hankel(0, x, plus, minus), _hankel(1, x, minus, -plus), is_far)
    is_near = ~is_far & ~vanishes & (x == x)
    zeroth, wanted = _miller(n, x, [lambda k: np.where(k == n, 1.0, 0.0)], is_near)
    value = first_of((vanishes, 0.0), (is_near, np.where(n == 0, zeroth, wanted)), otherwise=far)
    return signed(is_odd(n) & ((order < 0) ^ (z < 0)), value)


@formula(scipy="yv", doubt=_is_beyond_scipy)
def _second_kind(order: Real, x: Real) -> Real:
    def neumann(parity: int, weight: Callable[[Real], Real]) -> Callable[[Real], Real]:
        """The weights of Neumann's series (DLMF 10.23.17), at every other order from 2 on."""
        return lambda k: np.where(
            (k > 1) & ~is_odd(k + parity), signed(is_odd(np.floor(k / 2)), weight(k)), 0.0
        )

    weights = [
        lambda k: np.where(k == 1, 1.0, 0.0),
        neumann(0, lambda k: 4 / k),
        neumann(1, lambda k: 4 * k / (k * k - 1)),
    ]
    j0, j1, even, odd = _miller(x + 6, x, weights, (x > 0) & (x < _FAR))
    logarithm = np.log(x) + (np.euler_gamma - math.log(2))
    plus, minus = np.cos(x) + np.sin(x), np.sin(x) - np.cos(x)
    zeroth = np.where(x < _FAR, (logarithm * j0 - even) * (2 / PI), _hankel(0, x, minus, -plus))
    first = ((logarithm - 1) * j1 - j0 / x - odd) * (2 / PI)
    first = np.where(x < _FAR, first, _hankel(1, x, -plus, -minus))
    value = _raise_order(np.abs(order), x, zeroth, first, x > 0)
    value = first_of((x == 0, -INF), (x == INF, 0.0), otherwise=value)
    return signed(is_odd(order) & (order < 0), value)


def _log_modified_second_kind(v: Real, x: Real, active: Real) -> Real:
    """The trapezoidal rule for the integral of `exp(v t - x cosh(t)) / 2`, out from its peak."""
    larger = greater(v, x)
    radius = larger * np.sqrt((v / larger) ** 2 + (x / larger) ** 2)
    peak = np.where(x > v, np.log1p((v + v * v / (radius + x)) / x), np.log(radius + v) - np.log(x))
    spacing = 1 / np.sqrt(20 + 2.5 * radius)
    rising = 0.5 * (radius + v)
    log_falling = np.log(0.5 * x) - peak

    def height(t: Real) -> Real:
        falling = np.where(
            t > -50, np.exp(log_falling) * (np.expm1(-t) + t), np.exp(log_falling - t)
        )
        climbing = np.where(t < 50, rising * (np.expm1(t) - t), np.exp(np.log(rising) + t))
        return np.exp(-climbing - falling)

    def step(k: Real, total: Real) -> tuple[Real, Sequence[Real]]:
        term = height(k * spacing) + height(-k * spacing)
        return is_negligible(term, total), [total + term]

    (total,) = iterate(step, [1.0], active & (radius < 1e15), 10_000)
    return v * peak - radius + np.log(0.5 * spacing * total)


@formula(scipy="kv", doubt=lambda y, n, x: ~((y > 0) & (y < INF)))
def _modified_second_kind(n: Real, x: Real) -> Real:
    value = np.exp(_log_modified_second_kind(np.abs(n), x, x > 0))
    return first_of((x == 0, INF), (x == INF, 0.0), (x < 0, NAN), otherwise=value)


@formula(scipy="iv", doubt=lambda y, v, x: (v < 0) | ~(abs(y) + v < INF))
def _modified_first_kind(order: Real, z: Real) -> Real:
    # Left of -1, the series has terms of both signs.
    is_mirrored = order <= -1
    v, x = signed(is_mirrored, order), signed(z < 0, z)
    overflows = x > 0.67 * v + 800

    def step(k: Real, total: Real, term: Real, scale: Real) -> tuple[Real, Sequence[Real]]:
        term = term * (0.25 * x * x) / (k * (v + k))
        shrink = np.where(total > 1e200, 2.0**-512, 1.0)
        scale = scale + np.where(total > 1e200, 512.0, 0.0)
        return is_negligible(term, total), ((total + term) * shrink, term * shrink, scale)

    total, _, scale = iterate(step, [1.0, 1.0, 0.0], ~overflows, _MOST_STEPS)
    half = np.exp(0.5 * (xlogy(v, 0.5 * x) - lgamma(v + 1) + scale * math.log(2)))
    value = np.where(overflows, INF, half * total * half)
    needs_reflection = is_mirrored & ~is_integer(order)

    def reflected() -> Real:
        """DLMF 10.27.2."""
        log_second = np.where(x == 0, INF, _log_modified_second_kind(v, x, is_mirrored & (x > 0)))
        return value + 2 / PI * sinpi(v) * np.exp(log_second)

    value = when(needs_reflection & ~overflows, reflected, value)
    return np.where((z < 0) & ~is_integer(order), NAN, signed((z < 0) & is_odd(order), value))


for _function, _below, _above in [
    (_first_kind, 0.5, -0.5),
    (_second_kind, 0.5, -0.5),
    (_modified_first_kind, 0.5, 0.5),
    (_modified_second_kind, -0.5, -0.5),
]:
    _function.refuse_derivative(0, "the order")
    _function.define_derivatives(
        None, lambda n, x, f=_function, a=_below, b=_above: a * f(n - 1, x) + b * f(n + 1, x)
    )
