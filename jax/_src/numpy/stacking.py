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
    """Makes a scalar a vector. Several arguments give a tuple."""
    return _each("atleast_1d", lambda x: with_rank(x, 1), arys)


def atleast_2d(*arys: ArrayLike) -> Any:
    """Makes a scalar or a vector a matrix of one row. Several arguments give a tuple."""
    return _each("atleast_2d", lambda x: with_rank(x, 2), arys)


def atleast_3d(*arys: ArrayLike) -> Any:
    """Like `atleast_2d`, and then gives a matrix a last axis of extent 1."""
    return _each("atleast_3d", lambda x: ops.reshape(x, _with_depth(x.shape)), arys)


def concat(arrays: Sequence[ArrayLike], /, *, axis: int | None = 0) -> Array:
    """The Array API's name for `concatenate`."""
    return concatenate(arrays, axis)


def dstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays along their third axis, after `atleast_3d`."""
    return join_reshaped("dstack", tup, dtype, _with_depth, 2)


def column_stack(tup: Sequence[ArrayLike] | Array) -> Array:
    """Joins arrays along their second axis. A vector counts as a column."""
    return join_reshaped(
        "column_stack", tup, None, lambda shape: shape + (1,) * (2 - len(shape)), 1
    )


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """`arr` and then `values` along `axis`. By default, both are flattened."""
    return concatenate([checked("append", arr), checked("append", values, 1)], axis)


def block(arrays: ArrayLike | list[Any]) -> Array:
    """Assembles nested lists of arrays. The innermost lists are joined along the last axis.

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
    """Like `split`, and the number of parts need not divide the axis: the first are then longer."""
    x, axis = along_axis("array_split", ary, axis)
    spec_axes = concrete(indices_or_sections, "The positions of `jnp.array_split`")
    if isinstance(spec_axes, Sequence) or np.ndim(spec_axes) > 0:
        return split(x, spec_axes, axis)
    if (count := whole_number(spec_axes, "The number of parts of `jnp.array_split`")) <= 0:
        raise ValueError(f"array_split needs a positive number of parts, got {count}.")
    size, longer = divmod(x.shape[axis], count)
    return ops.split(x, [size + (i < longer) for i in range(count)], axis)


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the first axis."""
    return split(operand("vsplit", ary), indices_or_sections, 0)


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the second axis, or along the only one."""
    x = operand("hsplit", ary)
    return split(x, indices_or_sections, 0 if x.ndim == 1 else 1)


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return split(operand("dsplit", ary), indices_or_sections, 2)
