"""Tiny factorizations and solves as plain arithmetic on their elements.

A compiler can fuse these with what surrounds them, and make one kernel of a loop that holds them.
Each element here is an array of shape [..., 1, 1].
"""

from __future__ import annotations

import functools
import math

from jax._src import ops
from jax._src.core.values import Array
from jax._src.linalg import matrices
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

_LARGEST_ORDER, _LARGEST_LOOPED_ORDER = 4, 10
# Beyond this, the call of a native kernel costs little beside its work, and compiles sooner.
_MOST_ELEMENTS = 128


def _is_small(order: int, a: ArrayType, *others: ArrayType) -> bool:
    return (
        not matrices.is_complex(a)
        and a.shape[-2] == a.shape[-1] <= order
        and all(0 < math.prod(x.shape) <= _MOST_ELEMENTS for x in (a, *others))
    )


def suits(a: ArrayType, *others: ArrayType) -> bool:
    """Whether a problem with the matrix `a`, and these other operands, should be unrolled."""
    return _is_small(_LARGEST_ORDER, a, *others)


def suits_loops(a: ArrayType, *others: ArrayType) -> bool:
    """Whether the loops of elimination.py, which compile sooner, still beat a kernel's call."""
    return _is_small(_LARGEST_LOOPED_ORDER, a, *others)


def _split(a: Array, axis: int) -> list[Array]:
    return [ops.slice_in_dim(a, i, i + 1, axis=a.ndim + axis) for i in range(a.shape[axis])]


def _elements(a: Array) -> list[list[Array]]:
    return [_split(row, -1) for row in _split(a, -2)]


def cholesky(a: Array) -> Array:
    rows = _elements(a)
    for i, row in enumerate(rows):
        for j in range(i + 1):
            rest = row[j]
            for k in range(j):
                rest = rest - row[k] * matrices.conjugate(rows[j][k])
            row[j] = rest / rows[j][j] if j < i else matrices.like(ops.sqrt(rest.real), a)
    pivots = [row[i].real for i, row in enumerate(rows)]
    succeeded = functools.reduce(ops.bitwise_and, [(x > 0) & (x < math.inf) for x in pivots])
    return matrices.lower_part(matrices.choose(succeeded, matrices.from_blocks(*rows), math.nan))


def lu(a: Array) -> list[Array]:
    """The factors, the pivots and the permutation."""
    n = a.shape[-1]
    indices = [ops.full((*a.shape[:-2], 1, 1), i, dtypes.int32) for i in range(n)]
    # The last entry of each row says where it came from.
    rows = [[*row, index] for row, index in zip(_elements(a), indices, strict=True)]
    pivots = list(indices)
    for k in range(n - 1):
        old, best = rows[k], rows[k]
        for i in range(k + 1, n):
            is_larger = matrices.pivot_size(rows[i][k]) > matrices.pivot_size(best[k])
            best = [ops.select(is_larger, *pair) for pair in zip(rows[i], best, strict=True)]
            pivots[k] = ops.select(is_larger, indices[i], pivots[k])
        rows[k] = best
        pivot = matrices.choose(best[k] == 0, 1, best[k])
        for i in range(k + 1, n):
            row = [ops.select(pivots[k] == i, *pair) for pair in zip(old, rows[i], strict=True)]
            row[k] = row[k] / pivot
            for j in range(k + 1, n):
                row[j] = row[j] - row[k] * best[j]
            rows[i] = row
    vectors = [matrices.from_blocks(x)[..., 0, :] for x in (pivots, [row[n] for row in rows])]
    return [matrices.from_blocks(*[row[:n] for row in rows]), *vectors]


def triangular_solve(a: Array, b: Array, *, lower: bool, unit_diagonal: bool) -> Array:
    """Solves `a @ x = b`."""
    entries, x = _elements(a), _split(b, -2)
    order = range(len(x)) if lower else range(len(x))[::-1]
    for done, i in enumerate(order):
        for j in order[:done]:
            x[i] = x[i] - entries[i][j] * x[j]
        if not unit_diagonal:
            x[i] = x[i] / entries[i][i]
    return ops.concatenate(x, b.ndim - 2)


def permute_rows(b: Array, permutation: Array, inverse: bool) -> Array:
    """`b[permutation]`, or else what gives `b` when it is indexed so."""
    targets = matrices.as_column(permutation)
    result = b
    for i, (row, target) in enumerate(zip(_split(b, -2), _split(targets, -2), strict=True)):
        lands_here = matrices.positions(b, -2) == target if inverse else targets == i
        result = matrices.choose(lands_here, row, result)
    return result
