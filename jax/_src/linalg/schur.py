"""Unitary reductions of square matrices: to Hessenberg, tridiagonal and Schur form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.primitive import usual
from jax._src.core.values import Array, ArrayLike
from jax._src.linalg import matrices, reflectors
from jax._src.linalg.families import Core, DifferentiatedByExpansion, HostPrimitive
from jax._src.linalg.matrices import adjoint, choose, diagonal, positions
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def hessenberg(a: ArrayLike) -> list[Array]:
    """Reduces each matrix to one that is zero below its first subdiagonal, by a unitary similarity.

    Returns:
      That matrix, with Householder reflectors in the place of the zeros, and their taus.
    """
    return hessenberg_p.bind(a)


class Hessenberg(DifferentiatedByExpansion):
    multiple_results = True

    def cores(self, a: Any) -> list[Core]:
        matrices.check_square(self.name, a)
        return [Core(a.shape[-2:], a.dtype), Core((max(a.shape[-1] - 1, 0),), a.dtype)]

    def expand(self, a: Array) -> list[Array]:
        return reflectors.to_hessenberg(a)


hessenberg_p = Hessenberg("hessenberg")


def tridiagonal(a: ArrayLike, *, lower: bool = True) -> list[Array]:
    """Reduces each Hermitian matrix to a real tridiagonal one, by a unitary similarity.

    Returns:
      `a`, with the triangle that was read replaced by the result and the Householder reflectors;
      the diagonal; the off-diagonal; and the taus of the reflectors.
    """
    return tridiagonal_p.bind(a, lower=bool(lower))


class Tridiagonal(DifferentiatedByExpansion):
    multiple_results = True
    option_names = ("lower",)

    def cores(self, a: Any, **_: Any) -> list[Core]:
        matrices.check_square(self.name, a)
        n, real = a.shape[-1], dtypes.to_real(a.dtype)
        beside = (max(n - 1, 0),)
        return [Core((n, n), a.dtype), Core((n,), real), Core(beside, real), Core(beside, a.dtype)]

    def expand(self, a: Array, *, lower: bool) -> list[Array]:
        if not lower:
            # LAPACK then works from the last column to the first.
            packed, *vectors = self.expand(a[..., ::-1, ::-1], lower=True)
            return [packed[..., ::-1, ::-1], *[x[..., ::-1] for x in vectors]]
        packed, taus = reflectors.to_hessenberg(matrices.hermitian_from(a, lower=True))
        packed = choose(positions(a, -2) >= positions(a, -1), packed, a)
        return [packed, diagonal(packed).real, diagonal(packed, -1).real, taus]


tridiagonal_p = Tridiagonal("tridiagonal")


def schur(
    x: ArrayLike,
    *,
    compute_schur_vectors: bool = True,
    sort_eig_vals: bool = False,
    select_callable: Callable[[Array], ArrayLike] | None = None,
) -> list[Array]:
    """Factors each matrix as `z @ t @ z.conj().T`, with `z` unitary and `t` upper triangular.

    For a real matrix, `t` has a 2 by 2 block on its diagonal for each complex pair of eigenvalues.

    Args:
      x: [..., n, n]. A matrix that is not finite gives NaN.
      compute_schur_vectors: return `[t, z]`, and not `[t]`.
      sort_eig_vals: put first the eigenvalues that `select_callable` chooses.
      select_callable: maps an array of complex eigenvalues to booleans, element by element.
    """
    if not sort_eig_vals:
        return schur_p.bind(x, compute_schur_vectors=bool(compute_schur_vectors))
    if select_callable is None:
        raise ValueError("schur needs a `select_callable` to sort the eigenvalues by.")
    t, z = schur_p.bind(x, compute_schur_vectors=True)
    chosen = ops.convert(select_callable(diagonal(to_complex_form(t, z)[0])), dtypes.bool_)
    reordered = reorder_schur_p.bind(t, z, ops.broadcast_to(chosen, t.shape[:-1]))
    return reordered if compute_schur_vectors else reordered[:1]


class WithoutDerivative(HostPrimitive):
    def jvp(self, *primals_and_tangents: Any, **params: Any) -> Any:
        raise NotImplementedError(
            "A Schur form is not unique, and has no derivative. `eigvals`, `expm`, `sqrtm` and "
            "`solve_sylvester` have one."
        )


class Schur(WithoutDerivative):
    defaults = usual(select_callable=None, sort_eig_vals=False)
    with_options = staticmethod(schur)
    multiple_results = True

    def cores(self, a: Any, *, compute_schur_vectors: bool) -> list[Core]:
        matrices.check_square(self.name, a)
        return [Core(a.shape[-2:], a.dtype)] * (1 + compute_schur_vectors)


class ReorderSchur(WithoutDerivative):
    multiple_results = True
    core_ranks = (2, 2, 1)

    def check_dtypes(self, *types: ArrayType) -> None:
        super().check_dtypes(*types[:2])

    def cores(self, t: Any, z: Any, chosen: Any) -> list[Core]:
        return [Core(t.shape[-2:], t.dtype)] * 2


schur_p, reorder_schur_p = Schur("schur"), ReorderSchur("reorder_schur")


def complex_schur(a: Array) -> tuple[Array, Array]:
    """A triangular Schur form. The real eigenvalues of a real matrix stay exactly real."""
    t, z = schur(a)
    return (t, z) if matrices.is_complex(a) else to_complex_form(t, z)


def to_complex_form(t: Array, z: Array) -> tuple[Array, Array]:
    """Makes each 2 by 2 block of a Schur form triangular. They are apart, so all turn at once."""
    t, z = matrices.to_complex(t), matrices.to_complex(z)
    if t.shape[-1] < 2:
        return t, z
    first, second = diagonal(t)[..., :-1], diagonal(t)[..., 1:]
    above, below = diagonal(t, 1), diagonal(t, -1)
    is_block = abs(below) > matrices.epsilon(t) * (abs(first) + abs(second))
    scale = matrices.like(choose(is_block, abs(first - second) + abs(above) + abs(below), 1), t)
    half_gap, above, below = (first - second) / (2 * scale), above / scale, below / scale
    # An eigenvector of the block is (lead, below).
    lead = half_gap + principal_root(half_gap * half_gap + above * below)
    length = matrices.like(ops.sqrt(matrices.squared_size(lead) + matrices.squared_size(below)), t)
    cosine = matrices.as_row(choose(is_block, lead / length, 1))
    sine = matrices.as_row(choose(is_block, below / length, 0))

    def turn_columns(x: Array) -> Array:
        left, right = x[..., :-1], x[..., 1:]
        mask = matrices.as_row(is_block)
        new_left = choose(mask, left * cosine + right * sine, left)
        x = matrices.from_blocks([new_left, x[..., -1:]])
        new_right = choose(mask, right * ops.conj(cosine) - left * ops.conj(sine), x[..., 1:])
        return matrices.from_blocks([x[..., :1], new_right])

    return matrices.upper_part(adjoint(turn_columns(adjoint(turn_columns(t))))), turn_columns(z)


def principal_root(z: Array) -> Array:
    """The square root, which for a negative number is above the axis whatever its zero's sign."""
    root = ops.sqrt(z)
    return choose(z.imag == 0, ops.make_complex(root.real, abs(root.imag)), root)
