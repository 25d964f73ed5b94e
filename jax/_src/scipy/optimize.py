"""Minimization by quasi-Newton methods, with derivatives of the minimum."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.closures import closure_convert
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.api.differentiation import grad, jvp, value_and_grad
from jax._src.core.values import Array, ArrayLike
from jax._src.linalg import matrices
from jax._src.numpy import creation
from jax._src.pytrees import tree
from jax._src.scipy.inverse_hessian import Dense, Limited, Secant
from jax._src.scipy.krylov import cg
from jax._src.scipy.line_search import Point
from jax._src.scipy.quasi_newton import CONVERGED, Limits, descend
from jax._src.types import dtypes

Objective = Callable[[Array], Array]


class OptimizeResults(NamedTuple):
    """What `minimize` found.

    Attributes:
      x, fun, jac: the last point, with the function's value and gradient there.
      success: whether it converged.
      status: 0 for that, 1 for too many iterations, 2 for too many evaluations, and 3 for a line
        search that found no better point.
      hess_inv: BFGS's estimate of the inverse Hessian.
      nfev, njev, nit: the numbers of values, gradients and iterations.
    """

    x: Array
    success: Array
    status: Array
    fun: Array
    jac: Array
    hess_inv: Array | None
    nfev: Array
    njev: Array
    nit: Array


def _minimum(
    objective: Objective, x0: Array, curvature: Dense | Limited, limits: Limits
) -> OptimizeResults:
    def evaluate(x: Array) -> Point:
        value, gradient = value_and_grad(objective)(x)
        return Point(x, ops.convert(value, x.dtype), gradient)

    end = descend(evaluate, x0, curvature, limits)
    x, value, gradient = end.point
    matrix = end.curvature.matrix if isinstance(curvature, Dense) else None
    counts = end.evaluations, end.evaluations, end.steps
    return OptimizeResults(x, end.status == CONVERGED, end.status, value, gradient, matrix, *counts)


def _bfgs(
    objective: Objective,
    x0: Array,
    maxiter: int | None = None,
    norm: Any = math.inf,
    gtol: float | None = None,
    line_search_maxiter: int = 10,
) -> OptimizeResults:
    steps = 200 * x0.size if maxiter is None else maxiter
    limits = Limits(steps, math.inf, line_search_maxiter, norm, gtol, None)
    return _minimum(objective, x0, Dense(creation.eye(x0.size, dtype=x0.dtype)), limits)


def _limited_bfgs(
    objective: Objective,
    x0: Array,
    maxiter: int | None = None,
    norm: Any = math.inf,
    maxcor: int = 10,
    ftol: float | None = None,
    gtol: float | None = None,
    maxfun: int | None = None,
    maxgrad: int | None = None,
    maxls: int = 20,
) -> OptimizeResults:
    rows = creation.zeros((maxcor, x0.size), x0.dtype)
    secants = Secant(rows, rows, creation.zeros(maxcor, x0.dtype))
    evaluations = min((n for n in (maxfun, maxgrad) if n is not None), default=math.inf)
    usual = 200 * x0.size if evaluations == math.inf else evaluations
    limits = Limits(usual if maxiter is None else maxiter, evaluations, maxls, norm, gtol, ftol)
    return _minimum(objective, x0, Limited(secants, creation.ones((), x0.dtype)), limits)


_METHODS: dict[str, Callable[..., OptimizeResults]] = {
    "bfgs": _bfgs,
    "l-bfgs-experimental-do-not-rely-on-this": _limited_bfgs,
}


def _implicitly_differentiable(
    solve: Callable[[Objective, Array], OptimizeResults], objective: Objective, x0: Array
) -> OptimizeResults:
    """At a minimum the gradient stays zero, which tells how it moves with closed-over values."""
    closed, parameters = closure_convert(objective, x0)

    @custom_jvp
    def find(x0: Array, parameters: Any) -> OptimizeResults:
        return solve(lambda x: closed(x, *parameters), x0)

    @find.defjvp
    def follow(primals: Any, tangents: Any) -> tuple[OptimizeResults, OptimizeResults]:
        found, given = find(*primals), primals[1]
        _, (rise, tilt) = jvp(lambda p: value_and_grad(closed)(found.x, *p), (given,), tangents[1:])

        def hessian(v: Array) -> Array:
            return jvp(lambda x: grad(closed)(x, *given), (found.x,), (v,))[1]

        shift, _ = cg(hessian, -tilt, tol=float(dtypes.finfo(tilt.dtype).eps) ** 0.75)
        still = tree.map(lambda x: ops.materialize(None, x.aval), found)
        return found, still._replace(x=shift, fun=ops.convert(rise, found.fun.dtype))

    return find(x0, parameters)


def minimize(
    fun: Callable[..., Array],
    x0: ArrayLike,
    args: tuple[Any, ...] = (),
    *,
    method: str,
    tol: float | None = None,
    options: Mapping[str, Any] | None = None,
) -> OptimizeResults:
    """A local minimum of the real scalar `fun(x, *args)`, searched for from the vector `x0`.

    The results `x` and `fun` are differentiable in `args` and in what `fun` closes over.

    Without `tol` or `gtol`, it stops when the gradient is at most 1e-5, each of its elements has
    fallen to 1e-5 of the largest that it has been, and the next step would be at most 1e-4 of
    `max(abs(x), 1)`. So must be the last quarter of a long search by L-BFGS, as a whole. Where no
    step makes progress any more, it has succeeded if the gradient is at most 1e-5, or has fallen to
    its own rounding error. So the function may be very flat or steep.

    Args:
      fun: a function that can be traced and differentiated.
      x0: the first guess.
      args: a tuple of further arguments for `fun`.
      method: "BFGS", or "l-bfgs-experimental-do-not-rely-on-this", which keeps no matrix.
      tol: the default of the option `gtol`.
      options: both methods take `maxiter`, and stop when the gradient's `norm` is at most `gtol`.
        BFGS also takes `line_search_maxiter`. L-BFGS takes that as `maxls`, the length `maxcor` of
        its memory, the least decrease `ftol`, and the limits `maxfun` and `maxgrad`.

    >>> jax.scipy.optimize.minimize(lambda x: ((x - 3) ** 2).sum(), jnp.zeros(1), method="BFGS").x
    Array([3.], dtype=float32)
    """
    if not isinstance(args, tuple):
        raise TypeError(f"The `args` of minimize must be a tuple, got {args!r}.")
    if (solver := _METHODS.get(method.lower())) is None:
        raise ValueError(f"Method {method!r} not recognized. minimize has {', '.join(_METHODS)}.")
    settings = ({} if tol is None else {"gtol": tol}) | dict(options or {})
    known = list(inspect.signature(solver).parameters)[2:]
    if unknown := settings.keys() - known:
        raise TypeError(f"minimize got the options {sorted(unknown)}, but {method} takes {known}.")
    (start,) = matrices.inexact("minimize", creation.asarray(x0))
    if start.ndim != 1:
        raise ValueError(f"minimize needs a vector for x0, got the shape {start.shape}.")

    def solve(objective: Objective, x: Array) -> OptimizeResults:
        return solver(objective, x, **settings)

    if not matrices.is_complex(start):
        return _implicitly_differentiable(solve, lambda x: fun(x, *args), start)

    def joined(parts: Array) -> Array:
        return ops.make_complex(*ops.split(parts, (start.size, start.size)))

    parts = ops.concatenate([start.real, start.imag], 0)
    found = _implicitly_differentiable(solve, lambda x: fun(joined(x), *args), parts)
    return found._replace(x=joined(found.x), jac=joined(found.jac).conj())
