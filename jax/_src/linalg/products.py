"""The products of the array API's `linalg` namespace, which are stricter than NumPy's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import products
from jax._src.numpy.operands import operand
from jax._src.types import shapes
from jax._src.types.dtypes import DTypeLike


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross products of vectors with three components along `axis`."""
    x, y = operand("cross", x1), operand("cross", x2)
    if any(v.shape[shapes.as_axis(axis, v.ndim)] != 3 for v in (x, y)):
        raise ValueError(
            f"linalg.cross needs three components along axis {axis}, got shapes {x.shape} and "
            f"{y.shape}."
        )
    return products.cross(x, y, axis=axis)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The outer product of two vectors."""
    x, y = operand("outer", x1), operand("outer", x2)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"linalg.outer needs two vectors, got shapes {x.shape} and {y.shape}.")
    return products.outer(x, y)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A diagonal of each matrix in the last two axes. A positive `offset` is above the main one."""
    return operand("diagonal", x).diagonal(offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of a diagonal of each matrix in the last two axes."""
    return products.trace(x, offset, -2, -1, dtype)


def multi_dot(arrays: Sequence[ArrayLike], *, precision: Any = None) -> Array:
    """Multiplies a chain of matrices, in the order that takes the fewest operations.

    Args:
      arrays: two or more matrices. The first and the last may be vectors.
      precision: how exactly an accelerator multiplies, as for `jnp.matmul`.

    Returns:
      `arrays[0] @ arrays[1] @ ...`.

    Examples:
      >>> a = jnp.array([[1, 2], [3, 4]])
      >>> jnp.linalg.multi_dot([a, a, jnp.array([1, 0])])  # As a @ (a @ v).
      Array([ 7, 15], dtype=int32)
    """
    chain = [operand("multi_dot", x) for x in arrays]
    count = len(chain)
    ranks = [{1, 2}, *[{2}] * (count - 2), {1, 2}]
    if (
        count < 2
        or any(x.ndim not in allowed for x, allowed in zip(chain, ranks, strict=True))
        or any(chain[i].shape[-1] != chain[i + 1].shape[0] for i in range(count - 1))
    ):
        raise ValueError(
            "multi_dot needs two or more matrices that can be multiplied, with vectors only at the "
            f"ends, got shapes {[x.shape for x in chain]}."
        )
    first, last = chain[0].shape[:-1] or (1,), chain[-1].shape[1:] or (1,)
    sides = [*first, *[x.shape[0] for x in chain[1:]], *last]
    # For each stretch of the chain, the least cost and the place of the last multiplication.
    best = {(i, i + 1): (0, i) for i in range(count)}
    for length in range(2, count + 1):
        for start, stop in zip(range(count), range(length, count + 1), strict=False):
            best[start, stop] = min(
                (best[start, k][0] + best[k, stop][0] + sides[start] * sides[k] * sides[stop], k)
                for k in range(start + 1, stop)
            )

    def multiply(start: int, stop: int) -> Array:
        if stop == start + 1:
            return chain[start]
        k = best[start, stop][1]
        return products.dot(multiply(start, k), multiply(k, stop), precision=precision)

    return multiply(0, count)
