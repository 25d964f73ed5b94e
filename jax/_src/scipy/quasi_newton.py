"""The loop of a quasi-Newton method, and when it has found a minimum.

Nothing here but a given tolerance depends on the size of the function's values, so a very steep or
a very flat function takes the same steps as an ordinary one.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.control.cond import cond
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array
from jax._src.linalg import matrices, norms
from jax._src.numpy import creation, ranges, ufuncs
from jax._src.numpy.ufuncs import where
from jax._src.scipy.inverse_hessian import Dense, Limited, Secant, dot, largest
from jax._src.scipy.line_search import Evaluate, Point, either, is_short, line_search, noise_of
from jax._src.scipy.newton_check import Check, confirm

RUNNING, CONVERGED, TOO_MANY_STEPS, TOO_MANY_EVALUATIONS, STUCK = -1, 0, 1, 2, 3

_SMALL_GRADIENT = 1e-5
_MOST_STALLS = 6
_LONG_SEARCH = 50
_FEWEST_PRODUCTS = 40
_GENEROSITY = 1e3


class Limits(NamedTuple):
    """`gradient` and `decrease` are the user's tolerances, or None."""

    steps: Any
    evaluations: Any
    widenings: int
    norm: Any
    gradient: Any
    decrease: Any


class State(NamedTuple):
    """Where the search stands.

    Attributes:
      is_enclosed: whether the last line search saw the function stop falling.
      curvature: the estimate of the inverse Hessian, which means nothing until it `has_learned`.
      newton: the step to the minimum, by that estimate.
      peaks: the largest size that each element of the gradient has had.
      recent: the largest size of the gradient, halved for each long step since.
      lowest, flattest: the best value and size of the gradient, as of the last progress in each.
      resting_place, resting_since: a point that the search has stayed near since that step.
      stalls: how many steps in a row have made no progress.
    """

    point: Point
    is_enclosed: Any
    last_step: Array
    curvature: Any
    has_learned: Any
    newton: Array
    decrease: Array
    peaks: Array
    recent: Array
    lowest: Array
    flattest: Array
    resting_place: Array
    resting_since: Any
    stalls: Any
    steps: Any
    evaluations: Any
    status: Any

    @property
    def has_fallen(self) -> Array:
        """Which elements of the gradient are a tiny part of what they have been."""
        return abs(self.point.gradient) <= _SMALL_GRADIENT * self.peaks


def _has_settled(state: State) -> Any:
    """An estimate that forgets takes short steps along a flat valley, however far its end is.

    They add up, so the last quarter of a long search must be short as a whole.
    """
    if not isinstance(state.curvature, Limited):
        return True
    return state.steps - state.resting_since >= (state.steps - _LONG_SEARCH) // 4


def _judged(state: State, limits: Limits, is_level: Any) -> State:
    x, value, gradient = state.point
    size = norms.norm(gradient, limits.norm)
    if limits.gradient is not None:
        is_minimum = size <= limits.gradient
    else:  # A small gradient is not enough, since a flat function has one everywhere.
        is_near = state.has_learned & is_short(state.newton, x) & is_short(state.last_step, x)
        is_near &= _has_settled(state)
        is_minimum = (size == 0) | ((size <= _SMALL_GRADIENT) & state.has_fallen.all() & is_near)
    is_lost = ~ops.is_finite(largest(gradient)) | ufuncs.isnan(value)
    outcomes = {
        CONVERGED: (is_minimum | is_level) & ops.is_finite(value),
        STUCK: is_lost | (state.stalls >= _MOST_STALLS),
        TOO_MANY_STEPS: state.steps >= limits.steps,
        TOO_MANY_EVALUATIONS: state.evaluations >= limits.evaluations,
    }
    status: Any = RUNNING
    for outcome, holds in reversed(outcomes.items()):
        status = where(holds, outcome, status)
    return state._replace(status=status)


def _next_step(state: State) -> tuple[Array, Array]:
    """A direction whose largest element is 1, and how far to try first.

    After every other stall it is downhill in the elements whose gradient has not fallen. The
    estimate may not have seen that the function is much flatter there.
    """
    x, _, gradient = state.point
    is_newton = state.has_learned & (state.stalls % 2 == 0)
    downhill = where(state.has_fallen & ~state.has_fallen.all(), 0, -gradient)
    direction = where(is_newton, state.newton, downhill)
    whole = largest(direction)
    direction = direction / whole
    # Expect as much of a decrease as the last step gave, up to a full Newton step.
    expected = -2.02 * state.decrease / dot(gradient, direction)
    is_expected = (state.decrease > noise_of(state.point.value)) & (expected > 0)
    blind = ufuncs.maximum(1.01 / norms.norm(direction), 1e-3 * largest(x * direction))
    return direction, where(
        is_newton,
        where(is_expected, ufuncs.minimum(expected, whole), whole),
        where(is_expected, expected, blind),
    )


def _learned(state: State, new: Point) -> State:
    """The estimate starts anew after a stall, since what it learned far away may be the cause."""
    secant = Secant.of(new.x - state.point.x, new.gradient - state.point.gradient)
    # BFGS soon mends an estimate that is too large. One that is too small passes for convergence.
    guess = state.curvature.restarted(_GENEROSITY * secant.scale)
    is_trusted = state.has_learned & (state.stalls != 1)
    known = either(is_trusted, state.curvature, guess)
    curvature = either(secant.curves_upward, known.learn(secant), state.curvature)
    newton = -curvature.apply(new.gradient)
    # Rounding can leave an estimate that points uphill, which is then forgotten.
    is_sound = (dot(newton / largest(newton), new.gradient) < 0) | (largest(new.gradient) == 0)
    has_learned = (state.has_learned | secant.curves_upward) & is_sound
    return state._replace(point=new, curvature=curvature, has_learned=has_learned, newton=newton)


