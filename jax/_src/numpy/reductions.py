"""Sums, means and extremes along axes."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.execute.composite import composite
from jax._src.numpy import ufuncs
from jax._src.numpy.creation import asarray
from jax._src.numpy.manipulation import along_axis, broadcast_to
from jax._src.numpy.operands import operand, refuse_out
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Axes

Axis = int | Sequence[int] | None


def _mask(where: ArrayLike, x: Array) -> Array:
    mask = operand("where", where)
    if mask.dtype != dtypes.bool_:
        raise ValueError(f"The `where` of a reduction must be boolean, got {mask.dtype}.")
    return broadcast_to(mask, x.shape)


def _reduce(
    reduce: Callable[[Array, Axes], Array],
    combine: Callable[[Array, Array], Array],
    identity: Any,
    x: Array,
    axis: Axis,
    keepdims: bool,
    initial: ArrayLike | None,
    where: ArrayLike | None,
) -> Array:
    axes = shapes.as_axes(axis, x.ndim)
    if where is not None:
        x = ops.select(_mask(where, x), x, ops.filled(x.aval, identity))
    result = reduce(x, axes)
    if initial is not None:
        result = combine(ops.full((), initial, result.dtype), result)
    return ops.expand_dims(result, axes) if keepdims else result


def _summands(
    function: str, a: ArrayLike, dtype: DTypeLike | None, promote_integers: bool
) -> Array:
    x = operand(function, a)
    if dtype is not None:
        return ops.convert(x, dtypes.requested(dtype, function))
    kind = dtypes.kind(x.dtype)
    if kind == "b" or (promote_integers and kind in "iu"):
        return ops.convert(x, dtypes.default(kind.replace("b", "i")))
    return ops.convert(x, x.dtype)


def sum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
) -> Array:
    """The sum over `axis`, by default over all, of the elements that `where` marks.

    Narrow integers are widened unless `promote_integers` is off. Narrow floats add in float32.
    """
    refuse_out("sum", out)
    x = _summands("sum", a, dtype, promote_integers)
    reduce = ops.reduce_or if x.dtype == dtypes.bool_ else ops.reduce_sum
    return _reduce(reduce, ufuncs.add, 0, x, axis, keepdims, initial, where)


def prod(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
) -> Array:
    """The product over `axis`. The arguments are those of `sum`."""
    refuse_out("prod", out)
    x = _summands("prod", a, dtype, promote_integers)
    reduce = ops.reduce_and if x.dtype == dtypes.bool_ else ops.reduce_prod
    return _reduce(reduce, ufuncs.multiply, 1, x, axis, keepdims, initial, where)


def _candidates(
    function: str, a: ArrayLike, axis: Axis, out: None, initial: Any, where: Any
) -> Array:
    refuse_out(function, out)
    x = operand(function, a)
    if initial is None and where is not None:
        raise ValueError(f"{function} has no identity, so `where` needs an `initial` value.")
    if initial is None and 0 in shapes.take(x.shape, shapes.as_axes(axis, x.ndim)):
        raise ValueError(f"zero-size array to reduction operation {function} which has no identity")
    return ops.convert(x, x.dtype)


def max(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The maximum over `axis`. NaN wins, and elements that tie share the gradient."""
    x = _candidates("max", a, axis, out, initial, where)
    return _reduce(
        ops.reduce_max, ops.max, dtypes.lowest(x.dtype), x, axis, keepdims, initial, where
    )


