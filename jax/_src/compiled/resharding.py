"""What a sharding constraint does to a concrete array: it moves it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _javelin import native
from _javelin.native import Placement

from jax._src import ops
from jax._src.base import caches
from jax._src.compiled.programs import Request, list_structure, program_of
from jax._src.core.annotations import result_types
from jax._src.core.jaxpr import Jaxpr, Var
from jax._src.core.values import Array, ArrayImpl
from jax._src.devices import shards
from jax._src.devices.placements import committed_shardings, find_target, placement_of, sharding_of
from jax._src.ops.sharding_constraint import names_only_memory, sharding_constraint_p
from jax._src.options import config
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import Mesh, current_scope
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding


def reshard(x: ArrayImpl, *, sharding: Sharding) -> ArrayImpl:
    if config.current().no_collectives:
        result_types(sharding_constraint_p, [x.aval], {"sharding": sharding})  # It may refuse.
    if names_only_memory(sharding):
        sharding = sharding_of(x._placement).with_memory_kind(sharding.memory_kind)
    elif isinstance(sharding, NamedSharding):
        if PartitionSpec.UNCONSTRAINED in sharding.spec.partitions:
            sharding = sharding.with_spec_axes(sharding.spec.spec_axes())
        if not isinstance(sharding.mesh, Mesh):
            own = [s for s in committed_shardings([x._placement]) if hasattr(s, "mesh")]
            if not own and current_scope().mesh is None:
                return x  # Nothing says which devices are meant, and any can take it from here.
            sharding = find_target("a sharding constraint", [sharding, *own]).concrete(sharding)
    source = x._placement.sharding if x._placement else None
    devices = sharding._device_assignment
    # The host sees all of the CPU's memory, and need not wait for a compiler to rearrange it.
    is_near = devices[0].platform == "cpu" and sharding.is_fully_addressable
    is_near &= not sharding.unreduced
    is_elsewhere = source is None or source._device_assignment != devices
    is_copied = source and source.is_fully_replicated and source.memory_kind == sharding.memory_kind
    if is_near or is_elsewhere or is_copied:
        return shards.move(x, placement_of(sharding, True))
    return _resharding_plan(x.aval, Request((x._placement,), (sharding,))).launch([x])[0]


@caches.memoize(256)
def _resharding_plan(aval: ArrayType, request: Request) -> native.Plan:
    var = Var(aval)
    return program_of(Jaxpr([var], [var], []), "reshard", request).plan(list_structure(1))


def whole_along_sliced_axes(take: Callable[..., Array], placement: Placement | None) -> Any:
    """`take`, for an eager slice. Automatic mesh axes cut only the axes that it leaves whole."""
    sharding = placement and placement.sharding
    if not isinstance(sharding, NamedSharding) or sharding.is_fully_replicated:
        return take

    def laid_out(x: Array, *starts: Array) -> Array:
        part = take(x, *starts)
        triples = zip(sharding.spec_axes(x.shape), x.shape, part.shape, strict=True)
        cuts = [names if old == new else () for names, old, new in triples]
        return ops.moved(part, sharding.update(spec=PartitionSpec.of_spec_axes(cuts)))

    return laid_out if sharding.mesh.are_all_axes_auto else take
