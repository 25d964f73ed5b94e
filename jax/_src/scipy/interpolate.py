"""Interpolation of values that are given on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, searching, ufuncs
from jax._src.numpy.operands import inexact, promote
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree_nodes
from jax._src.scipy.ndimage import Corner, weighted_corners
from jax._src.types import dtypes

_NAME = "RegularGridInterpolator"


def _checked_method(method: str) -> str:
    if method not in ("linear", "nearest"):
        raise ValueError(f"{_NAME} has the methods 'linear' and 'nearest', but not {method!r}.")
    return method


@tree_nodes.register_pytree_node_class
class RegularGridInterpolator:
    """A function that is known on a rectangular grid, whose spacing may vary. It is a pytree.

    Args:
      points: the grid's coordinates along each of n axes, strictly rising or falling.
      values: an array whose first n axes are the grid's.
      method: "linear" or "nearest".
      bounds_error: raise for a point outside the grid. This cannot be done under `jit` or `vmap`.
      fill_value: the result outside the grid. None extrapolates.

    >>> grid = jnp.array([0.0, 1.0, 3.0])
    >>> jax.scipy.interpolate.RegularGridInterpolator([grid], grid**2)(jnp.array([[2.0], [4.0]]))
    Array([ 5., nan], dtype=float32)
    """

    @source.api_boundary
    def __init__(
        self,
        points: Sequence[ArrayLike],
        values: ArrayLike,
        method: str = "linear",
        bounds_error: bool = False,
        fill_value: ArrayLike | None = np.nan,
    ) -> None:
        self.method, self.bounds_error = _checked_method(method), bool(bounds_error)
        self.grid = tuple(map(creation.asarray, points))
        self.values = inexact(_NAME, creation.asarray(values))
        self.fill_value = (
            None if fill_value is None else creation.asarray(fill_value, self.values.dtype)
        )
        given = [axis.shape for axis in self.grid]
        if not given or given != [(n,) for n in self.values.shape[: len(given)]] or (0,) in given:
            raise ValueError(
                f"{_NAME} needs a nonempty vector of points for each of the first axes of the "
                f"values, got the shapes {given} and {self.values.shape}."
            )

    @source.api_boundary
    def __call__(self, xi: ArrayLike | tuple[ArrayLike, ...], method: str | None = None) -> Array:
        """The values at the points [..., n], or at a tuple of n coordinates that broadcast."""
        rank = len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            points = manipulation.stack(
                manipulation.broadcast_arrays(*map(creation.asarray, xi)), -1
            )
        else:
            points = creation.asarray(xi[0] if isinstance(xi, tuple) else xi)
            if points.ndim <= 1 and points.size % rank == 0:
                points = points.reshape((points.size // rank,) * points.ndim + (rank,))
        if points.shape[-1:] != (rank,):
            raise ValueError(f"{_NAME} needs points of {rank} coordinates, got {points.shape}.")
        method = _checked_method(self.method if method is None else method)
        result, is_outside = _interpolate(
            self.grid, self.values, points, self.fill_value, method=method
        )
        if self.bounds_error and concrete(is_outside.any(), f"The `bounds_error` of {_NAME}"):
            raise ValueError(f"{_NAME} got a point outside its grid.")
        return result

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[str, bool]]:
        return (self.grid, self.values, self.fill_value), (self.method, self.bounds_error)

    @classmethod
    def tree_unflatten(cls, options: tuple[str, bool], arrays: Any) -> RegularGridInterpolator:
        self = cls.__new__(cls)
        (self.method, self.bounds_error), (self.grid, self.values, self.fill_value) = (
            options,
            arrays,
        )
        return self


def _cell(grid: Array, x: Array, method: str) -> tuple[list[Corner], Array]:
    """The neighbours of `x` along one axis, and whether it is outside."""
    last = grid.shape[0] - 1
    is_falling = grid[0] > grid[-1]
    grid = where(is_falling, grid[::-1], grid)
    low = ufuncs.clip(searching.searchsorted(grid, x) - 1, 0, max(last - 1, 0))
    high = ufuncs.minimum(low + 1, last)
    width = grid[high] - grid[low]
    # Between repeated points, or at the only one, there is no width to divide by.
    share = where(width == 0, 0 * x, x - grid[low]) / where(width == 0, 1, width)
    corners = [(low, 1 - share), (high, share)]
    if method == "nearest":
        corners = [(where(share <= 0.5, low, high), where(x == x, 1, x))]
    is_outside = (x < grid[0]) | (x > grid[-1])
    return [(where(is_falling, last - i, i), weight) for i, weight in corners], is_outside


@composite
def _interpolate(
    grids: tuple[Array, ...], values: Array, points: Array, fill: Array | None, *, method: str
) -> tuple[Array, Array]:
    points, *axes = promote(_NAME, points, *grids, adjust=dtypes.to_inexact)
    cells = [_cell(grid, points[..., i], method) for i, grid in enumerate(axes)]
    result = weighted_corners(lambda *index: values[index], [corners for corners, _ in cells])
    is_outside = manipulation.stack([outside for _, outside in cells]).any(0)
    if fill is not None:
        mask = ops.expand_dims(is_outside, range(is_outside.ndim, result.ndim))
        result = where(mask, manipulation.broadcast_to(fill, result.shape), result)
    return result, is_outside
