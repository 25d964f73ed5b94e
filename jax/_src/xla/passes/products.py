"""Products, convolutions and transforms that XLA, or a library behind it, gets wrong."""

from __future__ import annotations

from collections.abc import Sequence

from jax._src import ops
from jax._src.core.values import Array
from jax._src.graph.nodes import Node
from jax._src.ops import long_products
from jax._src.ops.products import Roles, block_length, roles
from jax._src.transforms.lower import Lowering
from jax._src.types import dtypes, shapes
from jax._src.xla.passes.rewriting import for_each, repeat


@for_each("dot_general")
def cut_long_products(out: Lowering, node: Node) -> Node | None:
    """XLA adds the terms of a thin product one after another, which drifts."""
    (x, y), numbers = node.operands, node.attributes["dimension_numbers"]
    form = {"dimension_numbers": numbers, "preferred_element_type": node.dtype}
    if not (block := block_length(x.type, y.type, out.platform == "cpu", **form)):
        return None
    (x, left), (y, right) = map(_untransposed, (x, y), roles(numbers, len(x.shape), len(y.shape)))
    numbers = (left.contracting, right.contracting), (left.batch, right.batch)
    devices = out.mesh.extent(out.automatic_axes) if out.automatic_axes else 1
    options = numbers, node.attributes["precision"], node.dtype, block, devices
    return out.call(lambda x, y: long_products.in_blocks(x, y, *options), x, y)


def _untransposed(x: Node, axes: Roles) -> tuple[Node, Roles]:
    """What an operand was transposed from, if that gives the same product. It saves a copy."""
    if x.operation == "transpose":
        renamed = Roles(*(shapes.take(x.attributes["permutation"], group) for group in axes))
        if list(renamed.free) == sorted(renamed.free):
            return x.operands[0], renamed
    return x, axes


@for_each("dot_general")
def multiply_without_scalars(out: Lowering, node: Node) -> Node | None:
    """Without `algsimp`, XLA crashes on a sum of no products, and on the transpose of a scalar."""
    if any(x.type.size == 0 for x in node.operands):
        return out.full(0, node.type)
    if all(x.shape for x in node.operands):
        return None
    x, y = (out.reshape(z, z.shape or (1,)) for z in node.operands)
    return out.reshape(
        repeat(out, node, x, y, type=node.type.update(x.shape + y.shape)), node.shape
    )


def _padded(out: Lowering, x: Node, amounts: dict[int, tuple[int, int, int]]) -> Node:
    padding = [amounts.get(axis, (0, 0, 0)) for axis in range(len(x.shape))]
    return out.call(lambda x: ops.pad(x, ops.constant(x, 0), padding), x)


@for_each("convolution")
def crop_before_convolving(out: Lowering, node: Node) -> None:
    """With negative padding, XLA's kernel reads the next row or example in place of zeros."""
    (x, kernel), params = node.operands, node.attributes
    if any(min(pair) < 0 for pair in params["padding"]):
        spatial = params["dimension_numbers"].lhs_spec[2:]
        steps = zip(spatial, params["padding"], params["lhs_dilation"], strict=True)
        node.operands = _padded(out, x, {a: (*pair, step - 1) for a, pair, step in steps}), kernel
        params |= {"padding": ((0, 0),) * len(spatial), "lhs_dilation": (1,) * len(spatial)}


@for_each("convolution")
def keep_features_apart(out: Lowering, node: Node) -> None:
    """Gives each group a second feature of zeros, if it has only one.

    In dtypes that its library lacks, XLA would multiply every other group's feature by zero, so a
    NaN in one would reach them all. Under `vmap`, the groups are the examples.
    """
    specs, groups = node.attributes["dimension_numbers"], node.attributes["feature_group_count"]
    if (
        groups > 1
        and node.operands[1].shape[specs.rhs_spec[1]] == 1
        and node.dtype != dtypes.float32
    ):
        pairs = zip(node.operands, specs, strict=False)
        node.operands = tuple(_padded(out, x, {spec[1]: (0, 1, 1)}) for x, spec in pairs)


def symmetrized(half: Array, lengths: Sequence[int]) -> Array:
    """Half a spectrum, without the part that no real array's transform has."""

    def with_own_twins(plane: Array) -> Array:
        twins = ops.conj(plane)
        for axis in range(plane.ndim)[-len(lengths) : -1]:
            first, rest = ops.split(twins, (1, plane.shape[axis] - 1), axis)
            twins = ops.concatenate([first, ops.rev(rest, [axis])], axis)
        return plane * 0.5 + twins * 0.5

    stop = (lengths[-1] + 1) // 2
    first, middle, last = half[..., :1], half[..., 1:stop], half[..., stop:]
    return ops.concatenate([with_own_twins(first), middle, with_own_twins(last)], half.ndim - 1)


@for_each("fft")
def symmetrize_spectra(out: Lowering, node: Node) -> None:
    """The inverse transform is to ignore the other part, as NumPy's does.

    The transpose of `RFFT` relies on that. For cuFFT and rocFFT it makes the result undefined.
    """
    if node.attributes["fft_type"] == "IRFFT" and node.operands[0].type.size:
        lengths = node.attributes["fft_length"]
        node.operands = (out.call(symmetrized, *node.operands, lengths=lengths),)
