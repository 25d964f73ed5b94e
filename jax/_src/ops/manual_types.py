"""Changing what a type says of a value along the manual axes of a `shard_map`.

Along each, a value is invariant, varying, unreduced or reduced. One that is invariant or reduced
may stand for one that varies. That is a broadcast, so its cotangent is a sum, or the terms of one.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.collectives import Team, axis_index_p, psum_p
from jax._src.ops.families import LinearPrimitive
from jax._src.types.array_type import ArrayType, ManualAxisType
from jax._src.types.meshes import AbstractMesh, AxisName, current_scope
from jax._src.types.shardings import NamedSharding


def vary(x: Array, axes: Iterable[AxisName]) -> Array:
    """`x`, with a type which says that it may vary along `axes`."""
    missing = frozenset(axes) - x.aval.manual_axes
    if missing and x.aval.explicit_sharding:
        marked = missing & (x.aval.unreduced | x.aval.spec.reduced)
        x, missing = relabelled(x, marked, "varying"), missing - marked
    return pvary_p.bind(x, axes=missing) if missing else x


def relabelled(x: Array, axes: Iterable[AxisName], to: str) -> Array:
    """What each device holds of `x`, as "invariant", "varying", "unreduced" or "reduced"."""
    if not (names := frozenset(axes)):
        return x
    scope = current_scope()
    if to == "varying" and (unchecked := names & scope.unchecked):
        return relabelled(relabelled(x, unchecked, "invariant"), names - unchecked, to)
    return pcast_p.bind(x, axes=names, to=to, mesh=scope.abstract)


def _team(x: Array, axes: frozenset[AxisName]) -> Team:
    mesh = current_scope().abstract
    if not axes <= set(mesh.manual_axes):
        raise TypeError(f"A value of type {x.aval} was differentiated outside of its shard_map.")
    return Team.of_mesh_axes(mesh.in_order(axes))


def conform_along_manual_axes(x: Array, wanted: ManualAxisType) -> Array:
    """The cotangent `x` as `wanted` has it. One that varies stands for the sum over devices."""
    own, unchecked = x.aval.manual_axis_type, current_scope().unchecked
    if own == wanted:
        return x
    terms = own.varying | own.unreduced | unchecked
    if summed := terms - wanted.varying - wanted.unreduced - unchecked:
        x = psum_p.bind(relabelled(x, summed & own.unreduced, "varying"), team=_team(x, summed))
    if whole := wanted.unreduced - terms:
        index = axis_index_p.bind(team=_team(x, whole))
        x = ops.zero_unless(ops.eq(index, ops.constant(index, 0)), x)
    x = relabelled(x, wanted.unreduced - own.unreduced, "unreduced")
    x = relabelled(x, wanted.reduced - x.aval.spec.reduced, "reduced")
    x, own = (x := vary(x, wanted.varying)), x.aval.manual_axis_type
    surplus = (own.reduced - wanted.reduced) | (own.unreduced - wanted.unreduced)
    return relabelled(x, surplus, "invariant")


class _Relabelling(LinearPrimitive):
    """Changes only the type."""

    infers_annotations = True

    def transpose(self, cotangent: Array, x: Linear, **params: Any) -> list[Tangent]:
        """`conform` adds whatever sum is due."""
        return [cotangent]

    def batch(self, axis: Axis, x: Batched, **params: Any) -> Batched:
        return Batched(self.bind(x.value, **params), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, **params: Any) -> Node:
        return x


class Vary(_Relabelling):
    def infer(self, x: ArrayType, *, axes: frozenset[AxisName]) -> ArrayType:
        return x.annotated(x.explicit_sharding, x.manual_axes | axes)


class Cast(_Relabelling):
    def infer(
        self, x: ArrayType, *, axes: frozenset[AxisName], to: str, mesh: AbstractMesh
    ) -> ArrayType:
        states = {
            "invariant": frozenset(),
            "varying": x.manual_axes - axes,
            "unreduced": x.unreduced - axes,
            "reduced": x.spec.reduced - axes,
        }
        states[to] |= axes
        spec = x.spec.update(unreduced=states["unreduced"], reduced=states["reduced"])
        sharding = NamedSharding(mesh, spec, memory_kind=x.memory_kind)
        return x.annotated(sharding, states["varying"])

    def transpose(self, cotangent: Array, x: Linear, **params: Any) -> list[Tangent]:
        """Terms that were taken as varying are then summed, so all get the same cotangent."""
        return [relabelled(cotangent, params["axes"] & x.aval.unreduced, "reduced")]


pvary_p = Vary("pvary")
pcast_p = Cast("pcast")
