"""Which mesh axes each axis of an array is cut along."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator, Sequence, Set
from typing import Any

from jax._src.types.meshes import AxisName, AxisNames, as_names

SpecAxes = tuple[AxisNames, ...]
"""A spec in normal form: for each axis of the array, the mesh axes that cut it, coarsest first."""


class Unconstrained(enum.Enum):
    UNCONSTRAINED = enum.auto()

    def __repr__(self) -> str:
        return self.name


class UnreducedKind(enum.Enum):
    """How the parts of an unreduced array make up its value."""

    sum = enum.auto()
    max = enum.auto()
    min = enum.auto()


class PartitionSpec:
    """For each leading axis of an array: None, or the mesh axis or axes that it is cut along.

    The array is repeated along the mesh axes that are not named. `UNCONSTRAINED` leaves an axis to
    the compiler. So `P("data", None, ("x", "y"))` cuts the first and the third axis.

    Args:
      partitions: for each axis, None, the name of a mesh axis, or a tuple of names.
      unreduced: explicit mesh axes along which the devices hold terms whose sum is the array.
      reduced: explicit mesh axes along which the array is repeated, and its gradient unreduced.
      unreduced_kind: says so if the array is the terms' maximum or minimum.
    """

    UNCONSTRAINED = Unconstrained.UNCONSTRAINED
    __slots__ = ("partitions", "reduced", "unreduced", "unreduced_kind")

    def __init__(
        self,
        *partitions: Any,
        unreduced: Set[AxisName] = frozenset(),
        reduced: Set[AxisName] = frozenset(),
        unreduced_kind: UnreducedKind | None = None,
    ) -> None:
        if any(names and not isinstance(names, Set) for names in (unreduced, reduced)):
            raise TypeError(f"unreduced and reduced must be sets, got {unreduced!r}, {reduced!r}.")
        if not isinstance(unreduced_kind, UnreducedKind | None):
            raise TypeError(f"unreduced_kind must be an UnreducedKind, got {unreduced_kind!r}.")
        self.partitions = tuple(map(_simplified, partitions))
        self.unreduced, self.reduced = frozenset(unreduced), frozenset(reduced)
        self.unreduced_kind = (unreduced_kind or UnreducedKind.sum) if unreduced else None
        marked = self.unreduced | self.reduced
        if marked and (None in marked or self.unreduced & self.reduced or marked & self.cutting):
            raise ValueError(
                f"Unreduced and reduced axes are names of mesh axes, which cannot overlap with "
                f"each other or with the partitions, got {self}."
            )

    @classmethod
    def of_spec_axes(cls, spec_axes: Sequence[AxisNames]) -> PartitionSpec:
        """The shortest spec for `spec_axes`."""
        length = max((axis + 1 for axis, names in enumerate(spec_axes) if names), default=0)
        return cls(*spec_axes[:length])

    def spec_axes(self, ndim: int = 0) -> SpecAxes:
        """The normal form, for an array of at least `ndim` axes."""
        given = [
            () if x is None or x is self.UNCONSTRAINED else as_names(x) for x in self.partitions
        ]
        return (*given, *[()] * (ndim - len(given)))

    @property
    def cutting(self) -> frozenset[AxisName]:
        """The mesh axes that cut some axis."""
        return frozenset().union(*self.spec_axes())

    def update(self, partitions: Sequence[Any] | None = None, **changes: Any) -> PartitionSpec:
        """A spec that differs in what is given."""
        given = {name: value for name, value in changes.items() if value is not None}
        entries = self.partitions if partitions is None else partitions
        return PartitionSpec(*entries, **self._marks() | given)

    def to_ct_spec(self) -> PartitionSpec:
        """That of a cotangent, in which reduced and unreduced axes change places."""
        return PartitionSpec(*self.partitions, unreduced=self.reduced, reduced=self.unreduced)

    def _marks(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("unreduced", "reduced", "unreduced_kind")}

    def _entries(self) -> tuple[Any, ...]:
        if self.unreduced or self.reduced:
            raise ValueError(
                f"The entries of {self} lack its unreduced and reduced axes. If that is meant, "
                "use `spec.partitions`."
            )
        return self.partitions

    def index(self, value: Any) -> int:
        return self.partitions.index(_simplified(value))

    def count(self, value: Any) -> int:
        return self.partitions.count(_simplified(value))

    def __getitem__(self, index: Any) -> Any:
        return self._entries()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self.partitions)

    def __add__(self, other: Any) -> PartitionSpec:
        return PartitionSpec(*self, *other)

    def __radd__(self, other: Any) -> PartitionSpec:
        return PartitionSpec(*other, *self)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PartitionSpec)
            and self.partitions == other.partitions
            and self.unreduced == other.unreduced
            and self.reduced == other.reduced
            and self.unreduced_kind is other.unreduced_kind
        )

    def __hash__(self) -> int:
        return hash((self.partitions, self.unreduced, self.reduced))

    def __repr__(self) -> str:
        if not self.unreduced and not self.reduced:
            return f"P{self.partitions!r}"
        items = list(map(repr, self.partitions))
        for label, names in [("unreduced", self.unreduced), ("reduced", self.reduced)]:
            items += [f"{label}={{{', '.join(sorted(map(repr, names)))}}}"] * bool(names)
        items += [f"unreduced_kind={self.unreduced_kind.name}"] if self.unreduced_kind else []
        return f"P({', '.join(items)})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.unreduced or self.reduced:
            return functools.partial(PartitionSpec, **self._marks()), self.partitions
        return PartitionSpec, self.partitions


# Pickles name this place.
PartitionSpec.__module__ = Unconstrained.__module__ = UnreducedKind.__module__ = "jax.sharding"


def _simplified(entry: Any) -> Any:
    if not isinstance(entry, tuple | list):
        return entry
    if any(name is None or isinstance(name, tuple | list) for name in entry):
        raise ValueError(f"A tuple in a PartitionSpec holds only names of axes, got {entry}.")
    return tuple(entry) if len(entry) > 1 else entry[0] if entry else None
