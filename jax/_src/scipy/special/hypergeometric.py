"""Kummer's and Gauss's hypergeometric functions.

No one method serves all parameters. So each method estimates its own error, the next one is tried
where that is too large, and the result is NaN where none is good enough.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import xlogy
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import is_pole, lgamma
from jax._src.ops.special.language import (
    EPSILON,
    INF,
    NAN,
    exchanged,
    first_of,
    greater,
    is_finite,
    is_negligible,
    is_odd,
    iterate,
    lesser,
    signed,
    when,
)
from jax._src.scipy.special.evaluation import evaluate_strong
from jax._src.scipy.special.gamma import gamma_sign

# Errors are counted in roundings of float64.
_GOOD_ENOUGH = 300.0
_WORST_ACCEPTED = 1e-9 / EPSILON

_MOST_TERMS = 100_000
_MOST_STEPS = 20_000


def hyp1f1(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """Kummer's confluent hypergeometric function. It is differentiable by all its arguments."""
    return evaluate_strong("hyp1f1", _hyp1f1, a, b, x)


def hyp2f1(a: ArrayLike, b: ArrayLike, c: ArrayLike, x: ArrayLike) -> Array:
    """Gauss's hypergeometric function. Unless it is a polynomial, it is infinite for `x > 1`."""
    return evaluate_strong("hyp2f1", _hyp2f1, a, b, c, x)


class Series(NamedTuple):
    """Where it applies, the function is `factor * exp(scale)` times another one's series at `x`."""

    applies: Real
    a: Real
    b: Real | None
    c: Real
    x: Real
    factor: Real = 1.0
    scale: Real = 0.0


class Estimate(NamedTuple):
    """`value * exp(scale)`, and its relative error."""

    value: Real
    scale: Real
    error: Real

    def times(self, factor: Real, scale: Real = 0.0) -> Estimate:
        return Estimate(self.value * factor, self.scale + scale, self.error)

    def improved(self, applies: Real, method: Callable[[Real], Estimate]) -> Estimate:
        """The better of this and `method(active)`, which runs only where it is needed."""
        active = applies & ~(self.error < _GOOD_ENOUGH)
        if isinstance(active, np.ndarray | np.bool_) and not active.any():
            return self
        other = method(active)
        is_better = active & (other.error < self.error) & is_finite(other.value)
        return Estimate(*[np.where(is_better, *pair) for pair in zip(other, self, strict=True)])

    def by_series(self, choices: Sequence[Series]) -> Estimate:
        """Tries each in turn, in a loop, so that the summation is compiled only once."""

        def step(count: Real, *best: Real) -> tuple[Real, Sequence[Real]]:
            def current(first: Real, *others: Real) -> Real:
                cases = [(count == i, value) for i, value in enumerate(others, 2)]
                return None if first is None else first_of(*cases, otherwise=first)

            applies, a, b, c, x, factor, scale = map(current, *choices)
            found = Estimate(*best).improved(
                applies, lambda on: Equation(a, b, c).series(x, on).estimate().times(factor, scale)
            )
            return (count >= len(choices)) | (found.error < _GOOD_ENOUGH), found

        active = functools.reduce(operator.or_, [choice.applies for choice in choices])
        return Estimate(*iterate(step, self, active, len(choices)))

    def result(self) -> Real:
        half = np.exp(0.5 * self.scale)
        return np.where(self.error < _WORST_ACCEPTED, half * self.value * half, NAN)


_UNKNOWN = Estimate(NAN, 0.0, np.float64(INF))


class Sums(NamedTuple):
    """Of the terms of a series, of their indices times them, and of their magnitudes."""

    total: Real
    weighted: Real
    magnitude: Real
    scale: Real

    def estimate(self) -> Estimate:
        # A short sum that cancels exactly is a root, unless another method knows better.
        is_root = (self.total == 0) & (self.magnitude < 1000)
        error = np.where(is_root, 0.5 * _WORST_ACCEPTED, self.magnitude / np.abs(plain(self.total)))
        return Estimate(self.total, self.scale, error)


