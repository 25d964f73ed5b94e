"""Linear systems whose matrices are zero outside a band around the diagonal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.families import Core, NativePrimitive, batch_solve, less
from jax._src.linalg.matrices import as_column, choose
from jax._src.linalg.solving import solve_broadcasting
from jax._src.linalg.triangular import tridiagonal_solve
from jax._src.numpy import creation, operands
from jax._src.types import dtypes


def solve_banded(
    l_and_u: tuple[int, int],
    ab: ArrayLike,
    b: ArrayLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solves `a @ x = b` for a banded `a`, with row exchanges. A singular one gives NaN.

    Args:
      l_and_u: the numbers of diagonals below and above the main one.
      ab: [..., l + u + 1, n], the diagonals from the highest on: `ab[u + i - j, j]` is `a[i, j]`.
        The corners that stand for no entry are not read.
      b: one vector, or matrices whose batch axes broadcast with those of `ab`.
      overwrite_ab, overwrite_b, check_finite: have no effect. They are there for SciPy's signature.

    >>> bands = jnp.array([[0.0, 1.0, 1.0], [2.0, 2.0, 2.0]])
    >>> jax.scipy.linalg.solve_banded((0, 1), bands, jnp.array([4.0, 7.0, 6.0]))
    Array([1., 2., 3.], dtype=float32)
    """
    below, above = (operands.static_integer(x, "The `l_and_u` of solve_banded") for x in l_and_u)
    bands, b = matrices.inexact("solve_banded", creation.asarray(ab), creation.asarray(b))
    if min(below, above) < 0 or bands.ndim < 2 or bands.shape[-2] != below + above + 1:
        raise ValueError(
            "solve_banded needs nonnegative `l_and_u`, and `ab` of shape [..., l + u + 1, n]. It "
            f"got {(below, above)} and {bands.shape}."
        )
    if b.shape[-2:][:1] != bands.shape[-1:]:
        raise ValueError(
            f"solve_banded needs `b` of shape [n] or [..., n, k] with n = {bands.shape[-1]}, got "
            f"{b.shape}."
        )
    return _solve(bands, b, below=below)


@composite
def _solve(bands: Array, b: Array, *, below: int) -> Array:
    def solve(bands: Array, sides: Array) -> Array:
        if (below, bands.shape[-2]) == (1, 3):
            last = bands.ndim - 2
            above, middle, under = ops.unstack(bands, last)
            above, under = ops.shifted(above, -1, last, 0), ops.shifted(under, 1, last, 0)
            return tridiagonal_solve(under, middle, above, sides)
        return banded_solve_p.bind(bands, sides, below=below)

    return solve_broadcasting("solve_banded", solve, [bands], b)


def _by_rows(bands: Array, below: int) -> Array:
    """Entry [d, i] is `a[i, i - below + d]`, or zero. These are the bands of the transpose."""
    *batch, width, n = bands.shape
    keep = [(0, 0, 0)] * len(batch)
    padded = ops.pad(
        bands[..., ::-1, :], ops.constant(bands, 0), [*keep, (0, 0, 0), (below, width - below, 0)]
    )
    # Rows that are read with one more entry each start one place further on.
    flat = padded.reshape(*batch, width * (n + width))
    flat = ops.pad(flat, ops.constant(bands, 0), [*keep, (0, width, 0)])
    return flat.reshape(*batch, width, n + width + 1)[..., :n]


def _banded_product(bands: Array, x: Array, below: int) -> Array:
    width, n = bands.shape[-2:]
    rows = _by_rows(bands, below)
    padding = [(0, 0, 0)] * (x.ndim - 2) + [(below, width - below - 1, 0), (0, 0, 0)]
    padded = ops.pad(x, ops.constant(x, 0), padding)

    def add(total: Array, band: tuple[Array, Array]) -> tuple[Array, None]:
        start, entries = band
        window = ops.dynamic_slice_in_dim(padded, start, n, x.ndim - 2)
        return total + as_column(entries) * window, None

    steps = ops.iota(dtypes.int32, width), ops.move_axis(rows, rows.ndim - 2, 0)
    return scan(add, ops.full_like(x, 0), steps)[0]


class BandedSolve(NativePrimitive):
    """(bands, b) -> x, with the bands as `solve_banded` takes them."""

    solves = True
    core_ranks = (2, 2)
    option_names = ("below",)

    def cores(self, bands: Any, b: Any, *, below: int) -> list[Core]:
        if not 0 <= below < bands.shape[-2] or bands.shape[-1] != b.shape[-2]:
            raise ValueError(
                f"{self} needs shapes [..., w, n] and [..., n, k] with w > below = {below}, got "
                f"{bands.shape} and {b.shape}."
            )
        return [Core(b.shape[-2:], b.dtype)]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Tangent], *, below: int
    ) -> tuple[Array, Array]:
        x, (change, db) = self.bind(*primals, below=below), tangents
        if change is not None:
            db = less(db, _banded_product(change, x, below))
        return x, self.bind(primals[0], db, below=below)

    def transpose(self, cotangent: Array, bands: Any, b: Any, *, below: int) -> list[Tangent]:
        if isinstance(bands, Linear):
            raise self._missing("Transpose rule for the matrix")
        above = bands.shape[-2] - below - 1
        return [None, self.bind(_by_rows(bands, below), cotangent, below=above)]

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> Batched:
        return batch_solve(self, axis, operands, -1, **params)

    def expand(self, bands: Array, b: Array, *, below: int) -> Array:
        return _eliminate(bands, b, below) if b.size else b


banded_solve_p = BandedSolve("banded_solve")


def _eliminate(bands: Array, b: Array, below: int) -> Array:
    """A row is held as its entries from the pivot's column on, and then those of `b`.

    Rows of the identity stand before the first, so that every step has `below + 1` candidates.
    """
    width, n = bands.shape[-2:]
    last = b.ndim - 1
    rows = ops.concatenate([matrices.transposed(_by_rows(bands, below)), b], last)
    rows = matrices.resized(rows, n + below, rows.shape[-1])
    held = matrices.identity_like(rows[..., :below, :])

    def step(held: Array, row: Array) -> tuple[Array, Array]:
        block = ops.concatenate([held, matrices.as_row(row)], last - 1)
        sizes = matrices.pivot_size(block[..., 0])
        best = ops.argmax(sizes, last - 1, dtypes.int32)
        block = matrices.take(block, matrices.exchange(sizes, ops.constant(best, 0), best), -2)
        top, rest = block[..., :1, :], block[..., 1:, :]
        rest -= rest[..., :1] / top[..., :1] * top
        advanced = [rest[..., 1:width], ops.full_like(rest[..., :1], 0), rest[..., width:]]
        return ops.concatenate(advanced, last), top[..., 0, :]

    def substitute(later: Array, row: Array) -> tuple[Array, Array]:
        x = (row[..., width:] - (as_column(row[..., 1:width]) * later).sum(-2)) / row[..., :1]
        return ops.concatenate([matrices.as_row(x), later], last - 1)[..., :-1, :], x

    upper = scan(step, held, ops.move_axis(rows, last - 1, 0))[1][below:]
    zeros = ops.full((*b.shape[:-2], width - 1, b.shape[-1]), 0, b.dtype)
    _, x = scan(substitute, zeros, upper, reverse=True)
    is_singular = (upper[..., :1] == 0).any(0, keepdims=True)
    return ops.move_axis(choose(is_singular, math.nan, x), 0, last - 1)
