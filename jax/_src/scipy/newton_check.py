"""Newton steps that confirm a minimum, or move on from a point that only passed for one.

A quasi-Newton method knows the curvature only along the steps that it took. On the floor of a
narrow valley these may all have gone across, so its next step is short however far the end is.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.differentiation import vjp
from jax._src.api.tracing import eval_shape
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array
from jax._src.linalg import matrices
from jax._src.numpy import ufuncs
from jax._src.numpy.ufuncs import where
from jax._src.scipy.inverse_hessian import dot, largest
from jax._src.scipy.krylov import conjugate_gradients
from jax._src.scipy.line_search import Evaluate, Point, either, is_short, line_search, noise_of


class Check(NamedTuple):
    """The last point, whether it is a minimum, and the steps and evaluations that led to it."""

    point: Point
    is_minimum: Any
    steps: Any
    evaluations: Any


def _hessian_at(evaluate: Evaluate, point: Point) -> Callable[[Array], Array]:
    """The product with the Hessian. Without a second derivative, a difference of gradients."""
    x = point.x

    def exactly(v: Array) -> Array:
        """In reverse mode, which a `custom_vjp` allows too."""
        return vjp(lambda x: evaluate(x).gradient, x)[1](v)[0]

    def by_difference(v: Array) -> Array:
        length = matrices.epsilon(x) ** (1 / 3) * ufuncs.maximum(largest(x), 1) / largest(v)
        ahead, behind = (evaluate(x + way * length * v).gradient for way in (1, -1))
        return (ahead - behind) / (2 * length)

    try:
        eval_shape(exactly, x)
    except (TypeError, ValueError, NotImplementedError):
        return by_difference
    return exactly


def _newton_step(evaluate: Evaluate, point: Point, most_products: Any) -> tuple[Array, Array]:
    """The step, and whether the curvature along it stands out from rounding.

    A little damping keeps it finite where the minimum is a line or a plane.
    """
    hessian, epsilon = _hessian_at(evaluate, point), matrices.epsilon(point.x)
    image = hessian(point.gradient / largest(point.gradient))
    steepest = largest(hessian(image / largest(image)))
    downhill = -point.gradient / steepest
    step = conjugate_gradients(
        lambda v: hessian(v) / steepest + epsilon / 16 * v, downhill, epsilon**0.75, most_products
    )
    direction = step / largest(step)
    descent = dot(direction, downhill)
    # Where the function curves downward, the step leads up to a saddle, so it is turned round.
    return ops.sign(descent) * step, abs(descent) > 2 * epsilon * dot(direction, step)


def confirm(
    evaluate: Evaluate,
    start: Check,
    goes_on: Callable[[Check], Any],
    most_products: Any,
    widenings: int,
) -> Check:
    """Takes Newton steps while they are long, lower the function, and `goes_on` allows them."""

    def iterate(check: Check) -> Check:
        old = check.point
        step, is_curved = _newton_step(evaluate, old, most_products)
        # After a long step a short one is taken too, to lower the gradient across the valley.
        is_wanted = ~is_short(step, old.x) | (check.steps > start.steps)
        direction = where(is_wanted & ops.is_finite(largest(step)), step / largest(step), 0)
        search = line_search(evaluate, old, direction, largest(step), widenings)
        new = search.point
        is_better = (new.value < old.value - noise_of(old.value)) | (
            search.has_succeeded & is_curved
        )
        return Check(
            either(is_better, new, old),
            ~is_better | is_short(new.x - old.x, old.x),
            where(is_better, check.steps + 1, check.steps),
            check.evaluations + search.evaluations,
        )

    def is_open(check: Check) -> Array:
        return ~check.is_minimum & ((check.steps == start.steps) | goes_on(check))

    return while_loop(is_open, iterate, start)
