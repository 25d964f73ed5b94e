"""Cutting arrays into shards, joining them, and moving them between devices."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from _javelin import native
from _javelin.native import Placement

from jax._src.core.values import ArrayImpl
from jax._src.devices import device_copies
from jax._src.devices.backends import Device
from jax._src.devices.placements import placement_of, sharding_of
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import Mesh
from jax._src.types.shapes import Shape
from jax._src.types.shardings import Index, Sharding, SingleDeviceSharding

T = TypeVar("T")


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


def local_parts(array: ArrayImpl) -> list[ArrayImpl]:
    """An array for each of this process's devices, on the same memory."""
    sharding = sharding_of(array._placement)
    committed = array._placement is not None and array._placement.committed
    placements = [placement_of(SingleDeviceSharding(d), committed) for d in sharding.local_devices]
    return native.split_shards(array, shard_type(array.aval, sharding), placements)


def shards_of(array: ArrayImpl) -> list[Shard]:
    sharding = sharding_of(array._placement)
    parts = dict(zip(sharding.local_devices, local_parts(array), strict=True))
    counts: dict[str, int] = {}
    shards = []
    for device, index in sharding.devices_indices_map(array.shape).items():
        counts[repr(index)] = replica = counts.get(repr(index), -1) + 1
        shards.append(Shard(device, index, replica, parts.get(device)))
    return shards


def _transfer(array: ArrayImpl, device: Device) -> ArrayImpl:
    if device.handle is None:  # A CPU without its plugin.
        return native.alias(native.copy_as(native.view(array), array.aval), array.aval, None)
    return native.transfer(array, device.handle, None)


def join(aval: ArrayType, placement: Any, parts: Sequence[ArrayImpl]) -> ArrayImpl:
    """The array whose local shards are `parts`, which are moved to their devices if need be."""
    pairs = zip(parts, placement.sharding.local_devices, strict=True)
    moved = [_transfer(part, device) for part, device in pairs]
    return native.join_shards(aval.annotated(placement.sharding), placement, moved)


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
    parts = [(x.index, x.data) for x in shards_of(array) if x.data is not None and not x.replica_id]
    for _, part in parts:
        native.start_download(part)
    whole = np.empty(stored.shape, stored.dtype)
    for index, part in parts:
        whole[index] = native.view(part)
    return native.copy_as(whole, array.aval.annotated())


def upload(array: ArrayImpl) -> ArrayImpl:
    """Starts the copy of a new array to its accelerator, which would otherwise wait for its use."""
    placement = array._placement
    if placement is None or placement.on_host or placement.sharding.num_devices > 1:
        return array
    return native.transfer(array, placement.sharding._device_assignment[0].handle, placement)


def _stays_on_devices(array: ArrayImpl, source: Sharding, target: Sharding) -> bool:
    client = source._device_assignment[0].client
    return (
        client.name != "cpu"
        and client is target._device_assignment[0].client
        and (source.is_fully_addressable or source.is_fully_replicated)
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
    if _stays_on_devices(array, source, target):
        return join(array.aval, placement, _cut_on_devices(array, target))
    whole = array if array._placement is None else gather(array)
    if placement is None:
        return _transfer(whole, target.local_devices[0])
    if target.is_fully_replicated:
        return join(array.aval, placement, [whole] * len(target.local_devices))
    values = native.view(whole)
    parts = make_parts(array.shape, target, lambda index: native.copy_as(values[index], part_type))
    return join(array.aval, placement, parts)


native.install_hooks(gather=gather, move=move)
