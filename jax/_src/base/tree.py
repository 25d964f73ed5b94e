"""Functions on pytrees: nested containers whose leaves are anything else."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Iterable
from typing import Any

from _javelin import native
from _javelin.native import PyTreeDef

from jax._src.base.tree_nodes import (
    DictKey,
    FlattenedIndexKey,
    GetAttrKey,
    SequenceKey,
    keyed_children,
)

KeyPath = tuple[Any, ...]
IsLeaf = Callable[[Any], bool] | None

_NO_INITIALIZER: Any = object()


def flatten(tree: Any, is_leaf: IsLeaf = None) -> tuple[list[Any], PyTreeDef]:
    """The leaves of `tree`, from left to right with dicts sorted by key, and its structure.

    >>> jax.tree.flatten({"b": 1, "a": (2, None)})
    ([2, 1], PyTreeDef({'a': (*, None), 'b': *}))
    """
    return native.flatten(tree, is_leaf)


def unflatten(treedef: PyTreeDef, leaves: Iterable[Any]) -> Any:
    """The inverse of `flatten`."""
    return treedef.unflatten(leaves)


def leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    """The leaves of `tree`. None is a node without children, not a leaf."""
    return native.flatten(tree, is_leaf)[0]


def structure(tree: Any, is_leaf: IsLeaf = None) -> PyTreeDef:
    """The structure of `tree`, without its leaves."""
    return native.flatten(tree, is_leaf)[1]


def map(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: IsLeaf = None) -> Any:
    """Applies `f` to each leaf of `tree`, and to what the other trees hold in the same place.

    >>> jax.tree.map(lambda x, y: x + y, [1, (2,)], [10, (20,)])
    [11, (22,)]
    """
    first, treedef = native.flatten(tree, is_leaf)
    others = [treedef.flatten_up_to(other) for other in rest]
    return treedef.unflatten([f(*items) for items in zip(first, *others, strict=True)])


def reduce(
    function: Callable[[Any, Any], Any],
    tree: Any,
    initializer: Any = _NO_INITIALIZER,
    is_leaf: IsLeaf = None,
) -> Any:
    """Folds the leaves of `tree` from left to right."""
    if initializer is _NO_INITIALIZER:
        return functools.reduce(function, leaves(tree, is_leaf))
    return functools.reduce(function, leaves(tree, is_leaf), initializer)


def all(tree: Any, *, is_leaf: IsLeaf = None) -> bool:
    """Whether every leaf is true."""
    return builtins.all(leaves(tree, is_leaf))


def transpose(outer_treedef: PyTreeDef, inner_treedef: PyTreeDef | None, pytree: Any) -> Any:
    """Turns an outer tree of inner trees into an inner tree of outer trees."""
    rows = outer_treedef.flatten_up_to(pytree)
    inner = structure(rows[0]) if inner_treedef is None else inner_treedef
    if structure(pytree) != outer_treedef.compose(inner):
        raise TypeError(
            f"tree.transpose: expected {outer_treedef.compose(inner)}, got {structure(pytree)}."
        )
    table = [leaves(row) for row in rows]
    return inner.unflatten(
        outer_treedef.unflatten(row[column] for row in table) for column in range(inner.num_leaves)
    )


def flatten_with_path(
    tree: Any, is_leaf: IsLeaf = None
) -> tuple[list[tuple[KeyPath, Any]], PyTreeDef]:
    """Like `flatten`, with each leaf as a pair (path, leaf)."""
    treedef = structure(tree, is_leaf)
    found = []
    pending: list[tuple[KeyPath, Any]] = [((), tree)]
    while pending:
        path, node = pending.pop()
        if (is_leaf and is_leaf(node)) or not native.is_node(node):
            found.append((path, node))
        else:
            pending += [((*path, key), child) for key, child in reversed(keyed_children(node))]
    return found, treedef


def leaves_with_path(tree: Any, is_leaf: IsLeaf = None) -> list[tuple[KeyPath, Any]]:
    """The pairs (path, leaf) of `tree`."""
    return flatten_with_path(tree, is_leaf)[0]


def map_with_path(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: IsLeaf = None) -> Any:
    """Like `map`, with the leaf's path as the first argument of `f`."""
    pairs, treedef = flatten_with_path(tree, is_leaf)
    others = [treedef.flatten_up_to(other) for other in rest]
    return treedef.unflatten([f(*pair, *more) for pair, *more in zip(pairs, *others, strict=True)])


def keystr(keys: KeyPath, *, simple: bool = False, separator: str = "") -> str:
    """A path as text, such as `['layers'][0].weight`. `simple` leaves out the punctuation."""
    return separator.join(_bare(key) if simple else str(key) for key in keys)


def treedef_tuple(treedefs: Iterable[PyTreeDef]) -> PyTreeDef:
    """The structure of a tuple whose items have the given structures."""
    return native.treedef_tuple(list(treedefs))


def treedef_children(treedef: PyTreeDef) -> list[PyTreeDef]:
    """The structures of the root's children."""
    return treedef.children()


def treedef_is_leaf(treedef: PyTreeDef) -> bool:
    """Whether the structure is a single node."""
    return treedef.num_nodes == 1


def leaf_paths(treedef: PyTreeDef) -> list[str]:
    """The path of each leaf as text, for messages."""
    return [keystr(path) for path, _ in leaves_with_path(placeholder(treedef))]


def placeholder(treedef: PyTreeDef) -> Any:
    """A tree of the given structure, whose leaves mean nothing."""
    return treedef.unflatten([object()] * treedef.num_leaves)


def broadcast_prefix(prefix: Any, treedef: PyTreeDef) -> list[Any]:
    """For each leaf of `treedef`, the leaf of `prefix` above it. None is a leaf there."""
    values, prefix_treedef = flatten(prefix, lambda node: node is None)
    if prefix_treedef.num_nodes == 1:
        return values * treedef.num_leaves
    subtrees = prefix_treedef.flatten_up_to(placeholder(treedef))
    return [value for value, subtree in zip(values, subtrees, strict=True) for _ in leaves(subtree)]


def _bare(key: Any) -> str:
    match key:
        case SequenceKey(value) | DictKey(value) | GetAttrKey(value) | FlattenedIndexKey(value):
            return str(value)
    return str(key)
