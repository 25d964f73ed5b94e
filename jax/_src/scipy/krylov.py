"""Iterative solvers of linear systems, which need only products with the matrix."""

# ruff: noqa: N803

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.raveling import ravel_pytree
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.linalg import matrices
from jax._src.linalg.triangular import triangular_solve
from jax._src.numpy import creation, manipulation, products, ranges, ufuncs
from jax._src.numpy.operands import inexact
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree

Operator = Callable[[Any], Any]

_EXACT = ops.Precision.HIGHEST
_FAR = 100  # The residual of a guess, in units of `b`, from which its rounding matters.


class _System(NamedTuple):
    """A system on plain vectors. It is solved when the residual's norm is at most `target`."""

    multiply: Callable[[Array], Array]
    precondition: Callable[[Array], Array]
    b: Array
    target: Array
    most_steps: Any


_Solution = tuple[Any, Array]
"""The number of steps that a method has taken from zero, and where it has come to."""

Method = Callable[[_System], _Solution]


def _inner(x: Array, y: Array) -> Array:
    return (x.conj() * y).sum()


def _norm(x: Array) -> Array:
    return ops.sqrt(_inner(x, x).real)


def _over(x: Array, y: Array) -> Array:
    """`x / y`, or zero where a method breaks down."""
    return where(y == 0, 0, x / ops.convert(y, x.dtype))


def _conjugate_gradients(system: _System) -> _Solution:
    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, x, residual, direction, size = state
        z = system.precondition(residual)
        new_size = ops.convert(_inner(residual, z).real, x.dtype)
        direction = z + _over(new_size, size) * direction
        image = system.multiply(direction)
        length = _over(new_size, _inner(direction, image).real)
        return count + 1, x + length * direction, residual - length * image, direction, new_size

    zeros = creation.zeros_like(system.b)
    start = 0, zeros, system.b, zeros, creation.ones((), zeros.dtype)
    return while_loop(
        lambda state: (_norm(state[2]) > system.target) & (state[0] < system.most_steps),
        step,
        start,
    )[:2]


def conjugate_gradients(
    multiply: Callable[[Array], Array], b: Array, tolerance: float, most_steps: Any
) -> Array:
    """The bare method, without derivatives, for an operator of about unit size on real vectors."""
    scale = abs(b).max(initial=0)
    unit = _over(b, scale)
    system = _System(multiply, lambda x: x, unit, tolerance * _norm(unit), most_steps)
    return scale * _conjugate_gradients(system)[1]


def _stabilized_biconjugate_gradients(system: _System) -> _Solution:
    """Van der Vorst (1992). `momentum` is what the next direction takes from the last."""
    shadow, zeros = system.b, creation.zeros_like(system.b)

    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, x, residual, momentum, _ = state
        rho = _inner(shadow, residual)
        direction = residual + rho * momentum
        first = system.precondition(direction)
        v = system.multiply(first)
        slope = _inner(shadow, v)
        alpha = _over(rho, slope)
        halfway = residual - alpha * v
        second = system.precondition(halfway)
        t = system.multiply(second)
        omega = where(_norm(halfway) <= system.target, 0, _over(_inner(t, halfway), _inner(t, t)))
        momentum = _over(_over(direction - omega * v, omega), slope)
        x = x + alpha * first + omega * second
        return count + 1, x, halfway - omega * t, momentum, (alpha == 0) | (omega == 0)

    def goes_on(state: tuple[Any, ...]) -> Array:
        count, _, residual, _, is_stuck = state
        return (_norm(residual) > system.target) & (count < system.most_steps) & ~is_stuck

    return while_loop(goes_on, step, (0, zeros, shadow, zeros, False))[:2]


class _Arnoldi(NamedTuple):
    """An orthonormal basis in rows, and the QR factors of the matrix within it."""

    size: Any
    basis: Array
    q_adjoint: Array
    r: Array
    is_exhausted: Any


def _extend(system: _System, state: _Arnoldi) -> _Arnoldi:
    k, basis, q_adjoint, r, _ = state
    v = system.precondition(system.multiply(basis[k]))
    noise, column = matrices.epsilon(v) * _norm(v), creation.zeros(len(basis), v.dtype)
    for _ in range(2):  # Gram-Schmidt twice is orthogonal to rounding.
        parts = ops.dot(basis.conj(), v, precision=_EXACT)
        v, column = v - ops.dot(parts, basis, precision=_EXACT), column + parts
    rest = _norm(v)
    column = ops.dot(q_adjoint, column, precision=_EXACT)

    # A Givens rotation clears the one entry below the diagonal.
    a, b = column[k], ops.convert(rest, v.dtype)
    pivot = ufuncs.hypot(abs(a), rest)
    a, b = _over(a, pivot), _over(b, pivot)
    upper, lower = q_adjoint[k], q_adjoint[k + 1]
    q_adjoint = (
        q_adjoint.at[k].set(a.conj() * upper + b * lower).at[k + 1].set(a * lower - b * upper)
    )
    is_useful = ~(pivot <= noise)
    column = column.at[k].set(ops.convert(pivot, v.dtype))[:-1]
    return _Arnoldi(
        k + ops.convert_like(is_useful, k),
        basis.at[k + 1].set(_over(v, rest)),
        q_adjoint,
        r.at[:, k].set(where(is_useful, column, r[:, k])),
        ~(rest > noise),
    )


