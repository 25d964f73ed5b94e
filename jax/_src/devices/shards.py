"""Cutting arrays into shards, joining them, and moving them between devices."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from _javelin import native
from _javelin.native import Placement

from jax._src import ops
from jax._src.core.compile_time import eval_context
from jax._src.core.values import ArrayImpl
from jax._src.devices import device_copies
from jax._src.devices.backends import Device
from jax._src.devices.placements import placement_of, sharding_of
from jax._src.types import memory
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import Mesh
from jax._src.types.partition_spec import UnreducedKind
from jax._src.types.shapes import Shape
from jax._src.types.shardings import Index, Sharding, SingleDeviceSharding

T = TypeVar("T")

_COMBINE = {UnreducedKind.sum: np.add, UnreducedKind.max: np.maximum, UnreducedKind.min: np.minimum}


@dataclasses.dataclass(frozen=True)
class Shard:
    """The part `index` of an array, on one device.

    Attributes:
      replica_id: how many earlier devices hold the same part.
      data: None if the device belongs to another process.
    """

    device: Device
    index: Index
    replica_id: int
    data: ArrayImpl | None


def shard_type(aval: ArrayType, sharding: Sharding) -> ArrayType:
    return ArrayType(sharding.shard_shape(aval.shape), aval.dtype, aval.weak_type)


def stored_shard_type(aval: ArrayType, sharding: Sharding) -> ArrayType:
    """A term has one more axis, as in compiled programs, so nothing takes it for the whole."""
    part = shard_type(aval, sharding)
    return part.update((*part.shape, 1)) if sharding.terms() else part


def local_parts(array: ArrayImpl) -> list[ArrayImpl]:
    """An array for each of this process's devices, on the same memory. A term is copied."""
    sharding = sharding_of(array._placement)
    committed = array._placement is not None and array._placement.committed
    singles = [
        SingleDeviceSharding(d, memory_kind=sharding.memory_kind) for d in sharding.local_devices
    ]
    placements = [placement_of(single, committed) for single in singles]
    part_type = stored_shard_type(array.aval, sharding).annotated(singles[0] if singles else None)
    parts = native.split_shards(array, part_type, placements)
    if not sharding.terms():
        return parts
    term_type = shard_type(array.aval, sharding)
    return [move(native.copy_as(native.view(x)[..., 0], term_type), x._placement) for x in parts]


def shards_of(array: ArrayImpl) -> list[Shard]:
    sharding = sharding_of(array._placement)
    parts = dict(zip(sharding.local_devices, local_parts(array), strict=True))
    counts: dict[Any, int] = {}
    shards = []
    indices = sharding.devices_indices_map(array.shape)
    for (device, index), term in zip(indices.items(), _term_numbers(sharding), strict=True):
        counts[repr(index), term] = replica = counts.get((repr(index), term), -1) + 1
        shards.append(Shard(device, index, replica, parts.get(device)))
    return shards


def _term_numbers(sharding: Sharding) -> Sequence[int]:
    return terms[1:] if (terms := sharding.terms()) else [0] * sharding.num_devices


def _transfer(array: ArrayImpl, device: Device) -> ArrayImpl:
    if device.handle is None:  # A CPU without its plugin.
        return native.alias(native.copy_as(native.view(array), array.aval), array.aval, None)
    return native.transfer(array, device.handle, None)


def _has_own_memory(sharding: Sharding) -> bool:
    """All kinds of a CPU's memory are the same one, so there a kind is only a label."""
    return sharding._device_assignment[0].platform != "cpu"


def _in_memory(array: ArrayImpl, kind: str) -> Any:
    with eval_context():
        return ops.in_memory(array, kind)


def join(aval: ArrayType, placement: Any, parts: Sequence[ArrayImpl]) -> ArrayImpl:
    """The array whose local shards are `parts`, which are moved to their devices if need be."""
    sharding = placement.sharding
    if _has_own_memory(sharding) and sharding.memory_kind != memory.DEVICE:
        on_devices = placement_of(sharding.with_memory_kind(memory.DEVICE), placement.committed)
        return _in_memory(join(aval, on_devices, parts), sharding.memory_kind)
    if sharding.terms():
        stored = stored_shard_type(aval, sharding)
        parts = [native.copy_as(native.view(x)[..., None], stored) for x in parts]
    pairs = zip(parts, sharding.local_devices, strict=True)
    moved = [_transfer(part, device) for part, device in pairs]
    return native.join_shards(aval.annotated(placement.sharding), placement, moved)


def duplicate(array: ArrayImpl) -> ArrayImpl:
    """The same values in the same place, in memory of their own."""
    if array._placement is None:
        return native.copy_as(native.view(array), array.aval)
    parts = [native.copy_as(native.view(part), part.aval) for part in local_parts(array)]
    return join(array.aval, array._placement, parts)


