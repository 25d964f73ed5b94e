"""Triangular and tridiagonal systems."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.linalg import elimination, matrices, unrolled
from jax._src.linalg.families import Core, Elimination, NativePrimitive, batch_solve, less
from jax._src.types.array_type import ArrayType


def triangular_solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    left_side: bool = False,
    lower: bool = False,
    transpose_a: bool = False,
    conjugate_a: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    """Solves `x @ a = b`, or `a @ x = b` if `left_side` is set, reading one triangle of `a`.

    Args:
      a: [..., n, n].
      b: matrices or vectors with the same batch axes.
      left_side: whether `a` stands to the left of `x`.
      lower: which triangle to read, before any transposition.
      transpose_a: solve with the transpose of `a`.
      conjugate_a: solve with its complex conjugate.
      unit_diagonal: take the diagonal for ones, without reading it.
    """
    a, b = as_array(a), as_array(b)
    vector_axis = [b.ndim - (not left_side)] if 0 < b.ndim == a.ndim - 1 else []
    x = triangular_solve_p.bind(
        matrices.conjugate(a) if conjugate_a else a,
        ops.expand_dims(b, vector_axis) if vector_axis else b,
        left_side=bool(left_side),
        lower=bool(lower),
        transpose_a=bool(transpose_a),
        unit_diagonal=bool(unit_diagonal),
    )
    return ops.squeeze(x, vector_axis) if vector_axis else x


class TriangularSolve(Elimination):
    defaults = usual(conjugate_a=False)
    with_options = staticmethod(triangular_solve)
    solves = True
    core_ranks = (2, 2)
    option_names = ("left_side", "lower", "transpose_a", "unit_diagonal")

    def cores(self, a: Any, b: Any, *, left_side: bool, **_: Any) -> list[Core]:
        matrices.check_square(self.name, a)
        if a.shape[-1] != b.shape[-2 if left_side else -1]:
            equation = "a @ x = b" if left_side else "x @ a = b"
            raise ValueError(
                f"triangular_solve cannot solve {equation} for shapes {a.shape} and {b.shape}."
            )
        return [Core(b.shape[-2:], b.dtype)]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Tangent], **form: Any
    ) -> tuple[Array, Array]:
        (a, b), (da, db) = primals, tangents
        x = self.bind(a, b, **form)
        if da is not None:
            skipped = int(form["unit_diagonal"])
            da = (
                matrices.lower_part(da, -skipped)
                if form["lower"]
                else matrices.upper_part(da, skipped)
            )
            da = matrices.transposed(da) if form["transpose_a"] else da
            db = less(db, matrices.product(da, x) if form["left_side"] else matrices.product(x, da))
        return x, self.bind(a, db, **form)

    def transpose(self, cotangent: Array, a: Any, b: Any, **form: Any) -> list[Tangent]:
        if isinstance(a, Linear):
            raise self._missing("Transpose rule for the matrix")
        return [None, self.bind(a, cotangent, **form | {"transpose_a": not form["transpose_a"]})]

    def batch(self, axis: Axis, *operands: Batched, **form: Any) -> Batched:
        return batch_solve(self, axis, operands, -1 if form["left_side"] else -2, **form)

    def expand(
        self, a: Array, b: Array, *, left_side: bool, lower: bool, transpose_a: bool, **rest: bool
    ) -> Array:
        if transpose_a == left_side:
            a, lower = matrices.transposed(a), not lower
        solve = (unrolled if unrolled.suits(a.aval) else elimination).triangular_solve
        x = solve(a, b if left_side else matrices.transposed(b), lower=lower, **rest)
        return x if left_side else matrices.transposed(x)

    def lower(self, out: Builder, result: ArrayType, a: Node, b: Node, **form: Any) -> Node:
        return out.op("triangular_solve", a, b, **form)


triangular_solve_p = TriangularSolve("triangular_solve")


def tridiagonal_solve(
    dl: ArrayLike, d: ArrayLike, du: ArrayLike, b: ArrayLike, *, perturb_singular: bool = False
) -> Array:
    """Solves `a @ x = b` for a tridiagonal `a`, with row exchanges. A singular one gives NaN.

    Args:
      dl: [..., n], the entries `a[i, i - 1]`. The first is not read.
      d: [..., n], the diagonal.
      du: [..., n], the entries `a[i, i + 1]`. The last is not read.
      b: [..., n, k].
      perturb_singular: enlarge pivots that are lost in rounding, as inverse iteration needs.
    """
    return tridiagonal_solve_p.bind(dl, d, du, b, perturb_singular=bool(perturb_singular))


class TridiagonalSolve(NativePrimitive):
    solves = True
    core_ranks = (1, 1, 1, 2)
    option_names = ("perturb_singular",)

    def cores(self, below: Any, middle: Any, above: Any, b: Any, **_: Any) -> list[Core]:
        if not below.shape == middle.shape == above.shape == b.shape[:-1]:
            raise TypeError(
                "tridiagonal_solve needs diagonals of shape [..., n] and `b` of shape [..., n, k], "
                f"got {below.shape}, {middle.shape}, {above.shape} and {b.shape}."
            )
        return [Core(b.shape[-2:], b.dtype)]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Tangent], **params: Any
    ) -> tuple[Array, Array]:
        x = self.bind(*primals, **params)
        *bands, db = tangents
        for offset, band in zip((1, 0, -1), bands, strict=True):
            if band is not None:
                db = less(db, matrices.as_column(band) * _shifted(x, offset, x.ndim - 2))
        return x, self.bind(*primals[:3], db, **params)

    def transpose(
        self, cotangent: Array, below: Any, middle: Any, above: Any, b: Any, **params: Any
    ) -> list[Tangent]:
        if any(isinstance(band, Linear) for band in (below, middle, above)):
            raise self._missing("Transpose rule for the matrix")
        axis = middle.ndim - 1
        bands = _shifted(above, 1, axis), middle, _shifted(below, -1, axis)
        return [None, None, None, self.bind(*bands, cotangent, **params)]

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> Batched:
        return batch_solve(self, axis, operands, -1, **params)

    def expand(
        self, below: Array, middle: Array, above: Array, b: Array, *, perturb_singular: bool
    ) -> Array:
        return elimination.tridiagonal_solve(below, middle, above, b, perturb_singular)


tridiagonal_solve_p = TridiagonalSolve("tridiagonal_solve")


def _shifted(x: Array, offset: int, axis: int) -> Array:
    """`x` moved towards higher indices, with zeros in the gap."""
    if not offset or not x.shape[axis]:
        return x
    padding = [(offset, -offset, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    return ops.pad(x, ops.constant(x, 0), padding)
