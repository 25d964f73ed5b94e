"""Pytree nodes whose static data holds a shape, which `vmap` keeps in step with the leaves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src.pytrees import tree

_types: set[type] = set()


def register_shaped_node(cls: type) -> None:
    """Tells `vmap` about a class with `_entering_vmap(axis)` and `_leaving_vmap(axis, size)`.

    Each returns a node with the new static data, and the axis of its leaves that is mapped.
    """
    _types.add(cls)


def entering(
    leaves: list[Any], structure: tree.PyTreeDef, dims: list[Any]
) -> tuple[list[Any], tree.PyTreeDef]:
    """The arguments with the shapes that the mapped function sees. Adjusts `dims`, one per leaf."""
    return _adjusted(leaves, structure, dims, lambda node, dim: node._entering_vmap(dim))


def leaving(
    leaves: list[Any], structure: tree.PyTreeDef, dims: list[Any], size: int
) -> tree.PyTreeDef:
    """The structure that the results have once they are stacked. Adjusts `dims` likewise."""
    return _adjusted(leaves, structure, dims, lambda node, dim: node._leaving_vmap(dim, size))[1]


def _adjusted(
    leaves: list[Any],
    structure: tree.PyTreeDef,
    dims: list[Any],
    adjust: Callable[[Any, int], tuple[Any, int]],
) -> tuple[list[Any], tree.PyTreeDef]:
    if not (_types and _has_shaped_node(structure)):
        return leaves, structure
    nodes, outer = tree.flatten(structure.unflatten(leaves), lambda node: type(node) in _types)
    start = 0
    for i, node in enumerate(nodes):
        count = len(tree.leaves(node))
        own = dims[start : start + count]
        # A node that is given an axis for each leaf is mapped as any other pytree is.
        if type(node) in _types and len(set(own)) == 1 and own[0] is not None:
            nodes[i], dim = adjust(node, own[0])
            dims[start : start + count] = [dim] * count
        start += count
    return tree.flatten(outer.unflatten(nodes))


def _has_shaped_node(structure: tree.PyTreeDef) -> bool:
    pending = [structure]
    while pending:
        if (node := (part := pending.pop()).node_data()) is not None:
            if node[0] in _types:
                return True
            pending += part.children()
    return False
