"""Writing many windows of an array at once."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import (
    LARGE,
    Axis,
    Batched,
    Linear,
    Offers,
    Primitive,
    Rule,
    Site,
    Tangent,
    usual,
)
from jax._src.core.staging import stage
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph import casting, formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops import checked, long_sums
from jax._src.ops.families import ANY, NUMBER, LinearPrimitive, check_kind, check_same_dtype
from jax._src.ops.indices import (
    GatherDimensionNumbers,
    GatherScatterMode,
    ScatterDimensionNumbers,
    Windows,
    as_index,
    with_leading_axis,
)
from jax._src.ops.long_products import LONGEST_CHAIN
from jax._src.ops.reduction import KERNEL_DTYPES
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below, is_symbolic_dim, min_dim
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Dim, Shape

MOST_FLOAT32_TERMS = 1 << 20
"""Updates meet one after another. More than this many would drift in float32, and then stall."""

_FEWEST_SHARED = 1 << 18
_FEWEST_UPDATES = 1 << 14
# To keep a long sum from drifting, a table is copied that is up to so many times the updates' size.
_LARGEST_TABLE = 16


def scatter_windows(
    shape: Shape, updates_shape: Shape, numbers: ScatterDimensionNumbers
) -> Windows:
    within = numbers.update_window_dims
    extents = iter([updates_shape[axis] for axis in within if 0 <= axis < len(updates_shape)])

    def size(axis: int) -> Dim:
        if axis in numbers.inserted_window_dims:
            return 1
        if axis in numbers.operand_batching_dims:
            return min_dim(shape[axis], 1)
        return next(extents, -1)  # No window has this extent, so `infer` refuses it.

    sizes = tuple(map(size, range(len(shape))))
    return Windows(shape, sizes, GatherDimensionNumbers(*numbers))


@functools.cache
def _update_jaxpr(operation: str, dtype: DType) -> Jaxpr:
    """How an element and its update combine. On booleans, arithmetic is logic."""
    if dtype == dtypes.bool_:
        operation = "bitwise_or" if operation in ("add", "max") else "bitwise_and"
    return stage(lambda x, y: [getattr(ops, operation)(x, y)], [ArrayType((), dtype)] * 2)


class Scatter(Primitive):
    """Combines windows of the operand with updates. A window that does not fit is dropped."""

    defaults = usual(mode=GatherScatterMode.FILL_OR_DROP, out_sharding=None)
    hints = usual(indices_are_sorted=False, update_consts=(), update_jaxpr=None)

    def __init__(self, name: str, accepts: str, ufunc: np.ufunc | None) -> None:
        super().__init__(name)
        self.accepts, self.ufunc = accepts, ufunc

    def all_params(self, types: Sequence[Any], params: dict[str, Any]) -> dict[str, Any]:
        if self.ufunc is not None:
            update = _update_jaxpr(self.name.removeprefix("scatter-"), types[0].dtype)
            params = params | {"update_jaxpr": update}
        return super().all_params(types, params)

    def with_options(
        self, *operands: Array, update_jaxpr: Any = None, update_consts: Any = (), **params: Any
    ) -> Array:
        if self.ufunc is None and update_jaxpr is not None:
            raise NotImplementedError("scatter_p takes no update_jaxpr. Use lax.scatter_apply.")
        return _public_function(self, "")(*operands, **{**self.defaults, **params})

    def infer(
        self,
        x: ArrayType,
        indices: ArrayType,
        updates: ArrayType,
        *,
        dimension_numbers: ScatterDimensionNumbers,
        unique_indices: bool,
    ) -> ArrayType:
        check_kind(self, x, self.accepts)
        check_same_dtype(self, [x, updates])
        expected = scatter_windows(x.shape, updates.shape, dimension_numbers).gathered_shape(
            self, x, indices
        )
        if updates.shape != expected:
            raise TypeError(f"{self} needs updates of shape {expected}, got {updates.shape}.")
        return x.update(weak_type=x.weak_type and updates.weak_type)

    def working_dtype(self, dtype: DType, indices: Shape, unique_indices: bool) -> DType:
        if self.ufunc is None:
            return dtype
        rounds = self.ufunc in (np.add, np.subtract, np.multiply) and dtypes.is_inexact(dtype)
        is_long = is_known_below(MOST_FLOAT32_TERMS, math.prod(indices[:-1]))
        if rounds and is_long and not unique_indices:
            return np.result_type(dtypes.working(dtype), np.float64)
        return dtypes.working(dtype)

    def eager(
        self,
        x: np.ndarray,
        indices: np.ndarray,
        updates: np.ndarray,
        *,
        dimension_numbers: ScatterDimensionNumbers,
        unique_indices: bool,
    ) -> np.ndarray:
        if updates.size == 0:
            return x
        windows = scatter_windows(x.shape, updates.shape, dimension_numbers)
        batch = indices.shape[:-1]
        strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
        firsts, offsets = np.zeros(batch, np.intp), np.zeros(1, np.intp)
        for axis, starts in windows.starts(indices).items():
            firsts += starts * strides[axis]
        for axis in windows.spanned_axes:
            offsets = np.add.outer(offsets, np.arange(windows.sizes[axis]) * strides[axis]).ravel()
        fits = ((indices >= 0) & (indices <= np.array(windows.last_starts))).all(-1).ravel()
        places = np.add.outer(firsts.ravel()[fits], offsets).ravel()
        dtype = self.working_dtype(x.dtype, indices.shape, unique_indices)
        rows = updates.transpose(windows.layout(len(batch))).reshape(len(fits), -1)
        result = x.astype(dtype, order="C").ravel()
        values = rows[fits].ravel().astype(dtype, copy=False)
        if self.ufunc is None:
            result[places] = values
        else:
            self.ufunc.at(result, places, values)
        return result.reshape(x.shape).astype(x.dtype, copy=False)

    def rounds_alike(self, *types: ArrayType) -> bool:
        """A few updates are made one after another, in the order of their indices."""
        is_short = types[2].size <= LONGEST_CHAIN and dtypes.kind(types[0].dtype) != "c"
        return is_short or super().rounds_alike(*types)

    def is_worth_compiling(self, result: ArrayType, *types: ArrayType) -> bool:
        return types[-1].size >= LARGE  # NumPy is slow for each update.

    def read(self, x: Array, indices: Array, updates: Any, fill: Any, **params: Any) -> Array:
        """The elements of `x` that each update meets, and `fill` for those that are dropped."""
        windows = scatter_windows(x.shape, updates.aval.shape, params["dimension_numbers"])
        return ops.gather(x, indices, windows.numbers, windows.sizes, mode="fill", fill_value=fill)

    def batch(
        self,
        axis: Axis,
        x: Batched,
        indices: Batched,
        updates: Batched,
        *,
        dimension_numbers: ScatterDimensionNumbers,
        unique_indices: bool,
    ) -> Batched:
        has_indices = indices.dim is not None
        numbers = with_leading_axis(GatherDimensionNumbers(*dimension_numbers), True, has_indices)
        result = self.bind(
            ops.batched_at(x, 0, axis),
            ops.batched_at(indices, 0, axis) if has_indices else indices.value,
            ops.batched_at(updates, 0, axis),
            dimension_numbers=ScatterDimensionNumbers(*numbers),
            unique_indices=unique_indices,
        )
        return Batched(result, 0)

    def sharding_offers(self, result: ArrayType, x: ArrayType, /, *_: Any, **params: Any) -> Offers:
        return enumerate(x.spec_axes)

    def lower(
        self,
        out: Builder,
        result: ArrayType,
        x: Node,
        indices: Node,
        updates: Node,
        *,
        dimension_numbers: ScatterDimensionNumbers,
        unique_indices: bool,
    ) -> Node:
        if updates.type.size == 0:
            return x
        # Where no updates meet, half precision can be changed in place.
        is_direct = unique_indices and x.dtype in (dtypes.float16, dtypes.bfloat16)
        stays_narrow = unique_indices or out.platform != "cpu"  # float64 is slow on accelerators.
        dtype = x.dtype if is_direct else self.working_dtype(x.dtype, indices.shape, stays_narrow)
        combine = formulas.combiner(out, self.ufunc or (lambda _, update: update), dtype)
        scattered = out.op(
            "scatter",
            casting.cast(out, x, dtype),
            indices,
            casting.cast(out, updates, dtype),
            type=x.type.update(dtype=dtype),
            regions=[combine],
            dimension_numbers=dimension_numbers,
            unique_indices=unique_indices,
        )
        return casting.cast(out, scattered, x.dtype)


def _count_tables(x: ArrayType, updates: ArrayType) -> int:
    """As many copies of `x` as cost little beside the updates."""
    if is_symbolic_dim(x.size) or is_symbolic_dim(updates.size):
        return 1
    return min(updates.size // 8, 1 << 22) // max(x.size, 1)


class ScatterAdd(LinearPrimitive, Scatter):
    def native_kernel(
        self, x: ArrayType, indices: ArrayType, updates: ArrayType, **params: Any
    ) -> KernelCall | None:
        """For whole rows. It copies the table, so a few updates are better made in place."""
        batch = indices.shape[:-1]
        rows = ScatterDimensionNumbers(tuple(range(len(batch), updates.ndim)), (0,), (0,))
        if self.ufunc is not np.add or params["dimension_numbers"] != rows or x.size == 0:
            return None
        is_long = not params["unique_indices"] and math.prod(batch) > LONGEST_CHAIN
        may_drift = is_long and x.dtype == dtypes.float32
        suits = (
            updates.shape == (*batch, *x.shape[1:])
            and updates.size
            >= (x.size // _LARGEST_TABLE if may_drift else max(_FEWEST_UPDATES, x.size))
            and x.dtype in KERNEL_DTYPES
            and indices.dtype in (dtypes.int32, dtypes.int64)
        )
        # Fused with what makes them, updates are not stored, but neither shared among threads.
        is_for_threads = updates.size >= max(32 * x.size, _FEWEST_SHARED)
        return (
            KernelCall("add_to_rows", when_compiled=may_drift or is_for_threads) if suits else None
        )

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        """The table is converted too, so it must not be much larger than the updates."""
        x, indices, updates = types
        terms = 0 if params["unique_indices"] else math.prod(indices.shape[:-1])
        if site.platform != "cpu":
            is_long = dtypes.is_inexact(x.dtype) and is_known_below(MOST_FLOAT32_TERMS, terms)
            is_worth = is_long and not site.is_partitioned and _count_tables(x, updates) > 1
            return self._in_several_tables if is_worth else None
        if not (
            long_sums.drifts(site, x.dtype, terms) and is_known_below(x.size, 4 * updates.size)
        ):
            return None
        has_kernel = not site.is_partitioned and self.native_kernel(*types, **params)
        return None if has_kernel else long_sums.in_float64(self)

    def _in_several_tables(self, x: Array, indices: Array, updates: Array, **params: Any) -> Array:
        """Deals the updates out to empty tables, so that no sum is long enough to drift."""
        count, dtype = _count_tables(x.aval, updates.aval), dtypes.working(x.dtype)
        shape = (*indices.shape[:-1], 1)
        positions = ops.reshape(ops.iota(indices.dtype, math.prod(shape)), shape)
        table = ops.rem(positions, ops.constant(positions, count))
        within, *of_operand, index_batch = params.pop("dimension_numbers")
        inserted, indexed, batch = (tuple(axis + 1 for axis in axes) for axes in of_operand)
        tables = self.bind(
            ops.full((count, *x.shape), 0, dtype),
            ops.concatenate([table, indices], indices.ndim - 1),
            ops.convert(updates, dtype),
            dimension_numbers=ScatterDimensionNumbers(
                within, (0, *inserted), (0, *indexed), batch, index_batch
            ),
            **params,
        )
        total = ops.add(ops.convert(x, dtype), ops.reduce_sum(tables, [0]))
        return ops.convert(total, x.dtype, x.weak_type and updates.weak_type)

    def transpose(
        self, cotangent: Array, x: Any, indices: Array, updates: Any, **params: Any
    ) -> Any:
        if not isinstance(updates, Linear):
            return [cotangent, None, None]
        met = self.read(cotangent, indices, updates, 0, **params)
        return [cotangent, None, ops.neg(met) if self.ufunc is np.subtract else met]


def _numbered(shape: Shape) -> Array:
    return ops.reshape(ops.iota(int, math.prod(shape)), shape)


def _last_meeting(
    shape: Shape, indices: Array, updates_shape: Shape, numbers: ScatterDimensionNumbers
) -> Array:
    """For each update, the number of the last one that goes to its place. 0 if it is dropped."""
    windows = scatter_windows(shape, updates_shape, numbers)
    params = {"dimension_numbers": numbers, "unique_indices": False}
    last = scatter_max_p.bind(ops.full(shape, 0, int), indices, _numbered(updates_shape), **params)
    return ops.gather(last, indices, windows.numbers, windows.sizes, mode="fill", fill_value=0)


def _without_repeats(indices: Array, windows: Windows) -> Array:
    """Moves each index that a later one repeats out of bounds. Windows are the same or apart."""
    _, _, indexed, operand_batch, index_batch = windows.numbers
    batch = indices.shape[:-1]
    if math.prod(shapes.without(batch, index_batch)) == 1:
        return indices
    # One entry for each window is enough.
    shape = [n if axis in indexed + operand_batch else 1 for axis, n in enumerate(windows.shape)]
    inserted = shapes.other_axes(len(shape), operand_batch)
    numbers = ScatterDimensionNumbers((), inserted, indexed, operand_batch, index_batch)
    is_last = ops.eq(_last_meeting(tuple(shape), indices, batch, numbers), _numbered(batch))
    survives = ops.broadcast_in_dim(is_last, indices.shape, range(len(batch)))
    outside = dtypes.highest(indices.dtype) if dtypes.kind(indices.dtype) == "u" else -1
    return ops.select(survives, indices, ops.filled(indices.aval, outside))


class ScatterSet(LinearPrimitive, Scatter):
    """Of the updates that meet, the CPU keeps the last. A GPU keeps whichever it writes last."""

    structural = True

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Any], /, **params: Any) -> Any:
        """The survivors are chosen once, so that a value and its derivatives have the same."""
        (x, indices, updates), tangent = primals, tangents[2]
        if tangent is None or params["unique_indices"] or 0 in (x.size, updates.size):
            return super().jvp(primals, tangents, **params)
        numbers = params["dimension_numbers"]
        windows = scatter_windows(x.shape, updates.shape, numbers)
        if all(windows.sizes[axis] == 1 for axis in numbers.scatter_dims_to_operand_dims):
            indices, params = _without_repeats(indices, windows), params | {"unique_indices": True}
        else:  # Windows may overlap in part. All elements that meet get the value of the last.
            last = _last_meeting(x.shape, indices, updates.shape, numbers)
            updates, tangent = (
                ops.reshape(
                    ops.gather_along(ops.reshape(y, [y.size]), ops.reshape(last, [y.size]), 0),
                    y.shape,
                )
                for y in (updates, tangent)
            )
        return super().jvp([x, indices, updates], [tangents[0], None, tangent], **params)

    def transpose(
        self, cotangent: Array, x: Any, indices: Array, updates: Any, **params: Any
    ) -> Any:
        kept = written = None
        if isinstance(x, Linear):
            kept = self.bind(cotangent, indices, ops.filled(updates.aval, 0), **params)
        if isinstance(updates, Linear):
            written = self.read(cotangent, indices, updates, 0, **params)
            if not params["unique_indices"]:
                shape, numbers = updates.aval.shape, params["dimension_numbers"]
                last = _last_meeting(cotangent.shape, indices, shape, numbers)
                written = ops.zero_unless(ops.eq(last, _numbered(shape)), written)
        return [kept, None, written]


class ScatterMul(Scatter):
    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        x, indices, updates = primals
        factors = self.bind(ops.filled(x.aval, 1), indices, updates, **params)
        tangent = ops.mul(ops.materialize(tangents[0], x.aval), factors)
        if tangents[2] is not None:
            if not params["unique_indices"]:
                raise NotImplementedError(
                    "scatter_mul can be differentiated in its updates only with "
                    "unique_indices=True."
                )
            spread = scatter_add_p.bind(ops.filled(x.aval, 0), indices, tangents[2], **params)
            tangent = ops.add(tangent, ops.mul(x, spread))
        return self.bind(*primals, **params), tangent


class ScatterExtreme(Scatter):
    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        """The tangent is the mean over the elements that tie for the result."""
        x, indices, updates = primals
        result = self.bind(*primals, **params)
        wins = (
            ops.eq(x, result),
            ops.eq(updates, self.read(result, indices, updates, None, **params)),
        )
        dtype = dtypes.accumulator(x.dtype)

        def total(first: Array, second: Array) -> Array:
            return scatter_add_p.bind(first, indices, second, **params)

        count = total(*[ops.convert(mask, dtypes.int32) for mask in wins])
        shares = [
            ops.zero_unless(mask, ops.convert(ops.materialize(tangent, primal.aval), dtype))
            for mask, tangent, primal in zip(wins, tangents[::2], primals[::2], strict=True)
        ]
        return result, ops.convert_like(ops.div(total(*shares), ops.convert(count, dtype)), result)


scatter_p = ScatterSet("scatter", ANY + "0X", None)
scatter_add_p = ScatterAdd("scatter-add", ANY, np.add)
scatter_sub_p = ScatterAdd("scatter-sub", NUMBER, np.subtract)
scatter_mul_p = ScatterMul("scatter-mul", ANY, np.multiply)
scatter_min_p = ScatterExtreme("scatter-min", ANY, np.minimum)
scatter_max_p = ScatterExtreme("scatter-max", ANY, np.maximum)


def _public_function(primitive: Scatter, summary: str) -> Callable[..., Array]:
    def function(
        operand: ArrayLike,
        scatter_indices: ArrayLike,
        updates: ArrayLike,
        dimension_numbers: ScatterDimensionNumbers,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: str | GatherScatterMode | None = None,
        out_sharding: Any = None,
    ) -> Array:
        x, updates = as_array(operand), as_array(updates)
        indices = as_index(as_array(scatter_indices))
        numbers = ScatterDimensionNumbers(*map(shapes.integers, dimension_numbers))
        params: dict[str, Any] = {"dimension_numbers": numbers, "unique_indices": unique_indices}
        if GatherScatterMode.from_any(mode) is GatherScatterMode.CLIP:
            primitive.infer(x.aval, indices.aval, updates.aval, **params)
            indices = scatter_windows(x.shape, updates.shape, numbers).clip(indices)
        result = primitive.bind(x, indices, updates, **params)
        if mode is None:
            checked.require_windows_fit(scatter_windows(x.shape, updates.shape, numbers), indices)
        return ops.placed(result, out_sharding)

    function.__name__ = function.__qualname__ = primitive.name.replace("-", "_")
    function.__doc__ = f"""{summary}

    This is StableHLO's general form, and `x.at[...]` is easier to use. The arguments mirror those
    of `gather`. By default, a window that is out of bounds is dropped.
    """
    return function


scatter = _public_function(scatter_p, "Replaces windows of `operand` with `updates`.")
scatter_add = _public_function(scatter_add_p, "Adds `updates` to windows of `operand`.")
scatter_sub = _public_function(scatter_sub_p, "Subtracts `updates` from windows of `operand`.")
scatter_mul = _public_function(scatter_mul_p, "Multiplies windows of `operand` by `updates`.")
scatter_min = _public_function(scatter_min_p, "Lowers windows of `operand` to `updates`.")
scatter_max = _public_function(scatter_max_p, "Raises windows of `operand` to `updates`.")
