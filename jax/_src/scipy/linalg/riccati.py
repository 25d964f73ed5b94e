"""The algebraic Riccati equations of optimal control.

The stabilizing solution `x` is the one for which the columns of `[1, x]` span the stable invariant
subspace of a Hamiltonian matrix. A sorted Schur form finds that, and Newton's method restores the
digits which it loses. Each step solves a Lyapunov equation, and so does each derivative.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.api.differentiation import jvp
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.decompositions import eigvals
from jax._src.linalg.lu import solve
from jax._src.linalg.matrices import (
    adjoint,
    as_column,
    as_row,
    choose,
    epsilon,
    from_blocks,
    hermitian_part,
    per_matrix,
    product,
)
from jax._src.linalg.schur import schur
from jax._src.scipy.linalg.balancing import balancing_exponents, powers_of_two
from jax._src.scipy.linalg.lyapunov import continuous_lyapunov, discrete_lyapunov, matrix_operands

_MOST_NEWTON_STEPS = 12


class _Problem(NamedTuple):
    a: Array
    b: Array
    q: Array
    r: Array
    s: Array


class _Residual(NamedTuple):
    """The left side of the equation at some `x`, and the system under the feedback from `x`."""

    value: Array
    largest_term: Array
    closed_loop: Array


class _Progress(NamedTuple):
    """The state of Newton's method. `change` is the size of the last step."""

    steps: Any
    is_active: Array
    x: Array
    residual: _Residual
    change: Array


def solve_continuous_are(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike | None = None,
    s: ArrayLike | None = None,
    balanced: bool = True,
) -> Array:
    """The stabilizing solution of the continuous Riccati equation, or NaN if there is none.

    That is `a'xe + e'xa - (e'xb + s) r⁻¹ (e'xb + s)' + q = 0`, where `'` is the conjugate
    transpose.

    Args:
      a: [..., n, n], the dynamics in `e @ d(state)/dt = a @ state + b @ control`.
      b: [..., n, m].
      q: [..., n, n], the cost of the state. Only its Hermitian part counts.
      r: [..., m, m], the cost of the control, likewise. It must be invertible.
      e: [..., n, n], invertible. None is the identity.
      s: [..., n, m], the cost of their product. None is zero.
      balanced: first rescale the state, which helps where its units differ widely.

    >>> a, b = jnp.array([[0.0, 1.0], [0.0, 0.0]]), jnp.array([[0.0], [1.0]])
    >>> jax.scipy.linalg.solve_continuous_are(a, b, jnp.diag(jnp.array([1.0, 2.0])), 1.0).round(3)
    Array([[2., 1.],
           [1., 2.]], dtype=float32)
    """
    problem, e = _checked("solve_continuous_are", a, b, q, r, e, s)
    return _riccati(problem, e, is_discrete=False, balanced=bool(balanced))


def solve_discrete_are(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike | None = None,
    s: ArrayLike | None = None,
    balanced: bool = True,
) -> Array:
    """The stabilizing solution of the discrete Riccati equation, or NaN if there is none.

    That is `a'xa - e'xe - (a'xb + s) (r + b'xb)⁻¹ (a'xb + s)' + q = 0`. The arguments are those of
    `solve_continuous_are`, except that `r` may be singular.

    >>> jax.scipy.linalg.solve_discrete_are(1.0, 1.0, 1.0, 2.0).round(3)
    Array([[2.]], dtype=float32)
    """
    problem, e = _checked("solve_discrete_are", a, b, q, r, e, s)
    return _riccati(problem, e, is_discrete=True, balanced=bool(balanced))


def _checked(function: str, *arguments: Any) -> tuple[_Problem, Array | None]:
    names = [name for name, x in zip("abqres", arguments, strict=True) if x is not None]
    arrays = matrix_operands(function, *[x for x in arguments if x is not None])
    given = dict(zip(names, arrays, strict=True))
    n, m = given["a"].shape[-1], given["b"].shape[-1]
    for name, x in given.items():
        wanted = {"b": (n, m), "r": (m, m), "s": (n, m)}.get(name, (n, n))
        if x.shape[-2:] != wanted:
            raise ValueError(
                f"{function} needs `{name}` of shape {wanted}, for {n} states and {m} controls. It "
                f"got {x.shape[-2:]}."
            )
    e = given.pop("e", None)
    return _Problem(**{"s": ops.full_like(given["b"], 0)} | given), e


@composite
def _riccati(problem: _Problem, e: Array | None, *, is_discrete: bool, balanced: bool) -> Array:
    a, b, q, r, s = problem
    if q.size == 0:
        return q
    if e is not None:
        a, b = solve(e, a), solve(e, b)
    problem = _Problem(a, b, hermitian_part(q), hermitian_part(r), s)
    x = (_balanced_solution if balanced else _solution)(is_discrete, problem)
    return x if e is None else hermitian_part(solve(adjoint(e), adjoint(solve(adjoint(e), x))))


