"""Tells whether two graphs are the same program."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src.graph.nodes import Node, Region


class Fingerprint:
    """Equal for graphs with equal nodes in the same order. It holds none of those."""

    def __init__(self, graph: Region) -> None:
        self._contents = _contents(graph, {})
        self._hash = hash(self._contents)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fingerprint) and self._contents == other._contents


def _contents(region: Region, numbers: dict[Node, int]) -> tuple[Any, ...]:
    items: list[Any] = []
    for x in (*region.arguments, *region.nodes):
        numbers[x] = len(numbers)
        items += x.operation, x.type, x.label, tuple([numbers[y] for y in x.operands])
        items += map(_frozen, x.attributes.items())
        for inner in x.regions:
            items.append(_contents(inner, numbers))
    return (*items, *[numbers[x] for x in region.results])


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    is_array = isinstance(value, np.ndarray | np.generic)
    return (value.shape, value.dtype, value.tobytes()) if is_array else value
