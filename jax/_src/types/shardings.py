"""How an array is laid out over devices."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from jax._src.base import locks
from jax._src.base.errors import DuplicateSpecError
from jax._src.types import memory
from jax._src.types.meshes import NO_MESH, AxisName, AxisNames, BaseMesh, Mesh, current_scope
from jax._src.types.partition_spec import PartitionSpec, SpecAxes

Index = tuple[slice, ...]


class Sharding:
    """Says which part of an array each of some devices holds."""

    memory_kind = memory.DEVICE
    unreduced: frozenset[AxisName] = frozenset()
    """The mesh axes along which the devices hold terms of the array."""

    @property
    def _device_assignment(self) -> tuple[Any, ...]:
        """The devices, in the order of a program's partitions."""
        raise NotImplementedError

    def tiles(self, ndim: int) -> tuple[tuple[int, ...], ...]:
        """For each axis of an array, the number of the tile that each device holds."""
        raise NotImplementedError

    @property
    def device_set(self) -> set[Any]:
        return set(self._device_assignment)

    @property
    def num_devices(self) -> int:
        return len(self._device_assignment)

    @locks.cached_property
    def local_devices(self) -> tuple[Any, ...]:
        """This process's devices, in the order of an array's shards."""
        return tuple(device for device in self._device_assignment if device.is_addressable)

    @property
    def _addressable_device_assignment(self) -> tuple[Any, ...]:
        """This process's devices, in order. orbax reads it."""
        return self.local_devices

    @property
    def addressable_devices(self) -> set[Any]:
        return set(self.local_devices)

    @property
    def is_fully_addressable(self) -> bool:
        """Whether all the devices belong to this process."""
        return len(self.local_devices) == self.num_devices

    @property
    def is_fully_replicated(self) -> bool:
        """Whether each device holds the whole array."""
        return True

    def shard_shape(self, global_shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of each device's part."""
        return tuple(global_shape)

    def devices_indices_map(self, global_shape: Sequence[int]) -> dict[Any, Index]:
        """Each device's part, as an index into the whole array."""
        columns = [
            [slice(None) if size == whole else slice(t * size, (t + 1) * size) for t in tiles]
            for tiles, size, whole in zip(
                self.tiles(len(global_shape)),
                self.shard_shape(global_shape),
                global_shape,
                strict=True,
            )
        ]
        return {
            device: tuple(column[i] for column in columns)
            for i, device in enumerate(self._device_assignment)
        }

    def addressable_devices_indices_map(self, global_shape: Sequence[int]) -> dict[Any, Index]:
        """The same for only this process's devices."""
        indices = self.devices_indices_map(global_shape)
        return {device: indices[device] for device in self.local_devices}

    def is_equivalent_to(self, other: Sharding, ndim: int) -> bool:
        """Whether both put the same parts of an array of rank `ndim` into the same memories."""
        return (
            self.memory_kind == other.memory_kind
            and self._places() == other._places()
            and self.tiles(ndim) == other.tiles(ndim)
            and self.terms() == other.terms()
        )

    def _places(self) -> Any:
        return self._device_assignment

    def terms(self) -> tuple[Any, ...] | None:
        """If the devices hold terms: how those combine, and then the number of each one's term."""
        return None

    def check_compatible_aval(self, aval_shape: Sequence[Any]) -> None:
        """Raises ValueError if the sharding speaks of more axes than the shape has."""

    def with_memory_kind(self, kind: str) -> Sharding:
        """The same parts, in that memory of each device."""
        raise NotImplementedError

    def in_type(self, shape: Sequence[Any]) -> NamedSharding | None:
        """What the type of an array of this shape says of the sharding. None is nothing."""
        if self.memory_kind != memory.PINNED_HOST:
            return None
        return NamedSharding(NO_MESH, PartitionSpec(), memory_kind=self.memory_kind).in_type(shape)


class SingleDeviceSharding(Sharding):
    """The whole array is on one device."""

    def __init__(self, device: Any, *, memory_kind: str | None = None) -> None:
        self.memory_kind = memory.checked_kind(memory_kind)
        if not hasattr(device, "process_index"):
            raise TypeError(f"SingleDeviceSharding needs a device, got {device!r}.")
        self.device = device

    @property
    def _device_assignment(self) -> tuple[Any, ...]:
        return (self.device,)

    def tiles(self, ndim: int) -> tuple[tuple[int, ...], ...]:
        return ((0,),) * ndim

    def with_memory_kind(self, kind: str) -> SingleDeviceSharding:
        return SingleDeviceSharding(self.device, memory_kind=kind)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, SingleDeviceSharding)
            and self.device == other.device
            and self.memory_kind == other.memory_kind
        )

    def __hash__(self) -> int:
        return hash(self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(SingleDeviceSharding, memory_kind=self.memory_kind), (self.device,)

    def __repr__(self) -> str:
        return f"SingleDeviceSharding(device={self.device!r}, memory_kind={self.memory_kind})"


class NamedSharding(Sharding):
    """The array is cut along the axes of `mesh` as `spec` says, and repeated along the others."""

    def __init__(
        self, mesh: BaseMesh, spec: PartitionSpec, *, memory_kind: str | None = None
    ) -> None:
        self.memory_kind = memory.checked_kind(memory_kind)
        if not isinstance(mesh, BaseMesh) or not isinstance(spec, PartitionSpec):
            raise TypeError(
                f"NamedSharding needs a mesh and a PartitionSpec, got {mesh!r}, {spec!r}."
            )
        self.mesh, self.spec, self.unreduced = mesh, spec, spec.unreduced
        self._names = [name for names in spec.spec_axes() for name in names]
        mesh.check_names(self._names, spec)
        if len(set(self._names)) != len(self._names):
            raise DuplicateSpecError(
                f"A mesh axis can cut only one axis of an array, but {spec} repeats one."
            )
        if marked := spec.unreduced | spec.reduced:
            mesh.check_names(marked, spec)
            if not marked.isdisjoint(mesh.auto_axes):
                raise ValueError(
                    f"Only explicit mesh axes can be unreduced or reduced, got {spec} for {mesh}."
                )

    @property
    def _device_assignment(self) -> tuple[Any, ...]:
        if not isinstance(self.mesh, Mesh):
            raise ValueError(f"{self.mesh} has no devices. Use a Mesh, or jax.set_mesh.")
        return self.mesh.flat_devices

    @property
    def num_devices(self) -> int:
        return self.mesh.size

    @property
    def is_fully_replicated(self) -> bool:
        return self.mesh.extent([*self._names, *self.unreduced]) == 1

    @property
    def replicated_axes(self) -> frozenset[AxisName]:
        return frozenset(self.mesh.axis_names) - {*self._names, *self.unreduced, *self.spec.reduced}

    def _places(self) -> Any:
        return self.mesh.flat_devices if isinstance(self.mesh, Mesh) else self.mesh.size

    def terms(self) -> tuple[Any, ...] | None:
        if self.mesh.extent(self.unreduced) == 1:
            return None
        numbers = self.mesh.positions(self.mesh.in_order(self.unreduced))
        return (self.spec.unreduced_kind, *numbers.tolist())

    def check_compatible_aval(self, aval_shape: Sequence[Any]) -> None:
        if len(self.spec) > len(aval_shape):
            raise ValueError(f"{self.spec} is too long for an array of shape {tuple(aval_shape)}.")

    def spec_axes(self, shape: Sequence[Any]) -> SpecAxes:
        """The spec's normal form for an array of this shape, which it must divide."""
        spec_axes = self.spec.spec_axes(len(shape))
        if any(spec_axes[len(shape) :]):
            raise ValueError(f"{self.spec} is too long for an array of shape {tuple(shape)}.")
        for axis, (extent, names) in enumerate(zip(shape, spec_axes, strict=False)):
            if names and extent % self.mesh.extent(names) != 0:
                raise ValueError(
                    f"{self.spec} cuts axis {axis} of an array of shape {tuple(shape)} into "
                    f"{self.mesh.extent(names)} parts, but {extent} is not divisible by that."
                )
        return spec_axes[: len(shape)]

    def tiles(self, ndim: int) -> tuple[tuple[int, ...], ...]:
        spec_axes = self.spec.spec_axes(ndim)[:ndim]
        return tuple(tuple(self.mesh.positions(names).tolist()) for names in spec_axes)

    def shard_shape(self, global_shape: Sequence[int]) -> tuple[int, ...]:
        pairs = zip(global_shape, self.spec_axes(global_shape), strict=True)
        return tuple(extent // self.mesh.extent(names) for extent, names in pairs)

    def update(self, **changes: Any) -> NamedSharding:
        """A sharding with another `mesh`, `spec` or `memory_kind`."""
        own: dict[str, Any] = {
            "mesh": self.mesh,
            "spec": self.spec,
            "memory_kind": self.memory_kind,
        }
        return NamedSharding(**own | changes)

    def with_memory_kind(self, kind: str) -> NamedSharding:
        return self.update(memory_kind=kind)

    def with_spec_axes(self, spec_axes: Sequence[AxisNames]) -> NamedSharding:
        return self.update(spec=self.spec.update(spec_axes))

    def in_type(self, shape: Sequence[Any]) -> NamedSharding | None:
        return _in_type(self, tuple(shape))

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, NamedSharding)
            and self.spec == other.spec
            and self.mesh == other.mesh
            and self.memory_kind == other.memory_kind
        )

    def __hash__(self) -> int:
        return hash((self.mesh, self.spec))

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(NamedSharding, memory_kind=self.memory_kind)
        return make, (self.mesh, self.spec)

    def __repr__(self) -> str:
        is_shown = isinstance(self.mesh, Mesh) or self.memory_kind != memory.DEVICE
        kind = f", memory_kind={self.memory_kind}" * is_shown
        return f"NamedSharding(mesh={self.mesh}, spec={self.spec}{kind})"


