"""SciPy's factorizations."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import decompositions, determinants, matrices, polar as polar_factors
from jax._src.linalg.lu import lu as packed_lu
from jax._src.linalg.matrices import adjoint, check_choice, product
from jax._src.linalg.qr import geqp3_p, geqrf_p, householder_product, ormqr, qr as factor_qr
from jax._src.linalg.schur import hessenberg_p, schur as factor_schur, to_complex_form
from jax._src.linalg.svd import SvdAlgorithm, svd as factor_svd
from jax._src.types.dimensions import min_dim


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """The upper triangular `u` with `a = u.conj().T @ u`, or with `lower` its conjugate transpose.

    Only that triangle of `a` is read. A matrix that is not positive definite gives NaN.
    """
    return decompositions.cholesky(a, upper=not lower, symmetrize_input=False)


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """The result of `cholesky`, and `lower`: the pair that `cho_solve` takes."""
    return cholesky(a, lower), lower


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The determinant of each matrix."""
    return determinants.det(a)


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """Both LU factors in one matrix, and the row exchanges: the pair that `lu_solve` takes."""
    factors, pivots, _ = packed_lu(*matrices.inexact("lu_factor", a))
    return factors, pivots


def lu(
    a: ArrayLike, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, ...]:
    """Factors each matrix as `p @ l @ u`: a permutation, a unit lower and an upper triangle.

    With `permute_l`, the results are `p @ l` and `u`.
    """
    return _lu(*matrices.inexact("lu", a), permute=bool(permute_l))


@composite
def _lu(a: Array, *, permute: bool) -> tuple[Array, ...]:
    factors, _, order = packed_lu(a)
    k = min_dim(*a.shape[-2:])
    lower = matrices.unit_lower_part(factors[..., :k])
    upper = matrices.upper_part(factors[..., :k, :])
    if permute:
        return matrices.take(lower, matrices.inverse_permutation(order), -2), upper
    p = matrices.positions(a, -2) == matrices.as_row(order)
    return ops.convert(p, a.real.dtype), lower, upper


def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: Any = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    """Factors each m by n matrix as `q @ r`.

    Args:
      a: [..., m, n].
      overwrite_a, lwork, check_finite: have no effect. They are there for SciPy's signature.
      mode: "full" gives a square `q`, "economic" one of `min(m, n)` columns, and "r" none.
      pivoting: order the columns by importance. A last result `p` has `a[:, p] = q @ r`.
    """
    check_choice("qr", "mode", mode, ("full", "economic", "r"))
    (a,) = matrices.inexact("qr", a)
    q, r, *order = factor_qr(a, pivoting=pivoting, full_matrices=mode == "full")
    return (matrices.resized(r, *a.shape[-2:]), *order) if mode == "r" else (q, r, *order)


def qr_multiply(
    a: ArrayLike,
    c: ArrayLike,
    mode: str = "right",
    pivoting: bool = False,
    conjugate: bool = False,
    overwrite_a: bool = False,
    overwrite_c: bool = False,
) -> tuple[Array, ...]:
    """Like the economic `qr`, with `c @ q`, or for the "left" mode `q @ c`, in the place of `q`.

    `q` is never formed. `conjugate` multiplies by its complex conjugate.
    """
    check_choice("qr_multiply", "mode", mode, ("left", "right"))
    a, c = matrices.inexact("qr_multiply", a, c)
    matrices.check_matrix("qr_multiply", a)
    return _qr_multiply(
        a, c, left=mode == "left", pivoting=bool(pivoting), conjugate=bool(conjugate)
    )


