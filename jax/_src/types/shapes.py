"""Shapes and axes."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from jax._src.base import errors
from jax._src.types.dimensions import as_dim

T = TypeVar("T")

Dim: TypeAlias = int
"""The extent of an axis, which may be a `SymbolicDim`.

Rules use arithmetic, comparisons, `max_dim` and `min_dim` on it, and never `int()`.
"""
Shape: TypeAlias = tuple[Dim, ...]
Axes: TypeAlias = tuple[int, ...]

_SETS = (set, frozenset)


def integers(values: Iterable[Any]) -> tuple[int, ...]:
    """Python integers. Symbolic dimensions stay as they are."""
    values = tuple(values)
    try:
        return tuple(map(operator.index, values))
    except errors.InconclusiveDimensionOperation:
        return tuple(map(as_dim, values))


def as_shape(shape: Any) -> Shape:
    """The shape that a user's integer, or iterable of integers, stands for."""
    if isinstance(shape, _SETS):
        raise TypeError(f"A shape has an order, which a set lacks, got {shape!r}.")
    try:
        return integers(one_or_many(shape))
    except TypeError as error:
        message = f"A shape is a sequence of integers whose values are known, got {shape!r}."
        if isinstance(error, errors.JAXTypeError):
            message += " Compute shapes from `x.shape` or with NumPy, or make the argument static."
        raise TypeError(message) from None


def as_axis(axis: Any, ndim: int) -> int:
    """The nonnegative form of a user's axis."""
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        raise ValueError(f"axis {index} is out of bounds for array of dimension {ndim}")
    return index % ndim


def one_or_many(axes: Any) -> Iterable[Any]:
    """A user's axes, of which a single one may be bare."""
    if type(axes) is int:
        return (axes,)
    if type(axes) is tuple:
        return axes
    is_iterable = hasattr(axes, "__iter__") or hasattr(axes, "__getitem__")
    return axes if is_iterable and getattr(axes, "ndim", 1) > 0 else (axes,)


def as_axes(axes: Any, ndim: int) -> Axes:
    """The distinct nonnegative axes that a user's axis, or axes, stand for. None is all of them."""
    if axes is None:
        return tuple(range(ndim))
    result = tuple(as_axis(axis, ndim) for axis in one_or_many(axes))
    if len(set(result)) != len(result):
        raise ValueError(f"duplicate value in 'axis': {axes}")
    return result


def other_axes(ndim: int, *groups: Sequence[int]) -> Axes:
    """The axes that are in none of `groups`, in order."""
    taken = {axis for group in groups for axis in group}
    return tuple([axis for axis in range(ndim) if axis not in taken])


def take(items: Sequence[T], axes: Iterable[int]) -> tuple[T, ...]:
    return tuple([items[axis] for axis in axes])


def without(items: Sequence[T], axes: Sequence[int]) -> tuple[T, ...]:
    return tuple(item for axis, item in enumerate(items) if axis not in axes)


def inserted(items: Sequence[T], axis: int, item: T) -> tuple[T, ...]:
    return (*items[:axis], item, *items[axis:])


def replaced(items: Sequence[T], axis: int, item: T) -> tuple[T, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def inverse_permutation(permutation: Sequence[int]) -> Axes:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


def try_broadcast(shapes: Sequence[Shape]) -> Shape | None:
    """The shape that NumPy's broadcasting gives, or None if the shapes do not fit."""
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent != 1 and extent != result[axis]:
                return None
    return tuple(result)


def broadcast_shapes(*shapes: Any) -> Shape:
    """The shape that arrays of these shapes broadcast to.

    >>> jnp.broadcast_shapes((2, 1), (3,))
    (2, 3)
    """
    given = [as_shape(shape) for shape in shapes]
    result = try_broadcast(given)
    if result is None:
        raise ValueError(f"Incompatible shapes for broadcasting: shapes={given}")
    return result
