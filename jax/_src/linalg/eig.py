"""Eigenvalues and eigenvectors of general matrices."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import usual
from jax._src.core.values import Array, ArrayLike
from jax._src.linalg import lu, matrices
from jax._src.linalg.eigh import across_gaps
from jax._src.linalg.families import Core, HostPrimitive
from jax._src.linalg.matrices import conjugate, product
from jax._src.types import dtypes


class EigImplementation(enum.Enum):
    """The libraries that `eig` can be asked to use. It always uses LAPACK, on the host."""

    CUSOLVER = "cusolver"
    MAGMA = "magma"
    LAPACK = "lapack"


def eig(
    x: ArrayLike,
    *,
    compute_left_eigenvectors: bool = True,
    compute_right_eigenvectors: bool = True,
    enable_eigvec_derivs: bool = False,
    implementation: EigImplementation | None = None,
    use_magma: Any = None,
) -> list[Array]:
    """The complex eigenvalues of each matrix, then its left and right eigenvectors if wanted.

    Eigenvectors are columns of length 1, whose largest component is real.

    Args:
      x: [..., n, n]. A matrix that is not finite gives NaN.
      compute_left_eigenvectors, compute_right_eigenvectors: which of them to return.
      enable_eigvec_derivs: promises that the eigenvalues are distinct, and that no vector has two
        largest components. Without it, differentiating with eigenvectors is an error.
      implementation, use_magma: have no effect.
    """
    if implementation is not None:
        EigImplementation(implementation)
    return eig_p.bind(
        x,
        compute_left_eigenvectors=bool(compute_left_eigenvectors),
        compute_right_eigenvectors=bool(compute_right_eigenvectors),
        enable_eigvec_derivs=bool(enable_eigvec_derivs),
    )


class Eig(HostPrimitive):
    multiple_results = True
    option_names = ("compute_left_eigenvectors", "compute_right_eigenvectors")
    hints = usual(implementation=None)

    def cores(self, a: Any, **params: bool) -> list[Core]:
        left, right = (params[name] for name in self.option_names)
        matrices.check_square(self.name, a)
        dtype = matrices.complex_dtype(a.dtype)
        return [Core(a.shape[-1:], dtype), *[Core(a.shape[-2:], dtype)] * (left + right)]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Array], **params: bool
    ) -> tuple[list[Array], list[Array]]:
        left, right = (params[name] for name in self.option_names)
        if (left or right) and not params["enable_eigvec_derivs"]:
            raise NotImplementedError(
                "The eigenvectors of a general matrix have derivatives only if its eigenvalues are "
                "distinct. Promise that with `lax.linalg.eig(..., enable_eigvec_derivs=True)`, or "
                "use `eigvals`."
            )
        values, *vectors = eig(*primals, compute_left_eigenvectors=left, enable_eigvec_derivs=True)
        da = matrices.to_complex(tangents[0])
        within = lu.solve(vectors[-1], product(da, vectors[-1]))
        results, derivatives = [values], [matrices.diagonal(within)]
        if left:
            from_left = lu.solve(vectors[0], product(matrices.adjoint(da), vectors[0]))
            results.append(vectors[0])
            derivatives.append(_vectors_tangent(conjugate(values), vectors[0], from_left))
        if right:
            results.append(vectors[-1])
            derivatives.append(_vectors_tangent(values, vectors[-1], within))
        return results, derivatives


eig_p = Eig("eig")


def _vectors_tangent(values: Array, vectors: Array, within: Array) -> Array:
    """Keeps each vector's length at 1, and its largest component real."""
    if vectors.size == 0:
        return within
    change = product(vectors, across_gaps(within, values))
    largest = ops.argmax(abs(ops.stop_gradient(vectors)), vectors.ndim - 2, dtypes.int32)
    is_largest = matrices.positions(vectors, -2) == matrices.as_row(largest)
    moved, component = (matrices.choose(is_largest, x, 0).sum(-2) for x in (change, vectors))
    growth = ops.real((conjugate(vectors) * change).sum(-2))
    excess = ops.make_complex(growth, ops.imag(moved) / ops.real(component))
    return change - matrices.scale_columns(vectors, excess)
