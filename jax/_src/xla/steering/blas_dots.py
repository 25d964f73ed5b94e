"""Lowers large contractions to the kernel in jaxlib/cpu/matmul.cc.

It reads its operands by strides, so a transposition before it, or batch axes in the middle, as in
attention, cost no copy.
"""

from __future__ import annotations

import itertools
import math

from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.products import Roles, block_length, roles
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Shape
from jax._src.xla.passes.rewriting import for_each

# Below these sizes, a call costs more than XLA's own loops, which it can also fuse.
_SHORTEST_SIDE = 8
_LEAST_WORK = 1 << 18

_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)

# XLA has a faster kernel of its own for real products of this form, and slower ones for all others.
_PLAIN = (((1,), (0,)), ((), ()))


def _extents(x: Shape, y: Shape, left: Roles, right: Roles) -> Shape:
    """(batch..., m, n, k)."""
    sides = [
        shapes.take(x, left.free),
        shapes.take(y, right.free),
        shapes.take(x, left.contracting),
    ]
    return (*shapes.take(x, left.batch), *map(math.prod, sides))


def _strides(shape: Shape, axes: Roles) -> Shape | None:
    """The steps along (batch..., free, contracting), if the array can be read as matrices."""
    free, contracting = (
        [a for a in group if shape[a] != 1] for group in (axes.free, axes.contracting)
    )
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for group in (free, contracting):
        if any(
            steps[outer] != steps[inner] * shape[inner]
            for outer, inner in itertools.pairwise(group)
        ):
            return None
    strides = shapes.take(steps, (*axes.batch, free[-1], contracting[-1]))
    return strides if 1 in strides[-2:] else None


def _readable(out: Builder, x: Node, axes: Roles) -> tuple[Node, Shape]:
    """A node with the elements of `x`, and the strides at which the kernel finds them."""
    if x.operation == "transpose":
        renamed = Roles(*(shapes.take(x.attributes["permutation"], group) for group in axes))
        if strides := _strides(x.operands[0].shape, renamed):
            return x.operands[0], strides
    if strides := _strides(x.shape, axes):
        return x, strides
    order = axes.batch + axes.free + axes.contracting
    copy = out.op("relabel", out.transpose(x, order))
    return _readable(out, copy, Roles(*(tuple(map(order.index, group)) for group in axes)))


@for_each("dot_general")
def call_blas(out: Builder, node: Node) -> Node | None:
    (x, y), numbers = node.operands, node.attributes["dimension_numbers"]
    if out.automatic_axes or x.dtype not in _DTYPES or (numbers == _PLAIN and x.dtype.kind == "f"):
        return None
    if block_length(x.type, y.type, dimension_numbers=numbers, preferred_element_type=None):
        return None
    left, right = roles(numbers, len(x.shape), len(y.shape))
    extents = _extents(x.shape, y.shape, left, right)
    if min(extents[-3:]) < _SHORTEST_SIDE or math.prod(extents) < _LEAST_WORK:
        return None
    (x, x_strides), (y, y_strides) = _readable(out, x, left), _readable(out, y, right)
    call = KernelCall("matmul", (*extents, *x_strides, *y_strides), flops=2 * math.prod(extents))
    return out.kernel(call, [x, y], [node.type])[0]
