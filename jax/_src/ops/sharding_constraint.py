"""Saying where an array is to be: on a device, or cut over a mesh."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Tangent, usual
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayImpl
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import LinearPrimitive
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import Mesh, as_names, current_scope
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding, as_sharding, replicated


def placed(x: Array, where: Any) -> Array:
    """`x` as a `device` or `out_sharding` argument asks for it. None is the current mesh."""
    if where is None:
        mesh = current_scope().mesh
        if mesh is None or not is_eager() or getattr(x, "_placement", True) is not None:
            return x
        where = replicated(mesh)
    sharding = as_sharding(where, "The placement of a result")
    return x if sharding is None else sharding_constraint_p.bind(x, sharding=sharding)


def placed_like(x: Array, model: Any) -> Array:
    """A new array, laid out as `model` is, which may be anything that has a shape."""
    if not isinstance(model, Array):
        return x
    if isinstance(model, ArrayImpl) and model._placement and model._placement.committed:
        sharding = model._placement.sharding
        return placed(x, sharding) if x.shape == model.shape or sharding.num_devices == 1 else x
    return conform(x, model.aval) if x.shape == model.shape else x


def conform(x: Array, aval: Any) -> Array:
    """`x` with the annotations of `aval`, as a tangent or cotangent needs those of its primal.

    A value that is the same along a manual axis may stand for one that varies. That is a
    broadcast, so its cotangent is a sum along the axis.
    """
    own = x.aval
    if not (own.is_annotated or aval.is_annotated):
        return x
    if extra := own.manual_axes - aval.manual_axes:
        x = ops.sum_to_invariant(x, extra)
    x = ops.vary(x, aval.manual_axes)
    if own.spec_axes != aval.spec_axes:
        x = placed(
            x, (aval.explicit_sharding or own.explicit_sharding).with_spec_axes(aval.spec_axes)
        )
    return x


class ShardingConstraint(LinearPrimitive):
    """The execute layer supplies `impl`, which moves the array."""

    hints = usual(context_mesh=None, layout=None)
    infers_annotations = True

    def infer(self, x: ArrayType, *, sharding: Sharding) -> ArrayType:
        sharding.shard_shape(x.shape)
        return x.annotated(sharding, x.manual_axes)

    def mentions(self, *, sharding: Sharding) -> Iterable[Any]:
        """An abstract mesh brings no devices, so without others the constraint is void."""
        return [mesh] if isinstance(mesh := getattr(sharding, "mesh", None), Mesh) else []

    def transpose(self, cotangent: Array, x: Any, *, sharding: Sharding) -> Sequence[Tangent]:
        is_hint = isinstance(sharding, NamedSharding) and not sharding.mesh.explicit_axes
        return [placed(cotangent, sharding) if is_hint else cotangent]

    def batch(self, axis: Axis, x: Batched, *, sharding: Sharding) -> Batched:
        if isinstance(sharding, NamedSharding):
            assert x.dim is not None
            wanted = (
                x.value.aval.spec_axes[x.dim]
                if axis.spmd_name is None
                else as_names(axis.spmd_name)
            )
            free = tuple(name for name in wanted if name in sharding.replicated_axes)
            entries = (*sharding.spec, *[None] * len(x.shape))[: len(x.shape)]
            divides = free and axis.size % sharding.mesh.extent(free) == 0
            entry: Any = free if divides else PartitionSpec.UNCONSTRAINED
            sharding = sharding.update(spec=PartitionSpec(*shapes.inserted(entries, x.dim, entry)))
        return Batched(self.bind(x.value, sharding=sharding), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, sharding: Sharding) -> Node:
        return out.constrain(x, sharding) if isinstance(sharding, NamedSharding) else x


sharding_constraint_p = ShardingConstraint("sharding_constraint")