def _shrinkage(size: Real) -> tuple[Real, Real]:
    """A factor that keeps `size` in range, and the logarithm of what it takes out."""
    direction = first_of((size > 1e120, 1.0), (size < 1e-120, -1.0), otherwise=0.0)
    factor = first_of((size > 1e120, 2.0**-400), (size < 1e-120, 2.0**400), otherwise=1.0)
    return factor, direction * (400 * math.log(2))


class Equation(NamedTuple):
    """The hypergeometric equation or, if `b` is None, the confluent one."""

    a: Real
    b: Real | None
    c: Real

    def series(self, x: Real, active: Real) -> Sums:
        a, b, c = self

        def step(n: Real, term: Real, *sums: Real) -> tuple[Real, Sequence[Real]]:
            top = (a + (n - 1)) if b is None else (a + (n - 1)) * (b + (n - 1))
            # A polynomial may end just where the denominator has its zero.
            ratio = top * x / (n * np.where((top == 0) & (c == 1 - n), 1.0, c + (n - 1)))
            term = term * ratio
            total, weighted, magnitude, scale = sums
            factor, taken = _shrinkage(magnitude)
            sums = (total + term, weighted + n * term, magnitude + np.abs(plain(term)))
            # Terms can grow again until the denominator has passed zero.
            is_falling = (n > 1 - c) & (np.abs(ratio) < 1) & is_negligible(n * term, total)
            done = is_falling | is_negligible(term, 0.0)
            return done, (term * factor, *[x * factor for x in sums], scale + taken)

        _, total, weighted, magnitude, scale = iterate(
            step, [1.0, 1.0, 0.0, 1.0, 0.0], active, _MOST_TERMS
        )
        return Sums(total, weighted, plain(magnitude), scale)

    def integrate(self, x: Real, rest: Real, active: Real) -> Estimate:
        """Follows the solution by Taylor steps, from near zero to `x`. `rest` is `1 - x`.

        Rounding errors grow where the solution shrinks beside others. Its squared amplitude over
        the Wronskian tells by how much.
        """
        a, b, c = self
        drift, weight = (1.0, a) if b is None else (a + b + 1, a * b)
        spread = (1 + np.abs(plain(a))) * (1.0 if b is None else 1 + np.abs(plain(b)))
        begin = greater(plain(c), 1.0) / spread
        if b is not None:  # For a negative `c`, the other solution grows quickly away from zero.
            begin = np.where(c < 0, 0.85, lesser(begin, 0.5))
        begin = lesser(x, begin)

        def local(w: Real, v: Real) -> tuple[Real, Real, Real, Real]:
            """The equation's first two coefficients, its radius, and how fast solutions turn."""
            p, q, radius = (w, c - w, w) if b is None else (w * v, c - drift * w, lesser(w, v))
            return p, q, radius, plain(np.abs(q / p) + np.sqrt(np.abs(weight / p)) + 1 / radius)

        def strength(w: Real, v: Real, y: Real, derivative: Real, scale: Real) -> tuple[Real, Real]:
            rate = local(w, v)[3]
            amplitude = plain(np.abs(y) + np.abs(derivative) / rate)
            wronskian = (w if b is None else (c - drift) * np.log(v)) - c * np.log(w)
            return amplitude, plain(2 * (np.log(amplitude) + scale) + np.log(rate) - wronskian)

        def step(_: Real, moving: Real, *state: Real) -> tuple[Real, Sequence[Real]]:
            w, v, y, derivative, scale, best, loss = state
            p, q, radius, rate = local(w, v)
            remaining = x - w if b is None else np.where(w < 0.5, x - w, v - rest)
            reach = lesser(0.4 * plain(radius), 2.5 / rate)
            h = lesser(remaining, reach)
            bend = 1.0 if b is None else v - w

            def term(k: Real, *terms: Real) -> tuple[Real, Sequence[Real]]:
                before, last, total, change = terms
                n = k - 1
                pull = drift * n + weight + (0.0 if b is None else n * (n - 1))
                new = (pull * before / k - (bend * n + q) * last) / p * h / (k + 1)
                done = is_negligible(h * new, total) & is_negligible(h * last, total)
                done = done & is_negligible(k * new, change)
                return done, (h * last, new, total + h * new, change + (k + 1) * new)

            # All terms but `before` are held over `h`.
            *_, y, derivative = iterate(
                term, [y, derivative, y + h * derivative, derivative], moving > 0, 400
            )
            amplitude, now = strength(w + h, v - h, y, derivative, scale)
            factor, taken = _shrinkage(amplitude)
            done = ~(remaining > reach) | ~(loss < 40)
            moved = w + h, v - h, y * factor, derivative * factor, scale + taken
            return done, (
                np.where(done, 0.0, moving),
                *moved,
                greater(best, now),
                greater(loss, best - now),
            )

        start = self.series(begin, active)
        state = begin, 1 - begin, start.total, start.weighted / begin, start.scale
        amplitude, now = strength(*state)
        *_, y, _, scale, _, loss = iterate(
            step, [np.where(active, 1.0, 0.0), *state, now, 0.0], active, _MOST_STEPS
        )
        return Estimate(y, scale, plain(10 * (1 + start.magnitude / amplitude) * np.exp(loss)))


