"""Lyapunov's equations, solved on one Schur form."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import adjoint, as_column, product, transposed
from jax._src.linalg.schur import complex_schur, schur
from jax._src.linalg.triangular import triangular_solve
from jax._src.numpy import creation
from jax._src.scipy.linalg.functions import schur_sylvester_p


def matrix_operands(function: str, *given: Any) -> list[Array]:
    """Stacks of matrices with one dtype and one batch shape. A scalar or a vector is one row."""
    arrays = matrices.inexact(function, *map(creation.asarray, given))
    return matrices.broadcast_batches(
        function, *[ops.broadcast_to_rank(x, max(x.ndim, 2)) for x in arrays]
    )


def _square_pair(function: str, a: ArrayLike, q: ArrayLike) -> list[Array]:
    a, q = matrix_operands(function, a, q)
    if not a.shape == q.shape == transposed(a).shape:
        raise ValueError(
            f"{function} needs two square matrices of one size, got {a.shape} and {q.shape}."
        )
    return [a, q]


def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
    """Solves `a @ x + x @ a.conj().T = q`.

    The result is NaN if an eigenvalue of `a` cancels the conjugate of one, to within rounding.

    >>> jax.scipy.linalg.solve_continuous_lyapunov(jnp.array([[-2.0]]), jnp.array([[-1.0]]))
    Array([[0.25]], dtype=float32)
    """
    return continuous_lyapunov(*_square_pair("solve_continuous_lyapunov", a, q))


def solve_discrete_lyapunov(a: ArrayLike, q: ArrayLike, method: str | None = None) -> Array:
    """Solves `x = a @ x @ a.conj().T + q`.

    There is no solution if an eigenvalue of `a` is the reciprocal of the conjugate of one. The
    result is then NaN, or huge if rounding hides that. `method` may name either of SciPy's, and
    has no effect.

    >>> jax.scipy.linalg.solve_discrete_lyapunov(jnp.array([[0.5]]), jnp.array([[3.0]])).round(3)
    Array([[4.]], dtype=float32)
    """
    name, method = "solve_discrete_lyapunov", method.lower() if isinstance(method, str) else method
    matrices.check_choice(name, "method", method, (None, "direct", "bilinear"))
    return discrete_lyapunov(*_square_pair(name, a, q))


@composite
def continuous_lyapunov(a: Array, q: Array) -> Array:
    def left_side(x: Array) -> Array:
        return product(a, x) + product(x, adjoint(a))

    t, z = schur(ops.stop_gradient(a))
    return _solve(left_side, _triangular_continuous, t, z, q)


@composite
def discrete_lyapunov(a: Array, q: Array) -> Array:
    def left_side(x: Array) -> Array:
        return x - product(a, x, adjoint(a))

    if q.size == 0:
        return q
    return _solve(left_side, _triangular_discrete, *complex_schur(ops.stop_gradient(a)), q)


def _solve(
    left_side: Callable[[Array], Array],
    triangular: Callable[[Array, Array], Array],
    t: Array,
    z: Array,
    q: Array,
) -> Array:
    """The transposed equation has `a.T`, whose Schur form is this one read backwards."""

    def solve(t: Array, z: Array, y: Array) -> Array:
        x = triangular(t, product(adjoint(z), ops.convert(y, t.dtype), z))
        return matrices.like(product(z, x, adjoint(z)), y)

    return custom_linear_solve(
        left_side,
        q,
        lambda _, y: solve(t, z, y),
        lambda _, y: solve(transposed(t)[..., ::-1, ::-1], matrices.conjugate(z)[..., ::-1], y),
    )


def _triangular_continuous(t: Array, q: Array) -> Array:
    """With the columns of the unknown reversed, the adjoint is upper triangular too."""
    return schur_sylvester_p.bind(t, adjoint(t)[..., ::-1, ::-1], q[..., ::-1])[..., ::-1]


def _triangular_discrete(t: Array, q: Array) -> Array:
    """Cayley's transform gives a continuous equation.

    Its pole may lie anywhere on the unit circle, and is put as far as it can be from all
    eigenvalues. At the usual -1, an alternating mode would cost the others their digits.
    """
    count = 2 * t.shape[-1]
    poles = ops.exp(matrices.like(ops.iota(int, count), t) * (2j * math.pi / count))
    eigenvalues = as_column(matrices.diagonal(t))
    clearance = matrices.squared_size(eigenvalues - ops.broadcast_to_rank(poles, t.ndim)).min(-2)
    pole = matrices.per_matrix(poles[clearance.argmax(-1)])
    identity = matrices.identity_like(t)
    inverse = triangular_solve(identity - t * ops.conj(pole), identity, left_side=True)
    return _triangular_continuous(inverse - identity / 2, product(inverse, q, adjoint(inverse)))
