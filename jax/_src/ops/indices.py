"""What `gather` and `scatter` share: how an array of indices describes windows of an operand."""

from __future__ import annotations

import enum
from typing import NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Primitive
from jax._src.core.values import Array
from jax._src.ops.families import check_axes, check_one_per_axis
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below, is_symbolic_dim, min_dim
from jax._src.types.index_overflow import require_reach
from jax._src.types.shapes import Axes, Dim, Shape


class GatherDimensionNumbers(NamedTuple):
    """The axes of a `gather`. The last axis of the indices holds the start of one window.

    Attributes:
      offset_dims: the axes of the result that run within a window.
      collapsed_slice_dims: the operand's axes on which a window has extent 1, and is dropped.
      start_index_map: the operand's axis for each component of a start.
      operand_batching_dims: the operand's axes that are walked in step with the indices.
      start_indices_batching_dims: the axes of the indices that those are in step with.
    """

    offset_dims: Axes
    collapsed_slice_dims: Axes
    start_index_map: Axes
    operand_batching_dims: Axes = ()
    start_indices_batching_dims: Axes = ()


class ScatterDimensionNumbers(NamedTuple):
    """The axes of a `scatter`. Field for field, those of the `gather` that reads what it writes."""

    update_window_dims: Axes
    inserted_window_dims: Axes
    scatter_dims_to_operand_dims: Axes
    operand_batching_dims: Axes = ()
    scatter_indices_batching_dims: Axes = ()


class GatherScatterMode(enum.Enum):
    """What happens to a window that does not lie within the operand."""

    CLIP = "clip"
    """It is moved so that it fits."""
    FILL_OR_DROP = "fill"
    """Reading it gives a fill value, and writing it does nothing."""
    PROMISE_IN_BOUNDS = "promise_in_bounds"
    """Whichever is cheapest: reads are clipped, and writes are dropped."""
    ONE_HOT = "one_hot"
    """As in a product with one-hot rows: reading it gives zeros, and writing it does nothing."""

    @classmethod
    def from_any(cls, mode: str | GatherScatterMode | None) -> GatherScatterMode:
        if mode is None or mode == "drop":
            return cls.FILL_OR_DROP
        try:
            return cls(mode)
        except ValueError:
            raise ValueError(
                f"Unknown gather mode {mode!r}. Use 'clip', 'fill', 'drop' or 'promise_in_bounds'."
            ) from None


def as_index(x: Array) -> Array:
    """`x` in an integer dtype that can count the elements along an axis."""
    if not dtypes.is_integer(x.dtype):
        raise TypeError(f"Indices must have an integer type, got {x.aval.str_short()}.")
    return ops.convert(x, dtypes.int32) if dtypes.bits(x.dtype) < 32 else x


def reaching(index: Array, extent: Dim) -> Array:
    """`index` in a dtype that holds `extent`. That of a very long axis needs 64-bit types."""
    if not is_known_below(2**31 - 1, extent) or index.dtype != dtypes.int32:
        return index
    require_reach("An index into this axis", dtypes.default("i"), extent)
    return ops.convert(index, dtypes.int64)


def wrap_negative(index: Array, extent: Dim) -> Array:
    """Makes negative indices count from the end of an axis."""
    if dtypes.kind(index.dtype) == "u":
        return index
    index = reaching(index, extent)
    is_negative = ops.lt(index, ops.constant(index, 0))
    return ops.select(is_negative, ops.add(index, ops.constant(index, extent)), index)