def _ends_before(a: Real, c: Real) -> Real:
    """Whether `a` ends the series, and does so before `c` brings a division by zero."""
    return is_pole(a) & (~is_pole(c) | (a >= c))


def _asymptotic(a: Real, b: Real, gap: Real, x: Real, active: Real) -> Estimate:
    """DLMF 13.7.1, for a large positive `x`, and without the factor `exp(x)`. `gap` is `b - a`."""

    def step(n: Real, total: Real, term: Real, size: Real) -> tuple[Real, Sequence[Real]]:
        term = term * (gap + (n - 1)) * (n - a) / (n * x)
        return is_negligible(term, total), (total + term, term, size + np.abs(plain(term)))

    total, _, size = iterate(step, [1.0, 1.0, 1.0], active, 200)
    scale = lgamma(b) - lgamma(a) - gap * np.log(x)
    neglected = lgamma(b) - lgamma(gap) - a * np.log(x) + np.abs(a * (1 - gap)) / x - scale - x
    error = size / np.abs(total) + np.exp(neglected) / EPSILON
    return Estimate(total * plain(gamma_sign(a) * gamma_sign(b)), scale, plain(error))


@formula()
def _hyp1f1(a: Real, b: Real, x: Real) -> Real:
    is_valid, is_regular = is_finite(a, b, x), ~is_pole(b)
    ends = _ends_before(a, b)
    # Kummer's transformation makes the argument positive.
    is_left = x < 0
    size, first, gap = signed(is_left, x), np.where(is_left, b - a, a), np.where(is_left, a, b - a)
    equation, shift = Equation(first, None, b), np.where(is_left, x, 0.0)
    is_general = is_valid & is_regular
    far = _UNKNOWN.improved(
        is_general & (size > 50) & ~is_pole(first),
        lambda on: _asymptotic(first, b, gap, size, on).times(1.0, np.where(is_left, 0.0, x)),
    )
    is_short = ends | (is_regular & is_left & (size < 50 + np.abs(b)))
    found = far.by_series(
        [
            Series(is_valid & is_short, a, None, b, x),
            Series(is_general, *equation, size, 1.0, shift),
        ]
    ).improved(is_general, lambda on: equation.integrate(size, 0.0, on).times(1.0, shift))
    at_infinity = np.where(is_left, np.where(a > 0, 0.0, NAN), INF * gamma_sign(a) * gamma_sign(b))
    return first_of(
        (is_pole(b) & ~ends, INF),
        ((size == INF) & is_finite(a, b), np.where(a == 0, 1.0, at_infinity)),
        otherwise=found.result(),
    )


def _gauss_sum(a: Real, b: Real, c: Real) -> Real:
    """The value at one, DLMF 15.4.20."""
    excess = c - a - b
    size = np.exp((lgamma(c) - lgamma(c - a)) + (lgamma(excess) - lgamma(c - b)))
    sign = plain(gamma_sign(c) * gamma_sign(c - a) * gamma_sign(c - b))
    return first_of(
        (excess <= 0, plain(gamma_sign(a) * gamma_sign(b) * gamma_sign(c)) * INF),
        (is_pole(c - a) | is_pole(c - b), 0.0),
        otherwise=sign * size,
    )


