"""Tells whether two graphs are the same program."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src.graph.nodes import Node, Region


class Fingerprint:
    """Equal for graphs with equal nodes in the same order. It holds none of those.

    Its `repr` tells graphs apart too, in any process, unless they hold Python functions.
    """

    def __init__(self, graph: Region) -> None:
        numbers: dict[Node, int] = {}
        types: dict[Any, int] = {}
        self._contents = _contents(graph, numbers, types), tuple(types)
        self._hash, self.size = hash(self._contents), len(numbers)

    def __repr__(self) -> str:
        nodes, types = self._contents
        several = [x if type(x) is tuple else [x] for x in types]
        return repr((nodes, types, [[x.physical() for x in each] for each in several]))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fingerprint) and self._contents == other._contents


def _contents(region: Region, numbers: dict[Node, int], types: dict[Any, int]) -> tuple[Any, ...]:
    items: list[Any] = []
    for x in (*region.arguments, *region.nodes):
        numbers[x] = len(numbers)
        items += (
            x.operation,
            types.setdefault(x.type, len(types)),
            x.label,
            tuple([numbers[y] for y in x.operands]),
        )
        items += map(_frozen, x.attributes.items())
        for inner in x.regions:
            items.append(_contents(inner, numbers, types))
    return (*items, *[numbers[x] for x in region.results])


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    is_array = isinstance(value, np.ndarray | np.generic)
    return (value.shape, value.dtype, value.tobytes()) if is_array else value
