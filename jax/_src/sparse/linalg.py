"""A direct solver and an eigensolver for large sparse matrices."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.api.jit import jit
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array, ArrayLike
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.linalg.decompositions import eigh, qr
from jax._src.linalg.norms import norm
from jax._src.numpy.creation import asarray
from jax._src.numpy.operands import inexact
from jax._src.numpy.products import matmul
from jax._src.pytrees import tree_nodes
from jax._src.sparse.conversion import to_bcoo
from jax._src.sparse.entries import entries_of
from jax._src.sparse.formats import CSR, is_sparse
from jax._src.sparse.solving import sparse_solve_p
from jax._src.types import dtypes

# The rounding error of a long sum is far below its worst case, which for a large matrix in float32
# would let any vector pass for an eigenvector.
_LOOSEST_DEFAULT_RESIDUAL = 1e-3


def spsolve(
    data: ArrayLike,
    indices: ArrayLike,
    indptr: ArrayLike,
    b: ArrayLike,
    tol: float = 1e-6,
    reorder: int = 1,
) -> Array:
    """Solves `A @ x == b` for a square matrix in compressed rows.

    It can be differentiated in `data` and `b`. A singular matrix gives NaN. A GPU uses its vendor's
    sparse QR, unless the solve is under `vmap`. Everywhere else, SuperLU runs on the host.

    Args:
      data, indices: the values and the columns of the entries, row by row.
      indptr: where each row starts among the entries, and where the last one ends.
      b: a vector.
      tol: for QR, the size of a diagonal element of `r` up to which the matrix counts as singular.
      reorder: for QR, how to limit fill-in: 1 for reverse Cuthill-McKee, 2 for approximate minimum
        degree, 3 for METIS, and 4 for not at all.

    >>> from jax.experimental.sparse.linalg import spsolve
    >>> spsolve(jnp.array([2.0, 4.0]), jnp.arange(2), jnp.arange(3), jnp.ones(2))
    Array([0.5 , 0.25], dtype=float32)
    """
    values, vector = asarray(data), asarray(b)
    if values.dtype != vector.dtype or not dtypes.is_inexact(values.dtype):
        raise ValueError(
            "spsolve needs data and b of one floating or complex dtype, got "
            f"{values.dtype} and {vector.dtype}."
        )
    if vector.ndim != 1:
        raise ValueError(f"spsolve needs a vector b, got shape {vector.shape}. Use `jax.vmap`.")
    if reorder not in (1, 2, 3, 4):
        raise ValueError(f"spsolve got reorder={reorder}, which must be 1, 2, 3 or 4.")
    matrix: Any = CSR((values, indices, indptr), shape=vector.shape * 2)
    entries = entries_of(to_bcoo(matrix))

    def solve(transposed: bool, _: Any, rhs: Array) -> Array:
        stored = ops.stop_gradient((entries.data, *entries.coordinates, entries.valid))
        options = {"transposed": transposed, "tol": float(tol), "reorder": int(reorder)}
        return sparse_solve_p.bind(*stored, rhs, **options)

    plain, transposed = (functools.partial(solve, flag) for flag in (False, True))
    return custom_linear_solve(lambda x: matrix @ x, vector, plain, transposed)


class _Search(NamedTuple):
    steps: Any
    values: Array
    vectors: Array
    images: Array
    last_step: Array


def lobpcg_standard(
    A: Any,  # noqa: N803
    X: ArrayLike,  # noqa: N803
    m: int = 100,
    tol: float | None = None,
) -> tuple[Array, Array, Array]:
    """The largest eigenvalues of a Hermitian matrix, by the method LOBPCG.

    Args:
      A: a dense or sparse `n` by `n` matrix, or a function that multiplies a matrix by it.
      X: `k` columns to start from, where `0 < 5 * k < n`.
      m: the most iterations to run.
      tol: it stops once `|A v - t v| < 10 * n * tol * (|A v| + |t|)` for each eigenpair `(t, v)`.
        The default is the dtype's epsilon, or less where `10 * n * tol` would exceed 0.001.

    Returns:
      The `k` eigenvalues in descending order, the eigenvectors as columns, and the number of
      iterations.
    """
    start = inexact("lobpcg_standard", X)
    if start.ndim != 2 or not 0 < 5 * start.shape[1] < start.shape[0]:
        raise ValueError(
            "lobpcg_standard expected search dim * 5 < matrix dim, and a search dim above 0, for "
            f"X of shape (matrix dim, search dim), got {start.shape}."
        )
    scale = 10 * start.shape[0]
    default = min(scale * float(dtypes.finfo(start.dtype).eps), _LOOSEST_DEFAULT_RESIDUAL)
    if callable(A):
        multiply = tree_nodes.Partial(A)
    elif is_sparse(A):
        multiply = tree_nodes.Partial(operator.matmul, A)
    else:
        multiply = tree_nodes.Partial(_exact_product, asarray(A))
    return _lobpcg(multiply, start, m, default if tol is None else scale * tol)


@jit
def _lobpcg(
    multiply: Callable[[Array], Array], start: Array, most_steps: ArrayLike, bound: ArrayLike
) -> tuple[Array, Array, Array]:
    count = start.shape[1]

    def best_within(directions: Array, steps: Any) -> _Search:
        # Householder's Q is orthonormal even where the directions depend on each other, which
        # they come to do as the search converges.
        basis = qr(directions)[0]
        images = multiply(basis)
        if (images.shape, images.dtype) != (basis.shape, basis.dtype):
            raise ValueError(
                f"lobpcg_standard: A must be a square matrix of X's dtype, but it takes "
                f"{basis.aval.str_short()} to {images.aval.str_short()}."
            )
        values, weights = eigh(_exact_product(basis.T.conj(), images))
        values, weights = values[::-1][:count], weights[:, ::-1][:, :count]
        vectors, images = _exact_product(basis, weights), _exact_product(images, weights)
        return _Search(
            steps, values, vectors, images, _exact_product(basis[:, count:], weights[count:])
        )

    def residuals(search: _Search) -> Array:
        return search.images - search.vectors * ops.convert(search.values, start.dtype)[None]

    def goes_on(search: _Search) -> Array:
        sizes = norm(search.images, axis=0) + abs(search.values)
        is_far = norm(residuals(search), axis=0) > ops.convert(bound, sizes.dtype) * sizes
        return (search.steps < most_steps) & is_far.any()

    def step(search: _Search) -> _Search:
        directions = [search.vectors, residuals(search), search.last_step]
        return best_within(ops.concatenate(directions, 1), search.steps + 1)

    found = while_loop(goes_on, step, best_within(start, 0))
    return found.values, found.vectors, found.steps


def _exact_product(x: Array, y: Array) -> Array:
    return matmul(x, y, precision="highest")
