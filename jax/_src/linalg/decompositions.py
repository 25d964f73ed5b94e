"""NumPy's functions for factorizations and spectra."""

from __future__ import annotations

from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.cholesky import cholesky as lower_cholesky
from jax._src.linalg.eig import eig as general_eig
from jax._src.linalg.eigh import decompose
from jax._src.linalg.qr import geqrf_p, qr as factor_qr
from jax._src.linalg.svd import selected, svd as general_svd


class EighResult(NamedTuple):
    """Ascending eigenvalues, and orthonormal eigenvectors as columns."""

    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    """Complex eigenvalues, and eigenvectors of length 1 as columns."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """The factors of `Q @ R`."""

    Q: Array
    R: Array


class SVDResult(NamedTuple):
    """The factors of `U * S @ Vh`."""

    U: Array
    S: Array
    Vh: Array


def cholesky(a: ArrayLike, *, upper: bool = False, symmetrize_input: bool = True) -> Array:
    """Factors a positive definite matrix as `l @ l.conj().T`, with a lower triangular `l`.

    Unlike in NumPy, a matrix that is not positive definite raises no error, and gives NaN.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.
      upper: whether to return the upper factor, `l.conj().T`.
      symmetrize_input: whether to factor the Hermitian part of `a`. Otherwise only the triangle
        that is returned is read, as in NumPy.

    Returns:
      The triangular factor, of the shape of `a`.

    Examples:
      >>> jnp.linalg.cholesky(jnp.array([[4.0, 2.0], [2.0, 10.0]]))
      Array([[2., 0.],
             [1., 3.]], dtype=float32)
    """
    a = matrices.square("cholesky", a)
    return _cholesky(a, upper=bool(upper), symmetrize=bool(symmetrize_input))


@composite
def _cholesky(a: Array, *, upper: bool, symmetrize: bool) -> Array:
    if not upper:
        return lower_cholesky(a, symmetrize_input=symmetrize)
    return matrices.transposed(lower_cholesky(matrices.transposed(a), symmetrize_input=symmetrize))


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Factors a matrix as `Q @ R`, with orthonormal columns in `Q` and an upper triangular `R`.

    Args:
      a: a matrix, or a stack of them, of shape `[..., m, n]`.
      mode: "reduced" gives `Q` with `min(m, n)` columns, "complete" a square one, and "r" only `R`.
        "raw" gives LAPACK's transposed array of `R` and reflectors, and their taus. It must be
        static.

    Returns:
      The named tuple `(Q, R)`, or `R` alone. The diagonal of `R` may be negative.

    Examples:
      >>> a = jnp.array([[3.0, 1.0], [4.0, 2.0], [0.0, 2.0]])
      >>> q, r = jnp.linalg.qr(a)
      >>> print(q.shape, r.shape, jnp.allclose(q @ r, a, atol=1e-5))
      (3, 2) (2, 2) True
    """
    matrices.check_choice("qr", "mode", mode, ("reduced", "complete", "r", "raw", "full"))
    (a,) = matrices.inexact("qr", a)
    if mode == "raw":
        packed, taus = geqrf_p.bind(a)
        return QRResult(matrices.transposed(packed), taus)
    return _r_alone(a) if mode == "r" else QRResult(*factor_qr(a, full_matrices=mode == "complete"))


@composite
def _r_alone(a: Array) -> Array:
    return factor_qr(a, full_matrices=False)[1]


def _hermitian_spectrum(
    function: str, a: ArrayLike, triangle: str | None, symmetrize: bool, with_vectors: bool
) -> list[Array]:
    matrices.check_choice(function, "UPLO", triangle, (None, "L", "U"))
    a = matrices.square(function, a)
    return decompose(a, lower=triangle != "U", symmetrize=symmetrize, with_vectors=with_vectors)


def eigh(a: ArrayLike, UPLO: str | None = None, symmetrize_input: bool = True) -> EighResult:  # noqa: N803
    """Computes the eigenvalues and eigenvectors of a symmetric or Hermitian matrix.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.
      UPLO: "L" or "U", the triangle to read if `symmetrize_input` is off.
      symmetrize_input: whether to use the Hermitian part of `a`. NumPy always reads one triangle.

    Returns:
      The named tuple `(eigenvalues, eigenvectors)`. The eigenvalues are real and ascending. The
      eigenvectors are the orthonormal columns of a matrix, and their signs are arbitrary.

    Examples:
      >>> a = jnp.array([[2.0, 1.0], [1.0, 2.0]])
      >>> values, vectors = jnp.linalg.eigh(a)
      >>> print(values.round(3), jnp.allclose(a @ vectors, vectors * values))
      [1. 3.] True
    """
    return EighResult(*_hermitian_spectrum("eigh", a, UPLO, symmetrize_input, True))


