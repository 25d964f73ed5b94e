"""`pad`, in each of its modes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, ranges, reductions
from jax._src.numpy.operands import checked, operand
from jax._src.numpy.vectorizing import apply_along_axis
from jax._src.pytrees import tree
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_symbolic_dim, min_dim

Pairs = tuple[tuple[int, int], ...]
"""A number for before and one for after, for each axis."""


_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": reductions.max,
    "minimum": reductions.min,
    "mean": reductions.mean,
    "median": reductions.median,
}
_OPTIONS = {
    "constant": "constant_values",
    "empty": None,
    "edge": None,
    "wrap": None,
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
    "linear_ramp": "end_values",
} | dict.fromkeys(_STATISTICS, "stat_length")


def pad(
    array: ArrayLike, pad_width: Any, mode: str | Callable[..., Any] = "constant", **kwargs: Any
) -> Array:
    """Extends an array at both ends of each axis.

    | Mode | What the new elements hold | Option and its default |
    |---|---|---|
    | "constant" | A given value | `constant_values=0` |
    | "empty" | Values that do not matter | |
    | "edge" | The outermost element | |
    | "wrap" | The elements from the other end | |
    | "reflect" | The mirror image, without the edge | `reflect_type="even"` |
    | "symmetric" | The mirror image, with the edge | `reflect_type="even"` |
    | "linear_ramp" | Even steps from the edge to a given value | `end_values=0` |
    | "maximum", "minimum" | The extreme of the nearest elements | `stat_length=None`, for all |
    | "mean", "median" | That average of the nearest elements | `stat_length=None`, for all |

    Args:
        array: the array to extend.
        pad_width: how many elements to add: a number, a pair `(before, after)`, a pair for each
            axis, or a dict by axis. Must be static under `jit`.
        mode: a name from the table, or a function `mode(line, (before, after), axis, kwargs)`. The
            function gets each line, padded with zeros, and unlike in NumPy returns its replacement.
        **kwargs: the option of the mode. `constant_values`, `end_values` and `stat_length` are each
            a number, a pair, or a pair for each axis.

    Returns:
        The extended array, with the dtype of `array`.

    Examples:
        >>> x = jnp.array([1, 2, 3])
        >>> jnp.pad(x, (0, 2), constant_values=-1)
        Array([ 1,  2,  3, -1, -1], dtype=int32)
        >>> jnp.pad(x, (2, 1), "reflect")
        Array([3, 2, 1, 2, 3, 2], dtype=int32)
    """
    x = operand("pad", array)
    if isinstance(pad_width, Mapping):
        given = {shapes.as_axis(axis, x.ndim): width for axis, width in pad_width.items()}
        pad_width = [_counts("pad_width", given.get(axis, 0), 1)[0] for axis in range(x.ndim)]
    widths = _counts("pad_width", pad_width, x.ndim)
    if callable(mode):
        x = _with_constant(x, widths, 0)
        for axis, width in enumerate(widths):
            x = apply_along_axis(mode, axis, x, width, axis, kwargs)
        return x
    if mode not in _OPTIONS:
        raise NotImplementedError(f"pad has no mode {mode!r}. Use one of {', '.join(_OPTIONS)}.")
    if unknown := set(kwargs) - {_OPTIONS[mode]}:
        raise ValueError(f"pad got unsupported keyword arguments for mode {mode!r}: {unknown}.")
    if mode in ("constant", "empty"):
        return _with_constant(x, widths, kwargs.get("constant_values", 0))
    if any(extent == 0 and any(width) for extent, width in zip(x.shape, widths, strict=True)):
        raise ValueError(f"pad cannot extend an empty axis of shape {x.shape} in mode {mode!r}.")
    if mode == "linear_ramp":
        ends = _values("end_values", kwargs.get("end_values", 0), x.ndim, _ramp_dtype(x))
        return _with_ramps(x, ends, widths=widths)
    if mode in _STATISTICS:
        length = kwargs.get("stat_length")
        lengths = _counts("stat_length", max(x.size, 1) if length is None else length, x.ndim)
        if any(0 in pair for pair in lengths):
            raise ValueError("pad needs a stat_length of at least 1.")
        return _with_statistic(x, widths=widths, lengths=lengths, mode=mode)
    if (parity := kwargs.get("reflect_type", "even")) not in ("even", "odd"):
        raise ValueError(f"pad takes the reflect_type 'even' or 'odd', got {parity!r}.")
    return _with_copies(x, widths=widths, mode=mode, is_odd=parity == "odd")


def _check_pairs(name: str, shape: shapes.Shape, rank: int) -> None:
    if shapes.try_broadcast([shape, (rank, 2)]) != (rank, 2):
        raise ValueError(
            f"The {name} of pad must be a number, a pair, or {rank} pairs, got shape {shape}."
        )


def _counts(name: str, value: Any, rank: int) -> Pairs:
    if type(value) is int and value >= 0:
        return ((value, value),) * rank
    counts = np.asarray(tree.map(lambda x: concrete(x, f"The {name} of `jnp.pad`"), value))
    if counts.size == 0 == rank:
        return ()
    is_symbolic = counts.dtype == object and any(map(is_symbolic_dim, counts.flat))
    if counts.dtype.kind not in "iu" and not is_symbolic:
        if any(type(x) is int and x >= 2**63 for x in tree.leaves(value)):
            raise ValueError(f"The {name} of pad is too large, got {value!r}.")
        raise TypeError(f"The {name} of pad must be of integral type, got {value!r}.")
    _check_pairs(name, counts.shape, rank)
    if (counts < 0).any():
        raise ValueError(f"The {name} of pad must be nonnegative, got {value!r}.")
    return tuple(map(tuple, np.broadcast_to(counts, (rank, 2)).tolist()))


def _values(name: str, value: Any, rank: int, dtype: dtypes.DType) -> Array:
    # Each number is cast as a single one would be, so -1 serves for an unsigned dtype.
    cast = tree.map(lambda x: ops.convert(checked("pad", x), dtype), value)
    values = creation.asarray(cast, dtype)
    _check_pairs(name, values.shape, rank)
    return ops.broadcast_to(values, (rank, 2))


def _element(values: Array, axis: int, side: int) -> Array:
    return ops.reshape(ops.slice(values, (axis, side), (axis + 1, side + 1)), ())


def _near(x: Array, axis: int, side: int, count: int, skip: int = 0) -> Array:
    """The `count` elements next to the start (side 0) or the end (side 1), but for `skip`."""
    start = x.shape[axis] - skip - count if side else skip
    return ops.slice_in_dim(x, start, start + count, axis=axis)


def _extended(x: Array, widths: Pairs, border: Callable[[Array, int, int, int], Array]) -> Array:
    """Pads one axis after another with `border(x, axis, side, width)`, which may broadcast."""
    for axis, pair in enumerate(widths):
        parts = [x]
        for side, width in enumerate(pair):
            if width:
                part = ops.convert_like(border(x, axis, side, width), x)
                parts.insert(
                    2 * side, ops.broadcast_to(part, shapes.replaced(x.shape, axis, width))
                )
        x = ops.concatenate(parts, axis)
    return x


def _with_constant(x: Array, widths: Pairs, value: Any) -> Array:
    if isinstance(value, list | tuple) or manipulation.ndim(value):
        values = _values("constant_values", value, x.ndim, x.dtype)
        return _extended(x, widths, lambda _, axis, side, width: _element(values, axis, side))
    is_zero = type(value) is int and value == 0  # Keys have a zero too.
    value = ops.filled(x.aval.update(()), 0) if is_zero else ops.convert_like(value, x)
    return ops.pad(x, value, [(*pair, 0) for pair in widths])


def _ramp_dtype(x: Array) -> dtypes.DType:
    return dtypes.accumulator(dtypes.to_inexact(x.dtype))


@composite
def _with_ramps(x: Array, ends: Array, *, widths: Pairs) -> Array:
    def ramp(x: Array, axis: int, side: int, width: int) -> Array:
        edge = ops.convert_like(ops.squeeze(_near(x, axis, side, 1), [axis]), ends)
        end = _element(ends, axis, side)
        points = ranges.linspace(end, edge, width, False, dtype=x.dtype, axis=axis)
        return ops.rev(points, [axis]) if side else points

    return _extended(x, widths, ramp)


@composite
def _with_statistic(x: Array, *, widths: Pairs, lengths: Pairs, mode: str) -> Array:
    def statistic(x: Array, axis: int, side: int, _: int) -> Array:
        sample = _near(x, axis, side, min_dim(lengths[axis][side], x.shape[axis]))
        value = _STATISTICS[mode](sample, axis=axis, keepdims=True)
        if dtypes.is_integer(x.dtype) and dtypes.is_inexact(value.dtype):
            return ops.round(value, ops.RoundingMethod.TO_NEAREST_EVEN)
        return value

    return _extended(x, widths, statistic)


@composite
def _with_copies(x: Array, *, widths: Pairs, mode: str, is_odd: bool) -> Array:
    def copies(x: Array, axis: int, side: int, width: int) -> Array:
        extent, skip = x.shape[axis], int(mode == "reflect")
        if mode == "edge" or extent == 1:
            return _near(x, axis, side, 1)
        # Each step adds whole periods, as many as there are, until the last one.
        while missing := extent + width - x.shape[axis]:
            count = min(missing, x.shape[axis] - skip)
            if mode == "wrap":
                image = _near(x, axis, 1 - side, count)
            else:
                image = ops.rev(_near(x, axis, side, count, skip), [axis])
            if is_odd:
                edge = _near(x, axis, side, 1)
                image = ops.sub(ops.add(edge, edge), image)
            if count == width:
                return image
            x = ops.concatenate([x, image] if side else [image, x], axis)
        return _near(x, axis, side, width)

    return _extended(x, widths, copies)
