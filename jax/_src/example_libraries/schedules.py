"""Step sizes as functions of the number of the step, for `optimizers`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from jax._src.numpy import creation, manipulation, ufuncs

Step: TypeAlias = int
Schedule: TypeAlias = Callable[[Step], Any]


def constant(step_size: float) -> Schedule:
    """The schedule that never changes."""
    return lambda _: step_size


def exponential_decay(step_size: float, decay_steps: float, decay_rate: float) -> Schedule:
    """A schedule that is multiplied by `decay_rate` over each `decay_steps` steps."""
    return lambda i: step_size * decay_rate ** (i / decay_steps)


def inverse_time_decay(
    step_size: float, decay_steps: float, decay_rate: float, staircase: bool = False
) -> Schedule:
    """`step_size / (1 + decay_rate * i / decay_steps)`. `staircase` rounds that quotient down."""
    rounded = ufuncs.floor if staircase else lambda periods: periods
    return lambda i: step_size / (1 + decay_rate * rounded(i / decay_steps))


def polynomial_decay(
    step_size: float, decay_steps: float, final_step_size: float, power: float = 1.0
) -> Schedule:
    """A schedule that reaches `final_step_size` after `decay_steps`, along a power, and stays."""
    span = step_size - final_step_size
    return lambda i: (1 - ufuncs.minimum(i / decay_steps, 1)) ** power * span + final_step_size


def piecewise_constant(boundaries: Any, values: Any) -> Schedule:
    """A schedule that moves to the next of `values` just after each of `boundaries`."""
    edges, rates = creation.asarray(boundaries), creation.asarray(values)
    if edges.ndim != 1 or rates.shape != (edges.size + 1,):
        raise ValueError(
            "piecewise_constant needs sequences with one more value than boundaries, got the "
            f"shapes {rates.shape} and {edges.shape}."
        )
    return lambda i: rates[(i > edges).sum()]


def make_schedule(scalar_or_schedule: float | Schedule) -> Schedule:
    """A schedule as it is, or a `constant` one."""
    if callable(scalar_or_schedule):
        return scalar_or_schedule
    if manipulation.ndim(scalar_or_schedule) != 0:
        raise TypeError(f"A step size is a scalar or a function, got {scalar_or_schedule!r}.")
    return constant(scalar_or_schedule)