def _balanced_solution(is_discrete: bool, problem: _Problem) -> Array:
    """Scaling the state scales its multiplier the other way, so the two halves must compromise."""
    a, b, q, r, s = problem
    exponents, n = balancing_exponents(_hamiltonian(is_discrete, problem)), a.shape[-1]
    scales = matrices.like(powers_of_two((exponents[..., :n] - exponents[..., n:]) / 2), a)
    rows, columns = as_column(scales), as_row(scales)
    scaled = _Problem(a / rows * columns, b / rows, q * rows * columns, r, s * rows)
    return _solution(is_discrete, scaled) / rows / columns


def _hamiltonian(is_discrete: bool, problem: _Problem) -> Array:
    """The optimal dynamics of the state and its multiplier. Stable modes lie left of zero."""
    a, b, q, r, s = problem
    if not is_discrete:
        steering, crossing = solve(r, adjoint(b)), solve(r, adjoint(s))
        a = a - product(b, crossing)
        return from_blocks([a, -product(b, steering)], [product(s, crossing) - q, -adjoint(a)])
    # Cayley's transform of the pencil that keeps the control, so neither `a` nor `r` is inverted.
    one, zero = matrices.identity_like(a), ops.full_like(a, 0)

    def combined(sign: int) -> Array:
        return from_blocks(
            [a + sign * one, zero, b],
            [-q, one + sign * adjoint(a), -s],
            [adjoint(s), -sign * adjoint(b), r],
        )

    size = 2 * a.shape[-1]
    return solve(combined(1), combined(-1)[..., :size])[..., :size, :]


def _largest(a: Array) -> Array:
    return abs(a).max((-2, -1))


def _residual(is_discrete: bool, problem: _Problem, x: Array) -> _Residual:
    a, b, q, r, s = problem
    if is_discrete:
        moved = product(adjoint(a), x)
        coupling, r = product(moved, b) + s, r + product(adjoint(b), x, b)
        terms = [product(moved, a), -x]
    else:
        coupling = product(x, b) + s
        terms = [product(x, a), product(adjoint(a), x)]
    gain = solve(r, adjoint(coupling))
    terms += [q, -product(coupling, gain)]
    largest = functools.reduce(ops.max, map(_largest, terms))
    return _Residual(sum(terms[1:], terms[0]), largest, a - product(b, gain))


def _correction(is_discrete: bool, closed_loop: Array, residual: Array) -> Array:
    """The change of `x` that cancels `residual`, to first order."""
    if is_discrete:
        return hermitian_part(discrete_lyapunov(adjoint(closed_loop), residual))
    return hermitian_part(continuous_lyapunov(adjoint(closed_loop), -residual))


def _from_stable_subspace(hamiltonian: Array) -> Array:
    n = hamiltonian.shape[-1] // 2

    def is_in_left_half(eigenvalues: Array) -> Array:
        return eigenvalues.real <= ops.sort(eigenvalues.real)[..., n - 1 : n]

    _, z = schur(hamiltonian, sort_eig_vals=True, select_callable=is_in_left_half)
    return hermitian_part(solve(adjoint(z[..., :n, :n]), adjoint(z[..., n:, :n])))


def _refined(is_discrete: bool, problem: _Problem, guess: Array) -> Array:
    """Newton steps, for as long as they matter and shrink. NaN if they end at no solution."""

    def step(old: _Progress) -> _Progress:
        correction = _correction(is_discrete, old.residual.closed_loop, old.residual.value)
        change = _largest(correction)
        is_taken = old.is_active & (change < old.change)
        x = choose(per_matrix(is_taken), old.x + correction, old.x)
        # The error after a step is about the square of that step.
        is_active = is_taken & (change > 0.1 * math.sqrt(epsilon(x)) * _largest(x))
        return _Progress(old.steps + 1, is_active, x, _residual(is_discrete, problem, x), change)

    first = _residual(is_discrete, problem, guess)
    is_finite, unlimited = ops.is_finite(first.largest_term), first.largest_term + math.inf
    last = while_loop(
        lambda state: state.is_active.any() & (state.steps < _MOST_NEWTON_STEPS),
        step,
        _Progress(0, is_finite, guess, first, unlimited),
    )
    # Where the solution is zero, all terms are rounding errors, which only the steps can show.
    size = ops.max(last.residual.largest_term, math.sqrt(epsilon(guess)) * first.largest_term)
    is_solved = _largest(last.residual.value) <= epsilon(guess) ** (1 / 3) * size
    is_solved &= _is_stable(is_discrete, last.residual.closed_loop)
    return choose(per_matrix(is_solved), last.x, math.nan)


def _is_stable(is_discrete: bool, a: Array) -> Array:
    modes = eigvals(a)
    growth = abs(modes) - 1 if is_discrete else modes.real
    return growth.max(-1) <= 4 * epsilon(a) * abs(modes).max(-1)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _solution(is_discrete: bool, problem: _Problem) -> Array:
    guess = _from_stable_subspace(_hamiltonian(is_discrete, problem))
    return _refined(is_discrete, problem, guess)


@_solution.defjvp
def _solution_jvp(
    is_discrete: bool, primals: Sequence[_Problem], tangents: Sequence[_Problem]
) -> tuple[Array, Array]:
    x = _solution(is_discrete, *primals)
    residual, change = jvp(lambda problem: _residual(is_discrete, problem, x), primals, tangents)
    return x, _correction(is_discrete, residual.closed_loop, change.value)
