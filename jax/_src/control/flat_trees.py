"""How the parameters `ft_in` and `ft_out` of a scan say which group each value belongs to."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any


@dataclasses.dataclass(frozen=True, repr=False)
class FlatTree:
    """Nested tuples that have the length of all their leaves, and iterate over those."""

    elts: tuple[Any, ...]

    def __iter__(self) -> Iterator[Any]:
        for element in self.elts:
            yield from element if isinstance(element, FlatTree) else [element]

    def __len__(self) -> int:
        return len(self.vals)

    def __repr__(self) -> str:
        return repr(self.elts)

    @property
    def vals(self) -> tuple[Any, ...]:
        """The leaves."""
        return tuple(leaf for leaf in self)

    def unpack(self) -> tuple[Any, ...]:
        """The groups."""
        return self.elts

    def unflatten(self) -> tuple[Any, ...]:
        """The same as plain tuples."""
        return tuple(x.unflatten() if isinstance(x, FlatTree) else x for x in self.elts)

    def map(self, function: Callable[[Any], Any]) -> FlatTree:
        return pack(x.map(function) if isinstance(x, FlatTree) else function(x) for x in self.elts)

    def update(self, values: Iterable[Any]) -> FlatTree:
        """The same groups with other leaves."""
        backwards = list(values)[::-1]
        if len(backwards) != len(self):
            raise ValueError(f"{self} has {len(self)} leaves, but got {len(backwards)} values.")
        return self.map(lambda _: backwards.pop())


class Described(FlatTree):
    """One that only restates an equation's other parameters, and so gives way to them."""


def pack(groups: Iterable[Any]) -> FlatTree:
    return FlatTree(tuple(groups))


def nones(count: int) -> FlatTree:
    return FlatTree((None,) * count)
