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
    """The lower triangular `l` with `a = l @ l.conj().T`, or NaN if `a` is not positive definite.

    Args:
      upper: return `l.conj().T`.
      symmetrize_input: factor the Hermitian part of `a`. Otherwise only the triangle that is
        returned is read.

    >>> jnp.linalg.cholesky(jnp.array([[4.0, 2.0], [2.0, 10.0]])).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    a = matrices.square("cholesky", a)
    return _cholesky(a, upper=bool(upper), symmetrize=bool(symmetrize_input))


@composite
def _cholesky(a: Array, *, upper: bool, symmetrize: bool) -> Array:
    if not upper:
        return lower_cholesky(a, symmetrize_input=symmetrize)
    return matrices.transposed(lower_cholesky(matrices.transposed(a), symmetrize_input=symmetrize))


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Factors each m by n matrix into orthonormal columns `Q` and an upper triangular `R`.

    Args:
      mode: "reduced" gives `Q` with `min(m, n)` columns, "complete" a square one, and "r" only `R`.
        "raw" gives LAPACK's transposed array of `R` and reflectors, and their taus.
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
    """The eigenvalues and eigenvectors of each Hermitian matrix.

    Args:
      UPLO: "L" or "U", the triangle to read if `symmetrize_input` is off.
      symmetrize_input: decompose the Hermitian part of `a`.

    >>> jnp.linalg.eigh(jnp.array([[2.0, 1.0], [1.0, 2.0]])).eigenvalues.tolist()
    [1.0, 3.0]
    """
    return EighResult(*_hermitian_spectrum("eigh", a, UPLO, symmetrize_input, True))


def eigvalsh(a: ArrayLike, UPLO: str | None = "L", *, symmetrize_input: bool = True) -> Array:  # noqa: N803
    """The eigenvalues that `eigh` gives, without the time and memory for eigenvectors."""
    return _hermitian_spectrum("eigvalsh", a, UPLO, symmetrize_input, False)[0]


def eig(a: ArrayLike) -> EigResult:
    """The eigenvalues and right eigenvectors of each matrix, both complex.

    For derivatives, use `eigvals` or `jax.lax.linalg.eig`.
    """
    return EigResult(*general_eig(matrices.square("eig", a), compute_left_eigenvectors=False))


def eigvals(a: ArrayLike) -> Array:
    """The complex eigenvalues of each matrix, in no particular order."""
    a = matrices.square("eigvals", a)
    return general_eig(a, compute_left_eigenvectors=False, compute_right_eigenvectors=False)[0]


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    subset_by_index: tuple[int, int] | None = None,
) -> Any:
    """Factors each matrix as `U * S @ Vh`, with the singular values `S` in descending order.

    Args:
      full_matrices: make `U` and `Vh` square. Their added vectors have no derivative.
      compute_uv: if off, only `S` is returned.
      hermitian: take `a` for Hermitian, which is faster.
      subset_by_index: a start and a stop, to return only some values and their vectors.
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
    """The singular values of each matrix, in descending order."""
    return svd(x, compute_uv=False)
