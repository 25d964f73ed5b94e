"""The conveniences that NumPy builds on `concatenate` and `split`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.manipulation import (
    along_axis,
    concatenate,
    join_reshaped,
    split,
    with_rank,
)
from jax._src.numpy.operands import checked, operand, whole_number
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape


def _each(function: str, reshape: Callable[[Array], Array], arrays: Sequence[ArrayLike]) -> Any:
    results = tuple(reshape(operand(function, x)) for x in arrays)
    return results[0] if len(results) == 1 else results


def _with_depth(shape: Shape) -> Shape:
    return shape if len(shape) >= 3 else (*(1,) * (2 - len(shape)), *shape, 1)


def atleast_1d(*arys: ArrayLike) -> Any:
    """Turns a scalar into a vector of one element, and leaves other arrays as they are.

    Args:
        *arys: one or more arrays or scalars.

    Returns:
        An array with at least one axis, or for several arguments a tuple of them.

    Examples:
        >>> jnp.atleast_1d(jnp.float32(2))
        Array([2.], dtype=float32)
    """
    return _each("atleast_1d", lambda x: with_rank(x, 1), arys)


def atleast_2d(*arys: ArrayLike) -> Any:
    """Turns a scalar or a vector into a matrix of one row, and leaves other arrays as they are.

    Args:
        *arys: one or more arrays or scalars.

    Returns:
        An array with at least two axes, or for several arguments a tuple of them.

    Examples:
        >>> jnp.atleast_2d(jnp.array([1, 2, 3]))
        Array([[1, 2, 3]], dtype=int32)
    """
    return _each("atleast_2d", lambda x: with_rank(x, 2), arys)


def atleast_3d(*arys: ArrayLike) -> Any:
    """Adds axes of length 1 until an array has at least three.

    A vector gets the shape `(1, n, 1)`, and a matrix gets a new last axis.

    Args:
        *arys: one or more arrays or scalars.

    Returns:
        An array with at least three axes, or for several arguments a tuple of them.

    Examples:
        >>> jnp.atleast_3d(jnp.zeros(5)).shape
        (1, 5, 1)
        >>> jnp.atleast_3d(jnp.zeros((4, 5))).shape
        (4, 5, 1)
    """
    return _each("atleast_3d", lambda x: ops.reshape(x, _with_depth(x.shape)), arys)


def concat(arrays: Sequence[ArrayLike], /, *, axis: int | None = 0) -> Array:
    """Joins arrays along an existing axis. This is the Array API's name for `concatenate`.

    Args:
        arrays: a list or tuple of arrays, whose shapes may differ only along `axis`.
        axis: the axis to join along. With None, the arrays are flattened first. Must be static
            under `jit`.

    Returns:
        The joined array, in the common dtype of the parts.

    Examples:
        >>> jnp.concat([jnp.array([1, 2]), jnp.array([0.5])])
        Array([1. , 2. , 0.5], dtype=float32)
    """
    return concatenate(arrays, axis)


def dstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays in depth, along their third axis.

    Args:
        tup: the arrays. Each is first given three axes, as by `atleast_3d`.
        dtype: the dtype of the result, by default the common dtype of the arrays.

    Returns:
        An array with at least three axes.

    Examples:
        >>> red = green = blue = jnp.zeros((4, 5))
        >>> jnp.dstack([red, green, blue]).shape
        (4, 5, 3)
    """
    return join_reshaped("dstack", tup, dtype, _with_depth, 2)


def column_stack(tup: Sequence[ArrayLike] | Array) -> Array:
    """Joins vectors and matrices side by side, as the columns of one matrix.

    Args:
        tup: arrays with the same number of rows. A vector counts as a column.

    Returns:
        The arrays, joined along their second axis.

    Examples:
        >>> jnp.column_stack([jnp.array([1, 2, 3]), jnp.array([4, 5, 6])])
        Array([[1, 4],
               [2, 5],
               [3, 6]], dtype=int32)
    """
    return join_reshaped(
        "column_stack", tup, None, lambda shape: shape + (1,) * (2 - len(shape)), 1
    )


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """Returns an array with more values at its end.

    Each call copies the whole array. To collect results in a loop, `stack` a list of them or use
    `jax.lax.scan`.

    Args:
        arr: the array that comes first.
        values: what follows it. With an `axis`, it needs the shape of `arr` along the other axes.
        axis: the axis to join along. By default, both arrays are flattened. Must be static under
            `jit`.

    Returns:
        A new array, in the common dtype of the two.

    Examples:
        >>> jnp.append(jnp.array([1, 2]), 3)
        Array([1, 2, 3], dtype=int32)
    """
    return concatenate([checked("append", arr), checked("append", values, 1)], axis)


