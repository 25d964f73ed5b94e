"""Sorting, and finding the largest elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Primitive, Rule, Site, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph import casting, formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.families import ANY, FLOAT, ORDERED, check_axes, check_kind, widened
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import as_dim, is_known_below

_SHORTEST_PACKED_SORT = 256

# A compiled sort of fewer elements is as quick without the native kernel.
_FEWEST_FOR_KERNEL = 32


def sort(operand: Any, dimension: int = -1, is_stable: bool = True, num_keys: int = 1) -> Any:
    """Sorts an array, or several arrays together, in ascending order.

    NaN comes last, and the two zeros are equal. Complex numbers are in lexicographic order.

    Args:
      operand: an array, or a sequence of arrays of one shape, which are all put in the same order.
      dimension: the axis to sort along.
      is_stable: has no effect. Equal elements always keep their order.
      num_keys: how many of the arrays decide the order. Each breaks the ties of those before it.

    Returns:
      The sorted array, or a sequence with one for each operand.

    Examples:
      >>> print(*jax.lax.sort((jnp.array([2, 1, 2]), jnp.array([30, 20, 10])), num_keys=2))
      [1 2 2] [20 10 30]
    """
    is_sequence = isinstance(operand, Sequence)
    arrays = [as_array(x) for x in (operand if is_sequence else [operand])]
    if not arrays:
        raise ValueError("sort needs at least one array.")
    results = sort_p.bind(
        *arrays, dimension=shapes.as_axis(dimension, arrays[0].ndim), num_keys=num_keys
    )
    return tuple(results) if is_sequence else results[0]


def sort_key_val(
    keys: ArrayLike, values: ArrayLike, dimension: int = -1, is_stable: bool = True
) -> tuple[Array, Array]:
    """Sorts `keys`, and puts `values` in the same order."""
    return sort((keys, values), dimension, is_stable)


def _ranks(x: np.ndarray) -> np.ndarray:
    """Unsigned integers in the total order of `x`, which has -NaN first and -0 before 0."""
    word = np.dtype(f"u{x.itemsize}")
    sign, bits = word.type(1 << 8 * x.itemsize - 1), x.view(word)
    if x.dtype.kind == "f":
        return bits ^ (-(bits >> 8 * x.itemsize - 1) | sign)
    return bits ^ sign if x.dtype.kind == "i" else bits


def _precedes(*pairs: Any) -> Any:
    """The order of `sort`, on the keys of two elements in turn. NaN comes last."""

    def less(x: Any, y: Any) -> Any:
        return (x < y) | (x == x) & (y != y) if dtypes.kind(x.dtype) == "f" else x < y

    keys = []
    for x, y in zip(pairs[::2], pairs[1::2], strict=True):
        is_complex = dtypes.kind(x.dtype) == "c"
        keys += [(np.real(x), np.real(y)), (np.imag(x), np.imag(y))] if is_complex else [(x, y)]
    result = less(*keys.pop())
    for x, y in reversed(keys):
        result = less(x, y) | ~less(y, x) & result
    return result


def _smallest(ranks: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` smallest along the last axis, in stable order."""
    extent = ranks.shape[-1]
    if ranks.itemsize > 4 or extent > 2**32:
        return np.argsort(ranks, kind="stable")[..., :count]
    # NumPy's stable sort is many times slower than its plain one on pairs (rank, position).
    pairs = (ranks.astype(np.uint64, order="C") << 32) | np.arange(extent, dtype=np.uint64)
    if 0 < count < extent:
        pairs.partition(count - 1)
    return (np.sort(pairs[..., :count]) & 2**32 - 1).view(np.int64)


def _sorted_values(x: np.ndarray) -> np.ndarray:
    """Sorts real numbers along the last axis."""
    result = np.sort(x)
    if x.dtype.kind == "f":
        # Only among zeros and among NaNs can it show that NumPy's quickest sort is not stable.
        for is_special in (np.logical_not, np.isnan):
            if (found := is_special(x)).any():
                result[is_special(result)] = x[found]
    return result


def _stable_order(keys: Sequence[np.ndarray]) -> np.ndarray:
    """The positions that sort by `keys` along the last axis."""
    keys = [part for x in keys for part in ([x.real, x.imag] if x.dtype.kind == "c" else [x])]
    if len(keys) > 1 or keys[0].shape[-1] < _SHORTEST_PACKED_SORT:
        return np.lexsort(keys[::-1])
    (x,) = keys
    if x.dtype.kind == "f":
        x = np.where(np.isnan(x), np.nan, x + 0)
    return _smallest(_ranks(x), x.shape[-1])


