"""Saying where an array is to be: on a device, cut over a mesh, or in a kind of memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base.errors import DuplicateSpecError, ShardingTypeError
from jax._src.core.annotations import accepted
from jax._src.core.primitive import Axis, Batched, Tangent, usual
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import LinearPrimitive
from jax._src.types import memory, shapes
from jax._src.types.array_type import ArrayType, ShapeDtypeStruct
from jax._src.types.meshes import NO_MESH, Mesh, as_names, current_scope
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shapes import Shape
from jax._src.types.shardings import NamedSharding, Sharding, as_sharding, replicated


def placed(x: Array, out_sharding: Any) -> Array:
    """`x` as an `out_sharding` argument asks for it. None is the current mesh."""
    if out_sharding is None:
        return moved(x, None)
    if not isinstance(out_sharding, PartitionSpec | NamedSharding):
        return moved(x, out_sharding)
    says_nothing = out_sharding in (PartitionSpec(), PartitionSpec(*[None] * x.ndim))
    if says_nothing and current_scope().implied is None:
        return x
    sharding = as_sharding(out_sharding, "out_sharding")
    if not isinstance(sharding, NamedSharding):
        return x
    spec, mesh = sharding.spec, as_typed_here(sharding).mesh
    if others := spec.cutting - set(mesh.explicit_axes):
        raise ValueError(
            f"An out_sharding, or that of reshard, can name only explicit mesh axes, but {spec} "
            f"names {set(others)} of {mesh}. On automatic axes, use with_sharding_constraint."
        )
    if PartitionSpec.UNCONSTRAINED in spec.partitions and not mesh.auto_axes:
        raise ValueError(f"{spec} leaves an axis to the compiler, but no mesh axis is automatic.")
    padded = spec.update([*spec.partitions, *[None] * (x.ndim - len(spec))])
    return constrained(x, sharding.update(spec=padded))


def placed_sum(x: Array, out_sharding: Any, *factors: Array) -> Array:
    """Like `placed`, for a sum over some axes of the product of `factors`."""
    spec = getattr(out_sharding, "spec", out_sharding)
    for name in spec.unreduced - x.aval.unreduced if isinstance(spec, PartitionSpec) else ():
        count = sum(name in factor.aval.spec.cutting for factor in factors)
        if name in x.aval.spec.cutting or count < min(len(factors), 2):
            raise ShardingTypeError(
                f"out_sharding can be unreduced only along the mesh axes that cut what is summed "
                f"over, in each operand, but it says {spec} for "
                f"{', '.join(factor.aval.str_short() for factor in factors)}."
            )
    return placed(x, out_sharding)


def constrained(x: Array, sharding: Sharding) -> Array:
    """Like `moved`, except that an array stays in the host's memory."""
    if sharding.memory_kind == memory.DEVICE != x.aval.memory_kind:
        sharding = sharding.with_memory_kind(x.aval.memory_kind)
    return moved(x, sharding)


def moved(x: Array, where: Any) -> Array:
    """`x` as a `device` argument asks for it. None is the current mesh."""
    if where is None:
        mesh = current_scope().mesh
        if mesh is None or not is_eager() or getattr(x, "_placement", True) is not None:
            return x
        where = NamedSharding(mesh, PartitionSpec(*[None] * x.ndim * bool(mesh.explicit_axes)))
    sharding = as_sharding(where, "The placement of a result")
    if sharding is None:
        return x
    if is_eager() or sharding.memory_kind == x.aval.memory_kind:
        return sharding_constraint_p.bind(x, sharding=sharding)
    # Devices exchange what is in their own memory.
    if x.aval.memory_kind != memory.DEVICE:
        return moved(in_memory(x, memory.DEVICE), sharding)
    return in_memory(moved(x, sharding.with_memory_kind(memory.DEVICE)), sharding.memory_kind)


def in_memory(x: Array, kind: str) -> Array:
    """`x` on its devices and cut as it is, in that memory of each."""
    return sharding_constraint_p.bind(x, sharding=only_memory(kind))


def only_memory(kind: str) -> NamedSharding:
    return replicated(NO_MESH).with_memory_kind(kind)


def names_only_memory(sharding: Sharding) -> bool:
    return isinstance(sharding, NamedSharding) and sharding.mesh.empty


def placed_like(x: Array, model: Any) -> Array:
    """A new array, laid out as `model` is, which may be anything that has a shape."""
    if isinstance(model, ShapeDtypeStruct):
        sharding = model.sharding
    elif isinstance(model, ArrayImpl) and model._placement and model._placement.committed:
        sharding = model._placement.sharding
    else:
        return conform(x, model.aval) if isinstance(model, Array) and x.shape == model.shape else x
    fits = sharding is not None and (x.shape == model.shape or sharding.num_devices == 1)
    return moved(x, sharding) if fits else x


def cut_as(x: Array, aval: ArrayType) -> Array:
    """`x`, which lies along the explicit mesh axes as `aval` says, if it has any."""
    own = x.aval
    mesh = own.mesh if aval.mesh.empty else aval.mesh
    if not mesh.explicit_axes:
        return x
    spec, wanted = (_explicit_only(each.spec, mesh) for each in (own, aval))
    if spec == wanted:
        return x
    if mesh.auto_axes:
        entries = [names or PartitionSpec.UNCONSTRAINED for names in wanted.spec_axes()]
        wanted = wanted.update(entries)
    return constrained(x, NamedSharding(mesh, wanted))