def _minimal_residuals(system: _System, *, restart: int, stops_early: bool) -> _Solution:
    """Saad and Schultz (1986), preconditioned from the left."""
    size = min(restart, system.b.size)

    def measured(count: Any, x: Array, previous: Any) -> tuple[Any, ...]:
        residual = system.b - system.multiply(x)
        return count, x, system.precondition(residual), _norm(residual), previous

    def cycle(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, x, z, error, _ = state
        length = _norm(z)

        def grows(s: _Arnoldi) -> Array:
            wanted = abs(s.q_adjoint[s.size, 0]) * error > system.target if stops_early else True
            return (s.size < size) & ~s.is_exhausted & wanted

        basis = creation.zeros((size + 1, x.size), x.dtype).at[0].set(_over(z, length))
        q, r = (creation.eye(n, dtype=x.dtype) for n in (size + 1, size))
        start = _Arnoldi(0, basis, q, r, False)
        end = while_loop(grows, functools.partial(_extend, system), start)
        rotated = where(ranges.arange(size) < end.size, end.q_adjoint[:-1, 0], 0)
        weights = triangular_solve(end.r, rotated, left_side=True) * ops.convert(length, x.dtype)
        return measured(count + 1, x + ops.dot(weights, end.basis[:-1], precision=_EXACT), length)

    def goes_on(state: tuple[Any, ...]) -> Array:
        """A cycle that gained nothing would only be repeated."""
        count, _, z, error, previous = state
        return (error > system.target) & (count < system.most_steps) & (_norm(z) < previous)

    first = measured(0, creation.zeros_like(system.b), creation.full_like(system.target, math.inf))
    return while_loop(goes_on, cycle, first)[:2]


def _from_guess(method: Method, system: _System, guess: Array) -> Array:
    """Solves for the correction to `guess`.

    The rounding errors of a guess that is far off would bury the solution. So a method then only
    goes as far as they allow, and starts again from there.
    """

    def corrected(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, x, previous, _ = state
        residual = system.b - system.multiply(x)
        size = abs(residual).max()
        is_far = (size > _FAR) & (size < previous / 2)
        least = where(is_far, _FAR * matrices.epsilon(size), 0)
        steps, change = method(
            system._replace(
                b=_over(residual, size),
                target=ufuncs.maximum(_over(system.target, size), least),
                most_steps=system.most_steps - count,
            )
        )
        return count + steps, x + change * ops.convert(size, x.dtype), size, is_far

    start = 0, guess, creation.full_like(system.target, math.inf), True
    return while_loop(lambda s: s[3] & (s[0] < system.most_steps), corrected, start)[1]


def _as_function(function: str, operator: Any, transposed: bool = False) -> Operator:
    if operator is None:
        return lambda x: x
    if callable(operator):
        return operator
    if not hasattr(operator, "__matmul__"):
        raise TypeError(
            f"The linear operator of {function} must be either a function or a matrix, got "
            f"{type(operator).__name__}."
        )
    shape = getattr(operator, "shape", (1, 1))
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"The linear operator of {function} must be a square matrix, got {shape}.")
    if hasattr(operator, "__array__") and not hasattr(operator, "todense"):
        matrix = creation.asarray(operator)
        return functools.partial(products.dot, matrix.T if transposed else matrix, precision=_EXACT)
    return lambda x: operator @ x


def _gain(image: Array) -> Array:
    """A power of two near the size of what an operator makes of a unit vector."""
    size = abs(image).max(initial=0)
    return ufuncs.ldexp(creation.ones_like(size), ufuncs.frexp(size)[1] - 1)


def _divided(apply: Callable[[Array], Array], gain: Array) -> Callable[[Array], Array]:
    return lambda x: apply(x) * ops.convert(1 / gain, x.dtype)


def _solve(
    function: str,
    method: Method,
    operator: Any,
    b: Any,
    x0: Any,
    tolerances: tuple[ArrayLike, ArrayLike],
    most_steps: Any,
    preconditioner: Any,
    is_hermitian: bool = False,
) -> Any:
    b = tree.map(functools.partial(inexact, function), b)
    if x0 is not None:
        layouts = [
            (tree.structure(x), [manipulation.shape(leaf) for leaf in tree.leaves(x)])
            for x in (x0, b)
        ]
        if layouts[0] != layouts[1]:
            raise ValueError(
                f"{function}: x0 and b must have matching tree structures and shapes, got "
                f"{layouts[0]} and {layouts[1]}."
            )

    def solve(multiply: Operator, sides: tuple[Any, Any], transposed: bool = False) -> Any:
        right_side, guess = sides
        vector, unravel = ravel_pytree(right_side)

        def on_vectors(apply: Operator) -> Callable[[Array], Array]:
            return lambda x: ravel_pytree(apply(unravel(x)))[0]

        # With `b` and both operators at unit size, no square overflows or underflows.
        scale = abs(vector).max(initial=0)
        unit = _over(vector, scale)
        product = on_vectors(lambda x: multiply((x, guess))[0])
        image = product(unit)
        gain = _gain(image)
        precondition = on_vectors(_as_function(function, preconditioner, transposed))
        if preconditioner is not None:
            precondition = _divided(precondition, _gain(precondition(unit)))
        relative, absolute = (ops.convert(tolerance, scale.dtype) for tolerance in tolerances)
        system = _System(
            _divided(product, gain),
            precondition,
            unit,
            ufuncs.maximum(relative * _norm(unit), _over(absolute, scale)),
            10 * vector.size if most_steps is None else most_steps,
        )
        x, x_scale = vector, scale / gain
        if vector.size and guess is None:
            x = method(system)[1]
        elif vector.size:
            start = _over(ops.convert(guess, vector.dtype), x_scale)
            overflows = ufuncs.isinf(system.multiply(start)).any() | ufuncs.isinf(start).any()
            x = _from_guess(method, system, where(overflows, 0, start))
        x = x * ops.convert(x_scale, vector.dtype)
        # A NaN in the operator ends a method before it reaches `x`.
        return unravel(where(ufuncs.isnan(image).any(), math.nan, x)), guess

    # The guess is a second unknown, which equals its right side. The solves for derivatives then
    # get zero for it, as they should: it is a guess of the solution, and not of its tangent.
    apply = _as_function(function, operator)
    guess = None if x0 is None else ops.stop_gradient(inexact(function, ravel_pytree(x0)[0]))
    solution = custom_linear_solve(
        lambda unknowns: (apply(unknowns[0]), unknowns[1]),
        (b, guess),
        solve,
        functools.partial(solve, transposed=True),
        symmetric=is_hermitian and not any(map(matrices.is_complex, tree.leaves(b))),
    )[0]
    is_weak = all(x.weak_type for x in tree.leaves(b))
    return tree.map(lambda x: ops.convert(x, x.dtype, is_weak), solution)


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    tol: ArrayLike = 1e-5,
    atol: ArrayLike = 0.0,
    maxiter: int | None = None,
    M: Any = None,
) -> tuple[Any, None]:
    """Solves `A(x) = b` by conjugate gradients, for a Hermitian, positive definite `A`.

    Derivatives come from another solve, so they are right only if that converges too.

    Args:
      A: a square matrix, anything else with `@`, or a linear function.
      b: an array or a pytree. `x` and the first guess `x0` have the same form.
      x0: the first guess, by default zero.
      tol, atol: it stops at `norm(b - A(x)) <= max(tol * norm(b), atol)`.
      maxiter: the most steps, by default ten times the size of `b`. Reaching it is no error.
      M: a preconditioner, which is close to the inverse of `A`, in any of its forms.

    Returns:
      `x`, and None.

    >>> x, _ = jax.scipy.sparse.linalg.cg(lambda x: 2 * x, jnp.array([2.0, 4.0]))
    >>> x
    Array([1., 2.], dtype=float32)
    """
    return _solve("cg", _conjugate_gradients, A, b, x0, (tol, atol), maxiter, M, True), None


