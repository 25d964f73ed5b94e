"""Reading a part of a ref, replacing it and adding to it.

Each primitive takes the ref, then the value if it writes, and then the arrays of its `part`.
Without that parameter it applies to the whole ref.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from jax._src import ops
from jax._src.base.masks import Mask
from jax._src.core import refs
from jax._src.core.effects import Effects, ReadEffect, WriteEffect
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.core.refs import Ref
from jax._src.core.staging import stage
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl, snapshot_of
from jax._src.ops.parts import Line, Part, overwrite_part, read_part, with_part
from jax._src.options import config
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType, RefType
from jax._src.types.shapes import Dim, Shape


def read_ref(ref: Ref, part: Part | None = None) -> Array:
    return get_p.apply(ref, part=part and part._replace(mask=None))


def swap_ref(ref: Ref, value: Array, part: Part | None = None) -> Array:
    """Writes `value`, and returns what was there."""
    return swap_p.apply(ref, value, part=part)


def write_ref(ref: Ref, value: Array, part: Part | None = None) -> None:
    if refs.is_cell(ref):  # Nothing would prune the read.
        swap_p.store(ref, value, part)
    else:
        swap_ref(ref, value, part)


def add_to_ref(ref: Ref, value: Array, part: Part | None = None) -> None:
    addupdate_p.apply(ref, value, part=part)


def detached(value: Array) -> Array:
    """A ref shares no array object with the user, who may delete or donate it."""
    return snapshot_of(value) if isinstance(value, ArrayImpl) else value


def is_in_host_memory(*arrays: Array) -> bool:
    """Whether they are on the default CPU device, where NumPy may stand in for a primitive."""
    is_plain = is_eager() and not config.current().has_debug_checks
    return is_plain and all(type(x) is ArrayImpl and x._placement is None for x in arrays)


def own_value(cell: Ref) -> Any:
    """The cell's array, as an object that no one else holds."""
    refs.store(cell, value := detached(refs.load(cell)))
    return value


def clamp_index(start: Array, shape: Shape, axis: int, size: Dim) -> Array:
    """The nearest start at which `size` elements fit along `axis`. `checkify` reports a change."""
    return clamp_index_p.bind(start, shape=shape, axis=axis, size=size)


class ClampIndex(Primitive):
    pointwise = True

    def infer(self, start: ArrayType, **params: Any) -> ArrayType:
        return start

    def expand(self, start: Array, *, shape: Shape, axis: int, size: Dim) -> Array:
        return ops.clamp(ops.constant(start, 0), start, ops.constant(start, shape[axis] - size))

    def batch(self, _: Axis, start: Batched, /, **params: Any) -> Batched:
        return Batched(self.bind(start.value, **params), start.dim)


clamp_index_p = ClampIndex("clamp_index")


class _Access(Primitive):
    infers_annotations = True
    passes_mapped_refs = True

    def apply(self, ref: Ref, *value: Array, part: Part | None) -> Any:
        refs.require_at_hand(ref)
        if part is None or (not part.arrays and part == Part.whole(ref.shape)):
            return self.bind(ref, *value)
        arrays = part.arrays
        return self.bind(ref, *value, *arrays, part=part.with_arrays([...] * len(arrays)))

    def part_type(self, ref: RefType, arrays: Sequence[ArrayType], part: Part | None) -> ArrayType:
        whole = ref.inner_aval
        if part is None:
            return whole
        if not any(aval.is_annotated for aval in (whole, *arrays)):
            return whole.update(part.shape)
        jaxpr = stage(lambda x, *xs: [read_part(x, part.with_arrays(xs))], [whole, *arrays])
        return jaxpr.out_avals[0]

    def load(self, cell: Ref, part: Part | None) -> Array:
        return detached(refs.load(cell) if part is None else read_part(refs.load(cell), part))

    def mapped_part(
        self, axis: Axis, ref: Batched, arrays: Sequence[Batched], part: Part | None
    ) -> Part:
        """The parts for all points of the mapped axis, stacked along a new first axis."""
        part = part or Part.whole(shapes.without(ref.value.shape, [ref.dim]))  # type: ignore[list-item]
        rank = len(part.shape)

        def stacked(x: Batched) -> Array:
            if x.dim is None and not x.shape:
                return x.value
            rest = x.shape or (1,) * rank
            if x.dim is None:
                return ops.reshape(x.value, (1, *rest))
            return ops.reshape(ops.move_axis(x.value, x.dim, 0), (axis.size, *rest))

        part = part.with_arrays(map(stacked, arrays))
        lines = [x if x.along is None else x._replace(along=x.along + 1) for x in part.lines]
        if ref.dim is not None:
            lines.insert(ref.dim, Line(0) if axis.size == 1 else Line(0, 1, 0))
        return part._replace(shape=(axis.size, *part.shape), lines=tuple(lines))


