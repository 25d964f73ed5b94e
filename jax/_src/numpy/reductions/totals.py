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
    merged_first,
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
    terms = merged_first(x, tuple(sorted(axes)))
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
    """Adds up the elements of an array, over all axes or some.

    Narrow floats such as bfloat16 are added in float32 and rounded once. Integers wrap around on
    overflow, and without `jax_enable_x64` they have 32 bits where NumPy's have 64.

    Args:
        a: the numbers to add. Booleans count as 0 and 1.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that is added to each sum.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        promote_integers: whether narrow integers are widened to the default size, if no `dtype` is
            given.
        out_sharding: how the result is sharded over a mesh with explicit axes.
        reduction_order: with "linear", terms are added one after another, which is slower.

    Returns:
        The sums. That of no elements is 0.

    Examples:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> jnp.sum(x)
        Array(10, dtype=int32)
        >>> jnp.sum(x, axis=0)
        Array([4, 6], dtype=int32)
        >>> jnp.sum(x, axis=1, where=x > 1, keepdims=True)
        Array([[2],
               [7]], dtype=int32)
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
    """Multiplies the elements of an array, over all axes or some.

    The gradient is right also where elements are zero. Integers wrap around on overflow.

    Args:
        a: the numbers to multiply.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that each product is multiplied by.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        promote_integers: whether narrow integers are widened to the default size, if no `dtype` is
            given.

    Returns:
        The products. That of no elements is 1.

    Examples:
        >>> jnp.prod(jnp.array([[1, 2], [3, 4]]), axis=1)
        Array([ 2, 12], dtype=int32)
        >>> jax.grad(jnp.prod)(jnp.array([0.0, 2.0, 3.0]))
        Array([6., 0., 0.], dtype=float32)
    """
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
    """Tests whether all elements are true, over all axes or some.

    Args:
        a: truth values. Any number other than zero counts as true, NaN too.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        Booleans. The result for no elements is True.

    Examples:
        >>> jnp.all(jnp.array([[1, 2], [0, 3]]) > 0, axis=1)
        Array([ True, False], dtype=bool)
    """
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
    """Tests whether at least one element is true, over all axes or some.

    Args:
        a: truth values. Any number other than zero counts as true, NaN too.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        Booleans. The result for no elements is False.

    Examples:
        >>> jnp.any(jnp.isnan(jnp.array([1.0, jnp.nan])))
        Array(True, dtype=bool)
    """
    refuse_out("any", out)
    return sum(operand("any", a), axis, bool, keepdims=keepdims, where=where)


def count_nonzero(a: ArrayLike, axis: Axis = None, keepdims: bool = False) -> Array:
    """Counts the elements that are true or not zero.

    Args:
        a: truth values. Any number other than zero counts as true, NaN too.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        An array of integers, also when all axes are reduced.

    Examples:
        >>> jnp.count_nonzero(jnp.array([[0, 5, 7], [0, 0, 1]]), axis=1)
        Array([2, 1], dtype=int32)
    """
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
    """Computes the running sum along an axis.

    Unlike in NumPy, narrow integers are not widened, so give a `dtype` if they could overflow.

    Args:
        a: the numbers to add. Booleans count as 0 and 1.
        axis: the axis to run along. By default, the array is flattened. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.

    Returns:
        An array whose element `i` along `axis` is the sum of the elements up to and including `i`.

    Examples:
        >>> jnp.cumsum(jnp.array([[1, 2, 3], [4, 5, 6]]), axis=1)
        Array([[ 1,  3,  6],
               [ 4,  9, 15]], dtype=int32)
    """
    refuse_out("cumsum", out)
    return _running("cumsum", a, axis, dtype)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """Computes the running product along an axis.

    Unlike in NumPy, narrow integers are not widened, so give a `dtype` if they could overflow.

    Args:
        a: the numbers to multiply.
        axis: the axis to run along. By default, the array is flattened. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.

    Returns:
        An array whose element `i` along `axis` is the product of the elements up to and including
        `i`.

    Examples:
        >>> jnp.cumprod(jnp.arange(1, 6))
        Array([  1,   2,   6,  24, 120], dtype=int32)
    """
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
    """Computes the running sum along an axis, as the Array API defines it.

    Args:
        x: an array with at least one axis.
        axis: the axis to run along, which only a vector may leave out. Must be static under `jit`.
        dtype: the dtype of the result. By default, narrow integers are widened, unlike in `cumsum`.
        include_initial: whether the result begins with a zero, and so is longer by one.

    Returns:
        The running sums.

    Examples:
        >>> lengths = jnp.array([3, 1, 2])
        >>> jnp.cumulative_sum(lengths, include_initial=True)
        Array([0, 3, 4, 6], dtype=int32)
    """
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
    """Computes the running product along an axis, as the Array API defines it.

    Args:
        x: an array with at least one axis.
        axis: the axis to run along, which only a vector may leave out. Must be static under `jit`.
        dtype: the dtype of the result, by default that of `x`. Booleans become integers.
        include_initial: whether the result begins with a one, and so is longer by one.

    Returns:
        The running products.

    Examples:
        >>> jnp.cumulative_prod(jnp.array([0.5, 0.5]), include_initial=True)
        Array([1.  , 0.5 , 0.25], dtype=float32)
    """
    axis = _sole_axis("cumulative_prod", x, axis)
    result = _running("cumulative_prod", x, axis, dtype)
    return _preceded(result, axis, 1) if include_initial else result
