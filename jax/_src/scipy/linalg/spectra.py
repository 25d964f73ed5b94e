"""SciPy's Hermitian eigenproblems."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.cholesky import cholesky
from jax._src.linalg.eigh import decompose, eigh_tridiagonal_p, index_range
from jax._src.linalg.matrices import adjoint, product
from jax._src.linalg.triangular import triangular_solve


def _chosen(function: str, results: list[Array], first_and_last: Any) -> Any:
    """Part of the values and of the vectors, if there are any."""
    if first_and_last is not None:
        first, last = first_and_last
        wanted = index_range(function, (first, last + 1), results[0].shape[-1])
        results = [x[..., wanted] for x in results]
    return tuple(results) if len(results) > 1 else results[0]


def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: tuple[int, int] | None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Any:
    """The ascending eigenvalues `w` of the Hermitian part of `a`, and its eigenvectors `v`.

    Args:
      a: [..., n, n].
      b: a positive definite matrix, for a generalized problem.
      lower: has no effect, since both triangles are read.
      eigvals_only: return only `w`.
      overwrite_a, overwrite_b, turbo, check_finite: have no effect. They are there for SciPy's
        signature.
      eigvals: the first and the last index of the eigenvalues to return.
      type: with `b`, 1 solves `a @ v = w * b @ v`, 2 `a @ b @ v = w * v`, 3 `b @ a @ v = w * v`.
    """
    matrices.check_choice("eigh", "type", type, (1, 2, 3))
    given = matrices.inexact("eigh", a, *([] if b is None else [b]))
    for x in given:
        matrices.check_square("eigh", x)
    if b is None:
        results = decompose(*given, lower=lower, symmetrize=True, with_vectors=not eigvals_only)
    else:
        results = _generalized(*given, kind=type, with_vectors=not eigvals_only)
    return _chosen("eigh", results, eigvals)


@composite
def _generalized(a: Array, b: Array, *, kind: int, with_vectors: bool) -> list[Array]:
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"eigh needs matrices of one size, got shapes {a.shape} and {b.shape}.")
    a, factor = matrices.broadcast_batches("eigh", a, cholesky(b))
    if kind == 1:
        a = triangular_solve(
            adjoint(factor), triangular_solve(factor, a, left_side=True, lower=True)
        )
    else:
        a = product(adjoint(factor), a, factor)
    values, *vectors = decompose(a, lower=True, symmetrize=True, with_vectors=with_vectors)
    if kind == 3:
        return [values, *[product(factor, v) for v in vectors]]
    return [values, *[triangular_solve(adjoint(factor), v, left_side=True) for v in vectors]]


def eigh_tridiagonal(
    d: ArrayLike,
    e: ArrayLike,
    *,
    eigvals_only: bool = False,
    select: str = "a",
    select_range: tuple[Any, Any] | None = None,
    tol: float | None = None,
    key: Any = None,
) -> Any:
    """The ascending eigenvalues and the eigenvectors of a Hermitian tridiagonal matrix.

    Args:
      d: the diagonal.
      e: the diagonal above it.
      eigvals_only: return only the eigenvalues, for which memory grows only with their number.
      select: "a" for all, "i" for those from the first to the last index in `select_range`, or "v"
        for those in its interval `(low, high]`, which does not work under `jit`.
      select_range: a pair of indices or of values.
      tol, key: have no effect, since results are accurate to rounding.
    """
    matrices.check_choice("eigh_tridiagonal", "select", select, ("a", "i", "v"))
    if select != "a" and select_range is None:
        raise ValueError(f"eigh_tridiagonal needs a `select_range` with select={select!r}.")
    results = _tridiagonal(
        *matrices.inexact("eigh_tridiagonal", d, e), with_vectors=not eigvals_only
    )
    if select == "v" and select_range is not None:
        start, stop = (int((results[0] <= bound).sum(-1)) for bound in select_range)
        results = [x[..., start:stop] for x in results]
    return _chosen("eigh_tridiagonal", results, select_range if select == "i" else None)


@composite
def _tridiagonal(middle: Array, above: Array, *, with_vectors: bool) -> list[Array]:
    if not matrices.is_complex(middle):
        return eigh_tridiagonal_p.bind(middle, above, with_vectors=with_vectors)
    values, *vectors = eigh_tridiagonal_p.bind(middle.real, abs(above), with_vectors=with_vectors)
    # Turning the phase of each coordinate makes the matrix real.
    turns = matrices.choose(above == 0, 1, ops.conj(above) / matrices.like(abs(above), above))
    phases = ops.concatenate(
        [ops.full_like(middle[..., :1], 1), turns.cumprod(-1)], middle.ndim - 1
    )
    return [values, *[matrices.as_column(phases) * matrices.to_complex(v) for v in vectors]]