@functools.lru_cache(4096)
def _in_type(sharding: NamedSharding, shape: tuple[Any, ...]) -> NamedSharding | None:
    """Types know the abstract mesh, the cuts along its explicit axes, and pinned memory."""
    mesh, is_pinned = sharding.mesh.abstract_mesh, sharding.memory_kind == memory.PINNED_HOST
    if mesh.empty and not is_pinned:
        return None
    explicit = mesh.explicit_axes
    whole = sharding.spec_axes(shape) if explicit else [()] * len(shape)
    spec = sharding.spec.update([[name for name in names if name in explicit] for names in whole])
    return NamedSharding(mesh, spec, memory_kind=sharding.memory_kind if is_pinned else None)


def replicated(mesh: BaseMesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def is_single_device_sharding(sharding: Sharding) -> bool:
    """Whether `sharding` puts a whole array on one device, without a mesh."""
    return isinstance(sharding, SingleDeviceSharding)


def make_single_device_sharding(device: Any, *, memory_kind: str | None = None) -> Sharding:
    """The sharding that puts a whole array on `device`."""
    return SingleDeviceSharding(device, memory_kind=memory_kind)


class Format:
    """A sharding, with a layout in memory. Arrays are always dense and in row-major order."""

    def __init__(self, layout: Layout | None = None, sharding: Sharding | None = None) -> None:
        self.layout, self.sharding = layout, sharding

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Format) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.layout, self.sharding))

    def __repr__(self) -> str:
        return f"Format(layout={self.layout}, sharding={self.sharding})"


