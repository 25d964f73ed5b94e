"""Where arrays are, and from that, where a computation on them runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from _javelin import native
from _javelin.native import Placement

from jax._src.core.refs import Ref
from jax._src.devices import backends
from jax._src.devices.backends import Device
from jax._src.options import config
from jax._src.types import memory
from jax._src.types.meshes import Mesh, current_scope
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding, Sharding, SingleDeviceSharding, replicated

Placements = tuple[Placement | None, ...]


# Native code borrows these for good, so the first must stay if two threads make one at once.
_interned: dict[tuple[Sharding, bool], Placement | None] = {}


def placement_of(sharding: Sharding, committed: bool, /) -> Placement | None:
    """The interned record that arrays carry. None is the first CPU device, uncommitted."""
    try:
        return _interned[sharding, committed]
    except KeyError:
        pass
    return _interned.setdefault((sharding, committed), _new_placement(sharding, committed))


def _new_placement(sharding: Sharding, committed: bool) -> Placement | None:
    first = sharding._device_assignment[0]
    on_host = isinstance(sharding, SingleDeviceSharding) and first.platform == "cpu"
    on_host &= sharding.memory_kind == memory.DEVICE
    if on_host and not committed and first is first.client.local_devices()[0]:
        return None
    return Placement(sharding, committed, on_host)


def sharding_of(placement: Placement | None) -> Sharding:
    if placement is None:
        return SingleDeviceSharding(backends.local_devices(backend="cpu")[0])
    return placement.sharding


def placements_of(operands: Iterable[Any]) -> Placements:
    """Of arrays, of what refs hold, and of the structs that stand for arrays."""

    def of(x: Any) -> Placement | None:
        if isinstance(x, Ref):
            x = x._value
        if isinstance(x, native.Array):
            return getattr(x, "_placement", None)
        sharding = getattr(x, "sharding", None) if not hasattr(x, "is_annotated") else None
        has_devices = isinstance(getattr(sharding, "mesh", None), Mesh | None)
        return (
            placement_of(sharding, True) if isinstance(sharding, Sharding) and has_devices else None
        )

    return tuple(map(of, operands))


def _chosen_device(context: config.Context) -> Device | None:
    """The default device, unless it is the first CPU device, which needs no back end to name."""
    choice = context.default_device
    if isinstance(choice, Device):
        return choice
    if not isinstance(choice, str | None):
        raise ValueError(f"jax_default_device must be a device or a platform, got {choice!r}.")
    platform = choice or backends.default_backend()
    return None if platform == "cpu" else backends.local_devices(backend=platform)[0]


def default_placement(context: config.Context) -> tuple[Placement | None, bool]:
    """Where new arrays go, and whether eager kernels may compute them."""
    device = _chosen_device(context)
    placement = placement_of(SingleDeviceSharding(device), False) if device else None
    return placement, context.mesh_scope.mesh is None and (placement is None or placement.on_host)


class Target(NamedTuple):
    """Where a program runs.

    Attributes:
      whole: the placement of an array that each of its devices holds in full.
      meshes: those that are involved. They all have the same devices in the same order.
    """

    whole: Placement | None
    meshes: tuple[Mesh, ...] = ()

    @property
    def devices(self) -> tuple[Device, ...]:
        return sharding_of(self.whole)._device_assignment

    @property
    def platform(self) -> str:
        """What programs are lowered for: "cuda" or "rocm" where a device says "gpu"."""
        return "cpu" if self.whole is None else self.devices[0].client.name

    @property
    def is_partitioned(self) -> bool:
        return bool(self.meshes) and self.meshes[0].size > 1

    def concrete(self, sharding: Sharding) -> NamedSharding:
        """`sharding`, on the devices of a target that has a mesh."""
        if not isinstance(sharding, NamedSharding):
            return replicated(self.meshes[0]).with_memory_kind(sharding.memory_kind)
        return with_devices(sharding, self.devices)


def result_sharding(mesh: Mesh, aval: Any) -> NamedSharding:
    """How an array of type `aval` lies on `mesh`, if the compiler cuts it no further."""
    is_typed = mesh.explicit_axes and aval.mesh.shape_tuple in ((), mesh.shape_tuple)
    spec = aval.spec if is_typed else PartitionSpec()
    return NamedSharding(mesh, spec, memory_kind=aval.memory_kind)


def with_devices(sharding: NamedSharding, devices: Sequence[Device]) -> NamedSharding:
    mesh = sharding.mesh
    if isinstance(mesh, Mesh):
        return sharding
    if mesh.size != len(devices):
        raise ValueError(
            f"{mesh} needs {mesh.size} devices, but the computation is on {len(devices)}. Put the "
            "arguments on a mesh with jax.device_put, or set one with jax.set_mesh."
        )
    grid = np.reshape(np.array(devices, object), mesh.axis_sizes)
    return sharding.update(mesh=Mesh(grid, mesh.axis_names, mesh.axis_types))


def find_target(
    name: str, required: Iterable[Sharding], preferred: Iterable[Sharding] = ()
) -> Target:
    """Where a computation runs, whose committed arrays and meshes have the shardings `required`.

    Without any, it runs on the current mesh, at the first of `preferred`, or on the default device.
    """
    given = list(dict.fromkeys(required))
    concrete = [s for s in given if isinstance(getattr(s, "mesh", None), Mesh | None)]
    abstract = [s for s in given if s not in concrete and isinstance(s, NamedSharding)]
    if not concrete:
        mesh = current_scope().mesh
        concrete = [replicated(mesh)] if mesh else list(preferred)[:1]
    if not concrete:
        default = default_placement(config.current())[0]
        if not abstract:
            return Target(default)
        concrete = [sharding_of(default)]
    devices = concrete[0]._device_assignment
    for other in concrete:
        if other._device_assignment != devices:
            raise ValueError(
                f"Received incompatible devices for {name}: {concrete[0]} is on {_ids(devices)}, "
                f"and {other} is on {_ids(other._device_assignment)}. Move the arrays to one set "
                "of devices, in one order, with jax.device_put."
            )
    named = [with_devices(s, devices) for s in concrete + abstract if isinstance(s, NamedSharding)]
    meshes: Any = tuple(dict.fromkeys(s.mesh for s in named))
    whole = replicated(meshes[0]) if meshes else concrete[0].with_memory_kind(memory.DEVICE)
    return Target(placement_of(whole, True), meshes)


def committed_shardings(placements: Iterable[Placement | None]) -> list[Sharding]:
    return [placement.sharding for placement in placements if placement and placement.committed]


def _ids(devices: Sequence[Device]) -> str:
    return f"[{', '.join(map(str, devices))}]"


native.install_hooks(default_placement=default_placement)
