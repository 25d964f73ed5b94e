"""How a program's results lie on its devices, and in which memory."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.devices.placements import Target, result_sharding
from jax._src.types import memory
from jax._src.types.array_type import ArrayType
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding
from jax._src.xla import optimized


def settled_sharding(
    target: Target, arguments: Sequence[Sharding], asked: Sharding | None, aval: ArrayType
) -> Sharding | None:
    """A result's sharding, if what was `asked` or its type leaves the compiler no choice."""
    if not target.meshes:
        return None
    mesh = target.meshes[0]
    if asked is None:
        if mesh.explicit_axes and (aval.unreduced or aval.spec.reduced):
            return result_sharding(mesh, aval)
        if target.is_partitioned and mesh.auto_axes:
            return None
        if mesh.explicit_axes or target.is_partitioned:
            return result_sharding(mesh, aval)
        return named_sharding(target, arguments, ((0,),) * aval.ndim)
    if not isinstance(asked, NamedSharding):
        return asked
    asked.shard_shape(aval.shape)
    return None if PartitionSpec.UNCONSTRAINED in asked.spec.partitions else target.concrete(asked)


def named_sharding(
    target: Target, arguments: Sequence[Sharding], tiles: optimized.Tiles
) -> Sharding | None:
    """One of the `arguments` is preferred, so that a result fed back compiles nothing."""

    def fits(x: Any) -> bool:
        is_plain = isinstance(x, NamedSharding) and not x.unreduced and not x.spec.reduced
        return is_plain and len(x.spec) <= len(tiles) and x.tiles(len(tiles)) == tiles

    named = (optimized.name_tiles(tiles, mesh) for mesh in target.meshes)
    found: Any = next(itertools.chain(filter(fits, arguments), filter(None, named)), None)
    if found and found.mesh.explicit_axes:
        return found.with_spec_axes(found.spec.spec_axes(len(tiles)))
    return found


def between_memories(jaxpr: Jaxpr, inputs: Sequence[str], outputs: Sequence[str]) -> Jaxpr:
    """Takes and gives arrays in these kinds of memory, where its types say others."""
    if [*inputs, *outputs] == [x.memory_kind for x in jaxpr.in_avals + jaxpr.out_avals]:
        return jaxpr

    def moved(x: Array, own: str, wanted: str) -> Array:
        if own != wanted and memory.DEVICE not in (own, wanted):
            x = ops.in_memory(x, memory.DEVICE)
        return x if own == wanted else ops.in_memory(x, wanted)

    def run(*operands: Array) -> list[Array]:
        taken = [
            moved(x, kind, x.aval.memory_kind) for x, kind in zip(operands, inputs, strict=True)
        ]
        pairs = zip(evaluate(jaxpr, taken), outputs, strict=True)
        return [moved(x, x.aval.memory_kind, kind) for x, kind in pairs]

    return stage(run, jaxpr.in_avals)