def _is_plain_key(x: ArrayType) -> bool:
    """Whether the native kernel can compare it."""
    return x.dtype == dtypes.bfloat16 or (x.dtype.isbuiltin == 1 and x.dtype.kind != "c")


class Sort(Primitive):
    exact = True
    hints = usual(is_stable=True)
    quick_eagerly = True
    multiple_results = True

    def infer(self, *types: ArrayType, dimension: int, num_keys: int) -> list[ArrayType]:
        check_axes(self, (dimension,), types[0].ndim)
        if not 1 <= num_keys <= len(types):
            raise ValueError(f"sort needs num_keys between 1 and {len(types)}, got {num_keys}.")
        for x in types:
            check_kind(self, x, ANY)
        if len({x.shape for x in types}) > 1:
            raise TypeError(f"sort needs arrays of one shape, got {[x.shape for x in types]}.")
        return list(types)

    def eager(self, *operands: np.ndarray, dimension: int, num_keys: int) -> list[np.ndarray]:
        rows = [x.swapaxes(dimension, -1) for x in operands]
        if len(rows) == 1 and dtypes.kind(rows[0].dtype) != "c":
            rows = [_sorted_values(widened(rows[0])).astype(rows[0].dtype, copy=False)]
        else:
            order = _stable_order([widened(key) for key in rows[:num_keys]])
            rows = [np.take_along_axis(x, order, -1) for x in rows]
        return [x.swapaxes(dimension, -1) for x in rows]

    def decomposition(
        self, site: Site, *types: ArrayType, dimension: int, num_keys: int
    ) -> Rule | None:
        is_for_kernel = site.is_compiled and site.platform == "cpu" and not site.is_partitioned
        return (
            self._by_plain_keys
            if is_for_kernel and not all(map(_is_plain_key, types[:num_keys]))
            else None
        )

    def _by_plain_keys(self, *operands: Array, dimension: int, num_keys: int) -> list[Array]:
        keys = []
        for x in operands[:num_keys]:
            is_complex = dtypes.kind(x.dtype) == "c"
            keys += (
                [ops.real(x), ops.imag(x)]
                if is_complex
                else [ops.convert(x, dtypes.working(x.dtype))]
            )
        return self.bind(*keys, *operands, dimension=dimension, num_keys=len(keys))[len(keys) :]

    def native_kernel(self, *types: ArrayType, dimension: int, num_keys: int) -> KernelCall | None:
        x, last = types[0], types[0].ndim - 1
        if not (
            x.size >= _FEWEST_FOR_KERNEL
            and x.shape[dimension] < 2**32
            and all(y.dtype.isbuiltin == 1 or y.dtype == dtypes.bfloat16 for y in types)
            and all(map(_is_plain_key, types[:num_keys]))
        ):
            return None
        swap = tuple({dimension: last, last: dimension}.get(axis, axis) for axis in range(x.ndim))
        return KernelCall("sort", [num_keys], None, [swap] * len(types), swap, when_eager=False)

    def jvp(
        self,
        primals: Sequence[Array],
        tangents: Sequence[Tangent],
        /,
        *,
        dimension: int,
        num_keys: int,
    ) -> tuple[list[Array], list[Tangent]]:
        positions = ops.broadcasted_iota(int, primals[0].shape, dimension)
        *results, order = self.bind(*primals, positions, dimension=dimension, num_keys=num_keys)
        if positions.size == 0:
            return results, [None] * len(results)
        return results, [
            None if t is None else ops.gather_along(t, order, dimension, unique_indices=True)
            for t in tangents
        ]

    def batch(self, axis: Axis, *operands: Batched, dimension: int, num_keys: int) -> list[Batched]:
        values, dim = ops.align(operands, axis)
        results = self.bind(*values, dimension=dimension + (dimension >= dim), num_keys=num_keys)
        return [Batched(result, dim) for result in results]

    def lower(
        self, out: Builder, result: list[ArrayType], *operands: Node, dimension: int, num_keys: int
    ) -> list[Node]:
        def precedes(*pairs: Node) -> list[Node]:
            keys = [casting.widen(out, x) for x in pairs[: 2 * num_keys]]
            return [formulas.emit(out, _precedes, *keys)]

        scalars = [ArrayType((), x.dtype) for x in operands for _ in range(2)]
        regions = [out.region(scalars, precedes)]
        form = {"dimension": dimension, "num_keys": num_keys}
        return out.multi_op("sort", *operands, types=result, regions=regions, **form)


sort_p = Sort("sort")


