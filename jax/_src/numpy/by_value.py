"""Integers whose common dtype cannot hold them all, taken by their values.

That is so for 300 beside a uint8, and without x64 for a uint32 beside an int32.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, as_array
from jax._src.numpy import index_values
from jax._src.numpy.operands import checked, elementwise, same_rank
from jax._src.ops.conversion import narrow_integers
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.dtypes import DType

_STATIC = (int, np.integer)


@functools.cache
def _limits(dtype: DType) -> tuple[int, int] | None:
    if dtypes.kind(dtype) not in "biu":
        return None
    return int(dtypes.lowest(dtype)), int(dtypes.highest(dtype))


def _span(value: Any) -> Any:
    """The least and the greatest integer that `value` may hold, or None if it holds others."""
    if isinstance(value, _STATIC):
        return int(value), int(value)
    return _limits(value.dtype) if isinstance(value, Array) else None


def _holds(dtype: DType, value: Any) -> bool:
    limits, (low, high) = _limits(dtype), _span(value)
    return limits is not None and limits[0] <= low and high <= limits[1]


def taken(function: str, *values: Any) -> list[Any]:
    """The arguments as arrays or scalars. NumPy's scalars are not yet narrowed to 32 bits."""
    return list(map(narrow_integers, _as_given(function, values)))


def _as_given(function: str, values: Sequence[Any]) -> list[Any]:
    return [x if isinstance(x, _STATIC) else checked(function, x, i) for i, x in enumerate(values)]


def require_fit(sign: int, *values: Any) -> None:
    """Refuses a 64-bit NumPy scalar of this sign that does not fit, as it would be the result."""
    for value in values:
        if isinstance(value, np.integer) and sign * int(value) > 0:
            as_array(value)


def kept_unsigned(x: Any, y: Any) -> tuple[Any, Any]:
    """Two operands to compare. Beside a uint32, NumPy's int64 narrows to that if it has to."""
    return _unsigned_beside(x, y), _unsigned_beside(y, x)


def _unsigned_beside(value: Any, other: Any) -> Any:
    if type(value) is not np.ndarray or getattr(other, "dtype", None) != dtypes.uint32:
        return value
    is_narrowed = value.dtype == dtypes.int64 != dtypes.default("i")
    if is_narrowed and 2**31 <= value.max(initial=0) < 2**32 and value.min() >= 0:
        return value.astype(dtypes.uint32)
    return value


def common_type(values: Sequence[Any]) -> promotion.ElementType:
    return promotion.join(map(promotion.element_type, values))


def would_wrap(values: Sequence[Any]) -> bool:
    """Whether these results of `taken` are all integers, and promotion might change one."""
    if not all(map(_span, values)):
        return False
    dtype = common_type(values).dtype
    return not all(_holds(dtype, x) for x in values)


def saturated(value: Any, dtype: DType, weak_type: bool = False) -> Array:
    """Like `ops.convert`, except that an integer goes to the nearest one that `dtype` holds."""
    if dtypes.is_integer(dtype) and _span(value) and not _holds(dtype, value):
        value = index_values.saturated(value, dtype)
    return ops.convert(value, dtype, weak_type)


def ordered(function: str, *values: Any) -> Sequence[Array]:
    """Like `elementwise`, and keeps the order of integers by saturating them."""
    given = taken(function, *values)
    if not would_wrap(given):
        return elementwise(function, *given)
    return same_rank(function, [saturated(x, *common_type(given)) for x in given])


def comparable(function: str, x: Any, y: Any) -> Sequence[Array]:
    """Two arrays of one dtype that compare as the values of `x` and `y` do."""
    given = x, y = _as_given(function, kept_unsigned(x, y))
    if not would_wrap(given):
        return elementwise(function, x, y)
    arrays = [value for value in given if isinstance(value, Array)]
    for array in arrays:
        if _holds(array.dtype, x) and _holds(array.dtype, y):
            return same_rank(function, [saturated(value, array.dtype) for value in given])
    if len(arrays) < 2:
        # The scalar lies beyond all that the other can be.
        shape, order = arrays[0].shape if arrays else (), _span(x)[0] - _span(y)[0]
        return ops.full(shape, order > 0), ops.full((), order < 0)
    x, y = same_rank(function, arrays)
    shape = shapes.broadcast_shapes(x.shape, y.shape)
    (x_is_negative, x), (y_is_negative, y) = signs_and_magnitudes(function, x, y)
    # One of the two is unsigned, so it is the greater wherever the other is negative.
    is_settled = ops.broadcast_to(ops.bitwise_or(x_is_negative, y_is_negative), shape)
    return [
        ops.select(
            is_settled,
            ops.broadcast_to(ops.convert_like(wins, x), shape),
            ops.broadcast_to(z, shape),
        )
        for z, wins in [(x, y_is_negative), (y, x_is_negative)]
    ]


def exact_array(value: Any) -> Array:
    """An integer as an array of a dtype that holds it."""
    if not isinstance(value, _STATIC):
        return value
    signed = dtypes.default("i")
    return ops.convert(
        int(value), dtypes.default("u") if value > dtypes.highest(signed) else signed
    )


def signs_and_magnitudes(function: str, *values: Any) -> list[tuple[Array, Array]]:
    """For each integer, whether it is negative, and its magnitude in one unsigned dtype."""
    arrays = same_rank(function, [exact_array(x) for x in values])
    unsigned = dtypes.of_kind("u", max(dtypes.bits(x.dtype) for x in arrays))
    signs = [ops.lt(x, ops.constant(x, 0)) for x in arrays]
    return [
        (is_negative, negated_where(is_negative, ops.convert(x, unsigned)))
        for is_negative, x in zip(signs, arrays, strict=True)
    ]


def negated_where(condition: Array, x: Array) -> Array:
    return ops.select(ops.broadcast_to(condition, x.shape), ops.neg(x), x)
