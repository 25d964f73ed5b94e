"""Finding a root by any means, and differentiating it by the implicit function theorem."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.control.bodies import share_captured, trace_body
from jax._src.core.evaluation import evaluate
from jax._src.core.functions import TracedFunction
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Tangent
from jax._src.core.values import Array, as_array
from jax._src.custom_rules.custom_jvp import custom_jvp_call_p
from jax._src.custom_rules.linear_solve import check_like
from jax._src.pytrees import tree
from jax._src.transforms.jvp import jvp_call
from jax._src.transforms.linearize import linearize_call


def custom_root(
    f: Callable[[Any], Any],
    initial_guess: Any,
    solve: Callable[[Callable[[Any], Any], Any], Any],
    tangent_solve: Callable[[Callable[[Any], Any], Any], Any],
    has_aux: bool = False,
) -> Any:
    """Finds a root with your own solver, and differentiates it by the implicit function theorem.

    The root is differentiable with respect to the values that `f` closes over, whatever `solve`
    does. The solver's steps are not differentiated.

    Args:
      f: the function whose root is wanted. Its result has the structure and the shapes of its
        argument.
      initial_guess: where the solver starts.
      solve: `solve(f, initial_guess)` returns the root.
      tangent_solve: `tangent_solve(g, y)` gives the `x` for which `g(x) == y`, where `g` is `f`
        linearized at the root. For scalars, that is `y / g(1.0)`.
      has_aux: whether `solve` returns a pair `(x, aux)`, as this function then does.

    Returns:
      The `x` for which `f(x) == 0`, as `solve` finds it.

    Examples:
      >>> def square_root(a):
      ...     newton = lambda f, x: jax.lax.fori_loop(0, 9, lambda _, x: x - f(x) / (2 * x), x)
      ...     return jax.lax.custom_root(lambda x: x * x - a, a, newton, lambda g, y: y / g(1.0))
      >>> float(jax.grad(square_root)(4.0))
      0.25
    """
    leaves, structure = tree.flatten(initial_guess)
    guess = [as_array(leaf, "A leaf of the initial guess of custom_root") for leaf in leaves]

    def trace(
        role: str, function: Callable[..., Any], *types: Sequence[Any], aux: bool = False
    ) -> TracedFunction:
        flat_types = [aval for group in types for aval in group]
        traced = trace_body("custom_root", function, [initial_guess] * len(types), flat_types)
        check_like(f"custom_root: {role}", traced, "initial_guess", structure, guess, aux)
        return traced

    def solve_linearized(root: Any, y: Any) -> Any:
        point = tree.leaves(root)
        linear = linearize_call(lambda *x: evaluate(residual.closed, x), point)

        def derivative(direction: Any) -> Any:
            given = map(ops.convert_like, map(as_array, structure.flatten_up_to(direction)), point)
            terms = masks.spread(linear.nonzero, evaluate(linear.jaxpr, list(given)))
            return structure.unflatten(map(ops.materialize, terms, residual.jaxpr.out_avals))

        return tangent_solve(derivative, y)

    # Mistakes in `f` are reported as such, before `solve` trips over them.
    trace("f", f, [x.aval for x in guess])
    solver = trace("solve", functools.partial(solve, f), [x.aval for x in guess], aux=has_aux)
    types = solver.jaxpr.out_avals[: len(guess)]
    residual = trace("f", f, types)
    inverse = trace("tangent_solve", solve_linearized, types, residual.jaxpr.out_avals)
    (solving, evaluating, inverting), consts = share_captured([solver, residual, inverse])
    return solver.result_structure.unflatten(
        _root(solving, evaluating, inverting, [*consts, *guess])
    )


def _root(solver: Jaxpr, residual: Jaxpr, inverse: Jaxpr, operands: Sequence[Any]) -> list[Array]:
    """Each of the jaxprs takes the same constants first."""
    count = len(residual.outvars)
    start = len(operands) - count

    def rule(primals: Sequence[Any], tangents: Sequence[Tangent]) -> Any:
        results = _root(solver, residual, inverse, primals)
        consts, root = primals[:start], results[:count]
        _, changes = jvp_call(
            lambda *xs: evaluate(residual, [*xs, *root]), consts, tangents[:start]
        )
        if not any(masks.present(changes)):
            return results, [None] * len(results)
        steps = evaluate(
            inverse, [*consts, *root, *map(ops.materialize, changes, residual.out_avals)]
        )
        moves = [ops.neg(ops.convert_like(step, x)) for step, x in zip(steps, root, strict=True)]
        return results, moves + [None] * (len(results) - count)

    return list(
        custom_jvp_call_p.bind(
            *operands, call_jaxpr=solver, rule=rule, closure=(), name="custom_root"
        )
    )
