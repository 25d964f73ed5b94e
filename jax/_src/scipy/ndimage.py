"""Reading an array between its elements."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, ufuncs
from jax._src.numpy.operands import promote
from jax._src.numpy.ufuncs import where
from jax._src.types import dtypes

Corner = tuple[Array, Array]
"""The index of a neighbour along one axis, and its weight."""


def weighted_corners(read: Callable[..., Array], axes: Sequence[Sequence[Corner]]) -> Array:
    """The sum of `read(*indices)` times the product of the weights, over a choice for each axis."""
    terms = []
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        value, weight = read(*indices), functools.reduce(operator.mul, weights)
        weight = ops.expand_dims(weight, range(weight.ndim, value.ndim))
        # A point on the grid is not spoiled by a neighbour that is not finite.
        value = where((weight == 0) & ~ufuncs.isfinite(value), 0, value)
        terms.append(value * ops.convert(weight, value.dtype))
    return functools.reduce(operator.add, terms)


def _mirrored(index: Array, size: int) -> Array:
    return size - 1 - abs(index % max(2 * size - 2, 1) - (size - 1))


def _reflected(index: Array, size: int) -> Array:
    return ufuncs.minimum(index % (2 * size), (-1 - index) % (2 * size))


def _clipped(index: Array, size: int) -> Array:
    return ufuncs.clip(index, 0, size - 1)


_EXTENSIONS: dict[str, Callable[[Array, int], Array]] = {
    "constant": _clipped,
    "nearest": _clipped,
    "wrap": operator.mod,
    "mirror": _mirrored,
    "reflect": _reflected,
}


def map_coordinates(
    input: ArrayLike,
    coordinates: Sequence[ArrayLike],
    order: int,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
) -> Array:
    """The values of `input` at fractional indices, in its dtype.

    Args:
      input: the array to interpolate.
      coordinates: an array for each axis of `input`. They broadcast to the shape of the result.
      order: 0 for the nearest element, or 1 for linear interpolation.
      mode: how `a b c` goes on past its end: "constant" with `cval`, "nearest" with `c c`, "wrap"
        with `a b`, "mirror" with `b a`, and "reflect" with `c b`. SciPy calls the first
        "grid-constant" and the third "grid-wrap".
      cval: the value outside it, in the mode "constant".

    >>> jax.scipy.ndimage.map_coordinates(jnp.array([0.0, 10.0]), [jnp.array([0.25])], order=1)
    Array([2.5], dtype=float32)
    """
    x = creation.asarray(input)
    if len(coordinates) != x.ndim or x.size == 0 or x.ndim == 0:
        raise ValueError(
            f"map_coordinates needs coordinates for each axis of a nonempty array, got "
            f"{len(coordinates)} for the shape {x.shape}."
        )
    if mode not in _EXTENSIONS:
        raise NotImplementedError(
            f"map_coordinates has the modes {', '.join(_EXTENSIONS)}, but not {mode!r}."
        )
    if order not in (0, 1):
        raise NotImplementedError(f"map_coordinates has the orders 0 and 1, but not {order}.")
    points = promote(
        "map_coordinates", *map(creation.asarray, coordinates), adjust=dtypes.to_inexact
    )
    return _map_coordinates(x, points, creation.asarray(cval), order=int(order), mode=mode)


@composite
def _map_coordinates(x: Array, points: list[Array], fill: Array, *, order: int, mode: str) -> Array:
    wide = dtypes.accumulator(dtypes.to_inexact(x.dtype))

    def read(*indices: Array) -> Array:
        value = x[tuple(map(_EXTENSIONS[mode], indices, x.shape))]
        if mode == "constant":
            is_inside = [(i >= 0) & (i < size) for i, size in zip(indices, x.shape, strict=True)]
            value = where(
                functools.reduce(operator.and_, is_inside), value, ops.convert(fill, x.dtype)
            )
        return ops.convert(value, wide) if order else value

    def neighbours(point: Array) -> list[Corner]:
        index, share = ops.convert(ops.floor(point), dtypes.int32), point - ops.floor(point)
        return [(index, 1 - share), (index + 1, share)]

    points = list(manipulation.broadcast_arrays(*points))
    if order == 0:
        return read(*[ops.convert(ops.round(point), dtypes.int32) for point in points])
    result = weighted_corners(read, list(map(neighbours, points)))
    return ops.convert(result if dtypes.is_inexact(x.dtype) else ops.round(result), x.dtype)
