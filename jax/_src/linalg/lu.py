"""The LU factorization, and the solution of general systems by it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike
from jax._src.host.cpu_kernels import KernelCall
from jax._src.linalg import elimination, gpu_kernels, matrices, unrolled
from jax._src.linalg.families import Core, Elimination, NativePrimitive, batch_solve, less
from jax._src.linalg.triangular import triangular_solve
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import min_dim


def lu(x: ArrayLike) -> list[Array]:
    """Factors each matrix as `x[permutation] = l @ u`, with partial pivoting.

    Returns:
      `l` and `u` in one matrix, without the unit diagonal of `l`; the pivots, which say that row
      `i` was exchanged with row `pivots[i]`; and the permutation that those exchanges add up to.
    """
    return lu_p.bind(x)


class Lu(Elimination):
    multiple_results = True

    def cores(self, a: Any) -> list[Core]:
        m, n = a.shape[-2:]
        check_indexable(self.name, m)
        return [
            Core((m, n), a.dtype),
            Core((min_dim(m, n),), dtypes.int32),
            Core((m,), dtypes.int32),
        ]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Array]
    ) -> tuple[list[Array], list[Tangent]]:
        factors, _, permutation = results = self.bind(*primals)
        m, n = factors.shape[-2:]
        # Both factors are made square, by continuing their diagonals with ones.
        left = matrices.unit_lower_part(matrices.resized(factors, m, m))
        right = matrices.upper_part(matrices.resized(factors, n, n))
        right = matrices.choose(
            matrices.positions(right, -2) < m, right, matrices.identity_like(right)
        )
        change = matrices.take(tangents[0], permutation, -2)
        change = triangular_solve(left, change, left_side=True, lower=True, unit_diagonal=True)
        below = matrices.lower_part(triangular_solve(_with_last_pivot_one(right, m), change), -1)
        # What the lower factor does not account for is the upper one's, with no division.
        above = matrices.upper_part(change - matrices.product(below, right))
        return results, [matrices.product(left, below) + above, None, None]

    def expand(self, a: Array) -> list[Array]:
        return unrolled.lu(a) if unrolled.suits(a.aval) else elimination.lu(a)

    def on_gpu(self, a: Array) -> list[Array]:
        factors, pivots = gpu_kernels.call("lu", a, makes=self.infer(a.aval)[1:2])
        return [factors, pivots, lu_pivots_to_permutation(pivots, a.shape[-2])]


lu_p = Lu("lu")


def _with_last_pivot_one(upper: Array, rows: int) -> Array:
    """Nothing lies below the pivot of the last row, so it may be zero without harm."""
    is_last = matrices.on_diagonal(upper) & (matrices.positions(upper, -2) == rows - 1)
    return matrices.choose(is_last, 1, upper)


def check_indexable(name: str, extent: int) -> None:
    if isinstance(extent, int) and extent >= 2**31:
        raise ValueError(f"{name} gives int32 indices, which cannot count to {extent}.")


def lu_pivots_to_permutation(pivots: ArrayLike, permutation_size: int) -> Array:
    """The order of `permutation_size` rows after each `i` in turn is exchanged with `pivots[i]`."""
    return lu_pivots_to_permutation_p.bind(
        pivots, permutation_size=operator.index(permutation_size)
    )


class LuPivotsToPermutation(NativePrimitive):
    core_ranks = (1,)

    def check_dtypes(self, *types: ArrayType) -> None:
        if types[0].dtype != dtypes.int32:
            raise TypeError(f"{self} needs int32 pivots, got {types[0].dtype}.")

    def cores(self, pivots: Any, *, permutation_size: int) -> list[Core]:
        check_indexable(self.name, permutation_size)
        if permutation_size < pivots.shape[-1]:
            raise ValueError(
                f"{self}: {pivots.shape[-1]} pivots do not fit a permutation of {permutation_size}."
            )
        return [Core((permutation_size,), dtypes.int32)]

    def expand(self, pivots: Array, *, permutation_size: int) -> Array:
        return elimination.permutation(pivots, permutation_size)

    def on_gpu(self, pivots: Array, **params: int) -> Array:
        makes = [self.infer(pivots.aval, **params)]
        (order,) = gpu_kernels.call(
            self.name, pivots, overwrites=None, makes=makes, by_columns=False
        )
        return order


lu_pivots_to_permutation_p = LuPivotsToPermutation("lu_pivots_to_permutation")


def solve(a: Array, b: Array, transposed: bool = False) -> Array:
    """Solves `a @ x = b`, or `a.T @ x = b`, for matrices with the same batch axes."""
    factors, _, permutation = lu(ops.stop_gradient(a))
    return factored_solve_p.bind(a, factors, permutation, b, transposed=transposed)


def inverse(a: Array) -> Array:
    return solve(a, matrices.identity_like(a))


def solve_with_factors(factors: Array, permutation: Array, b: Array, transposed: bool) -> Array:
    """Like `solve`, and differentiable in the factors."""

    def substitute(x: Array, lower: bool) -> Array:
        return triangular_solve(
            factors, x, left_side=True, lower=lower, unit_diagonal=lower, transpose_a=transposed
        )

    def permute(x: Array) -> Array:
        if unrolled.suits_loops(factors.aval):
            return unrolled.permute_rows(x, permutation, inverse=transposed)
        return matrices.take(
            x, matrices.inverse_permutation(permutation) if transposed else permutation, -2
        )

    if transposed:
        return permute(substitute(substitute(b, lower=False), lower=True))
    return substitute(substitute(permute(b), lower=True), lower=False)


class FactoredSolve(Elimination):
    """(a, its factors, their permutation, b) -> x.

    Only the factors are read, and only `a` is differentiated. So a derivative of any order is more
    solves with the same factors.
    """

    solves = True

    core_ranks = (2, 2, 1, 2)
    option_names = ("transposed",)

    def check_dtypes(self, *types: ArrayType) -> None:
        super().check_dtypes(types[0], types[1], types[3])

    def cores(self, *operands: Any, **_: Any) -> list[Core]:
        b = operands[-1]
        return [Core(b.shape[-2:], b.dtype)]

    def native_kernel(self, *types: ArrayType, **params: Any) -> KernelCall:
        return super().native_kernel(*types, **params)._replace(operands=(1, 2, 3))

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Tangent], *, transposed: bool
    ) -> tuple[Array, Tangent]:
        x = self.bind(*primals, transposed=transposed)
        da, _, _, db = tangents
        if da is not None:
            db = less(db, matrices.product(matrices.transposed(da) if transposed else da, x))
        return x, None if db is None else self.bind(*primals[:3], db, transposed=transposed)

    def transpose(self, cotangent: Array, *operands: Any, transposed: bool) -> list[Tangent]:
        if any(isinstance(x, Linear) for x in operands[:3]):
            raise self._missing("Transpose rule for the matrix")
        return [None, None, None, self.bind(*operands[:3], cotangent, transposed=not transposed)]

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> Batched:
        return batch_solve(self, axis, operands, -1, **params)

    def expand(self, a: Array, *operands: Array, transposed: bool) -> Array:
        factors, permutation, b = operands
        return solve_with_factors(factors, permutation, b, transposed)


factored_solve_p = FactoredSolve("factored_solve")
