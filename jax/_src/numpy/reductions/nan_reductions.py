"""Reductions that leave out NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import ufuncs
from jax._src.numpy.operands import operand, refuse_out
from jax._src.numpy.reductions import extremes, moments, totals
from jax._src.numpy.reductions.common import Axis, mask_for, masked
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes
from jax._src.types.dtypes import DTypeLike


@composite
def _without_nan(x: Array, *, identity: int) -> Array:
    return choose(ufuncs.isnan(x), identity, x)


def _replaced(function: str, a: ArrayLike, identity: Any) -> Array:
    x = operand(function, a)
    return _without_nan(x, identity=identity) if dtypes.is_inexact(x.dtype) else x


def _counted(x: Array, where: ArrayLike | None) -> Array:
    """Which elements are numbers, and marked by `where`."""
    return ops.eq(x, x) if where is None else ops.bitwise_and(ops.eq(x, x), mask_for(x, where))


def nansum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """`sum`, with NaN counting as zero."""
    return totals.sum(_replaced("nansum", a, 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """`prod`, with NaN counting as one."""
    return totals.prod(_replaced("nanprod", a, 1), axis, dtype, out, keepdims, initial, where)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """`cumsum`, with NaN counting as zero."""
    return totals.cumsum(_replaced("nancumsum", a, 0), axis, dtype, out)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """`cumprod`, with NaN counting as one."""
    return totals.cumprod(_replaced("nancumprod", a, 1), axis, dtype, out)


def _extreme(
    x: Array, axis: Axis, out: None, keepdims: bool, initial: Any, where: Any, *, largest: bool
) -> Array:
    find: Any = extremes.max if largest else extremes.min
    if not dtypes.is_inexact(x.dtype):
        return find(x, axis, out, keepdims, initial, where)
    is_number = _counted(x, None)
    candidates = masked(x, is_number, extremes.worst(x.dtype, largest))
    result = find(candidates, axis, out, keepdims, initial, where)
    if initial is not None:
        return result
    return choose(totals.any(is_number, axis, keepdims=keepdims), result, np.nan)


def nanmax(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """`max` of the elements other than NaN. It is NaN if there are none, and no `initial`."""
    return _extreme(operand("nanmax", a), axis, out, keepdims, initial, where, largest=True)


def nanmin(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """`min` of the elements other than NaN. It is NaN if there are none, and no `initial`."""
    return _extreme(operand("nanmin", a), axis, out, keepdims, initial, where, largest=False)


@composite
def _position(x: Array, *, axis: int | None, keepdims: bool, largest: bool) -> Array:
    find: Any = extremes.max if largest else extremes.min
    is_number = _counted(x, None)
    candidates = masked(x, is_number, extremes.worst(x.dtype, largest))
    is_best = ops.bitwise_and(is_number, ops.eq(candidates, find(candidates, axis, keepdims=True)))
    first = extremes.argmax(is_best, axis, keepdims=keepdims)
    return choose(totals.any(is_best, axis, keepdims=keepdims), first, -1)


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """`argmax` of the elements other than NaN. It is -1 if there are none."""
    refuse_out("nanargmax", out)
    return _position(operand("nanargmax", a), axis=axis, keepdims=bool(keepdims), largest=True)


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """`argmin` of the elements other than NaN. It is -1 if there are none."""
    refuse_out("nanargmin", out)
    return _position(operand("nanargmin", a), axis=axis, keepdims=bool(keepdims), largest=False)


def nanmean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    """`mean` of the elements other than NaN."""
    x = operand("nanmean", a)
    return moments.mean(x, axis, dtype, out, keepdims, where=_counted(x, where))


def _spread(
    function: str,
    a: ArrayLike,
    axis: Axis,
    dtype: Any,
    out: None,
    ddof: Any,
    keepdims: bool,
    where: Any,
    *rest: Any,
) -> Array:
    x, ddof = operand(function, a), 0 if ddof is None else ddof
    return moments.spread(function, x, axis, dtype, out, ddof, keepdims, _counted(x, where), *rest)


def nanvar(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int | None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    *,
    correction: float | None = None,
) -> Array:
    """`var` of the elements other than NaN."""
    return _spread("nanvar", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def nanstd(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int | None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    *,
    correction: float | None = None,
) -> Array:
    """`std` of the elements other than NaN."""
    return _spread("nanstd", a, axis, dtype, out, ddof, keepdims, where, mean, correction)