class Get(_Access):
    def infer(self, ref: RefType, *arrays: ArrayType, part: Part | None = None) -> ArrayType:
        return self.part_type(ref, arrays, part)

    def effects(self, *types: Any, **params: Any) -> Effects:
        return frozenset([ReadEffect(0)])

    def discharge(self, operands: Sequence[Any], cells: Mask, part: Part | None = None) -> Array:
        return self.load(operands[0], part and part.with_arrays(operands[1:]))

    def batch(self, axis: Axis, ref: Batched, *arrays: Batched, part: Part | None = None) -> Any:
        if part is None:
            return Batched(self.bind(ref.value), ref.dim)
        mapped = self.mapped_part(axis, ref, arrays, part)
        return Batched(read_ref(ref.value, mapped), 0)  # type: ignore[arg-type]


get_p = Get("get")


class _Write(_Access):
    """Differentiation meets this only for a ref from outside it, which it cannot transform."""

    adds = False

    def check_write(self, ref: RefType, value: ArrayType, part: Part | None) -> None:
        shape = part.shape if part else ref.shape
        if value.shape != shape or value.dtype != ref.dtype:
            raise ValueError(f"Cannot write {value.str_short()} to {list(shape)} of {ref}.")

    def effects(self, *types: Any, **params: Any) -> Effects:
        return frozenset([WriteEffect(0)])

    def store(self, cell: Ref, value: Array, part: Part | None) -> None:
        self.check_write(cell.aval, value.aval, part)
        value, whole = ops.convert(value, cell.dtype), refs.load(cell)
        if part is None and not self.adds:
            return refs.store(cell, detached(value))
        part = part or Part.whole(cell.shape)
        if not is_in_host_memory(whole, value, *part.arrays) or cell.shape in (part.shape, ()):
            return refs.store(cell, detached(with_part(whole, part, value, self.adds)))
        del whole
        return overwrite_part(own_value(cell), part, value, self.adds)

    def jvp(self, *_: Any, **params: Any) -> NoReturn:
        raise TypeError(
            "A differentiated value was written to a ref from outside the differentiated function, "
            "where its derivative would be lost. Make the ref inside the function, or write "
            "`jax.lax.stop_gradient(value)`."
        )

    def batch(
        self, axis: Axis, ref: Batched, value: Batched, *arrays: Batched, part: Part | None = None
    ) -> Any:
        if ref.dim is None:
            raise ValueError(
                "A batched value was written to a ref from outside `vmap`, which has room for one. "
                "Pass the ref as a mapped argument, or make it inside the function."
            )
        dim, mapped = (0, self.mapped_part(axis, ref, arrays, part)) if part else (ref.dim, None)
        result = self.apply(ref.value, ops.batched_at(value, dim, axis), part=mapped)  # type: ignore[arg-type]
        return result if self.multiple_results else Batched(result, dim)


class Swap(_Write):
    def infer(self, ref: RefType, value: ArrayType, *arrays: Any, part: Part | None = None) -> Any:
        self.check_write(ref, value, part)
        return self.part_type(ref, arrays, part)

    def discharge(self, operands: Sequence[Any], cells: Mask, part: Part | None = None) -> Array:
        cell, value, *arrays = operands
        part = part and part.with_arrays(arrays)
        old = self.load(cell, part)
        self.store(cell, value, part)
        return old


swap_p = Swap("swap")


class AddUpdate(_Write):
    multiple_results = True
    adds = True

    def infer(self, ref: RefType, value: ArrayType, *arrays: Any, part: Part | None = None) -> Any:
        self.check_write(ref, value, part)
        return []

    def discharge(self, operands: Sequence[Any], cells: Mask, part: Part | None = None) -> Any:
        cell, value, *arrays = operands
        self.store(cell, value, part and part.with_arrays(arrays))
        return []


addupdate_p = AddUpdate("addupdate")