def block(arrays: ArrayLike | list[Any]) -> Array:
    """Assembles one array from nested lists of blocks.

    Args:
        arrays: lists, not tuples, that are nested equally deep. The innermost are joined along the
            last axis, those around them along the axis before it, and so on.

    Returns:
        The assembled array, in the common dtype of the blocks.

    Examples:
        >>> jnp.block([[jnp.eye(2), jnp.zeros((2, 1))], [jnp.ones(2), 5.0]])
        Array([[1., 0., 0.],
               [0., 1., 0.],
               [1., 1., 5.]], dtype=float32)
    """
    return _assembled(arrays)[0]


def _assembled(item: Any) -> tuple[Array, int]:
    """The array, and how deeply its lists were nested."""
    if isinstance(item, tuple):
        raise ValueError("block takes nested lists, not tuples, which could be taken for arrays.")
    if not isinstance(item, list):
        return operand("block", item), 0
    if not item:
        raise ValueError("block cannot take an empty list.")
    parts, depths = zip(*map(_assembled, item), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"block needs lists that are nested equally deep, got depths {depths}.")
    depth = depths[0] + 1
    rank = max(depth, *(x.ndim for x in parts))
    return concatenate([with_rank(x, rank) for x in parts], -depth), depth


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cuts an array into parts of nearly equal length, or at given positions.

    Unlike in `split`, the number of parts need not divide the axis. The first parts are then longer
    by one.

    Args:
        ary: the array to cut.
        indices_or_sections: the number of parts, or a sequence of the positions to cut before. Must
            be static under `jit`.
        axis: the axis to cut along. Must be static under `jit`.

    Returns:
        A list of arrays.

    Examples:
        >>> [part.tolist() for part in jnp.array_split(jnp.arange(7), 3)]
        [[0, 1, 2], [3, 4], [5, 6]]
    """
    x, axis = along_axis("array_split", ary, axis)
    spec_axes = concrete(indices_or_sections, "The positions of `jnp.array_split`")
    if isinstance(spec_axes, Sequence) or np.ndim(spec_axes) > 0:
        return split(x, spec_axes, axis)
    if (count := whole_number(spec_axes, "The number of parts of `jnp.array_split`")) <= 0:
        raise ValueError(f"array_split needs a positive number of parts, got {count}.")
    size, longer = divmod(x.shape[axis], count)
    return ops.split(x, [size + (i < longer) for i in range(count)], axis)


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """Cuts an array into groups of rows, as `split` does along the first axis.

    Args:
        ary: the array to cut.
        indices_or_sections: a number of equal parts, or the positions to cut before. Must be static
            under `jit`.

    Returns:
        A list of arrays.

    Examples:
        >>> top, bottom = jnp.vsplit(jnp.array([[1, 2], [3, 4]]), 2)
        >>> bottom
        Array([[3, 4]], dtype=int32)
    """
    return split(operand("vsplit", ary), indices_or_sections, 0)


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """Cuts an array into groups of columns, as `split` does along the second axis.

    Args:
        ary: the array to cut. A vector is cut along its only axis.
        indices_or_sections: a number of equal parts, or the positions to cut before. Must be static
            under `jit`.

    Returns:
        A list of arrays.

    Examples:
        >>> features, labels = jnp.hsplit(jnp.zeros((10, 4)), [3])
        >>> features.shape, labels.shape
        ((10, 3), (10, 1))
    """
    x = operand("hsplit", ary)
    return split(x, indices_or_sections, 0 if x.ndim == 1 else 1)


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """Cuts an array in depth, as `split` does along the third axis.

    Args:
        ary: an array with at least three axes.
        indices_or_sections: a number of equal parts, or the positions to cut before. Must be static
            under `jit`.

    Returns:
        A list of arrays.

    Examples:
        >>> [part.shape for part in jnp.dsplit(jnp.zeros((8, 8, 4)), [3])]
        [(8, 8, 3), (8, 8, 1)]
    """
    return split(operand("dsplit", ary), indices_or_sections, 2)