def min(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The minimum over `axis`. NaN wins, and elements that tie share the gradient."""
    x = _candidates("min", a, axis, out, initial, where)
    return _reduce(
        ops.reduce_min, ops.min, dtypes.highest(x.dtype), x, axis, keepdims, initial, where
    )


def all(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether all elements along `axis` are true."""
    return prod(operand("all", a), axis, bool, out, keepdims, where=where)


def any(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether any element along `axis` is true."""
    return sum(operand("any", a), axis, bool, out, keepdims, where=where)


def _average(x: Array, axes: Axes, keepdims: bool, where: Any, ddof: Any = 0) -> Array:
    total = sum(x, axes, keepdims=keepdims, where=where)
    if where is None and isinstance(ddof, int | float):
        return ops.div(
            total,
            ops.constant(total, builtins.max(math.prod(shapes.take(x.shape, axes)) - ddof, 0)),
        )
    count = sum(_mask(True if where is None else where, x), axes, keepdims=keepdims)
    return ops.div(total, ops.convert_like(ufuncs.maximum(ufuncs.subtract(count, ddof), 0), total))


def _moment_dtype(function: str, x: Array, dtype: DTypeLike | None) -> DType:
    return dtypes.to_inexact(x.dtype) if dtype is None else dtypes.requested(dtype, function)


def _working(x: Array, dtype: DType) -> Array:
    working = dtypes.accumulator(dtypes.to_inexact(dtype))
    if dtypes.kind(x.dtype) == "c" != dtypes.kind(working):
        working = x.dtype
    return ops.convert(x, working)


def mean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """The mean over `axis`, computed in float32 at least."""
    refuse_out("mean", out)
    x = operand("mean", a)
    dtype = _moment_dtype("mean", x, dtype)
    return ops.convert(
        _average(_working(x, dtype), shapes.as_axes(axis, x.ndim), keepdims, where), dtype
    )


@composite
def _variance(x: Array, where: Any, ddof: Any, *, axes: Axes, keepdims: bool) -> Array:
    deviations = ops.sub(x, _average(x, axes, True, where))
    if dtypes.kind(x.dtype) == "c":
        return _average(
            ops.real(ops.mul(deviations, ops.conj(deviations))), axes, keepdims, where, ddof
        )
    return _average(ops.square(deviations), axes, keepdims, where, ddof)


def _spread(
    function: str,
    a: ArrayLike,
    axis: Axis,
    dtype: Any,
    out: None,
    ddof: Any,
    keepdims: bool,
    where: Any,
) -> tuple[Array, DType]:
    refuse_out(function, out)
    x = operand(function, a)
    dtype = _moment_dtype(function, x, dtype)
    axes = shapes.as_axes(axis, x.ndim)
    return _variance(_working(x, dtype), where, ddof, axes=axes, keepdims=keepdims), dtypes.to_real(
        dtype
    )


def var(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """The variance over `axis`. The divisor is the number of elements less `ddof`."""
    return ops.convert(*_spread("var", a, axis, dtype, out, ddof, keepdims, where))


def std(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """The square root of `var`."""
    variance, dtype = _spread("std", a, axis, dtype, out, ddof, keepdims, where)
    return ops.convert(ops.sqrt(variance), dtype)


def _position(
    find: Callable[..., Array], a: ArrayLike, axis: int | None, out: None, keepdims: Any
) -> Array:
    refuse_out(find.__name__, out)
    x = operand(find.__name__, a)
    index = find(*along_axis(find.__name__, x, axis), int)
    return ops.expand_dims(index, shapes.as_axes(axis, x.ndim)) if keepdims else index


def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The index of the first maximum along `axis`, or in the flattened array."""
    return _position(ops.argmax, a, axis, out, keepdims)


def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The index of the first minimum along `axis`, or in the flattened array."""
    return _position(ops.argmin, a, axis, out, keepdims)


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running sum along `axis`, or of the flattened array."""
    refuse_out("cumsum", out)
    return ops.cumsum(*along_axis("cumsum", _summands("cumsum", a, dtype, False), axis))


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running product along `axis`, or of the flattened array."""
    refuse_out("cumprod", out)
    return ops.cumprod(*along_axis("cumprod", _summands("cumprod", a, dtype, False), axis))


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Array:
    """Whether `isclose` holds for all elements."""
    return all(ufuncs.isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Whether two arrays have the same shape and the same elements."""
    x, y = asarray(a1), asarray(a2)
    if x.shape != y.shape:
        return ops.full((), False)
    same = ufuncs.equal(x, y)
    return all(
        ops.bitwise_or(same, ops.bitwise_and(ufuncs.isnan(x), ufuncs.isnan(y)))
        if equal_nan
        else same
    )
