"""What formulas are written in, besides NumPy's operators and elementwise functions."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jax._src.graph.formulas import Emitted, Number
from jax._src.ops.special import dual
from jax._src.ops.special.dual import Real
from jax._src.types import dtypes

INF, NAN, PI = math.inf, math.nan, math.pi
EPSILON = 2.0**-53
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * PI)


def is_single(x: Real) -> bool:
    """Whether the formula is being compiled in float32. Otherwise it runs in float64."""
    x = dual.plain(x)
    return isinstance(x, Emitted) and x.precision == dtypes.float32


def is_integer(x: Real) -> Real:
    return x == np.floor(x)


def is_odd(x: Real) -> Real:
    """For an integer `x`."""
    return ~is_integer(0.5 * x)


def is_nan(*numbers: Real) -> Real:
    return functools.reduce(operator.or_, [np.not_equal(x, x) for x in numbers])


def is_finite(*numbers: Real) -> Real:
    return functools.reduce(operator.and_, [np.abs(dual.plain(x)) < INF for x in numbers])


def signed(is_negative: Real, x: Real) -> Real:
    return np.where(is_negative, -x, x)


def lesser(x: Real, y: Real) -> Real:
    return np.where(y < x, y, x)


def greater(x: Real, y: Real) -> Real:
    return np.where(y > x, y, x)


def exchanged(condition: Real, x: Real, y: Real) -> tuple[Real, Real]:
    """`x` and `y`, or `y` and `x` where the condition holds."""
    return np.where(condition, y, x), np.where(condition, x, y)


def first_of(*cases: tuple[Real, Real], otherwise: Real) -> Real:
    """The value of the first pair of a condition and a value whose condition holds."""
    for condition, value in reversed(cases):
        otherwise = np.where(condition, value, otherwise)
    return otherwise


def when(condition: Real, compute: Callable[[], Real], otherwise: Real) -> Real:
    """Like `np.where`. The eager engine skips `compute` if no element needs it."""
    if not isinstance(condition, Number) and not np.any(condition):
        return otherwise
    return np.where(condition, compute(), otherwise)


def branch(condition: Real, compute: Callable[[], Real], otherwise: Real) -> Real:
    """A `when` that compiled code skips too. That pays for long work only, since it ends a fusion.

    If `otherwise` is a tuple, `compute` gives one of the same length.
    """
    if not isinstance(otherwise, tuple):
        return branch(condition, lambda: (compute(),), (otherwise,))[0]
    values: Sequence[Real]
    if isinstance(condition, Emitted):
        values = _emit_branch(condition, compute)
    else:
        values = compute() if np.any(condition) else otherwise
    return tuple(np.where(condition, *pair) for pair in zip(values, otherwise, strict=True))


def _emit_branch(condition: Emitted, compute: Callable[[], Sequence[Real]]) -> list[Real]:
    levels: list[dual.Level] = []

    def flattened() -> list[Real]:
        values = compute()
        levels.extend(map(dual.level_of, values))
        return [part for x in values for part in dual.components(dual.level_of(x), x)]

    parts = iter(condition.if_any(flattened))
    return [dual.assemble(level, parts) for level in levels]


def polynomial(x: Real, coefficients: Sequence[Real]) -> Real:
    """The coefficients begin with the constant one."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


class Fit(NamedTuple):
    """A rational approximation for each precision, as a numerator and a denominator."""

    single: tuple[Sequence[float], Sequence[float]]
    double: tuple[Sequence[float], Sequence[float]]

    def __call__(self, x: Real) -> Real:
        numerator, denominator = self.single if is_single(x) else self.double
        value = polynomial(x, numerator)
        return value / polynomial(x, denominator) if len(denominator) > 1 else value


@functools.cache
def gauss_rule(count: int) -> list[tuple[float, float]]:
    """The nodes of Gauss and Legendre from -1 to 1, each with its weight."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return list(zip(nodes.tolist(), weights.tolist(), strict=True))


def is_negligible(term: Real, total: Real) -> Real:
    """Whether `term` would change neither `total` nor its derivatives. NaN counts as that."""
    level = dual.level_of(term, total)
    pairs = zip(dual.components(level, term), dual.components(level, total), strict=True)
    return ~functools.reduce(operator.or_, [np.abs(a) > EPSILON * np.abs(b) for a, b in pairs])


Step = Callable[..., tuple[Real, Sequence[Real]]]


def iterate(
    step: Step, state: Sequence[Real], active: Real, limit: int, unroll: int = 1
) -> list[Real]:
    """Repeats `done, state = step(count, *state)` on the active elements, counting from 1.

    An element stops changing once it is done, so it does not depend on its neighbours. One that
    is not done after `limit` rounds becomes NaN. Compiled code takes `unroll` steps in each pass
    over memory, which is what a short step spends its time on.
    """

    def advance(count: Real, active: Real, state: Sequence[Real]) -> tuple[Real, list[Real]]:
        done, moved = step(count, *state)
        return active & ~done, [np.where(active, *pair) for pair in zip(moved, state, strict=True)]

    def one_pass(count: Real, active: Real, state: Sequence[Real]) -> tuple[Real, Sequence[Real]]:
        for behind in reversed(range(unroll)):
            active, state = advance(count * unroll - behind, active, state)
        return active, state

    if isinstance(active, Emitted):
        passes = -(-limit // unroll)
        active, state = _emit_loop(one_pass, state, active, passes, dual.level_of(*state))
    else:
        state = [np.float64(x) if isinstance(x, float) else x for x in state]
        for count in range(1, limit + 1):
            if not np.any(active):
                break
            active, state = advance(np.float64(count), active, state)
    return [np.where(active, NAN, x) for x in state]


def _emit_loop(
    advance: Step, state: Sequence[Real], active: Emitted, limit: int, level: dual.Level
) -> tuple[Real, list[Real]]:
    needed = level

    def flatten(numbers: Sequence[Real]) -> list[Real]:
        return [part for x in numbers for part in dual.components(level, x)]

    def rebuild(parts: Sequence[Real]) -> list[Real]:
        rest = iter(parts)
        return [dual.assemble(level, rest) for _ in state]

    def body(count: Real, active: Real, *parts: Real) -> list[Real]:
        nonlocal needed
        active, moved = advance(count, active, rebuild(parts))
        needed = dual.level_of(*moved)
        return [active, *(flatten(moved) if needed == level else parts)]

    unfinished, *parts = active.loop(body, flatten(state), limit)
    if needed > level:  # The step brings in derivatives. What was just written is dead code.
        return _emit_loop(advance, state, active, limit, needed)
    return unfinished, rebuild(parts)


def continued_fraction(
    first: Real, terms: Callable[[Real], tuple[Real, Real]], active: Real, limit: int
) -> Real:
    """`1 / (first + a1 / (b1 + a2 / (b2 + ...)))`, where `terms(n)` is `(an, bn)`.

    Steed's method sums the differences of convergents, whose derivatives die away with them.
    """

    def step(n: Real, total: Real, change: Real, ratio: Real) -> tuple[Real, Sequence[Real]]:
        a, b = terms(n)
        pull = a * ratio
        ratio = 1 / (b + pull)
        change = -change * (pull * ratio)
        return is_negligible(change, total), (total + change, change, ratio)

    return iterate(step, [1 / first] * 3, active, limit, unroll=2)[0]
