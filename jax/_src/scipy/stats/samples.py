"""Statistics of samples."""

from __future__ import annotations

import math
from typing import NamedTuple

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import indexing, manipulation, reductions, sorting, ufuncs
from jax._src.numpy.operands import inexact, operand
from jax._src.types import dtypes, shapes

_RANKINGS = ("average", "min", "max", "dense", "ordinal")


class ModeResult(NamedTuple):
    """The most common values, and how often each occurs."""

    mode: Array
    count: Array  # type: ignore[assignment]


def _omits_nan(
    function: str, nan_policy: str, error: type[Exception] = NotImplementedError
) -> bool:
    if nan_policy == "raise":
        raise error(
            f"{function} does not support nan_policy='raise', since a compiled program cannot "
            "raise. Check for NaN before the call."
        )
    if nan_policy not in ("propagate", "omit"):
        raise ValueError(
            f"Illegal nan_policy value {nan_policy!r} for {function}. Use 'propagate' or 'omit'."
        )
    return nan_policy == "omit"


def _positions(x: Array, axis: int) -> Array:
    return ops.broadcasted_iota(dtypes.default("i"), x.shape, axis)


def _differs_from_neighbour(ordered: Array, axis: int, shift: int) -> Array:
    """Marks where runs of equal values begin or, with a shift of -1, end. NaN equals itself."""
    other = manipulation.roll(ordered, shift, axis)
    edge = 0 if shift > 0 else ordered.shape[axis] - 1
    differs = (ordered != other) & ((ordered == ordered) | (other == other))
    return differs | (_positions(ordered, axis) == edge)


def _run_starts(ordered: Array, axis: int) -> Array:
    begins = _differs_from_neighbour(ordered, axis, 1)
    return ops.cummax(ops.zero_unless(begins, _positions(ordered, axis)), axis)


def mode(
    a: ArrayLike, axis: int | None = 0, nan_policy: str = "propagate", keepdims: bool = False
) -> ModeResult:
    """The most common value along `axis`, or the least of those that tie, and its count.

    >>> jax.scipy.stats.mode(jnp.array([3, 1, 3, 2]))
    ModeResult(mode=Array(3, dtype=int32), count=Array(2, dtype=int32))
    """
    omits, x = _omits_nan("mode", nan_policy), operand("mode", a)
    x = x if x.ndim else manipulation.ravel(x)
    axes = tuple(range(x.ndim)) if axis is None else (shapes.as_axis(axis, x.ndim),)
    shape = tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes)
    if x.size == 0:
        return ModeResult(*[ops.full(shape, value, dtypes.default("f")) for value in (math.nan, 0)])
    found = _mode(manipulation.ravel(x) if axis is None else x, axis=axes[0], omits=omits)
    return ModeResult(*[ops.reshape(array, shape) for array in found])


@composite
def _mode(x: Array, *, axis: int, omits: bool) -> tuple[Array, Array]:
    ordered = sorting.sort(x, axis)
    counts = _positions(x, axis) - _run_starts(ordered, axis) + 1
    counts = ops.zero_unless(ordered == ordered, counts) if omits else counts
    best = reductions.argmax(counts, axis, keepdims=True)
    return indexing.take_along_axis(ordered, best, axis), reductions.max(counts, axis)


def rankdata(
    a: ArrayLike, method: str = "average", *, axis: int | None = None, nan_policy: str = "propagate"
) -> Array:
    """The rank of each value along `axis`, from 1, as a float.

    Equal values get the "average", "min" or "max" of their ranks. With "dense" they count as one
    value, and with "ordinal" the earlier one ranks lower.
    """
    omits, x = _omits_nan("rankdata", nan_policy), operand("rankdata", a)
    if method not in _RANKINGS:
        raise ValueError(f"rankdata: unknown method {method!r}. There are {', '.join(_RANKINGS)}.")
    x, axis = (manipulation.ravel(x), 0) if axis is None else (x, shapes.as_axis(axis, x.ndim))
    return _rankdata(x, axis=axis, method=method, omits=omits)


@composite
def _rankdata(x: Array, *, axis: int, method: str, omits: bool) -> Array:
    order = sorting.argsort(x, axis)
    ordered, positions = indexing.take_along_axis(x, order, axis), _positions(x, axis)

    def ranks(method: str) -> Array:
        if method == "average":
            return (ranks("min") + ranks("max")) / 2
        if method == "dense":
            begins = _differs_from_neighbour(ordered, axis, 1)
            place = ops.cumsum(ops.convert(begins, positions.dtype), axis) - 1
        elif method == "max":
            ends = _differs_from_neighbour(ordered, axis, -1)
            place = ops.cummin(ufuncs.where(ends, positions, x.shape[axis]), axis, reverse=True)
        else:
            place = _run_starts(ordered, axis) if method == "min" else positions
        return ops.convert(place + 1, dtypes.default("f"))

    result = indexing.take_along_axis(ranks(method), sorting.argsort(order, axis), axis)
    is_void = x != x if omits else reductions.any(x != x, axis, keepdims=True)
    return ufuncs.where(is_void, math.nan, result)


def sem(
    a: ArrayLike,
    axis: int | None = 0,
    ddof: int = 1,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    """The standard error of the mean along `axis`."""
    omits, x = _omits_nan("sem", nan_policy, ValueError), inexact("sem", a)
    counted = x == x if omits else ops.full(x.shape, True)
    spread = reductions.std(x, axis, ddof=ddof, keepdims=keepdims, where=counted if omits else None)
    count = reductions.sum(counted, axis, keepdims=keepdims)
    root = ops.sqrt(ops.convert(count, dtypes.accumulator(spread.dtype)))
    return spread / ops.convert(root, spread.dtype)
