"""How small a polynomial in symbolic dimensions can be. A bound is always true, if not the best."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import math
from collections.abc import Iterator, Sequence

from jax._src.types.dimensions import Factor, Monomial, Terms, combined, product, terms_of

Interval = tuple[float, float]

_MOST_STEPS = 4
"""How many facts one bound may rest on. The search is exponential in this."""

_allowance: contextvars.ContextVar[Iterator[int] | None] = contextvars.ContextVar(
    "allowance", default=None
)


@contextlib.contextmanager
def at_most(bounds: int) -> Iterator[None]:
    """Makes the search raise once it has asked for so many bounds within the block."""
    token = _allowance.set(iter(range(bounds)))
    try:
        yield
    finally:
        _allowance.reset(token)


class Prover:
    """Bounds each term by itself, and does better by subtracting what is known to be nonnegative.

    Args:
      facts: polynomials that are at least zero.
    """

    def __init__(self, facts: Sequence[Terms] = ()) -> None:
        self._facts = facts
        self._known: dict[object, float] = {}
        self._intervals: dict[Factor, Interval] = {}

    def least(self, terms: Terms, steps: int = _MOST_STEPS) -> float:
        if (allowance := _allowance.get()) is not None and next(allowance, None) is None:
            raise ValueError("Its symbolic dimensions and constraints are too intricate to check.")
        key = (frozenset(terms.items()), steps)
        if key not in self._known:
            self._known[key] = -math.inf  # A fact may lead back here.
            self._known[key] = max(self._bounds(terms, steps))
        return self._known[key]

    def interval(self, terms: Terms) -> Interval:
        return self.least(terms), -self.least(combined((-1, terms)))

    def _bounds(self, terms: Terms, steps: int) -> Iterator[float]:
        parts = [c * self._of_monomial(monomial)[c < 0] for monomial, c in terms.items()]
        # `sum` would subtract infinities, which NumPy reports if it is comparing the dimensions.
        yield -math.inf if -math.inf in parts else sum(parts)
        for monomial, coefficient in terms.items() if steps else ():
            if not monomial:
                continue
            for fact in (*self._facts, *self._facts_about(monomial)):
                if (own := fact.get(monomial, 0)) * coefficient > 0:
                    rest = combined((abs(own), terms), (-abs(coefficient), fact))
                    yield -_floor_divide(-self.least(rest, steps - 1), abs(own))
            for i, factor in enumerate(monomial):
                if factor.operation in ("max", "min"):  # It is one operand or the other.
                    others = {monomial[:i] + monomial[i + 1 :]: coefficient}
                    rest = combined((1, terms), (-coefficient, {monomial: 1}))
                    cases = [product(others, terms_of(x)) for x in factor.operands]
                    yield min(self.least(combined((1, rest), (1, x)), steps - 1) for x in cases)

    def _facts_about(self, monomial: Monomial) -> Iterator[Terms]:
        for i, factor in enumerate(monomial):
            others = monomial[:i] + monomial[i + 1 :]
            if self._of_monomial(others)[0] >= 0:
                for fact in self._facts_about_factor(factor):
                    yield product({others: 1}, fact)
            if others and factor.operation == "floordiv":  # The others may be its divisor.
                yield from self._facts_about_factor(factor)

    def _facts_about_factor(self, factor: Factor) -> Iterator[Terms]:
        own: Terms = {(factor,): 1}
        one: Terms = {(): 1}
        if (low := self._of_factor(factor)[0]) > -math.inf:
            yield combined((1, own), (-int(low), one))
        if factor.operation is None:
            return
        x, y = map(terms_of, factor.operands)
        if factor.operation in ("max", "min"):
            sign = 1 if factor.operation == "max" else -1
            yield from (combined((sign, own), (-sign, operand)) for operand in (x, y))
        elif self.least(y) > 0:
            remainder = (
                own if factor.operation == "mod" else combined((1, x), (-1, product(own, y)))
            )
            yield remainder
            yield combined((1, y), (-1, one), (-1, remainder))
            if self.least(x) >= 0:
                yield combined((1, x), (-1, own))

    def _of_monomial(self, monomial: Monomial) -> Interval:
        one: Interval = (1, 1)
        return functools.reduce(_times, map(self._of_factor, monomial), one)

    def _of_factor(self, factor: Factor) -> Interval:
        if factor not in self._intervals:
            low, high = self._by_definition(factor)
            for fact in self._facts:
                if fact.keys() - {()} == {(factor,)}:
                    weight, offset = fact[factor,], fact.get((), 0)
                    if weight > 0:
                        low = max(low, -(offset // weight))
                    else:
                        high = min(high, offset // -weight)
            self._intervals[factor] = low, high
        return self._intervals[factor]

    def _by_definition(self, factor: Factor) -> Interval:
        if factor.operation is None:
            return 1, math.inf
        # A fact may lead back to this factor, of which nothing is known meanwhile.
        self._intervals[factor] = -math.inf, math.inf
        (low, high), (least, most) = (self.interval(terms_of(x)) for x in factor.operands)
        if factor.operation in ("max", "min"):
            choose = max if factor.operation == "max" else min
            return choose(low, least), choose(high, most)
        if least < 1:
            return -math.inf, math.inf
        if factor.operation == "mod":
            return 0, most - 1
        return (
            _floor_divide(low, most if low >= 0 else least),
            _floor_divide(high, least if high >= 0 else most),
        )


def _floor_divide(x: float, positive: float) -> float:
    if math.isinf(x):
        return x
    return -(x < 0) if math.isinf(positive) else x // positive


def _times(left: Interval, right: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in left for y in right]
    return min(corners), max(corners)
