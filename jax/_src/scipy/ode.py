"""Ordinary differential equations, by the adaptive Runge-Kutta method of Dormand and Prince.

The steps, their control and the dense output are those of Hairer, Nørsett and Wanner, "Solving
Ordinary Differential Equations I" (1993), sections II.4 to II.6.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.closures import closure_convert
from jax._src.api.custom_derivatives import custom_vjp
from jax._src.api.differentiation import vjp
from jax._src.api.jit import jit
from jax._src.api.raveling import ravel_pytree
from jax._src.api.vmap import vmap
from jax._src.base import masks
from jax._src.control.scan import scan
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.numpy import creation, manipulation, ufuncs
from jax._src.numpy.operands import inexact
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree
from jax._src.scipy.line_search import either
from jax._src.types import dtypes

Field = Callable[[Array, Array], Array]

# The last stage is the solution, and its slope is the first of the next step.
_STAGES = (
    (1 / 5, (1 / 5,)),
    (3 / 10, (3 / 40, 9 / 40)),
    (4 / 5, (44 / 45, -56 / 15, 32 / 9)),
    (8 / 9, (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729)),
    (1, (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656)),
    (1, (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84)),
)
_ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_DENSE = (
    -12715105075 / 11282082432,
    0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)


class _Control(NamedTuple):
    relative: float
    absolute: float
    most_steps: float
    longest_step: float

    def size(self, x: Array, magnitude: Array) -> Array:
        """The root mean square of `x`, in units of the tolerance for a state of `magnitude`."""
        ratios = where(x == 0, 0, abs(x) / (self.absolute + self.relative * magnitude))
        return ops.sqrt(ops.square(ratios).sum() / max(x.size, 1))


class _State(NamedTuple):
    """The solution at `time`, and as a polynomial since `previous`."""

    y: Array
    slope: Array
    time: Array
    previous: Array
    polynomial: tuple[Array, ...]
    step: Array


def _combined(weights: Sequence[float], slopes: Sequence[Array]) -> Array:
    terms = [weight * slope for weight, slope in zip(weights, slopes, strict=True) if weight]
    return functools.reduce(operator.add, terms)


def _first_step(field: Field, control: _Control, y: Array, slope: Array, time: Array) -> Array:
    extent, speed = control.size(y, abs(y)), control.size(slope, abs(y))
    trial = where((extent > 1e-5) & (speed > 1e-5), 0.01 * extent / speed, 1e-6)
    moved = field(y + ops.convert(trial, y.dtype) * slope, time + ops.convert(trial, time.dtype))
    pace = ufuncs.fmax(speed, control.size(moved - slope, abs(y)) / trial)
    return ops.convert(ufuncs.fmin(100 * trial, (0.01 / pace) ** 0.2), time.dtype)


def _attempt(field: Field, control: _Control, end: Array, state: _State) -> _State:
    """One step toward `end`. A failure that no shorter step can mend makes the time NaN."""
    limits = dtypes.finfo(end.dtype)
    shortest = 2 * float(limits.eps) * abs(state.time) + math.sqrt(limits.tiny)
    wanted = ufuncs.minimum(state.step, control.longest_step)
    time = ufuncs.minimum(state.time + ufuncs.maximum(wanted, shortest), end)
    step = time - state.time
    h, slopes = ops.convert(step, state.y.dtype), [state.slope]
    for share, weights in _STAGES:
        change = h * _combined(weights, slopes)
        slopes.append(field(state.y + change, state.time + share * step))
    y = state.y + change
    error = control.size(h * _combined(_ERROR, slopes), ufuncs.maximum(abs(y), abs(state.y)))
    error = ops.convert(where(ufuncs.isfinite(y).all(), error, math.nan), step.dtype)
    step *= ufuncs.fmin(ufuncs.fmax(0.9 * error**-0.2, 0.2), 10)

    bulge = h * slopes[0] - change
    polynomial = (
        state.y,
        change,
        bulge,
        change - h * slopes[-1] - bulge,
        h * _combined(_DENSE, slopes),
    )
    # The shortest step passes any test, which takes it across a jump in the field.
    is_shortest = ~(wanted > shortest)
    return either(
        (error <= 1) | (is_shortest & (error == error)),
        _State(y, slopes[-1], time, state.time, polynomial, step),
        state._replace(step=step, time=where(is_shortest, math.nan, state.time)),
    )


def _interpolated(state: _State, time: Array) -> Array:
    share = ops.convert((time - state.previous) / (state.time - state.previous), state.y.dtype)
    a, b, c, d, e = state.polynomial
    inside = a + share * (b + (1 - share) * (c + share * (d + (1 - share) * e)))
    is_covered = (state.previous <= time) & (time < state.time)
    return where(time == state.time, state.y, where(is_covered, inside, math.nan))


def _integrate(field: Field, control: _Control, y0: Array, times: Array) -> Array:
    """Goes backward as forward through negated times."""
    sign = where(times[-1] < times[0], -1, 1)
    times = times * sign

    def forward(y: Array, time: Array) -> Array:
        return field(y, time * sign) * sign

    def advance(state: _State, target: Array) -> tuple[_State, Array]:
        _, state = while_loop(
            lambda s: (s[1].time < target) & (s[0] < min(control.most_steps, 2**31 - 1)),
            lambda s: (s[0] + 1, _attempt(forward, control, times.max(), s[1])),
            (0, state),
        )
        return state, _interpolated(state, target)

    slope = forward(y0, times[0])
    step = _first_step(forward, control, y0, slope, times[0])
    _, later = scan(advance, _State(y0, slope, times[0], times[0], (y0,) * 5, step), times[1:])
    return ops.concatenate([y0[None], later], 0)


@functools.partial(custom_vjp, nondiff_argnums=(0, 1))
def _solve(
    field: Callable[..., Array], control: _Control, y0: Array, times: Array, args: Any
) -> Array:
    return _integrate(lambda y, time: field(y, time, args), control, y0, times)


def _solve_forward(field: Any, control: _Control, y0: Array, times: Array, args: Any) -> Any:
    states = _solve(field, control, y0, times, args)
    return states, (states, times, args)


def _solve_backward(field: Any, control: _Control, saved: Any, cotangents: Array) -> Any:
    """Integrates the adjoint equation back between the times, restarting from each known state."""
    states, times, args = saved
    leaves, structure = tree.flatten(args)
    is_varied = [dtypes.is_inexact(leaf.dtype) for leaf in leaves]
    zeros = [creation.zeros_like(x) for x in (states[0], *masks.where(is_varied, leaves))]
    _, unravel = ravel_pytree((states[0], zeros))

    def adjoint_field(vector: Array, time: Array, leaves: list[Array]) -> Array:
        def at(y: Array, *varied: Array) -> Array:
            merged = masks.merge(is_varied, varied, masks.where_not(is_varied, leaves))
            return field(y, time, structure.unflatten(merged))

        y, (adjoint, *_) = unravel(vector)
        slope, pull = vjp(at, y, *masks.where(is_varied, leaves))
        return ravel_pytree((slope, pull(-adjoint)))[0]

    def rate(y: Array, time: Array, cotangent: Array) -> Array:
        return ops.convert((field(y, time, args) * cotangent).sum().real, time.dtype)

    def retreat(totals: list[Array], interval: tuple[Array, ...]) -> tuple[list[Array], Array]:
        y, cotangent, late, early = interval
        start = ravel_pytree((y, [totals[0] + cotangent, *totals[1:]]))[0]
        end = _solve(adjoint_field, control, start, manipulation.stack([late, early]), leaves)[1]
        return unravel(end)[1], rate(y, late, cotangent)

    intervals = (states[1:], cotangents[1:], times[1:], times[:-1])
    (adjoint, *totals), rates = scan(retreat, zeros, intervals, reverse=True)
    rates = ops.concatenate([-rate(states[0], times[0], adjoint)[None], rates], 0)
    fixed = [None] * is_varied.count(False)
    return (
        adjoint + cotangents[0],
        rates,
        structure.unflatten(masks.merge(is_varied, totals, fixed)),
    )


_solve.defvjp(_solve_forward, _solve_backward)


@functools.partial(jit, static_argnums=(0, 1))
def _odeint(func: Callable[..., Any], control: _Control, y0: Any, times: Array, args: Any) -> Any:
    start, unravel = ravel_pytree(y0)

    def field(y: Array, time: Array, args: Any) -> Array:
        slope = ravel_pytree(func(unravel(y), time, *args))[0]
        if slope.shape != y.shape or dtypes.kind(slope.dtype) == "c" != dtypes.kind(y.dtype):
            raise TypeError(
                f"odeint: the function must return a slope like the state, whose elements are "
                f"{y.aval.str_short()}, got {slope.aval.str_short()}."
            )
        return ops.convert(slope, y.dtype)

    return vmap(unravel)(_solve(field, control, ops.convert(start, start.dtype), times, args))


def odeint(
    func: Callable[..., Any],
    y0: Any,
    t: ArrayLike,
    *args: Any,
    rtol: float = 1.4e-8,
    atol: float = 1.4e-8,
    mxstep: float = math.inf,
    hmax: float = math.inf,
) -> Any:
    """Solves `dy/dt = func(y, t, *args)` from the pytree `y0`, and gives `y` at each of the times.

    Reverse-mode derivatives by `y0`, `t`, `args` and what `func` closes over solve the adjoint
    equation, and so take no memory for the steps. There is no forward mode.

    Args:
      func: gives the slope, as a pytree like `y`.
      y0: the state at the first time.
      t: rising or falling times. The first is that of `y0`.
      *args: pytrees of arrays for `func`.
      rtol, atol: the relative and absolute error that a step may add.
      mxstep: the most steps between two times. A time that is not reached gets NaN.
      hmax: the longest step.

    >>> from jax.experimental.ode import odeint
    >>> odeint(lambda y, t: -y, 1.0, jnp.array([0.0, 1.0])).round(4)
    Array([1.    , 0.3679], dtype=float32)
    """
    times = creation.asarray(t)
    if dtypes.kind(times.dtype) != "f":
        raise TypeError(f"odeint: t must be an array of floats, got {times.dtype}.")
    if times.ndim != 1 or times.size == 0:
        raise ValueError(f"odeint: t must be a nonempty vector, got the shape {times.shape}.")
    control = _Control(float(rtol), float(atol), mxstep, float(hmax))
    if min(control) < 0 or max(control[:2]) == 0 or hmax == 0:
        raise ValueError(f"odeint: rtol, atol, mxstep and hmax must be positive, got {control[:]}.")
    times = ops.convert(times, times.dtype)
    y0 = tree.map(
        lambda x: ops.convert(x, x.dtype), tree.map(functools.partial(inexact, "odeint"), y0)
    )
    args = tree.map(lambda x: as_array(x, "An entry of the `args` of odeint"), args)
    closed, captured = closure_convert(func, y0, times[0], *args)
    return _odeint(closed, control, y0, times, (*args, *captured))
