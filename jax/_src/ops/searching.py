"""Finding where values belong in a sorted vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.values import Array
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.families import ANY, check_kind, check_same_dtype, widened
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below, is_symbolic_dim

# Up to this many entries, comparing with each is quicker than a chain of gathers.
_LONGEST_COMPARED = 16
# With fewer values, calling the native kernel costs more than it saves.
_FEWEST_FOR_KERNEL = 128
_KERNEL_DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64)


def searchsorted(entries: Array, values: Array, *, right: bool) -> Array:
    """For each value, how many entries precede it in `sort`'s order, or with `right` also tie."""
    return searchsorted_p.bind(entries, values, right=right)


def sorts_before(x: Array, y: Array) -> Array:
    """`x < y` in the order of `sort`, which has NaN last."""
    if dtypes.kind(x.dtype) == "c":
        ties = ops.bitwise_not(sorts_before(ops.real(y), ops.real(x)))
        by_imaginary = ops.bitwise_and(ties, sorts_before(ops.imag(x), ops.imag(y)))
        return ops.bitwise_or(sorts_before(ops.real(x), ops.real(y)), by_imaginary)
    if dtypes.kind(x.dtype) != "f":
        return ops.lt(x, y)
    return ops.bitwise_or(ops.lt(x, y), ops.bitwise_and(ops.eq(x, x), ops.ne(y, y)))


def _search_rows(entries: Array, values: Array, right: bool) -> Array:
    """Searches along the last axis. The other axes of both arrays are the same."""

    def passed(entry: Array, value: Array) -> Array:
        is_passed = (
            ops.bitwise_not(sorts_before(value, entry)) if right else sorts_before(entry, value)
        )
        return ops.convert(is_passed, dtypes.int32)

    axis, count = entries.ndim - 1, entries.shape[-1]
    if is_known_below(count, _LONGEST_COMPARED + 1) or values.size == 0:
        table = passed(ops.expand_dims(entries, [-1]), ops.expand_dims(values, [-2]))
        return ops.reduce_sum(table, [axis])
    # The answer lies between `low` and `low + count // 2**step`, so every probe is in bounds. A
    # symbolic count takes steps enough for any size, of which the spare ones have no stride.
    low = ops.full(values.shape, 0, dtypes.int32)
    for step in range(31 if is_symbolic_dim(count) else count.bit_length()):
        stride = count // 2**step - count // 2 ** (step + 1)
        probe = ops.gather_along(entries, ops.add(low, ops.constant(low, stride - 1)), axis)
        low = ops.add(low, ops.mul(passed(probe, values), ops.constant(low, stride)))
    return low


def _ranks(*arrays: np.ndarray) -> list[np.ndarray]:
    """Real numbers in the order of complex ones. NumPy's own order differs where a part is NaN."""
    joined = np.concatenate([x.ravel() for x in arrays])
    real, imaginary = (np.unique(x, return_inverse=True)[1] for x in (joined.real, joined.imag))
    parts = np.split(real * joined.size + imaginary, [arrays[0].size])
    return [part.reshape(x.shape) for part, x in zip(parts, arrays, strict=True)]


class Searchsorted(Primitive):
    exact = True
    quick_eagerly = True

    def infer(self, entries: ArrayType, values: ArrayType, *, right: bool) -> ArrayType:
        check_kind(self, entries, ANY)
        check_same_dtype(self, [entries, values])
        if entries.ndim != 1 or is_known_below(2**31 - 1, entries.shape[0]):
            raise ValueError(
                f"searchsorted needs a vector of under 2**31 entries, got {entries.str_short()}."
            )
        return values.update(dtype=dtypes.int32, weak_type=False)

    def eager(self, entries: np.ndarray, values: np.ndarray, *, right: bool) -> np.ndarray:
        if entries.dtype.kind == "c":
            entries, values = _ranks(entries, values)
        found = np.searchsorted(widened(entries), widened(values), "right" if right else "left")
        return found.astype(np.int32)

    def native_kernel(self, entries: Any, values: Any, *, right: bool) -> KernelCall | None:
        is_large = entries.size > _LONGEST_COMPARED and values.size >= _FEWEST_FOR_KERNEL
        return (
            KernelCall(self.name, [right]) if is_large and entries.dtype in _KERNEL_DTYPES else None
        )

    def expand(self, entries: Array, values: Array, *, right: bool) -> Array:
        found = _search_rows(entries, ops.reshape(values, (values.size,)), right)
        return ops.reshape(found, values.shape)

    def jvp(self, primals: Sequence[Array], _: Any, /, *, right: bool) -> tuple[Array, None]:
        return self.bind(*primals, right=right), None

    def batch(self, axis: Axis, entries: Batched, values: Batched, *, right: bool) -> Batched:
        if entries.dim is None:
            return Batched(self.bind(entries.value, values.value, right=right), values.dim)
        stacked = ops.batched_at(values, 0, axis)
        rows = ops.reshape(stacked, (axis.size, stacked.aval.without_axis(0).size))
        found = _search_rows(ops.batched_at(entries, 0, axis), rows, right)
        return Batched(ops.cut_as(ops.reshape(found, stacked.shape), stacked.aval), 0)


searchsorted_p = Searchsorted("searchsorted")
