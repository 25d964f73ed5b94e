"""Products with so many terms that adding them one after another would drift, and then stall.

Their terms are cut into blocks. Each block is an ordinary product, and the results are summed as
`reduce_sum` does it, in stages.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_known_below, is_symbolic_dim
from jax._src.types.dtypes import DType

LONGEST_CHAIN = 1 << 13
"""So many float32 terms may be added one after another. Equal ones are then off by up to 1e-4."""

# On the CPU, a product with a vector, or with a tiny result, is added as one such chain.
_SHORTEST_TILED_SIDE, _CHAIN_BLOCK = 8, 1 << 10
# The kernels for larger matrices add a few hundred terms at a time, so they can take more.
_LONGEST_TILED, _TILED_BLOCK = 1 << 18, 1 << 16


def block_length(m: int, n: int, terms: int, dtype: DType, on_cpu: bool = True) -> int | None:
    """How many terms a block has in an [m, n] product that sums in `dtype`. None if it is short."""
    if not (is_known_below(LONGEST_CHAIN, terms) and dtypes.is_inexact(dtype)):
        return None
    if any(map(is_symbolic_dim, (m, n, terms))) or m * n == 0:
        return None
    is_chain = on_cpu and (min(m, n) == 1 or max(m, n) < _SHORTEST_TILED_SIDE)
    if is_chain and dtypes.to_real(dtype) == dtypes.float32:
        return _CHAIN_BLOCK
    return _TILED_BLOCK if terms > _LONGEST_TILED else None


def multiply_matrices(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`x @ y` for [batch, m, k] and [batch, k, n]. The blocks are views."""
    (batch, m, terms), n = x.shape, y.shape[-1]
    block = block_length(m, n, terms, x.dtype)
    if block is None:
        return x @ y
    count = terms // block
    end = count * block
    left = x[..., :end].reshape(batch, m, count, block).swapaxes(1, 2)
    parts = left @ y[:, :end].reshape(batch, count, block, n)
    return parts.sum(1, np.result_type(x.dtype, np.float64)) + x[..., end:] @ y[:, end:]


def in_blocks(
    x: Array, y: Array, numbers: Any, precision: Any, dtype: DType, block: int, devices: int
) -> Array:
    """A `dot_general` that gives `dtype`, with about `block` terms in each partial product.

    The last contracted axes stay whole as long as they fit in a block. The next one is cut, and
    those before it become batch axes. No axes are merged, so each keeps its sharding.
    """
    pairs = sorted(zip(*numbers[0], strict=True))
    whole = []
    while x.shape[pairs[-1][0]] <= block:
        block //= x.shape[pairs[-1][0]]
        whole.append(pairs.pop())
    count = _count_blocks(x.shape[pairs[-1][0]], block, devices)

    def cut(z: Array, side: int) -> tuple[Array, Sequence[int], Sequence[int]]:
        """The operand with one more axis, its contracted axes, and its batch axes."""
        axis = pairs[-1][side]
        length = -(-z.shape[axis] // count)
        if missing := count * length - z.shape[axis]:
            z = ops.convert(z, dtype) if dtypes.bits(z.dtype) < 16 else z  # Some have no zero.
            padding = shapes.replaced([(0, 0, 0)] * z.ndim, axis, (0, missing, 0))
            z = ops.pad(z, ops.constant(z, 0), padding)
        z = ops.reshape(z, (*z.shape[:axis], count, length, *z.shape[axis + 1 :]))
        summed = [pair[side] + (pair[side] > axis) for pair in reversed(whole)]
        batch = [a + (a > axis) for a in (*numbers[1][side], *[pair[side] for pair in pairs])]
        return z, (axis + 1, *summed), tuple(batch)

    operands, contracting, batch = zip(cut(x, 0), cut(y, 1), strict=True)
    parts = ops.dot_general_p.bind(
        *operands,
        dimension_numbers=(contracting, batch),
        precision=precision,
        preferred_element_type=dtype,
    )
    return ops.total(parts, range(len(numbers[1][0]), len(numbers[1][0]) + len(pairs)))


def _count_blocks(extent: int, block: int, devices: int) -> int:
    """If it can be, a count that divides the axis, which saves a copy, and that devices share."""
    fewest, share = -(-extent // block), math.gcd(extent, devices)
    fewest += -fewest % share
    return next((n for n in range(fewest, 4 * fewest, share) if extent % n == 0), fewest)
