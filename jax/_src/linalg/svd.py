"""The singular value decomposition."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import usual
from jax._src.core.values import Array, ArrayLike
from jax._src.host.cpu_kernels import KernelCall
from jax._src.linalg import gpu_spectra, jacobi, matrices
from jax._src.linalg.eigh import across_gaps, index_range
from jax._src.linalg.families import Core, SpectralPrimitive
from jax._src.linalg.matrices import adjoint, choose, product, scale_columns
from jax._src.types import dtypes
from jax._src.types.dimensions import min_dim


class SvdAlgorithm(enum.Enum):
    """The algorithms that `svd` can be asked for. The CPU uses divide and conquer but for `QR`."""

    DEFAULT = "default"
    QR = "QR"
    JACOBI = "Jacobi"
    POLAR = "polar"
    DIVIDE_AND_CONQUER = "divide_and_conquer"


def svd(
    x: ArrayLike,
    *,
    full_matrices: bool = True,
    compute_uv: bool = True,
    subset_by_index: tuple[int, int] | None = None,
    algorithm: SvdAlgorithm | None = None,
) -> Any:
    """Factors each matrix as `u * s @ vh`, with the singular values `s` in descending order.

    Args:
      x: [..., m, n]. A matrix that is not finite gives NaN.
      full_matrices: make `u` and `vh` square. Their added vectors have no derivative.
      compute_uv: return `(u, s, vh)`, and not `s` alone.
      subset_by_index: a start and a stop, to return only some values and their vectors.
      algorithm: `SvdAlgorithm.QR` chooses QR iteration, which is slower and needs less memory.
    """
    s, *vectors = svd_p.bind(
        x,
        full_matrices=bool(full_matrices and compute_uv),
        compute_uv=bool(compute_uv),
        algorithm=None if algorithm is None else SvdAlgorithm(algorithm),
    )
    return selected(s, vectors, full_matrices, subset_by_index)


def selected(s: Array, vectors: Sequence[Array], full_matrices: bool, subset: Any) -> Any:
    """What `svd` returns, from all the values and, if they were computed, `u` and `vh`."""
    if subset is None or tuple(subset) == (0, s.shape[-1]):
        return (vectors[0], s, vectors[1]) if vectors else s
    if full_matrices and vectors:
        raise ValueError("svd takes `subset_by_index` only with `full_matrices=False`.")
    part = index_range("svd", subset, s.shape[-1])
    return (
        (vectors[0][..., part], s[..., part], vectors[1][..., part, :]) if vectors else s[..., part]
    )


class Svd(SpectralPrimitive):
    defaults = usual(subset_by_index=None)

    def with_options(self, x: Array, **params: Any) -> list[Array]:
        found = svd(x, **params)
        return [found[1], found[0], found[2]] if params["compute_uv"] else [found]

    def native_kernel(self, *types: Any, **params: Any) -> KernelCall:
        iterates = params["algorithm"] is SvdAlgorithm.QR
        return KernelCall(self.name, [params["full_matrices"], iterates])

    def cores(self, a: Any, *, full_matrices: bool, compute_uv: bool, **_: Any) -> list[Core]:
        m, n = a.shape[-2:]
        k = min_dim(m, n)
        vectors = [(m, m), (n, n)] if full_matrices else [(m, k), (k, n)]
        values = Core((k,), dtypes.to_real(a.dtype))
        return [values, *[Core(shape, a.dtype) for shape in vectors if compute_uv]]

    def jvp(
        self,
        primals: Sequence[Array],
        tangents: Sequence[Array],
        *,
        compute_uv: bool,
        **params: bool,
    ) -> tuple[list[Array], list[Array]]:
        (da,) = tangents
        m, n = da.shape[-2:]
        if params["full_matrices"] and m != n:
            raise NotImplementedError(
                "svd has no derivative for the vectors that `full_matrices=True` adds to a matrix "
                f"of shape {da.shape}, since any others would do. Pass `full_matrices=False`."
            )
        s, u, vh = self.bind(*primals, compute_uv=True, **params)
        v = adjoint(vh)
        moved = product(da, v)
        ds = ops.real_part((matrices.conjugate(u) * moved).sum(-2))
        if not compute_uv:
            return [s], [ds]
        within = product(adjoint(u), moved)
        together = across_gaps(matrices.hermitian_part(within), s)
        # The diagonal, which is a change of phase, goes to `u` alone.
        is_diagonal, inverses = matrices.on_diagonal(within), matrices.reciprocal_or_zero(s)
        sums = choose(is_diagonal, 1, matrices.as_row(s) + matrices.as_column(s))
        weights = choose(is_diagonal, matrices.as_row(inverses), 1 / sums)
        apart = (within - adjoint(within)) * matrices.like(weights * 0.5, within)
        du = product(u, together + apart)
        dv = product(v, together - choose(is_diagonal, 0, apart))
        if m > n:
            du += scale_columns(moved - product(u, within), inverses)
        if n > m:
            dv += scale_columns(product(adjoint(da), u) - product(v, adjoint(within)), inverses)
        return [s, u, vh], [ds, du, adjoint(dv)]

    def iterate(self, a: Array, *, full_matrices: bool, **_: Any) -> list[Array]:
        return jacobi.svd(a, full_matrices)

    def on_gpu(self, a: Array, *, algorithm: SvdAlgorithm | None, **params: bool) -> list[Array]:
        return gpu_spectra.svd(a, iterates=algorithm is SvdAlgorithm.QR, **params)


svd_p = Svd("svd")