@dataclasses.dataclass(frozen=True)
class Layout:
    """The order of an array's axes in memory. Only the row-major one is supported."""

    major_to_minor: tuple[int, ...]
    tiling: tuple[Any, ...] | None = ()

    def __post_init__(self) -> None:
        if self.tiling or list(self.major_to_minor) != sorted(self.major_to_minor):
            raise NotImplementedError(f"Javelin supports only row-major layouts, got {self}.")


WHOLE_IN_MESH_BLOCK: Any = object()
"""What None means among the `out_shardings` of `pjit`."""


def as_sharding(where: Any, context: str) -> Sharding | None:
    """The sharding that a user's device, spec, format or sharding stands for."""
    if where is WHOLE_IN_MESH_BLOCK:
        return replicated(entered[-1]) if (entered := current_scope().entered) else None
    if isinstance(where, Format):
        where = where.sharding
    if where is None or isinstance(where, Sharding):
        return None if isinstance(where, NamedSharding) and where.mesh.empty else where
    if isinstance(where, PartitionSpec):
        if (mesh := current_scope().implied) is None:
            raise ValueError(
                f"{context} got {where}, but there is no mesh. Pass a NamedSharding, or set a mesh "
                "with jax.set_mesh."
            )
        return NamedSharding(mesh, where)
    if hasattr(where, "device_kind"):
        return SingleDeviceSharding(where)
    raise ValueError(
        f"{context} needs a Device, a Sharding, a PartitionSpec or None, got {where!r}."
    )
