"""Which mesh axes each axis of an array is cut along."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from typing import Any

from jax._src.types.meshes import AxisNames, as_names

SpecAxes = tuple[AxisNames, ...]
"""A spec in normal form: for each axis of the array, the mesh axes that cut it, coarsest first."""


class Unconstrained(enum.Enum):
    UNCONSTRAINED = enum.auto()

    def __repr__(self) -> str:
        return self.name


class PartitionSpec:
    """For each leading axis of an array: None, or the mesh axis or axes that it is cut along.

    The array is repeated along the mesh axes that are not named. `UNCONSTRAINED` leaves an axis to
    the compiler. So `P("data", None, ("x", "y"))` cuts the first and the third axis.
    """

    UNCONSTRAINED = Unconstrained.UNCONSTRAINED
    unreduced: frozenset[Any] = frozenset()
    reduced: frozenset[Any] = frozenset()
    __slots__ = ("partitions",)

    def __init__(self, *partitions: Any, unreduced: Any = (), reduced: Any = ()) -> None:
        if unreduced or reduced:
            raise NotImplementedError("Javelin does not support unreduced or reduced axes.")
        self.partitions = tuple(map(_simplified, partitions))

    @classmethod
    def of_spec_axes(cls, spec_axes: Sequence[AxisNames]) -> PartitionSpec:
        """The shortest spec for `spec_axes`."""
        length = max((axis + 1 for axis, names in enumerate(spec_axes) if names), default=0)
        return cls(*spec_axes[:length])

    def spec_axes(self, ndim: int = 0) -> SpecAxes:
        """The normal form, for an array of at least `ndim` axes."""
        given = [() if x is None or x is self.UNCONSTRAINED else as_names(x) for x in self]
        return (*given, *[()] * (ndim - len(given)))

    def update(self, *, partitions: Sequence[Any]) -> PartitionSpec:
        return PartitionSpec(*partitions)

    def index(self, value: Any) -> int:
        return self.partitions.index(_simplified(value))

    def count(self, value: Any) -> int:
        return self.partitions.count(_simplified(value))

    def __getitem__(self, index: Any) -> Any:
        return self.partitions[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.partitions)

    def __len__(self) -> int:
        return len(self.partitions)

    def __add__(self, other: Any) -> PartitionSpec:
        return PartitionSpec(*self, *other)

    def __radd__(self, other: Any) -> PartitionSpec:
        return PartitionSpec(*other, *self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PartitionSpec) and self.partitions == other.partitions

    def __hash__(self) -> int:
        return hash(self.partitions)

    def __repr__(self) -> str:
        return f"P{self.partitions!r}"

    def __reduce__(self) -> tuple[Any, ...]:
        return PartitionSpec, self.partitions


PartitionSpec.__module__ = Unconstrained.__module__ = "jax.sharding"  # Pickles name this place.


def _simplified(entry: Any) -> Any:
    if not isinstance(entry, tuple | list):
        return entry
    if any(name is None or isinstance(name, tuple | list) for name in entry):
        raise ValueError(f"A tuple in a PartitionSpec holds only names of axes, got {entry}.")
    return tuple(entry) if len(entry) > 1 else entry[0] if entry else None