def eigvalsh(a: ArrayLike, UPLO: str | None = "L", *, symmetrize_input: bool = True) -> Array:  # noqa: N803
    """Computes the eigenvalues of a symmetric or Hermitian matrix.

    It gives those of `eigh`, without the time and memory for eigenvectors.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.
      UPLO: "L" or "U", the triangle to read if `symmetrize_input` is off.
      symmetrize_input: whether to use the Hermitian part of `a`. NumPy always reads one triangle.

    Returns:
      A real array of shape `[..., n]`, in ascending order.

    Examples:
      >>> jnp.linalg.eigvalsh(jnp.array([[1.0, 2.0], [2.0, 1.0]])).round(3)
      Array([-1.,  3.], dtype=float32)
    """
    return _hermitian_spectrum("eigvalsh", a, UPLO, symmetrize_input, False)[0]


def eig(a: ArrayLike) -> EigResult:
    """Computes the eigenvalues and right eigenvectors of a general square matrix.

    Unlike in NumPy, both are complex even if all their imaginary parts are zero. For derivatives,
    use `eigvals` or `jax.lax.linalg.eig`. For a symmetric matrix, prefer `eigh`.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.

    Returns:
      The named tuple `(eigenvalues, eigenvectors)`, in no particular order. The eigenvectors are
      the columns of a matrix, and have length 1.

    Examples:
      >>> a = jnp.array([[1.0, 2.0], [0.0, 3.0]])
      >>> values, vectors = jnp.linalg.eig(a)
      >>> print(values, jnp.allclose(a @ vectors, vectors * values))
      [1.+0.j 3.+0.j] True
    """
    return EigResult(*general_eig(matrices.square("eig", a), compute_left_eigenvectors=False))


def eigvals(a: ArrayLike) -> Array:
    """Computes the eigenvalues of a general square matrix.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.

    Returns:
      An array of shape `[..., n]`, in no particular order. Unlike in NumPy, it is always complex.

    Examples:
      >>> quarter_turn = jnp.array([[0.0, -1.0], [1.0, 0.0]])
      >>> jnp.sort(jnp.linalg.eigvals(quarter_turn).imag).round(3)
      Array([-1.,  1.], dtype=float32)
    """
    a = matrices.square("eigvals", a)
    return general_eig(a, compute_left_eigenvectors=False, compute_right_eigenvectors=False)[0]


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    subset_by_index: tuple[int, int] | None = None,
) -> Any:
    """Computes the singular value decomposition of a matrix, `U * S @ Vh`.

    The options must be static under `jit`.

    Args:
      a: a matrix, or a stack of them, of shape `[..., m, n]`.
      full_matrices: whether `U` and `Vh` are square. Their added vectors have no derivative. If
        not, they have the shapes `[..., m, k]` and `[..., k, n]`, where `k` is `min(m, n)`.
      compute_uv: whether to compute `U` and `Vh` at all.
      hermitian: a promise that the matrices are Hermitian, which is faster.
      subset_by_index: a start and a stop, to return only some values and their vectors.

    Returns:
      The named tuple `(U, S, Vh)`, or without `compute_uv`, `S` alone. The `k` singular values `S`
      are in descending order.

    Examples:
      >>> a = jnp.array([[3.0, 0.0], [0.0, -4.0], [0.0, 0.0]])
      >>> u, s, vh = jnp.linalg.svd(a, full_matrices=False)
      >>> print(s.round(3), jnp.allclose(u * s @ vh, a, atol=1e-5))
      [4. 3.] True
    """
    if hermitian:
        s, *vectors = _hermitian_svd(matrices.square("svd", a), compute_uv=bool(compute_uv))
        result = selected(s, vectors, False, subset_by_index)
    else:
        result = general_svd(
            *matrices.inexact("svd", a),
            full_matrices=full_matrices,
            compute_uv=compute_uv,
            subset_by_index=subset_by_index,
        )
    return SVDResult(*result) if compute_uv else result


@composite
def _hermitian_svd(a: Array, *, compute_uv: bool) -> list[Array]:
    values, *vectors = decompose(a, lower=True, symmetrize=True, with_vectors=compute_uv)
    order = matrices.sorted_with_order(abs(ops.stop_gradient(values)))[1][..., ::-1]
    values = ops.gather_along(values, order, order.ndim - 1)
    if not compute_uv:
        return [abs(values)]
    u = matrices.take(vectors[0], order, -1)
    return [abs(values), u, matrices.adjoint(matrices.choose(matrices.as_row(values < 0), -u, u))]


def svdvals(x: ArrayLike, /) -> Array:
    """Computes the singular values of a matrix, without its singular vectors.

    Args:
      x: a matrix, or a stack of them, of shape `[..., m, n]`.

    Returns:
      A real array of shape `[..., min(m, n)]`, in descending order.

    Examples:
      >>> jnp.linalg.svdvals(jnp.array([[1.0, 2.0], [2.0, 4.0]])).round(3)  # The rank is 1.
      Array([5., 0.], dtype=float32)
    """
    return svd(x, compute_uv=False)
