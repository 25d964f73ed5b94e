"""Series and integration, which serve both functions, and the choice between methods."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.gamma import is_pole
from jax._src.ops.special.language import (
    EPSILON,
    INF,
    NAN,
    branch,
    first_of,
    greater,
    is_finite,
    is_negligible,
    iterate,
    lesser,
)

# Errors are counted in roundings of float64.
_GOOD_ENOUGH = 300.0
_WORST_ACCEPTED = 1e-9 / EPSILON

MOST_TERMS = 100_000
_MOST_STEPS = 20_000


class Series(NamedTuple):
    """Where it applies, the function is `factor * exp(scale)` times another one's series at `x`.

    `lost` is what rounding took from `a`, which decides the tail where that nearly ends the series.
    """

    applies: Real
    a: Real
    b: Real | None
    c: Real
    x: Real
    factor: Real = 1.0
    scale: Real = 0.0
    lost: Real = 0.0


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
        other = Estimate(*branch(active, lambda: method(active), self))
        is_better = active & (other.error < self.error) & is_finite(other.value)
        return Estimate(*[np.where(is_better, *pair) for pair in zip(other, self, strict=True)])

    def by_series(self, choices: Sequence[Series]) -> Estimate:
        """Tries each in turn, in a loop, so that the summation is compiled only once."""

        def step(count: Real, *best: Real) -> tuple[Real, Sequence[Real]]:
            def current(first: Real, *others: Real) -> Real:
                cases = [(count == i, value) for i, value in enumerate(others, 2)]
                return None if first is None else first_of(*cases, otherwise=first)

            applies, a, b, c, x, factor, scale, lost = map(current, *choices)
            found = Estimate(*best).improved(
                applies,
                lambda on: Equation(a, b, c).series(x, on, lost).estimate().times(factor, scale),
            )
            return (count >= len(choices)) | (found.error < _GOOD_ENOUGH), found

        active = functools.reduce(operator.or_, [choice.applies for choice in choices])
        return Estimate(*iterate(step, self, active, len(choices)))

    def result(self) -> Real:
        half = np.exp(0.5 * self.scale)
        return np.where(self.error < _WORST_ACCEPTED, half * self.value * half, NAN)


UNKNOWN = Estimate(NAN, 0.0, np.float64(INF))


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


def shrinkage(size: Real) -> tuple[Real, Real]:
    """A factor that keeps `size` in range, and the logarithm of what it takes out."""
    direction = first_of((size > 1e120, 1.0), (size < 1e-120, -1.0), otherwise=0.0)
    factor = first_of((size > 1e120, 2.0**-400), (size < 1e-120, 2.0**400), otherwise=1.0)
    return factor, direction * (400 * math.log(2))


class Equation(NamedTuple):
    """The hypergeometric equation or, if `b` is None, the confluent one."""

    a: Real
    b: Real | None
    c: Real

    def series(self, x: Real, active: Real, lost: Real = 0.0) -> Sums:
        a, b, c = self

        def step(n: Real, term: Real, *sums: Real) -> tuple[Real, Sequence[Real]]:
            top = a + (n - 1) + lost if b is None else (a + (n - 1)) * (b + (n - 1))
            # A polynomial may end just where the denominator has its zero.
            ratio = top * x / (n * np.where((top == 0) & (c == 1 - n), 1.0, c + (n - 1)))
            term = term * ratio
            total, weighted, magnitude, scale = sums
            factor, taken = shrinkage(magnitude)
            sums = (total + term, weighted + n * term, magnitude + np.abs(plain(term)))
            # Terms can grow again until the denominator has passed zero.
            is_falling = (n > 1 - c) & (np.abs(ratio) < 1) & is_negligible(n * term, total)
            done = is_falling | is_negligible(term, 0.0)
            return done, (term * factor, *[x * factor for x in sums], scale + taken)

        _, total, weighted, magnitude, scale = iterate(
            step, [1.0, 1.0, 0.0, 1.0, 0.0], active, MOST_TERMS, unroll=4
        )
        return Sums(total, weighted, plain(magnitude), scale)

    def integrate(self, x: Real, rest: Real, active: Real) -> tuple[Estimate, Real]:
        """Follows the solution by Taylor steps, from near zero to `x`. `rest` is `1 - x`.

        The second result is its derivative, on the same scale. Rounding errors grow where the
        solution shrinks beside others. Its squared amplitude over the Wronskian tells by how much.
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
                term, [y, derivative, y + h * derivative, derivative], moving > 0, 400, unroll=4
            )
            amplitude, now = strength(w + h, v - h, y, derivative, scale)
            factor, taken = shrinkage(amplitude)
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
        *_, y, derivative, scale, _, loss = iterate(
            step, [np.where(active, 1.0, 0.0), *state, now, 0.0], active, _MOST_STEPS
        )
        error = plain(10 * (1 + start.magnitude / amplitude) * np.exp(loss))
        return Estimate(y, scale, error), derivative


def ends_before(a: Real, c: Real) -> Real:
    """Whether `a` ends the series, and does so before `c` brings a division by zero."""
    return is_pole(a) & (~is_pole(c) | (a >= c))
