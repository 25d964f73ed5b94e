"""Keeps from XLA's partitioner what it gets wrong, or cannot do."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array
from jax._src.graph.nodes import Node
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes, shapes
from jax._src.xla.passes.rewriting import combination, for_each, repeat, whole_along


@for_each("reduce", partitioned=True)
def reduce_whole_axes(out: Lowering, node: Node) -> None:
    """No all-reduce takes a user's function, bits, or the order of complex numbers."""
    x, *others = node.operands
    usual = ("add", "multiply", "maximum", "minimum") + ("and", "or") * (x.dtype == dtypes.bool_)
    if len(others) == 1 and combination(node) not in usual:
        node.operands = whole_along(out, x, node.attributes["dimensions"]), *others


@for_each("cumulative", partitioned=True)
def accumulate_whole_axis(out: Lowering, node: Node) -> Node:
    """Along a partitioned axis, a running sum or its kin takes quadratic time."""
    (x, start), axes = node.operands, [node.attributes["axis"]]
    return whole_along(out, repeat(out, node, whole_along(out, x, axes), start), axes)


@for_each("pad", partitioned=True)
def pad_only_edges(out: Lowering, node: Node) -> Node | None:
    """Along a partitioned axis, padding between the elements goes to the wrong places."""
    padding = node.attributes["padding_config"]

    def spread_and_pad(x: Array, value: Array) -> Array:
        """Each element gets a new axis of its own, which is padded at its end."""
        for axis, (_, _, gap) in enumerate(padding):
            if gap:
                after = shapes.inserted([(0, 0, 0)] * x.ndim, axis + 1, (0, gap, 0))
                cells = ops.pad(ops.expand_dims(x, [axis + 1]), value, after)
                x = ops.slice_in_dim(ops.collapse(cells, axis, axis + 2), 0, -gap, axis=axis)
        return ops.pad(x, value, [(low, high, 0) for low, high, _ in padding])

    has_gaps = any(gap for _, _, gap in padding) and node.operands[0].type.size
    return out.call(spread_and_pad, *node.operands) if has_gaps else None


def _with_own_copy(out: Lowering, x: Node, filler: Node) -> tuple[Node, Node]:
    """`x` as another value for each `filler`.

    The partitioner remembers a value's padded parts, but not what it filled them with. It would use
    them again for another filler.
    """
    return out.multi_op("optimization_barrier", x, filler, types=[x.type, filler.type])[0], filler


@for_each("pad", partitioned=True)
def pad_by_itself(out: Lowering, node: Node) -> Node:
    """A pad and a slice are merged into a pad that crops, which is lost if it only shifts."""
    return out.op("optimization_barrier", repeat(out, node, *_with_own_copy(out, *node.operands)))


@for_each("reduce_window", partitioned=True)
def pool_by_itself(out: Lowering, node: Node) -> None:
    """A pooling pads with its identity."""
    node.operands = _with_own_copy(out, *node.operands)


@for_each("scatter", partitioned=True)
def scatter_even_shares(out: Lowering, node: Node) -> None:
    """A device with a short share of the updates would also apply what fills that share up."""
    (x, indices, updates), devices = node.operands, out.mesh.extent(out.automatic_axes)
    within = node.attributes["dimension_numbers"].update_window_dims
    if uneven := [axis for axis, extent in enumerate(indices.shape[:-1]) if extent % devices]:
        batch = shapes.take(shapes.other_axes(len(updates.shape), within), uneven)
        node.operands = x, whole_along(out, indices, uneven), whole_along(out, updates, batch)


@for_each("convolution", partitioned=True)
def convolve_whole_images(out: Lowering, node: Node) -> Node:
    """Partitioned along space or between groups, it counts some terms twice and loses others."""
    specs = node.attributes["dimension_numbers"]
    # In each spec, the batch and the features come before the spatial axes.
    whole = [spec[2:] for spec in specs]
    if node.attributes["batch_group_count"] > 1:
        whole = list(specs)
    elif node.attributes["feature_group_count"] > 1:
        whole = [specs.lhs_spec[1:], specs.rhs_spec, specs.out_spec[1:]]
    operands = [whole_along(out, x, axes) for x, axes in zip(node.operands, whole, strict=False)]
    return whole_along(out, repeat(out, node, *operands), whole[2])


@for_each(
    *("slice", "pad", "concatenate", "reverse", "reduce_window", "gather", "scatter"),
    partitioned=True,
)
def replicate_windows(out: Lowering, node: Node) -> Node:
    """The last resort where the partitioner has given one of these a result of the wrong shape."""
    return out.replicated(node.operands, 1, lambda *whole: [repeat(out, node, *whole)])[0]