def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    tol: ArrayLike = 1e-5,
    atol: ArrayLike = 0.0,
    maxiter: int | None = None,
    M: Any = None,
) -> tuple[Any, None]:
    """Like `cg`, for any invertible `A`, by stabilized biconjugate gradients."""
    method = _stabilized_biconjugate_gradients
    return _solve("bicgstab", method, A, b, x0, (tol, atol), maxiter, M), None


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    tol: ArrayLike = 1e-5,
    atol: ArrayLike = 0.0,
    restart: int = 20,
    maxiter: int | None = None,
    M: Any = None,
    solve_method: str = "batched",
) -> tuple[Any, Array]:
    """Like `cg`, for any invertible `A`, by minimal residuals in cycles of `restart` steps.

    `maxiter` counts cycles. With the `solve_method` "incremental" the last may end early, and with
    "batched" it does not. The second result is -1 if `x` has a NaN, and otherwise 0.
    """
    matrices.check_choice("gmres", "solve_method", solve_method, ("batched", "incremental"))
    if restart < 1:
        raise ValueError(f"gmres: restart must be positive, got {restart}.")
    method = functools.partial(
        _minimal_residuals, restart=restart, stops_early=solve_method == "incremental"
    )
    x = _solve("gmres", method, A, b, x0, (tol, atol), maxiter, M)
    return x, where(ufuncs.isnan(ravel_pytree(x)[0]).any(), -1, 0)
