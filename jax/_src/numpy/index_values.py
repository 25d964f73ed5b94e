"""Integers that are used by value, and so must never wrap around in a narrower dtype."""

from __future__ import annotations

from typing import Any

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.core.host_copies import copied_once
from jax._src.core.values import Array, as_array
from jax._src.numpy.operands import operand
from jax._src.types import dtypes
from jax._src.types.dimensions import is_symbolic_dim, max_dim
from jax._src.types.dtypes import DType
from jax._src.types.index_overflow import require_reach


def saturated(x: Any, dtype: DType) -> Array:
    """Integers in the integer `dtype`. Those that it cannot hold become its nearest value."""
    low, high = dtypes.lowest(dtype), dtypes.highest(dtype)
    if isinstance(x, int):
        return as_array(np.asarray(min(max(x, low), high), dtype))
    own = dtypes.as_dtype(x.dtype)
    low, high = max(low, dtypes.lowest(own)), min(high, dtypes.highest(own))
    if (low, high) == (dtypes.lowest(own), dtypes.highest(own)):
        return ops.convert(x, dtype)
    if isinstance(x, Array):
        return ops.convert(ops.clamp(ops.constant(x, low), x, ops.constant(x, high)), dtype)
    return copied_once(x, _clipped, low, high, dtype)


def _clipped(x: Any, low: int, high: int, dtype: DType) -> Any:
    return native.snapshot(np.clip(np.asarray(x), low, high).astype(dtype))


def is_host_integer(value: Any) -> bool:
    """Whether it is a Python or NumPy integer, or an array of them, perhaps wider than ours."""
    return type(value) is int or (
        isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu"
    )


def _is_wide(value: Any) -> bool:
    return is_host_integer(value) and (type(value) is int or value.dtype.itemsize == 8)


def index_array(function: str, value: Any) -> Array:
    """An array of at least 32-bit integers. What was out of bounds for any axis still is."""
    if _is_wide(value):
        return saturated(value, dtypes.default("i"))
    index = operand(function, value)
    if not dtypes.is_integer(index.dtype):
        raise TypeError(f"{function} needs integer indices, got {index.aval.str_short()}.")
    return ops.as_index(index)


def signed_index(function: str, value: Any) -> Array:
    """Like `index_array`, always in the default integer dtype."""
    return saturated(index_array(function, value), dtypes.default("i"))


def wrapped(function: str, value: Any, extent: int) -> Array:
    """Integers modulo `extent`, as an index array."""
    if _is_wide(value) and not is_symbolic_dim(extent):
        value = value % max(extent, 1)
    index = ops.reaching(index_array(function, value), extent)
    return ops.wrap_negative(ops.rem(index, ops.constant(index, max_dim(extent, 1))), extent)


def as_positions(found: np.ndarray) -> Array:
    """Positions that NumPy found, in the default integer dtype."""
    require_reach("A position", dtypes.default("i"), int(found.max(initial=0)))
    return as_array(found)
