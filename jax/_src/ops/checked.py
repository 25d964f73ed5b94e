"""What indexing and division require of their operands under `jax.checked`.

Each `require_` function does nothing while that mode is off.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array, scalar
from jax._src.ops.failures import Failure, Handler, Wording, first_where
from jax._src.options import config
from jax._src.types import dtypes
from jax._src.types.shapes import Dim, Shape

if TYPE_CHECKING:
    from jax._src.ops.indices import Windows

CHECKED = Handler("checked", Failure.throw)


def require_in_bounds(
    index: ArrayLike, shape: Shape, axis: int, *, size: Dim = 1, wraps: bool = True
) -> None:
    """Requires `size` elements from each index on. With `wraps`, negative ones count back."""
    if not config.current().checked:
        return
    if not isinstance(index, int):
        out_of_bounds(IndexError, as_array(index), shape, axis, size, wraps).report(CHECKED)
    elif not 0 <= index + shape[axis] * (wraps and index < 0) <= shape[axis] - size:
        # It is an error only if this line runs, which a traced branch may not.
        message = _describe_index(index, shape, axis, size)
        Failure.at(IndexError, as_array(True), lambda: message).report(CHECKED)


def require_windows_fit(windows: Windows, indices: Array) -> None:
    """Requires that each window of a gather or scatter lies within the operand."""
    if config.current().checked:
        for failure in windows_out_of_bounds(IndexError, windows, indices):
            failure.report(CHECKED)


def require_nonzero_divisor(name: str, x: ArrayLike, y: ArrayLike) -> None:
    """Requires that no integer is divided by zero. The operands must suit each other."""
    if config.current().checked and dtypes.is_integer((divisor := as_array(y)).dtype):
        is_zero = ops.broadcast_to(ops.eq(divisor, ops.constant(divisor, 0)), ops.eq(x, y).shape)
        failed, dividend = first_where(is_zero, as_array(x))

        def describe(dividend: Array) -> str:
            return f"integer division by zero: {name}({dividend}, 0)."

        Failure.at(ZeroDivisionError, failed, describe, dividend).report(CHECKED)


def out_of_bounds(
    category: type[Exception], index: Array, shape: Shape, axis: int, size: Dim, wraps: bool
) -> Failure:
    index = ops.as_index(index)
    start = ops.wrap_negative(index, shape[axis]) if wraps else index
    if size > shape[axis]:
        outside = ops.full(index.shape, True)
    else:
        last = scalar(min(shape[axis] - size, dtypes.highest(index.dtype)), index.dtype)
        outside = ops.bitwise_or(ops.lt(start, ops.constant(start, 0)), ops.gt(start, last))
    failed, culprit = first_where(outside, index)
    wording = Wording((shape, axis, size), lambda i: _describe_index(i, shape, axis, size))
    return Failure.at(category, failed, wording, culprit)


def windows_out_of_bounds(
    category: type[Exception], windows: Windows, indices: Array
) -> list[Failure]:
    columns = [
        (axis, ops.index_in_dim(indices, i, indices.ndim - 1, keepdims=False))
        for i, axis in enumerate(windows.numbers.start_index_map)
    ]
    return [
        out_of_bounds(category, column, windows.shape, axis, windows.sizes[axis], False)
        for axis, column in columns
    ]


def _describe_index(index: ArrayLike, shape: Shape, axis: int, size: Dim) -> str:
    part = "" if size == 1 else f" It is the start of {size} elements."
    return (
        f"index {index} is out of bounds for axis {axis} with size {shape[axis]}, in an array of "
        f"shape {shape}.{part}"
    )