class Windows(NamedTuple):
    """Windows of extent `sizes` in an operand of shape `shape`."""

    shape: Shape
    sizes: Shape
    numbers: GatherDimensionNumbers

    @property
    def spanned_axes(self) -> Axes:
        """The operand's axes that become the `offset_dims`."""
        numbers = self.numbers
        return shapes.other_axes(
            len(self.shape), numbers.collapsed_slice_dims, numbers.operand_batching_dims
        )

    @property
    def last_starts(self) -> list[Dim]:
        return [self.shape[axis] - self.sizes[axis] for axis in self.numbers.start_index_map]

    def layout(self, batch_rank: int) -> Axes:
        """Where the axes over windows, then those within a window, lie in a gather's result."""
        within = self.numbers.offset_dims
        return shapes.other_axes(batch_rank + len(within), within) + within

    def gathered_shape(self, primitive: Primitive, x: ArrayType, indices: ArrayType) -> Shape:
        """The shape of all windows together. Checks the dimension numbers."""
        within, collapsed, mapped, operand_batch, index_batch = self.numbers
        check_one_per_axis(primitive, x, slice_sizes=self.sizes)
        if not dtypes.is_integer(indices.dtype) or indices.shape[-1:] != (len(mapped),):
            raise TypeError(
                f"{primitive} needs integer indices whose last axis has extent {len(mapped)}, got "
                f"{indices.str_short()}."
            )
        batch = indices.shape[:-1]
        check_axes(primitive, collapsed + operand_batch, x.ndim)
        check_axes(primitive, mapped + operand_batch, x.ndim)
        check_axes(primitive, index_batch, len(batch))
        check_axes(primitive, within, len(batch) + len(within))
        if (
            any(list(axes) != sorted(axes) for axes in (within, collapsed, operand_batch))
            or len(within) != len(self.spanned_axes)
            or shapes.take(x.shape, operand_batch) != shapes.take(batch, index_batch)
            or any(self.sizes[axis] != 1 for axis in collapsed)
            or any(self.sizes[axis] != min_dim(x.shape[axis], 1) for axis in operand_batch)
            or not all(
                0 <= size <= extent for size, extent in zip(self.sizes, x.shape, strict=True)
            )
        ):
            raise TypeError(
                f"{primitive} cannot take windows of shape {self.sizes} from {x.str_short()} at "
                f"indices {indices.str_short()} with {self.numbers}."
            )
        extents = batch + shapes.take(self.sizes, self.spanned_axes)
        return shapes.take(extents, shapes.inverse_permutation(self.layout(len(batch))))

    def limits(self, indices: ArrayType) -> list[int]:
        """The last starts that fit, as far as the dtype of the indices can hold them."""
        return [min_dim(start, dtypes.highest(indices.dtype)) for start in self.last_starts]

    def clip(self, indices: Array) -> Array:
        if any(map(is_symbolic_dim, self.last_starts)):
            parts = [ops.full(1, ops.convert(x, indices.dtype)) for x in self.limits(indices.aval)]
            limits = ops.broadcast_to_rank(ops.concatenate(parts, 0), indices.ndim)
        else:
            row = np.array(self.limits(indices.aval), indices.dtype, ndmin=indices.ndim)
            limits = ops.convert(row, indices.dtype)
        return ops.clamp(ops.constant(indices, 0), indices, limits)

    def fit(self, indices: Array, gathered_shape: Shape) -> Array:
        """For each gathered element, whether its window lies within the operand."""
        fits = ops.reduce_and(ops.eq(indices, self.clip(indices)), [indices.ndim - 1])
        return ops.broadcast_in_dim(fits, gathered_shape, self.layout(fits.ndim)[: fits.ndim])

    def starts(self, indices: np.ndarray) -> dict[int, np.ndarray]:
        """For each indexed axis of the operand, where the windows start, once they are clipped."""
        batch = indices.shape[:-1]
        starts = {}
        for i, (axis, last) in enumerate(
            zip(self.numbers.start_index_map, self.last_starts, strict=True)
        ):
            starts[axis] = np.clip(indices[..., i], 0, last).astype(np.intp)
        for axis, index_axis in zip(*self.numbers[3:], strict=True):
            steps = np.arange(batch[index_axis])
            starts[axis] = steps.reshape(shapes.replaced([1] * len(batch), index_axis, -1))
        return starts


def with_leading_axis(
    numbers: GatherDimensionNumbers, operand: bool, indices: bool
) -> GatherDimensionNumbers:
    """The numbers once the operand, the indices or both, and the result, gain a first axis."""

    def moved(axes: Axes, condition: bool = True) -> Axes:
        return tuple(axis + condition for axis in axes)

    both = (0,) if operand and indices else ()
    return GatherDimensionNumbers(
        (() if indices else (0,)) + moved(numbers.offset_dims),
        moved(numbers.collapsed_slice_dims, operand),
        moved(numbers.start_index_map, operand),
        both + moved(numbers.operand_batching_dims, operand),
        both + moved(numbers.start_indices_batching_dims, indices),
    )
