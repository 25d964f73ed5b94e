"""Grids of devices with named axes, and the one that the current thread works on."""

from __future__ import annotations

import collections
import dataclasses
import enum
import math
import operator
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jax._src.base import locks
from jax._src.options import config

AxisName = Hashable
AxisNames = tuple[AxisName, ...]


class AxisType(enum.Enum):
    """Who decides how arrays lie along a mesh axis: the compiler, their types, or `shard_map`."""

    Auto = enum.auto()
    Explicit = enum.auto()
    Manual = enum.auto()

    def __repr__(self) -> str:
        return self.name


@dataclasses.dataclass(frozen=True)
class AbstractDevice:
    """The kind of a mesh's devices."""

    device_kind: str
    num_cores: int | None = None
    platform: str | None = None


def as_names(names: Any) -> AxisNames:
    """One axis name or several, as a tuple."""
    return tuple(names) if isinstance(names, tuple | list | set | frozenset) else (names,)


class BaseMesh:
    """Named axes, each with a size and a type. Immutable."""

    def __init__(self, axis_sizes: Sequence[int], axis_names: Any, axis_types: Any) -> None:
        self.axis_names = as_names(axis_names)
        self.axis_sizes = tuple(map(operator.index, axis_sizes))
        count = len(self.axis_names)
        self.axis_types = (AxisType.Auto,) * count if axis_types is None else as_names(axis_types)
        if len(self.axis_sizes) != count:
            raise ValueError(
                f"A mesh needs one name for each axis, got the shape {self.axis_sizes} and the "
                f"names {self.axis_names}."
            )
        if len(set(self.axis_names)) != count or None in self.axis_names:
            raise ValueError(f"Mesh axis names must be distinct and not None, got {axis_names}.")
        if any(size < 1 for size in self.axis_sizes):
            raise ValueError(f"Mesh axis sizes must be positive, got {self.axis_sizes}.")
        if not all(isinstance(kind, AxisType) for kind in self.axis_types):
            raise TypeError(f"axis_types must be jax.sharding.AxisType values, got {axis_types}.")
        if len(self.axis_types) != count:
            raise ValueError(
                f"The mesh axes {self.axis_names} need {count} types, got {axis_types}."
            )

    @property
    def abstract_mesh(self) -> AbstractMesh:
        """The same axes, without devices."""
        raise NotImplementedError

    @locks.cached_property
    def shape(self) -> Mapping[AxisName, int]:
        """The size of each axis, by name."""
        return collections.OrderedDict(self.shape_tuple)

    @property
    def shape_tuple(self) -> tuple[tuple[AxisName, int], ...]:
        return tuple(zip(self.axis_names, self.axis_sizes, strict=True))

    @property
    def size(self) -> int:
        """The number of devices."""
        return math.prod(self.axis_sizes) if self.axis_sizes else 0

    @property
    def empty(self) -> bool:
        return self.size == 0

    def extent(self, names: Iterable[AxisName]) -> int:
        """The product of the sizes of some axes."""
        return math.prod(self.shape[name] for name in names)

    def in_order(self, names: Container[AxisName]) -> AxisNames:
        return tuple(name for name in self.axis_names if name in names)

    def positions(self, names: AxisNames) -> np.ndarray:
        """Each device's index along the axes `names`, of which the last varies fastest."""
        coordinates = dict(zip(self.axis_names, np.indices(self.axis_sizes), strict=True))
        position = np.zeros(self.axis_sizes, np.int64)
        for name in names:
            position = position * self.shape[name] + coordinates[name]
        return position.ravel()

    def check_names(self, names: Iterable[AxisName], holder: Any) -> None:
        for name in names:
            if name not in self.shape:
                raise ValueError(
                    f"The axis {name!r} of {holder} is not found in the mesh, whose axes are "
                    f"{self.axis_names}."
                )

    def _of_type(self, kind: AxisType) -> AxisNames:
        return tuple(n for n, t in zip(self.axis_names, self.axis_types, strict=True) if t is kind)

    @locks.cached_property
    def auto_axes(self) -> AxisNames:
        return self._of_type(AxisType.Auto)

    @locks.cached_property
    def explicit_axes(self) -> AxisNames:
        return self._of_type(AxisType.Explicit)

    @locks.cached_property
    def manual_axes(self) -> AxisNames:
        return self._of_type(AxisType.Manual)

    @property
    def are_all_axes_auto(self) -> bool:
        return not self.empty and self.auto_axes == self.axis_names

    @property
    def are_all_axes_explicit(self) -> bool:
        return not self.empty and self.explicit_axes == self.axis_names

    @property
    def are_all_axes_manual(self) -> bool:
        return not self.empty and self.manual_axes == self.axis_names

    @property
    def are_all_axes_explicit_or_manual(self) -> bool:
        return not self.empty and not self.auto_axes

    def __str__(self) -> str:
        axes = ", ".join(f"{name!r}: {size}" for name, size in self.shape_tuple)
        return f"{type(self).__name__}({axes or ()}, axis_types={self.axis_types})"

    def __repr__(self) -> str:
        return str(self)


