"""Keeps from XLA's partitioner what it gets wrong, or cannot do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.lowering.partitioning import PartitionedBuilder
from jax._src.ops.joining import Padding, pad_p
from jax._src.ops.pooling import Pooling
from jax._src.stablehlo.builder import Value
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes

Rule = Callable[..., Any]


def convolve_whole_images(
    rule: Rule, out: PartitionedBuilder, x: Value, kernel: Value, **params: Any
) -> Value:
    """Cut along space or between groups, a convolution counts some terms twice and loses others."""
    specs = params["dimension_numbers"]
    # In each spec, the batch and the features come before the spatial axes.
    whole = [list(spec[2:]) for spec in specs]
    if params["batch_group_count"] > 1:
        whole = list(specs)
    elif params["feature_group_count"] > 1:
        whole = [specs.lhs_spec[1:], specs.rhs_spec, specs.out_spec[1:]]
    result = rule(out, out.whole_along(x, whole[0]), out.whole_along(kernel, whole[1]), **params)
    return out.whole_along(result, whole[2])


def pad_only_edges(rule: Rule, out: Any, x: Value, value: Value, *, padding_config: Padding) -> Any:
    """Along an axis that is cut, padding between the elements goes to the wrong places."""
    if not any(gap for _, _, gap in padding_config) or x.type.size == 0:
        return rule(out, x, value, padding_config=padding_config)
    return out.write_instead(pad_p, _spread_and_pad, x, value, padding_config=padding_config)


def _spread_and_pad(x: Array, value: Array, *, padding_config: Padding) -> Array:
    """Each element gets a new axis of its own, which is padded at its end."""
    for axis, (_, _, gap) in enumerate(padding_config):
        if gap:
            after = shapes.inserted([(0, 0, 0)] * x.ndim, axis + 1, (0, gap, 0))
            cells = ops.pad(ops.expand_dims(x, [axis + 1]), value, after)
            x = ops.slice_in_dim(ops.collapse(cells, axis, axis + 2), 0, -gap, axis=axis)
    return ops.pad(x, value, [(low, high, 0) for low, high, _ in padding_config])


def _own_copy(out: PartitionedBuilder, x: Value, filler: Value) -> Value:
    """`x`, as another value for each `filler`.

    The partitioner remembers a value's padded parts, but not what it filled them with. It would use
    them again for another filler.
    """
    return out.multi_op("stablehlo.optimization_barrier", x, filler, types=[x.type, filler.type])[0]


def pad_by_itself(
    rule: Rule, out: PartitionedBuilder, x: Value, value: Value, **params: Any
) -> Value:
    """A pad and a slice are merged into a pad that crops, which is lost if it only shifts."""
    padded = rule(out, _own_copy(out, x, value), value, **params)
    return out.op("stablehlo.optimization_barrier", padded, type=padded.type)


def pool_by_itself(primitive: Pooling) -> Rule:
    """The cure of a pooling, which pads with its identity."""

    def cure(rule: Rule, out: PartitionedBuilder, x: Value, **params: Any) -> Value:
        identity = out.scalar(primitive.reduction.identity(x.dtype), dtypes.working(x.dtype))
        return rule(out, _own_copy(out, x, identity), **params)

    return cure


def scatter_even_shares(
    rule: Rule, out: PartitionedBuilder, x: Value, indices: Value, updates: Value, **params: Any
) -> Value:
    """A device with a short share of the updates would also apply what fills that share up."""
    numbers, devices = params["dimension_numbers"], out.mesh.extent(out.automatic_axes)
    batch = shapes.other_axes(len(updates.shape), numbers.update_window_dims)
    if uneven := [axis for axis, extent in enumerate(indices.shape[:-1]) if extent % devices]:
        indices = out.whole_along(indices, uneven)
        updates = out.whole_along(updates, shapes.take(batch, uneven))
    return rule(out, x, indices, updates, **params)


def run_along_whole_axis(
    rule: Rule, out: PartitionedBuilder, x: Value, *, axis: int, reverse: bool
) -> Value:
    """Along an axis that is cut, a running sum or its kin takes quadratic time."""
    result = rule(out, out.whole_along(x, [axis]), axis=axis, reverse=reverse)
    return out.whole_along(result, [axis])


def whole_for_kinds(kinds: str) -> Rule:
    """The cure of a reduction that an all-reduce lacks for these kinds of dtype."""

    def cure(rule: Rule, out: PartitionedBuilder, x: Value, *, axes: Axes) -> Any:
        operand = out.whole_along(x, axes) if dtypes.kind(x.dtype) in kinds else x
        return rule(out, operand, axes=axes)

    return cure
