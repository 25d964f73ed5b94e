"""What is computed on Schur forms: Sylvester's equation, and square roots."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.families import Core, HostPrimitive
from jax._src.linalg.matrices import adjoint, as_column, as_row, diagonal, product
from jax._src.linalg.schur import WithoutDerivative, complex_schur, principal_root


class SchurSylvester(HostPrimitive):
    """(r, s, c) -> x with `r @ x + x @ s = c`, for upper triangular `r` and `s`."""

    core_ranks = (2, 2, 2)

    def cores(self, r: Any, s: Any, c: Any) -> list[Core]:
        return [Core(c.shape[-2:], c.dtype)]


class TriangularFunction(WithoutDerivative):
    """(t, f of its diagonal) -> f(t), for an upper triangular `t`."""

    core_ranks = (2, 1)
    option_names = ("is_root",)

    def cores(self, t: Any, values: Any, **_: Any) -> list[Core]:
        return [Core(t.shape[-2:], t.dtype)]


schur_sylvester_p = SchurSylvester("schur_sylvester")
triangular_function_p = TriangularFunction("triangular_function")


def solve_sylvester(
    A: ArrayLike,  # noqa: N803
    B: ArrayLike,  # noqa: N803
    C: ArrayLike,  # noqa: N803
    *,
    method: str = "schur",
    tol: float = 1e-8,
) -> Array:
    """Solves `A @ x + x @ B = C`, by the method of Bartels and Stewart.

    Args:
      A, B: square matrices, of the orders m and n.
      C: an m by n matrix.
      method: "schur" or "eigen". Both take that way, which is right for defective matrices too.
      tol: the result is NaN if an eigenvalue of `A` and one of `B` cancel to within this.
    """
    matrices.check_choice("solve_sylvester", "method", method, ("schur", "eigen"))
    a, b, c = matrices.inexact("solve_sylvester", A, B, C)
    matrices.check_square("solve_sylvester", a)
    matrices.check_square("solve_sylvester", b)
    if c.shape[-2:] != (a.shape[-1], b.shape[-1]):
        raise ValueError(
            "solve_sylvester needs shapes [..., m, m], [..., n, n] and [..., m, n], got "
            f"{a.shape}, {b.shape} and {c.shape}."
        )
    a, b, c = matrices.broadcast_batches("solve_sylvester", a, b, c)
    return _sylvester(a, b, c, tol)


@composite
def _sylvester(a: Array, b: Array, c: Array, least_sum: Any) -> Array:
    (r, u), (s, v) = (complex_schur(ops.stop_gradient(x)) for x in (a, b))
    sums = abs(as_column(diagonal(r)) + as_row(diagonal(s)))
    is_singular = (sums < ops.convert(least_sum, sums.dtype)).any((-2, -1), keepdims=True)
    u = matrices.choose(is_singular, math.nan, u)

    def solver(r: Array, u: Array, s: Array, v: Array, y: Array) -> Array:
        x = schur_sylvester_p.bind(r, s, product(adjoint(u), matrices.to_complex(y), v))
        return matrices.like(product(u, x, adjoint(v)), y)

    # The transposed equation is the same with the matrices exchanged, and the unknown transposed.
    return custom_linear_solve(
        lambda x: product(a, x) + product(x, b),
        c,
        lambda _, y: solver(r, u, s, v, y),
        lambda _, y: matrices.transposed(solver(s, v, r, u, matrices.transposed(y))),
    )


def sqrtm(A: ArrayLike, blocksize: int = 1) -> Array:  # noqa: N803
    """The principal square root of each matrix, always complex. `blocksize` has no effect.

    A singular matrix that has no root gives infinities or NaN.
    """
    return _sqrtm(matrices.square("sqrtm", A))


@composite
def _sqrtm(a: Array) -> Array:
    return _root(a)


@custom_jvp
def _root(a: Array) -> Array:
    t, z = complex_schur(a)
    root = triangular_function_p.bind(t, principal_root(diagonal(t)), is_root=True)
    return product(z, root, adjoint(z))


@_root.defjvp
def _root_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    root = _root(*primals)
    return root, _sylvester(root, root, matrices.to_complex(tangents[0]), 0.0)
