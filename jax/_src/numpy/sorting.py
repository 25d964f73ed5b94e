"""Sorting along an axis."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.manipulation import along_axis


def sort(
    a: ArrayLike, axis: int | None = -1, *, stable: bool = True, descending: bool = False
) -> Array:
    """The elements in order along `axis`. NaN counts as the largest."""
    x, axis = along_axis("sort", a, axis)
    result = ops.sort(x, axis, stable)
    return ops.rev(result, [axis]) if descending else result


def argsort(
    a: ArrayLike, axis: int | None = -1, *, stable: bool = True, descending: bool = False
) -> Array:
    """The indices that sort `a` along `axis`. Equal elements keep their order."""
    x, axis = along_axis("argsort", a, axis)
    positions = ops.broadcasted_iota(int, x.shape, axis)
    if not descending:
        return ops.sort_key_val(x, positions, axis, stable)[1]
    return ops.rev(
        ops.sort_key_val(ops.rev(x, [axis]), ops.rev(positions, [axis]), axis, stable)[1], [axis]
    )
