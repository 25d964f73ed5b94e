"""Views: what is read and written as a ref is, and stands for elements of another ref or view."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jax._src import ops
from jax._src.base import locks, masks
from jax._src.core.refs import Ref, ViewBase
from jax._src.core.staging import StagingTrace
from jax._src.core.values import Array
from jax._src.ops.parts import Line, Part
from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import register_pytree_node
from jax._src.refs.indices import Edge, composed, part_of, within
from jax._src.types import shapes
from jax._src.types.array_type import RefType
from jax._src.types.shapes import Shape


class View(ViewBase):
    """`refs/interface.py` gives it the methods of a ref."""

    def __init__(self, ref: Ref | View) -> None:
        self.ref = ref

    def view_shape(self) -> Shape:
        raise NotImplementedError

    def locate(self, part: Part, edge: Edge) -> Part:
        """Where a part of the view, which is not empty, lies in `ref`. See `part_of`."""
        raise NotImplementedError

    @locks.cached_property
    def aval(self) -> RefType:
        return self.ref.aval.update(self.ref.aval.inner_aval.update(self.view_shape()))

    shape: Any = Ref.shape
    dtype: Any = Ref.dtype
    ndim: Any = Ref.ndim
    size: Any = Ref.size

    if TYPE_CHECKING:

        def __getitem__(self, index: Any) -> Array: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...


def located(ref: Ref | View, index: Any, edge: Edge = Edge.CHECKED) -> tuple[Ref, Part]:
    """The ref that holds the elements of `ref[index]`, and where they lie in it."""
    if not isinstance(ref, Ref | View):
        raise TypeError(f"Expected a Ref, got {type(ref).__name__}.")
    part = part_of(index, ref.shape, edge)
    while isinstance(ref, View):
        is_empty = 0 in part.shape
        part = Part(part.shape, (Line(0),) * ref.ref.ndim) if is_empty else ref.locate(part, edge)
        ref = ref.ref
    return ref, part


class RefView(View):
    """`ref.at[index]`."""

    def __init__(self, ref: Ref | View, index: Any) -> None:
        self.ref, self.index = ref, index

    def view_shape(self) -> Shape:
        with StagingTrace():
            return part_of(self.index, self.ref.shape, Edge.BY_ELEMENT).shape

    def locate(self, part: Part, edge: Edge) -> Part:
        return composed(part_of(self.index, self.ref.shape, edge), part)

    def __repr__(self) -> str:
        return f"{self.ref!r}.at[{self.index!r}]"


def _flatten_view(view: RefView) -> tuple[list[Any], Any]:
    """Arrays in the index are traced. Its other items are static, and a slice is not hashable."""
    items, structure = tree.flatten(view.index)
    is_array = tuple(isinstance(item, Array | np.ndarray) for item in items)
    static = tuple(
        (x.start, x.stop, x.step) if isinstance(x, slice) else x
        for x in masks.where_not(is_array, items)
    )
    return [view.ref, *masks.where(is_array, items)], (structure, is_array, static)


def _unflatten_view(data: Any, children: Any) -> RefView:
    (structure, is_array, static), (ref, *arrays) = data, children
    others = [slice(*x) if isinstance(x, tuple) else x for x in static]
    return RefView(ref, structure.unflatten(masks.merge(is_array, arrays, others)))


register_pytree_node(RefView, _flatten_view, _unflatten_view)


class _Rearranged(View):
    """A view that a tuple of integers describes."""

    def __init__(self, ref: Ref | View, numbers: Sequence[Any]) -> None:
        self.ref, self.numbers = ref, tuple(numbers)

    def __init_subclass__(cls) -> None:
        register_pytree_node(cls, lambda x: ([x.ref], x.numbers), lambda n, refs: cls(refs[0], n))

    def view_shape(self) -> Shape:
        return self.numbers

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.ref!r}, {self.numbers})"


class Transposed(_Rearranged):
    def view_shape(self) -> Shape:
        return shapes.take(self.ref.shape, self.numbers)

    def locate(self, part: Part, edge: Edge) -> Part:
        return part._replace(
            lines=shapes.take(part.lines, shapes.inverse_permutation(self.numbers))
        )


class Reshaped(_Rearranged):
    def locate(self, part: Part, edge: Edge) -> Part:
        offsets, shape = part.offsets(self.shape), self.ref.shape

        def line(axis: int) -> Line:
            rows = ops.div(offsets, ops.constant(offsets, math.prod(shape[axis + 1 :])))
            return Line(ops.rem(rows, ops.constant(rows, shape[axis])))

        return part._replace(lines=tuple(map(line, range(len(shape)))))


class Padded(_Rearranged):
    """Beyond the ends of `ref`, it reads zeros, and writes are dropped."""

    def locate(self, part: Part, edge: Edge) -> Part:
        for axis, extent in enumerate(self.ref.shape):
            part = part if extent == self.shape[axis] else within(part, self.ref.shape, axis)
        return part


def is_padded(ref: Ref | View) -> bool:
    return isinstance(ref, View) and (isinstance(ref, Padded) or is_padded(ref.ref))