@composite
def _qr_multiply(
    a: Array, c: Array, *, left: bool, pivoting: bool, conjugate: bool
) -> tuple[Array, ...]:
    m, k, is_vector = a.shape[-2], min_dim(*a.shape[-2:]), c.ndim == 1
    if c.ndim == 0 or c.shape[-2 if left and not is_vector else -1] != (k if left else m):
        equation = "q @ c" if left else "c @ q"
        raise ValueError(
            f"qr_multiply cannot form {equation} for shapes q {(m, k)} and c {c.shape}."
        )
    c = (matrices.as_column if left else matrices.as_row)(c) if is_vector else c
    a, c = matrices.broadcast_batches("qr_multiply", a, matrices.conjugate(c) if conjugate else c)
    packed, taus, *order = (geqp3_p if pivoting else geqrf_p).bind(a)
    if left:
        x = ormqr(packed, taus, matrices.resized(c, m, c.shape[-1]))
    else:
        x = ormqr(packed, taus, c, left=False)[..., :k]
    x = x.squeeze(-1 if left else -2) if is_vector else x
    return (
        matrices.conjugate(x) if conjugate else x,
        matrices.upper_part(packed[..., :k, :]),
        *order,
    )


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """`(u, s, vh)` with `a = u * s @ vh`, or only `s`. `lapack_driver` is "gesdd" or "gesvd"."""
    check_choice("svd", "lapack_driver", lapack_driver, ("gesdd", "gesvd"))
    return factor_svd(
        *matrices.inexact("svd", a),
        full_matrices=full_matrices,
        compute_uv=compute_uv,
        algorithm=SvdAlgorithm.QR if lapack_driver == "gesvd" else None,
    )


def schur(a: ArrayLike, output: str = "real") -> list[Array]:
    """`[t, z]` with `a = z @ t @ z.conj().T`, for a unitary `z` and an upper triangular `t`.

    For a real matrix, `t` stays real and has 2 by 2 blocks, unless `output` is "complex".
    """
    check_choice("schur", "output", output, ("real", "complex", "r", "c"))
    a = matrices.square("schur", a)
    return factor_schur(a if output[0] == "r" else matrices.to_complex(a))


_to_complex_form = composite(to_complex_form)


def rsf2csf(T: ArrayLike, Z: ArrayLike, check_finite: bool = True) -> tuple[Array, Array]:  # noqa: N803
    """Turns a real Schur form and its vectors into a complex, triangular one."""
    t, z = matrices.inexact("rsf2csf", T, Z)
    matrices.check_square("rsf2csf", t)
    if t.shape[-2:] != z.shape[-2:]:
        raise ValueError(f"rsf2csf needs matrices of one size, got shapes {t.shape} and {z.shape}.")
    return _to_complex_form(*matrices.broadcast_batches("rsf2csf", t, z))


def hessenberg(
    a: ArrayLike, *, calc_q: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    """The `h` of `a = q @ h @ q.conj().T` that is zero below its first subdiagonal.

    With `calc_q`, the result is `(h, q)`.
    """
    return _hessenberg(matrices.square("hessenberg", a), with_q=bool(calc_q))


@composite
def _hessenberg(a: Array, *, with_q: bool) -> Any:
    packed, taus = hessenberg_p.bind(a)
    h = matrices.upper_part(packed, -1)
    if not with_q or a.shape[-1] == 0:
        return (h, h) if with_q else h
    identity, q = matrices.identity_like(a), householder_product(packed[..., 1:, :-1], taus)
    return h, matrices.from_blocks([identity[..., :1, :]], [identity[..., 1:, :1], q])


def polar(
    a: ArrayLike,
    side: str = "right",
    *,
    method: str = "qdwh",
    eps: float | None = None,
    max_iterations: int | None = None,
) -> tuple[Array, Array]:
    """`(u, p)` with `a = u @ p`, or `p @ u` for the "left" side: an isometry, and a stretch.

    `p` is Hermitian and has no negative eigenvalue. Both methods, "svd" and "qdwh", go by the
    singular values, unless `eps` or `max_iterations` is given for `jax.lax.linalg.qdwh`.
    """
    check_choice("polar", "side", side, ("left", "right"))
    check_choice("polar", "method", method, ("qdwh", "svd"))
    (a,) = matrices.inexact("polar", a)
    matrices.check_matrix("polar", a)
    limits = (eps, max_iterations) if method == "qdwh" else (None, None)
    return _polar(a, on_left=side == "left", eps=limits[0], most=limits[1])


@composite
def _polar(a: Array, *, on_left: bool, eps: float | None, most: int | None) -> tuple[Array, Array]:
    def isometry(tall: Array) -> Array:
        if eps is None and most is None:
            return polar_factors.nearest_isometry(tall)
        return polar_factors.qdwh(tall, eps=eps, max_iterations=most)[0]

    u = isometry(a) if a.shape[-2] >= a.shape[-1] else adjoint(isometry(adjoint(a)))
    broadcast_to = product(a, adjoint(u)) if on_left else product(adjoint(u), a)
    return u, matrices.hermitian_part(broadcast_to)
