"""Quantiles that have no closed form, with their derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import Formula, Function
from jax._src.ops.special.language import INF, first_of, greater, is_finite, iterate, lesser


class Profile(NamedTuple):
    """A distribution on the whole line, at one point. `bend` is the slope of `log_density`."""

    log_cdf: Real
    log_density: Real
    bend: Real


class Bracket(NamedTuple):
    """Where a quantile lies, and where its search begins. A guess of NaN marks bad operands."""

    low: Real
    guess: Real
    high: Real


def _search(profile: Callable[[Real], Profile], chance: Real, bracket: Bracket) -> Real:
    """Solves `log_cdf = log(chance)`, with the digits tripling in each step.

    A step fits an exponential to the logarithm's two derivatives. That is exact in the tails that
    are straight, and in those that fall as an exponential themselves.
    """
    target = np.log(chance)

    def step(_: Real, low: Real, t: Real, high: Real) -> tuple[Real, Sequence[Real]]:
        log_cdf, log_density, bend = profile(t)
        slope, shortfall = np.exp(log_density - log_cdf), target - log_cdf
        bow = greater((bend - slope) * (shortfall / slope), -0.999)
        change = shortfall / slope * np.where(np.abs(bow) < 1e-30, 1.0, np.log1p(bow) / bow)
        low, high = np.where(shortfall > 0, t, low), np.where(shortfall < 0, t, high)
        rounding = 1e-15 * (1 + np.abs(t))
        is_close = (np.abs(shortfall) < 1e-5) & (np.abs(change) < 1e-5)
        is_close = is_close | (np.abs(change) < rounding) | (np.abs(shortfall) < -1e-15 * target)
        is_inside = is_close | ((t + change > low) & (t + change < high))
        moved = np.where(is_inside, t + change, 0.5 * (low + high))
        moved = np.where(shortfall == shortfall, moved, shortfall)
        return is_close | ~(high - low > rounding) | (moved != moved), (low, moved, high)

    low, guess, high = bracket
    guess = lesser(greater(guess, low), high)
    found = iterate(step, [low, guess, high], (chance > 0) & is_finite(guess), 200)[1]
    return first_of(
        (bracket.guess != bracket.guess, bracket.guess), (chance == 0, -INF), otherwise=found
    )


def inverse_of_cdf(
    name: str, profile: Callable[..., Profile], bracket: Callable[..., Bracket], shapes: int
) -> Formula:
    """The formula of `(*shapes, chance)` that inverts a cdf, for chances up to one half.

    `profile` takes the shapes and a point, and `bracket` the shapes and the chance. Derivatives
    come from the implicit function theorem, so none goes through the search.
    """

    def search(*operands: Real) -> Real:
        return _search(lambda t: profile(*operands[:-1], t), operands[-1], bracket(*operands))

    def by_shape(index: int) -> Function:
        change = dual.differentiate(lambda *x: profile(*x).log_cdf, index)

        def slope(*operands: Real) -> Real:
            *others, chance = operands
            t = quantile(*operands)
            run = np.exp(np.log(chance) - profile(*others, t).log_density)
            return np.where(t == -INF, 0.0, -change(*others, t) * run)

        return slope

    def by_chance(*operands: Real) -> Real:
        return np.exp(-profile(*operands[:-1], quantile(*operands)).log_density)

    quantile = Formula(search, name)
    quantile.define_derivatives(*map(by_shape, range(shapes)), by_chance)
    return quantile


def expit_pair(t: Real) -> tuple[Real, Real]:
    """The two shares of one whose ratio is `exp(t)`. Each has all its digits."""
    odds = np.exp(np.where(t > 0, -t, t))
    return np.where(t > 0, 1.0, odds) / (1 + odds), np.where(t > 0, odds, 1.0) / (1 + odds)