class AbstractMesh(BaseMesh):
    """A mesh's axes without its devices. This is what tracing knows of a mesh."""

    def __init__(
        self,
        axis_sizes: Sequence[int],
        axis_names: Any,
        axis_types: Any = None,
        *,
        abstract_device: AbstractDevice | None = None,
    ) -> None:
        super().__init__(axis_sizes, axis_names, axis_types)
        self.abstract_device = abstract_device
        self._key = (self.axis_sizes, self.axis_names, self.axis_types)

    @property
    def abstract_mesh(self) -> AbstractMesh:
        return self

    def update_axis_types(self, name_to_type: Mapping[AxisName, AxisType]) -> AbstractMesh:
        """The same mesh, with other types for some axes."""
        self.check_names(name_to_type, "axis_types")
        return self.update(
            axis_types=tuple(map(name_to_type.get, self.axis_names, self.axis_types))
        )

    def update(
        self, axis_sizes: Any = None, axis_names: Any = None, axis_types: Any = None, **others: Any
    ) -> AbstractMesh:
        """A mesh that differs in what is given."""
        return AbstractMesh(
            self.axis_sizes if axis_sizes is None else axis_sizes,
            self.axis_names if axis_names is None else axis_names,
            self.axis_types if axis_types is None else axis_types,
            **{"abstract_device": self.abstract_device} | others,
        )

    def __str__(self) -> str:
        fields = vars(self.abstract_device).items() if self.abstract_device else ()
        return super().__str__()[:-1] + "".join(f", {name}={x}" for name, x in fields) + ")"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AbstractMesh) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


NO_MESH = AbstractMesh((), ())


class Mesh(BaseMesh):
    """An array of devices, with a name for each of its axes.

    Inside `with mesh:`, a bare `PartitionSpec` refers to it. `jax.set_mesh` does that and more.
    """

    def __init__(self, devices: Any, axis_names: Any, axis_types: Any = None) -> None:
        self.devices = np.array(devices, object)
        self.devices.flags.writeable = False
        super().__init__(self.devices.shape, axis_names, axis_types)
        self.flat_devices = tuple(self.devices.flat) if self.axis_names else ()
        if not all(hasattr(device, "process_index") for device in self.flat_devices):
            raise TypeError(f"A mesh is made of devices, such as jax.devices(), got {devices!r}.")
        if len(set(self.flat_devices)) != len(self.flat_devices):
            raise ValueError(f"A device can be in a mesh only once, got {self.flat_devices}.")
        if len({device.platform for device in self.flat_devices}) > 1:
            raise ValueError(f"A mesh's devices must be of one platform, got {self.flat_devices}.")
        self._key = (self.flat_devices, self.axis_sizes, self.axis_names, self.axis_types)
        self._hash = hash(self._key)

    @locks.cached_property
    def abstract_mesh(self) -> AbstractMesh:
        kinds = (AbstractDevice(d.device_kind, None, d.platform) for d in self.flat_devices)
        return AbstractMesh(
            self.axis_sizes, self.axis_names, self.axis_types, abstract_device=next(kinds, None)
        )

    @property
    def device_ids(self) -> np.ndarray:
        return np.reshape([device.id for device in self.flat_devices], self.axis_sizes)

    @property
    def local_devices(self) -> list[Any]:
        """Those of the devices that belong to this process."""
        return [device for device in self.flat_devices if device.is_addressable]

    @property
    def is_multi_process(self) -> bool:
        return len(self.local_devices) != self.size

    @property
    def local_mesh(self) -> Mesh:
        """The part of the mesh that belongs to this process, which must be a block."""
        is_local = np.reshape([d.is_addressable for d in self.flat_devices], self.axis_sizes)
        block = self.devices[np.ix_(*map(np.unique, np.nonzero(is_local)))]
        if block.size != is_local.sum():
            raise ValueError(f"This process's devices do not form a block of {self}.")
        return self.update(block)

    def update(self, devices: Any = None, axis_names: Any = None, axis_types: Any = None) -> Mesh:
        """A mesh that differs in what is given."""
        return Mesh(
            self.devices if devices is None else devices,
            self.axis_names if axis_names is None else axis_names,
            self.axis_types if axis_types is None else axis_types,
        )

    def __enter__(self) -> Self:
        outer = current_scope()
        scope.swap(outer._replace(entered=(*outer.entered, self)))
        return self

    def __exit__(self, *exception: object) -> None:
        scope.swap(current_scope()._replace(entered=current_scope().entered[:-1]))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Mesh) and self._key == other._key)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self.devices, self.axis_names, self.axis_types)


class MeshScope(NamedTuple):
    """What `set_mesh`, `shard_map` and their kin have set.

    Attributes:
      mesh: where computations run that nothing else places.
      abstract: the axes, with the types that they have here.
      unchecked: the manual axes along which types do not say whether a value varies.
      entered: the meshes of the enclosing `with mesh:` blocks.
    """

    mesh: Mesh | None = None
    abstract: AbstractMesh = NO_MESH
    unchecked: frozenset[AxisName] = frozenset()
    entered: tuple[Mesh, ...] = ()

    @property
    def implied(self) -> BaseMesh | None:
        """The mesh that a bare `PartitionSpec` refers to."""
        if self.mesh is not None and self.mesh.abstract_mesh == self.abstract:
            return self.mesh
        if not self.abstract.empty:
            return self.abstract
        return self.entered[-1] if self.entered else None


scope = config.State("mesh_scope", MeshScope())


def current_scope() -> MeshScope:
    return config.current().mesh_scope