def make_parts(shape: Shape, sharding: Sharding, make: Callable[[Index], T]) -> list[T]:
    """`make(index)` for each local device. It is asked once for a part that several hold."""
    indices = sharding.addressable_devices_indices_map(shape).values()
    # A slice has no hash before Python 3.12.
    parts = {key: make(index) for key, index in {repr(i): i for i in indices}.items()}
    return [parts[repr(index)] for index in indices]


def reinterpreted(array: Any, mesh: Mesh) -> ArrayImpl:
    """The array on `mesh` that has the same spec and the same shards in this process."""
    sharding, parts = array.sharding.update(mesh=mesh), local_parts(array)
    extents = zip(parts[0].shape, sharding.spec.spec_axes(array.ndim), strict=False)
    shape = [extent * mesh.extent(names) for extent, names in extents]
    return join(array.aval.annotated().update(shape), placement_of(sharding, True), parts)


def gather(array: ArrayImpl) -> ArrayImpl:
    """The whole of an array, in one piece on the host."""
    sharding = sharding_of(array._placement)
    if sharding.is_fully_replicated:
        return native.alias(local_parts(array)[0], array.aval.annotated(), None)
    if not sharding.is_fully_addressable:
        raise RuntimeError(
            "Fetching the value of an array that spans devices of other processes is not possible. "
            "Use its addressable_shards, or jax.experimental.multihost_utils.process_allgather."
        )
    stored = array.aval.physical()
    pairs = zip(shards_of(array), _term_numbers(sharding), strict=True)
    parts = [
        (x.index, x.data, term) for x, term in pairs if x.data is not None and not x.replica_id
    ]
    for _, part, _ in parts:
        native.start_download(part)
    whole, terms = np.empty(stored.shape, stored.dtype), sharding.terms()
    for index, part, term in parts:
        values = native.view(part)
        whole[index] = _COMBINE[terms[0]](whole[index], values) if terms and term else values
    return native.copy_as(whole, array.aval.annotated())


def upload(array: ArrayImpl) -> ArrayImpl:
    """Starts the copy of a new array to its accelerator, which would otherwise wait for its use."""
    placement = array._placement
    if placement is None or placement.on_host or placement.sharding.num_devices > 1:
        return array
    if placement.sharding.memory_kind != memory.DEVICE:
        return array
    return native.transfer(array, placement.sharding._device_assignment[0].handle, placement)


def _stays_on_devices(array: ArrayImpl, source: Sharding, target: Sharding) -> bool:
    client = source._device_assignment[0].client
    return (
        client.name != "cpu"
        and client is target._device_assignment[0].client
        and (source.is_fully_addressable or source.is_fully_replicated)
        and not (source.terms() or target.terms())
        and array.size > 0
        and native.is_on_device(array)
    )


def _cut_on_devices(array: ArrayImpl, target: Sharding) -> list[ArrayImpl]:
    def box_of(index: Index) -> device_copies.Box:
        return device_copies.box_of(index, array.shape)

    sources = [(box_of(x.index), x.data) for x in shards_of(array) if x.data is not None]
    indices = target.addressable_devices_indices_map(array.shape)
    return [device_copies.assemble(box_of(i), device, sources) for device, i in indices.items()]


def move(array: ArrayImpl, placement: Placement | None) -> ArrayImpl:
    """The same values at `placement`. Memory is shared wherever that is possible."""
    source, target = sharding_of(array._placement), sharding_of(placement)
    part_type = shard_type(array.aval, target)
    if array._placement is not None and source.is_equivalent_to(target, array.ndim):
        return upload(native.alias(array, array.aval.annotated(target), placement))
    if _has_own_memory(source) and source.memory_kind != memory.DEVICE:
        return move(_in_memory(array, memory.DEVICE), placement)
    if _stays_on_devices(array, source, target):
        return join(array.aval, placement, _cut_on_devices(array, target))
    whole = array if array._placement is None else gather(array)
    if placement is None:
        return _transfer(whole, target.local_devices[0])
    if target.is_fully_replicated:
        return join(array.aval, placement, [whole] * len(target.local_devices))
    values = native.view(whole)
    parts = make_parts(array.shape, target, lambda index: native.copy_as(values[index], part_type))
    if (terms := target.terms()) and terms[0] is UnreducedKind.sum:
        zeros = native.copy_as(np.zeros_like(native.view(parts[0])), part_type)
        numbers = dict(zip(target._device_assignment, terms[1:], strict=True))
        parts = [
            zeros if numbers[d] else x for d, x in zip(target.local_devices, parts, strict=True)
        ]
    return join(array.aval, placement, parts)


native.install_hooks(gather=gather, move=move)
