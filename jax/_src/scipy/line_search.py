"""A step along a direction of descent that meets the strong Wolfe conditions.

Nocedal and Wright, "Numerical Optimization" (2006), algorithms 3.5 and 3.6, as one loop.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from jax._src import ops
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array
from jax._src.numpy import creation, ufuncs
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree
from jax._src.types import dtypes

T = TypeVar("T")

_DECREASE, _CURVATURE = 1e-4, 0.9
_MOST_NARROWINGS = 30
_SHORT_STEP = 1e-4


class Point(NamedTuple):
    x: Array
    value: Array
    gradient: Array


Evaluate = Callable[[Array], Point]


class Search(NamedTuple):
    """`point` is the best that was found, also if it does not meet the conditions.

    It `is_enclosed` if the function was seen to level off or rise, and not just to end or fall on.
    """

    point: Point
    has_succeeded: Array
    is_enclosed: Array
    evaluations: Array


class _Probe(NamedTuple):
    step: Array
    slope: Array
    point: Point


class _State(NamedTuple):
    """`low` is the best probe. Once it `is_bracketed`, a good step lies between it and `high`."""

    low: _Probe
    high: _Probe
    step: Array
    is_bracketed: Any
    has_succeeded: Any
    widenings: Any
    evaluations: Any


def either(condition: Array, first: T, second: T) -> T:
    return tree.map(functools.partial(where, condition), first, second)


def is_short(step: Array, x: Array) -> Array:
    return (abs(step) <= _SHORT_STEP * ufuncs.maximum(abs(x), 1)).all()


def noise_of(value: Array) -> Array:
    """Near a minimum, values differ by this much rounding alone, and only slopes tell the way."""
    return 4 * float(dtypes.finfo(value.dtype).eps) * abs(value)


def _between(a: _Probe, b: _Probe) -> Array:
    """The minimum of the cubic through two probes, kept away from both."""
    width = b.step - a.step
    bend = a.slope + b.slope - 3 * (b.point.value - a.point.value) / width
    size = ufuncs.maximum(abs(bend), abs(a.slope))  # The squares might leave the range.
    root = ops.sign(width) * size * ops.sqrt((bend / size) ** 2 - a.slope / size * (b.slope / size))
    share = 1 - (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    fallback = where(ops.is_finite(b.point.value), 0.5, 0.1)
    return a.step + width * where(ops.is_finite(share), ufuncs.clip(share, 0.05, 0.9), fallback)


def line_search(
    evaluate: Evaluate, start: Point, direction: Array, step: Array, widenings: int
) -> Search:
    """Tries `step` first, and longer ones at most `widenings` times."""
    origin = _Probe(creation.zeros_like(step), (start.gradient * direction).sum(), start)
    noise = noise_of(start.value)

    def probe(state: _State) -> _State:
        point = evaluate(start.x + state.step * direction)
        new = _Probe(state.step, (point.gradient * direction).sum(), point)
        bound = ufuncs.minimum(
            start.value + _DECREASE * new.step * origin.slope, state.low.point.value
        )
        is_better = (point.value <= bound + noise) & ops.is_finite(new.slope)
        onward = where(state.is_bracketed, state.high.step - state.low.step, 1)
        has_turned = new.slope * onward >= 0
        low = either(is_better, new, state.low)
        high = either(is_better, either(has_turned, state.low, state.high), new)
        is_bracketed = state.is_bracketed | ~is_better | has_turned
        return _State(
            low,
            high,
            where(is_bracketed, _between(low, high), 4 * new.step),
            is_bracketed,
            is_better & (abs(new.slope) <= -_CURVATURE * origin.slope),
            where(is_bracketed, state.widenings, state.widenings + 1),
            state.evaluations + 1,
        )

    def goes_on(state: _State) -> Array:
        has_tries = state.evaluations - state.widenings < _MOST_NARROWINGS
        low, high = state.low.point.x, state.high.point.x
        has_room = ~state.is_bracketed | (ops.nextafter(low, high) != high).any()
        has_tries &= has_room & (state.widenings <= widenings)
        return ~state.has_succeeded & has_tries & (origin.slope < 0)

    end = while_loop(goes_on, probe, _State(origin, origin, step, False, False, 0, 0))
    is_enclosed = end.has_succeeded | (end.is_bracketed & ops.is_finite(end.high.point.value))
    return Search(end.low.point, end.has_succeeded, is_enclosed, end.evaluations)
