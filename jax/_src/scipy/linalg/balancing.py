"""Diagonal similarities that make each row of a matrix about as large as its column."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array
from jax._src.linalg.matrices import as_column, as_row, choose
from jax._src.types import dtypes

_MOST_SWEEPS = 40


def balancing_exponents(a: Array) -> Array:
    """The `e` for which `a[i, j] * 2 ** (e[j] - e[i])` is balanced. They are not whole numbers.

    All rows move at once, so each goes half of the way that would balance it alone. The diagonal
    counts, which keeps a triangular matrix from being scaled without end.
    """
    sizes = abs(ops.stop_gradient(a))
    limit = dtypes.finfo(sizes.dtype).maxexp // 3

    def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, exponents, _ = state
        scaled = sizes * as_row(ops.exp2(exponents)) * as_column(ops.exp2(-exponents))
        excess = ops.log2(scaled.sum(-1)) - ops.log2(scaled.sum(-2))
        excess = choose(ops.is_finite(excess), excess, 0)
        is_uneven = (abs(excess) > 1).any(-1, keepdims=True)
        moved = (exponents + choose(is_uneven, excess / 4, 0)).clip(-limit, limit)
        return count + 1, moved, is_uneven.any()

    start: Any = 0, ops.full(a.shape[:-1], 0, sizes.dtype), True
    return while_loop(lambda state: state[2] & (state[0] < _MOST_SWEEPS), sweep, start)[1]


def powers_of_two(exponents: Array) -> Array:
    """The nearest ones, by which scaling is exact."""
    return ops.pow(ops.constant(exponents, 2), ops.round(exponents))