def _transformed(a: Real, b: Real, c: Real, x: Real) -> tuple[Equation, Real, Real, Real]:
    """An equal problem between zero and one: its equation, point, `1 - point` and log factor."""
    # Pfaff's transformation, DLMF 15.8.1.
    is_left = x < 0
    point, rest = np.where(is_left, x / (x - 1), x), np.where(is_left, 1 / (1 - x), 1 - x)
    power = np.where(is_left, a, 0.0)
    b, other = exchanged(is_left, b, c - b)
    # Euler's, where it gives a polynomial, or fewer changes of sign.
    has_gain = is_pole(c - a) | is_pole(other) | (lesser(c - a, other) > lesser(a, b))
    switches = has_gain & ~is_pole(a) & ~is_pole(b)
    switches = switches & (is_pole(c - a) | is_pole(other) | (lesser(a, b) < 0))
    power = power + np.where(switches, other - a, 0.0)
    equation = Equation(np.where(switches, c - a, a), np.where(switches, other, b), c)
    return equation, point, rest, xlogy(power, rest)


def _about_one(equation: Equation, rest: Real, scale: Real, applies: Real) -> Series:
    """DLMF 15.8.7. It holds only at whole degrees, so it has no derivatives by the parameters."""
    a, b, c = equation
    leads = is_pole(a) & ~(is_pole(b) & (b > a))
    b, a = exchanged(leads, a, b)
    mirrored = Equation(a, b, a + b - c + 1)
    applies = applies & _ends_before(a, mirrored.c)

    def step(n: Real, product: Real) -> tuple[Real, Sequence[Real]]:
        return n >= -a, [product * (c - b + (n - 1)) / (c + (n - 1))]

    (factor,) = iterate(step, [1.0], applies & (a < 0), _MOST_TERMS)
    return Series(applies & (factor != 0), *mirrored, rest, factor, scale)


def _euler_polynomial(a: Real, b: Real, c: Real, x: Real, applies: Real) -> Series:
    """DLMF 15.8.1, where it ends. That takes out a root at one, at which other forms cancel."""
    power = c - a - b
    applies = applies & (is_pole(c - a) | is_pole(c - b))
    sign = signed((x > 1) & is_odd(power), 1.0)
    return Series(applies, c - a, c - b, c, x, sign, xlogy(power, np.abs(1 - x)))


@formula()
def _hyp2f1(a: Real, b: Real, c: Real, x: Real) -> Real:
    is_valid, is_regular = is_finite(a, b, c, x), ~is_pole(c)
    ends = _ends_before(a, c) | _ends_before(b, c)
    equation, point, rest, scale = _transformed(a, b, c, x)
    is_polynomial = is_pole(equation.a) | is_pole(equation.b)
    is_general = is_valid & is_regular & (x < 1)
    converges = is_polynomial | (point < 0.9)
    choices = [
        Series(is_valid & (ends | (is_regular & (np.abs(x) < 0.6))), a, b, c, x),
        Series(is_general & converges, *equation, point, 1.0, scale),
    ]
    if dual.level_of(a, b, c) == 0:
        applies = is_valid & is_regular & is_polynomial & (ends | (x < 1))
        choices.append(_about_one(equation, rest, scale, applies))
        choices.append(_euler_polynomial(a, b, c, x, is_valid & is_regular & (ends | (x < 1))))
    found = _UNKNOWN.by_series(choices).improved(
        is_general, lambda on: equation.integrate(point, rest, on).times(1.0, scale)
    )
    value = when((x == 1) & ~ends, lambda: _gauss_sum(a, b, c), found.result())
    return first_of(
        (is_valid & is_pole(c) & (x == 0), 1.0),
        (~ends & is_valid & (is_pole(c) | (x > 1)), INF),
        otherwise=value,
    )


_hyp1f1.define_derivatives(
    None, None, lambda a, b, x: np.where(a == 0, 0.0, a / b * _hyp1f1(a + 1, b + 1, x))
)
_hyp2f1.define_derivatives(
    None,
    None,
    None,
    lambda a, b, c, x: np.where(a * b == 0, 0.0, a * b / c * _hyp2f1(a + 1, b + 1, c + 1, x)),
)
