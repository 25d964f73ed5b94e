"""Sums, products and counts, in all and running."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation, ufuncs
from jax._src.numpy.operands import operand, refuse_out, to_number
from jax._src.numpy.reductions.common import (
    Axis,
    axes_of,
    is_linear,
    kept,
    masked,
    merged_last,
    scalar_initial,
)
from jax._src.ops.conversion import narrow_integers
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.index_overflow import require_reach
from jax._src.types.shapes import Axes


def _terms(
    function: str, a: ArrayLike, dtype: DTypeLike | None, promote_integers: bool
) -> tuple[Array, DType]:
    """The elements in the dtype in which they are combined, and the dtype of the result."""
    x = operand(function, a)
    kind = dtypes.kind(x.dtype)
    if dtype is not None:
        dtype = dtypes.requested(dtype, function)
    elif kind == "b" or (promote_integers and kind in "iu"):
        x, dtype = narrow_integers(x), dtypes.default(kind.replace("b", "i"))
    else:
        dtype = x.dtype
    return ops.convert(x, dtypes.accumulator(dtype)), dtype


@composite
def _total(
    x: Array,
    initial: Any,
    where: Any,
    *,
    reduce: Any,
    identity: int,
    axes: Axes,
    dtype: DType,
    keepdims: bool,
) -> Array:
    total = reduce(masked(x, where, identity), axes)
    if initial is not None:
        total = (ufuncs.multiply if identity else ufuncs.add)(initial, total)
    return kept(ops.convert(total, dtype), axes, keepdims)


def _reduce(
    reduce: Callable[[Array, Axes], Array],
    identity: int,
    x: Array,
    dtype: DType,
    axis: Axis,
    keepdims: bool,
    initial: Any,
    where: Any,
) -> Array:
    axes = axes_of(x, axis)
    if initial is None and where is None and not keepdims:
        return ops.convert(reduce(x, axes), dtype)
    initial = None if initial is None else ops.convert(scalar_initial(initial), x.dtype)
    where = None if where is None else operand("where", where)
    return _total(
        x,
        initial,
        where,
        reduce=reduce,
        identity=identity,
        axes=axes,
        dtype=dtype,
        keepdims=bool(keepdims),
    )


def _add_step(total: Array, term: Array) -> tuple[Array, None]:
    return ops.add(total, term), None


def _sum_in_order(x: Array, axes: Axes) -> Array:
    terms = manipulation.moveaxis(merged_last(x, tuple(sorted(axes))), -1, 0)
    return scan(_add_step, ops.full(terms.shape[1:], 0, terms.dtype), terms)[0]


def sum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
    *,
    out_sharding: Any = None,
    reduction_order: str | None = None,
) -> Array:
    """The sum over `axis`, by default over all, of the elements that `where` marks.

    Narrow integers are widened unless `promote_integers` is off. Narrow floats add in float32.
    With `reduction_order="linear"`, terms are added one after another, which is slower.

    >>> jnp.sum(jnp.array([[1, 2], [3, 4]]), axis=0, initial=10)
    Array([14, 16], dtype=int32)
    """
    refuse_out("sum", out)
    x, dtype = _terms("sum", a, dtype, promote_integers)
    reduce: Any = _sum_in_order if is_linear(reduction_order) else ops.reduce_sum
    reduce = ops.reduce_or if dtype == dtypes.bool_ else reduce
    return ops.placed_sum(
        _reduce(reduce, 0, x, dtype, axis, keepdims, initial, where), out_sharding, x
    )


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
    x, dtype = _terms("prod", a, dtype, promote_integers)
    reduce = ops.reduce_and if dtype == dtypes.bool_ else ops.reduce_prod
    return _reduce(reduce, 1, x, dtype, axis, keepdims, initial, where)


def all(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether all elements along `axis` are true."""
    refuse_out("all", out)
    return prod(operand("all", a), axis, bool, keepdims=keepdims, where=where)


def any(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether any element along `axis` is true."""
    refuse_out("any", out)
    return sum(operand("any", a), axis, bool, keepdims=keepdims, where=where)


def count_nonzero(a: ArrayLike, axis: Axis = None, keepdims: bool = False) -> Array:
    """How many elements along `axis` are true."""
    x = operand("count_nonzero", a)
    require_reach("A count", dtypes.default("i"), math.prod(shapes.take(x.shape, axes_of(x, axis))))
    return sum(ops.convert(x, dtypes.bool_), axis, keepdims=keepdims)


def _running(
    function: str,
    a: ArrayLike,
    axis: int | None,
    dtype: DTypeLike | None,
    promote_integers: bool = False,
) -> Array:
    x, dtype = _terms(function, a, dtype, promote_integers)
    x, axis = manipulation.along_axis(function, x if x.ndim else ops.reshape(x, (1,)), axis)
    run = ops.cumsum if function.endswith("sum") else ops.cumprod
    return ops.convert(run(ops.convert(x, to_number(x.dtype)), axis), dtype)


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running sum along `axis`, or of the flattened array."""
    refuse_out("cumsum", out)
    return _running("cumsum", a, axis, dtype)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running product along `axis`, or of the flattened array."""
    refuse_out("cumprod", out)
    return _running("cumprod", a, axis, dtype)


def _sole_axis(function: str, a: ArrayLike, axis: int | None) -> int:
    x = operand(function, a)
    if x.ndim == 0 or (axis is None and x.ndim > 1):
        raise ValueError(
            f"{function} needs a vector, or an `axis` to run along, got shape {x.shape}."
        )
    return shapes.as_axis(0 if axis is None else axis, x.ndim)


def _preceded(x: Array, axis: int, value: int) -> Array:
    padding = shapes.replaced([(0, 0, 0)] * x.ndim, axis, (1, 0, 0))
    return ops.pad(x, ops.constant(x, value), padding)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum of the Array API. It widens narrow integers, and can begin with a zero."""
    axis = _sole_axis("cumulative_sum", x, axis)
    result = _running("cumulative_sum", x, axis, dtype, promote_integers=True)
    return _preceded(result, axis, 0) if include_initial else result


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product of the Array API. It can begin with a one."""
    axis = _sole_axis("cumulative_prod", x, axis)
    result = _running("cumulative_prod", x, axis, dtype)
    return _preceded(result, axis, 1) if include_initial else result