def top_k(operand: ArrayLike, k: int, *, axis: int = -1, is_stable: bool = True) -> list[Array]:
    """Finds the `k` largest elements along an axis, and their positions.

    0 is larger than -0, and NaN counts as larger or smaller than any number by its sign.

    Args:
      operand: an array of real numbers.
      k: how many to take. It must be static, and at most the length of the axis.
      axis: the axis to search along.
      is_stable: has no effect. Equal elements always keep their order.

    Returns:
      The values, from the largest down, and their int32 positions. Both have the length `k` along
      `axis`.

    Examples:
      >>> values, positions = jax.lax.top_k(jnp.array([3, 9, 1, 9, 5]), 3)
      >>> print(values, positions)
      [9 9 5] [1 3 4]
    """
    x = as_array(operand)
    if x.ndim == 0:
        raise TypeError("top_k needs an array with at least one axis, got a scalar.")
    return list(top_k_p.bind(x, k=as_dim(k), axis=shapes.as_axis(axis, x.ndim)))


class TopK(Primitive):
    exact = True
    hints = usual(is_stable=True)
    multiple_results = True

    def infer(self, x: ArrayType, *, k: int, axis: int) -> list[ArrayType]:
        if dtypes.kind(x.dtype) == "c":
            raise ValueError("top_k is not compatible with complex inputs.")
        check_kind(self, x, ORDERED)
        if not 0 <= k <= x.shape[axis] or is_known_below(2**31, x.shape[axis]):
            raise ValueError(
                f"top_k needs k to be nonnegative and no larger than the axis, and at most 2**31 "
                f"elements there, got k={k} for axis {axis} of {x.str_short()}."
            )
        values = x.update(shapes.replaced(x.shape, axis, k))
        return [values, values.update(dtype=dtypes.int32, weak_type=False)]

    def eager(self, x: np.ndarray, *, k: int, axis: int) -> list[np.ndarray]:
        order = _smallest(~_ranks(widened(x.swapaxes(axis, -1))), k).swapaxes(axis, -1)
        return [np.take_along_axis(x, order, axis), order.astype(np.int32)]

    def jvp(
        self, primals: Sequence[Array], tangents: Sequence[Any], /, *, k: int, axis: int
    ) -> tuple[list[Array], list[Tangent]]:
        values, order = self.bind(*primals, k=k, axis=axis)
        if values.size == 0:
            return [values, order], [None, None]
        taken = ops.gather_along(tangents[0], order, axis, unique_indices=True)
        return [values, order], [taken, None]

    def batch(self, _: Axis, x: Batched, *, k: int, axis: int) -> list[Batched]:
        return [Batched(y, x.dim) for y in self.bind(x.value, k=k, axis=x.physical_axis(axis))]

    def decomposition(self, site: Site, x: ArrayType, *, k: int, axis: int) -> Rule | None:
        is_plain = (
            axis == x.ndim - 1 and dtypes.working(x.dtype) == x.dtype and 0 not in (k, x.size)
        )
        return self._along_rows if site.is_compiled and not is_plain else None

    def _along_rows(self, x: Array, *, k: int, axis: int) -> list[Array]:
        if 0 in (k, x.size):
            return [ops.filled(aval, 0) for aval in self.infer(x.aval, k=k, axis=axis)]
        rows = ops.move_axis(ops.convert(x, dtypes.working(x.dtype)), axis, x.ndim - 1)
        values, order = (ops.move_axis(y, x.ndim - 1, axis) for y in top_k(rows, k))
        return [ops.convert_like(values, x), order]

    def lower(
        self, out: Builder, result: list[ArrayType], x: Node, *, k: int, axis: int
    ) -> list[Node]:
        return out.multi_op("top_k", x, types=result, k=k)


top_k_p = TopK("top_k")


def _exact_top(
    operand: ArrayLike, k: int, axis: int, recall_target: float, is_largest: bool
) -> list[Array]:
    x = as_array(operand)
    if dtypes.kind(x.dtype) != FLOAT or k < 1 or not 0 < recall_target <= 1:
        raise ValueError(
            "An approximate top k needs a floating operand, a positive k and a recall_target in "
            f"(0, 1], got {x.aval.str_short()}, {k} and {recall_target}."
        )
    values, order = top_k(x if is_largest else ops.neg(x), k, axis=axis)
    return [values if is_largest else ops.neg(values), order]


def approx_max_k(
    operand: ArrayLike,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
) -> list[Array]:
    """The `k` largest floats along an axis, and their positions.

    The search is exact, so it meets any `recall_target`, and finds just `k` candidates also without
    `aggregate_to_topk`.
    """
    return _exact_top(operand, k, reduction_dimension, recall_target, True)


def approx_min_k(
    operand: ArrayLike,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
) -> list[Array]:
    """Like `approx_max_k`, for the smallest."""
    return _exact_top(operand, k, reduction_dimension, recall_target, False)