def cut_alike(arrays: Sequence[Array]) -> tuple[Array, ...]:
    """Arrays of one shape, each cut along the explicit axes that cut any of them."""
    if not (cut := [x.aval for x in arrays if x.aval.is_annotated and any(x.aval.spec_axes)]):
        return tuple(arrays)
    cuts = accepted(cut[0], cut[0].mesh, [pair for x in cut for pair in enumerate(x.spec_axes)])
    sharding = NamedSharding(cut[0].mesh, PartitionSpec(*cuts))
    return tuple(x if x.aval.spec_axes == tuple(cuts) else constrained(x, sharding) for x in arrays)


def empty_like(x: Array, shape: Shape) -> Array:
    """An array without elements, on the devices of `x`."""
    result = ops.filled(x.aval.update(shape), 0)
    if not isinstance(x, ArrayImpl) or not (x._placement and x._placement.committed and is_eager()):
        return result
    where = x._placement.sharding
    return moved(result, where.with_spec_axes(()) if isinstance(where, NamedSharding) else where)


def _explicit_only(spec: PartitionSpec, mesh: Any) -> PartitionSpec:
    names = frozenset(mesh.explicit_axes)
    return spec.update(unreduced=spec.unreduced & names, reduced=spec.reduced & names)


def conform(x: Array, aval: Any) -> Array:
    """`x` with the annotations of `aval`, as a tangent or cotangent needs those of its primal."""
    if not (x.aval.is_annotated or aval.is_annotated):
        return x
    x = cut_as(ops.conform_along_manual_axes(x, aval.manual_axis_type), aval)
    return x if x.aval.memory_kind == aval.memory_kind else in_memory(x, aval.memory_kind)


def as_typed_here(sharding: NamedSharding) -> NamedSharding:
    """Inside `shard_map`, a sharding's mesh has manual axes, whatever it says of them."""
    current = current_scope().abstract
    is_inside = current.manual_axes and current.shape_tuple == sharding.mesh.shape_tuple
    return sharding.update(mesh=current) if is_inside else sharding


class ShardingConstraint(LinearPrimitive):
    """The execute layer supplies `impl`, which moves the array."""

    hints = usual(context_mesh=None, layout=None)
    infers_annotations = True

    def infer(self, x: ArrayType, *, sharding: Sharding) -> ArrayType:
        if names_only_memory(sharding):
            own = x.explicit_sharding or sharding
            return x.annotated(own.with_memory_kind(sharding.memory_kind), x.manual_axes)
        sharding.shard_shape(x.shape)
        if isinstance(sharding, NamedSharding):
            sharding, marks = as_typed_here(sharding), x.manual_axis_type
            if marks.unreduced or marks.reduced:
                spec = sharding.spec.update(
                    unreduced=sharding.unreduced | marks.unreduced,
                    reduced=sharding.spec.reduced | marks.reduced,
                )
                sharding = sharding.update(spec=spec)
        return x.annotated(sharding, x.manual_axes)

    def mentions(self, *, sharding: Sharding) -> Iterable[Any]:
        """An abstract mesh brings no devices, so without others the constraint is void."""
        return [mesh] if isinstance(mesh := getattr(sharding, "mesh", None), Mesh) else []

    def transpose(self, cotangent: Array, x: Any, *, sharding: Sharding) -> Sequence[Tangent]:
        is_hint = isinstance(sharding, NamedSharding) and sharding.mesh.are_all_axes_auto
        return [moved(cotangent, sharding) if is_hint else cotangent]

    def batch(self, axis: Axis, x: Batched, *, sharding: Sharding) -> Batched:
        if isinstance(sharding, NamedSharding) and not names_only_memory(sharding):
            assert x.dim is not None
            entries = (*sharding.spec.partitions, *[None] * len(x.shape))[: len(x.shape)]
            entry = _entry_for(axis, x.value.aval.spec_axes[x.dim], sharding)
            spec = sharding.spec.update(shapes.inserted(entries, x.dim, entry))
            sharding = sharding.update(spec=spec)
        return Batched(self.bind(x.value, sharding=sharding), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, sharding: Sharding) -> Node:
        if names_only_memory(sharding):
            return out.place(x, sharding.memory_kind)
        return out.constrain(x, sharding) if isinstance(sharding, NamedSharding) else x


def _entry_for(axis: Axis, own: tuple[Any, ...], sharding: NamedSharding) -> Any:
    """How a constraint cuts the mapped axis, which the explicit mesh axes `own` cut now."""
    mesh = as_typed_here(sharding).mesh
    hinted = () if axis.spmd_name is None else as_names(axis.spmd_name)
    claimed = [*axis.mesh_axes, *(name for name in hinted if name in mesh.auto_axes)]
    if taken := sharding.spec.cutting.intersection(claimed):
        raise DuplicateSpecError(
            f"{sharding.spec} names {set(taken)}, which already cuts the mapped axis of a vmap."
        )
    wanted = dict.fromkeys([*own, *claimed])
    free = tuple(n for n in wanted if n in sharding.replicated_axes and n not in mesh.manual_axes)
    if free and axis.size % mesh.extent(free) == 0:
        return free
    return PartitionSpec.UNCONSTRAINED


sharding_constraint_p = ShardingConstraint("sharding_constraint")
