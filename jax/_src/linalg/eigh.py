"""Eigenvalues and eigenvectors of Hermitian matrices."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Tangent, usual
from jax._src.core.values import Array, ArrayLike
from jax._src.host.cpu_kernels import KernelCall
from jax._src.linalg import gpu_spectra, jacobi, matrices
from jax._src.linalg.families import Core, SpectralPrimitive
from jax._src.linalg.matrices import as_column, as_row, choose, product
from jax._src.types import dtypes
from jax._src.types.shapes import Dim


class EighImplementation(enum.Enum):
    """The algorithms that `eigh` can be asked for. The CPU always uses divide and conquer."""

    QR = "qr"
    JACOBI = "jacobi"
    QDWH = "qdwh"


def eigh(
    x: ArrayLike,
    *,
    lower: bool = True,
    symmetrize_input: bool = True,
    sort_eigenvalues: bool = True,
    subset_by_index: tuple[int, int] | None = None,
    implementation: EighImplementation | None = None,
) -> tuple[Array, Array]:
    """The eigenvectors of each Hermitian matrix, as columns, and its ascending eigenvalues.

    Args:
      x: [..., n, n]. A matrix that is not finite gives NaN.
      lower: which triangle to read, if `symmetrize_input` is off.
      symmetrize_input: decompose the Hermitian part of `x`.
      sort_eigenvalues: has no effect, since they are always sorted.
      subset_by_index: a start and a stop, to return only part of the spectrum.
      implementation: has no effect.
    """
    a = matrices.square("eigh", x)
    if implementation is not None:
        EighImplementation(implementation)
    values, vectors = decompose(a, lower=lower, symmetrize=symmetrize_input, with_vectors=True)
    if subset_by_index is None:
        return vectors, values
    wanted = index_range("eigh", subset_by_index, a.shape[-1])
    return vectors[..., wanted], values[..., wanted]


def decompose(a: Array, *, lower: bool, symmetrize: bool, with_vectors: bool) -> list[Array]:
    """The eigenvalues, and the eigenvectors if they are wanted."""
    params = {"symmetrize": True} if symmetrize else {}
    if not with_vectors:
        params["with_vectors"] = False
    return eigh_p.bind(a, lower=bool(lower), **params)[::-1]


def index_range(function: str, bounds: Sequence[int], count: Dim) -> slice:
    if len(bounds) != 2 or not 0 <= operator.index(bounds[0]) < operator.index(bounds[1]) <= count:
        raise ValueError(
            f"{function} has {count} values, of which it cannot take those from index to index in "
            f"the half-open range {tuple(bounds)}."
        )
    return slice(*bounds)


def across_gaps(change: Array, values: Array) -> Array:
    """`change[i, j] / (values[j] - values[i])`, and zero on the diagonal.

    A tie gives an infinite factor. `jax.safe_gradients` needs it to meet the tangent only here.
    """
    is_diagonal = matrices.on_diagonal(change)
    gaps = choose(is_diagonal, 1, as_row(values) - as_column(values))
    return change * matrices.like(choose(is_diagonal, 0, 1 / gaps), change)


def _spectral_jvp(
    values: Array, vectors: Array, moved: Array, with_vectors: bool
) -> tuple[list[Array], list[Array]]:
    """The results and their tangents, given `moved = da @ vectors`."""
    derivatives = ops.real_part((matrices.conjugate(vectors) * moved).sum(-2))
    if not with_vectors:
        return [values], [derivatives]
    turn = across_gaps(product(matrices.adjoint(vectors), moved), values)
    return [values, vectors], [derivatives, product(vectors, turn)]


class Eigh(SpectralPrimitive):
    """a -> (vectors, values). Two more parameters save time and memory where they are given.

    With `symmetrize=True` it takes the Hermitian part. With `with_vectors=False` it has one result.
    """

    defaults = usual(subset_by_index=None)
    hints = usual(algorithm=None, sort_eigenvalues=True)

    def with_options(self, a: Array, *, subset_by_index: Any = None, **params: Any) -> list[Array]:
        results = self.bind(a, **self.rule_params(params))
        if subset_by_index is None:
            return results
        wanted = index_range("eigh", subset_by_index, results[-1].shape[-1])
        return [x[..., wanted] for x in results]

    def cores(self, a: Any, *, with_vectors: bool = True, **_: Any) -> list[Core]:
        matrices.check_square(self.name, a)
        values = Core(a.shape[-1:], dtypes.to_real(a.dtype))
        return [*[Core(a.shape[-2:], a.dtype)] * with_vectors, values]

    def native_kernel(self, *types: Any, **params: Any) -> KernelCall:
        return KernelCall(self.name, [params["lower"], params.get("symmetrize", False)])

    def jvp(
        self,
        primals: Sequence[Array],
        tangents: Sequence[Array],
        *,
        with_vectors: bool = True,
        **read: bool,
    ) -> tuple[list[Array], list[Array]]:
        vectors, values = self.bind(*primals, **read)
        moved = product(_as_read(tangents[0], **read), vectors)
        results, derivatives = _spectral_jvp(values, vectors, moved, with_vectors)
        return results[::-1], derivatives[::-1]

    def iterate(self, a: Array, *, with_vectors: bool = True, **read: bool) -> list[Array]:
        return jacobi.eigh(_as_read(a, **read))[with_vectors::-1]

    def on_gpu(self, a: Array, *, with_vectors: bool = True, **read: bool) -> list[Array]:
        return gpu_spectra.eigh(_as_read(a, **read), with_vectors)[::-1]


eigh_p = Eigh("eigh")


def _as_read(a: Array, *, lower: bool, symmetrize: bool = False) -> Array:
    return matrices.hermitian_part(a) if symmetrize else matrices.hermitian_from(a, lower)


class EighTridiagonal(SpectralPrimitive):
    """(diagonal, off-diagonal) -> (values, vectors if they are wanted), all of them real."""

    core_ranks = (1, 1)

    def cores(self, middle: Any, beside: Any, *, with_vectors: bool) -> list[Core]:
        n = middle.shape[-1]
        if beside.shape[-1] != n - 1:
            raise ValueError(
                "eigh_tridiagonal needs an off-diagonal that is one shorter than the diagonal, got "
                f"shapes {middle.shape} and {beside.shape}."
            )
        return [Core((n,), middle.dtype), *[Core((n, n), middle.dtype)] * with_vectors]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Tangent], *, with_vectors: bool
    ) -> tuple[list[Array], list[Array]]:
        values, vectors = self.bind(*primals, with_vectors=True)
        middle, beside = (
            as_column(ops.materialize(t, x.aval)) for t, x in zip(tangents, primals, strict=True)
        )
        edge = ops.full_like(vectors[..., :1, :], 0)
        from_below = matrices.from_blocks([beside * vectors[..., 1:, :]], [edge])
        from_above = matrices.from_blocks([edge], [beside * vectors[..., :-1, :]])
        return _spectral_jvp(
            values, vectors, middle * vectors + from_below + from_above, with_vectors
        )

    def iterate(self, middle: Array, beside: Array, **_: Any) -> list[Array]:
        return jacobi.eigh(_from_bands(middle, beside))

    def on_gpu(self, middle: Array, beside: Array, *, with_vectors: bool) -> list[Array]:
        return gpu_spectra.eigh(_from_bands(middle, beside), with_vectors)


eigh_tridiagonal_p = EighTridiagonal("eigh_tridiagonal")


def _from_bands(middle: Array, beside: Array) -> Array:
    a = ops.broadcast_to(as_column(middle), middle.shape + middle.shape[-1:])
    below = matrices.resized(as_row(beside), 1, a.shape[-1])
    a = choose(matrices.on_diagonal(a), a, choose(matrices.on_diagonal(a, -1), below, 0))
    return matrices.hermitian_from(a, lower=True)