def _reconsidered(evaluate: Evaluate, x0: Array, state: State, norm: Any) -> State:
    """Judges a search that is stuck, which a minimum is as well once rounding hides the rest.

    The gradient of a steep function may be small nowhere, and that of a start near the minimum
    has no room to fall.
    """
    x, value, gradient = state.point
    unit = ufuncs.minimum(ufuncs.maximum(largest(x), largest(x0)), 1)
    shift = 4 * matrices.epsilon(x) * ufuncs.maximum(abs(x), unit)
    zigzag = where(ranges.arange(x.size) % 2 == 0, shift, -shift)

    def widened(noise: Array, change: Array) -> tuple[Array, None]:
        return ufuncs.maximum(noise, abs(evaluate(x + change).gradient - gradient)), None

    noise, _ = scan(widened, creation.zeros_like(x), ops.stack([shift, zigzag], 0))
    is_noise = ((abs(gradient) <= noise) & state.has_fallen).all()
    # In a valley too narrow for the dtype it is noise as well, but the last steps did not lower it.
    is_noise &= largest(gradient) < state.recent / 100
    # At a kink of a flat function it is small as well, but no smaller than it was.
    is_small = (norms.norm(gradient, norm) <= _SMALL_GRADIENT) & (
        (largest(gradient) < largest(state.peaks) / 10) | is_short(x - x0, x)
    )
    is_minimum = state.is_enclosed & (is_small | is_noise) & ops.is_finite(value)
    status = where(is_minimum, CONVERGED, state.status)
    return state._replace(status=status, evaluations=state.evaluations + 2)


def _confirmed(evaluate: Evaluate, state: State, limits: Limits) -> State:
    """Checks a success against the true curvature, at about the cost of the search so far."""
    # A decrease below the user's own tolerance is a success as it stands.
    is_level = limits.decrease is not None and state.decrease < limits.decrease
    start = Check(
        state.point, (state.status != CONVERGED) | is_level, state.steps, state.evaluations
    )
    end = confirm(
        evaluate,
        start,
        lambda check: (check.steps < limits.steps) & (check.evaluations < limits.evaluations),
        ufuncs.minimum(ufuncs.maximum(state.steps, _FEWEST_PRODUCTS), 4 * state.point.x.size),
        limits.widenings,
    )
    exhausted = where(end.steps >= limits.steps, TOO_MANY_STEPS, TOO_MANY_EVALUATIONS)
    # Steps down a slope without end stop too, where rounding hides it.
    steepest = ufuncs.maximum(largest(state.peaks), _SMALL_GRADIENT)
    has_run_away = largest(end.point.gradient) > steepest
    status = where(end.is_minimum, where(has_run_away, STUCK, state.status), exhausted)
    return state._replace(
        point=end.point, status=status, steps=end.steps, evaluations=end.evaluations
    )


def descend(evaluate: Evaluate, x0: Array, curvature: Dense | Limited, limits: Limits) -> State:
    def iterate(state: State) -> State:
        old = state.point
        search = line_search(evaluate, old, *_next_step(state), limits.widenings)
        new = search.point
        is_lower = new.value < state.lowest - noise_of(new.value)
        slope = largest(new.gradient)
        is_flatter = slope < state.flattest / 2
        is_long = ~is_short(new.x - old.x, old.x)
        is_resting = is_short(new.x - state.resting_place, new.x)
        state = _learned(state, new)._replace(
            is_enclosed=search.is_enclosed,
            last_step=new.x - old.x,
            decrease=old.value - new.value,
            peaks=ufuncs.maximum(state.peaks, abs(new.gradient)),
            recent=ufuncs.maximum(where(is_long, state.recent / 2, state.recent), slope),
            lowest=where(is_lower, new.value, state.lowest),
            flattest=where(is_flatter, slope, state.flattest),
            resting_place=where(is_resting, state.resting_place, new.x),
            resting_since=where(is_resting, state.resting_since, state.steps + 1),
            stalls=where(is_lower | is_flatter | is_long, 0, state.stalls + 1),
            steps=state.steps + 1,
            evaluations=state.evaluations + search.evaluations,
        )
        least = -math.inf if limits.decrease is None else limits.decrease
        is_level = search.has_succeeded & (state.decrease < least)
        return _judged(state, limits, is_level)

    start = evaluate(x0)
    first = State(
        start,
        is_enclosed=False,
        last_step=creation.zeros_like(x0),
        curvature=curvature,
        has_learned=False,
        newton=creation.zeros_like(x0),
        decrease=creation.zeros_like(start.value),
        peaks=abs(start.gradient),
        recent=largest(start.gradient),
        lowest=start.value,
        flattest=largest(start.gradient),
        resting_place=x0,
        resting_since=0,
        stalls=0,
        steps=0,
        evaluations=1,
        status=RUNNING,
    )
    end = while_loop(lambda state: state.status == RUNNING, iterate, _judged(first, limits, False))
    if limits.gradient is not None:
        return end
    end = cond(
        end.status == STUCK, lambda: _reconsidered(evaluate, x0, end, limits.norm), lambda: end
    )
    return _confirmed(evaluate, end, limits)
