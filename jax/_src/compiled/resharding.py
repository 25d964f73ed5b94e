"""What a sharding constraint does to a concrete array: it moves it."""

from __future__ import annotations

from _javelin import native

from jax._src.base import caches
from jax._src.compiled.programs import Request, list_structure, program_of
from jax._src.core.jaxpr import Jaxpr, Var
from jax._src.core.values import ArrayImpl
from jax._src.devices import shards
from jax._src.devices.placements import committed_shardings, find_target, placement_of
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import Mesh, current_scope
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding


def reshard(x: ArrayImpl, *, sharding: Sharding) -> ArrayImpl:
    if isinstance(sharding, NamedSharding):
        if PartitionSpec.UNCONSTRAINED in sharding.spec:
            sharding = sharding.with_spec_axes(sharding.spec.spec_axes())
        if not isinstance(sharding.mesh, Mesh):
            own = [s for s in committed_shardings([x._placement]) if s.num_devices > 1]
            if not own and current_scope().mesh is None:
                return x  # Nothing says which devices are meant, and any can take it from here.
            sharding = find_target("a sharding constraint", [sharding, *own]).concrete(sharding)
    source = x._placement.sharding if x._placement else None
    devices = sharding._device_assignment
    # The host sees all of the CPU's memory, and need not wait for a compiler to rearrange it.
    is_near = devices[0].platform == "cpu" and sharding.is_fully_addressable
    if (
        source is None
        or source.is_fully_replicated
        or is_near
        or source._device_assignment != devices
    ):
        return shards.move(x, placement_of(sharding, True))
    return _resharding_plan(x.aval, Request((x._placement,), (sharding,))).launch([x])[0]


@caches.memoize(256)
def _resharding_plan(aval: ArrayType, request: Request) -> native.Plan:
    var = Var(aval)
    return program_of(Jaxpr([var], [var], []), "reshard", request).plan(list_structure(1))
