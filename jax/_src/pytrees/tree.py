"""Functions on pytrees: nested containers whose leaves are anything else."""

from __future__ import annotations

import builtins
import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from _javelin import native
from _javelin.native import PyTreeDef

from jax._src.pytrees.tree_nodes import (
    DictKey,
    FlattenedIndexKey,
    GetAttrKey,
    SequenceKey,
    child_keys,
    dict_key,
    position_key,
)

KeyEntry = TypeVar("KeyEntry")
KeyPath = tuple[KeyEntry, ...]
IsLeaf = Callable[..., bool] | None

_NO_INITIALIZER: Any = object()


def flatten(tree: Any, is_leaf: IsLeaf = None) -> tuple[list[Any], PyTreeDef]:
    """Takes a pytree apart into a list of its leaves and its structure.

    Args:
      tree: a pytree.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      `(leaves, treedef)`. The leaves go from left to right, with dicts sorted by key. `unflatten`
      puts the two together again.

    Examples:
      >>> jax.tree.flatten({"b": 1, "a": (2, None)})
      ([2, 1], PyTreeDef({'a': (*, None), 'b': *}))
    """
    return native.flatten(tree, is_leaf)


def unflatten(treedef: PyTreeDef, leaves: Iterable[Any]) -> Any:
    """Builds a pytree from a structure and leaves, and so undoes `flatten`.

    Args:
      treedef: the structure, as `flatten` or `structure` returns it.
      leaves: an iterable with one value for each of its leaves.

    Returns:
      A pytree of that structure.

    Examples:
      >>> leaves, treedef = jax.tree.flatten({"a": 1, "b": (2, 3)})
      >>> jax.tree.unflatten(treedef, ["x", "y", "z"])
      {'a': 'x', 'b': ('y', 'z')}
    """
    return treedef.unflatten(leaves)


def leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    """Lists the leaves of a pytree.

    Args:
      tree: a pytree.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      A list, from left to right, with dicts sorted by key. None is a node without children, so it
      is not listed.

    Examples:
      >>> params = {"w": jnp.ones((3, 4)), "b": jnp.ones(4), "scale": None}
      >>> sum(x.size for x in jax.tree.leaves(params))
      16
    """
    return native.flatten(tree, is_leaf)[0]


def structure(tree: Any, is_leaf: IsLeaf = None) -> PyTreeDef:
    """Returns the structure of a pytree, without its leaves.

    Args:
      tree: a pytree.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      A `PyTreeDef`, which can be compared and hashed.

    Examples:
      >>> jax.tree.structure({"a": 1, "b": [2, 3]})
      PyTreeDef({'a': *, 'b': [*, *]})
      >>> jax.tree.structure([1, 2]) == jax.tree.structure((1, 2))
      False
    """
    return native.flatten(tree, is_leaf)[1]


def map(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: IsLeaf = None) -> Any:
    """Applies a function to each leaf of a pytree, and keeps the structure.

    A pytree is any nesting of lists, tuples, dicts and registered classes. Everything else in it is
    a leaf, except None, which is a node without children.

    Args:
      f: a function with one argument for each tree.
      tree: the pytree whose structure the result has.
      *rest: more pytrees with that structure. Where `tree` has a leaf they may have a whole
        subtree, which `f` then gets.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      A pytree with the results of `f` as its leaves.

    Examples:
      >>> jax.tree.map(lambda x: x + 1, {"a": 1, "b": [2, None]})
      {'a': 2, 'b': [3, None]}

      A step of gradient descent combines two trees:

      >>> params, gradients = {"b": 1.0, "w": 4.0}, {"b": -2.0, "w": 1.0}
      >>> jax.tree.map(lambda p, g: p - 0.5 * g, params, gradients)
      {'b': 2.0, 'w': 3.5}
    """
    first, treedef = native.flatten(tree, is_leaf)
    others = [_flatten_up_to(treedef, other) for other in rest]
    return treedef.unflatten([f(*items) for items in zip(first, *others, strict=True)])


def broadcast(prefix_tree: Any, full_tree: Any, is_leaf: IsLeaf = None) -> Any:
    """Repeats each leaf of a shallow pytree over the matching subtree of a deeper one.

    Args:
      prefix_tree: a pytree prefix of `full_tree`: it has the same nodes, but may have a leaf in
        place of any subtree.
      full_tree: the pytree whose structure the result has.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      A tree like `full_tree`, in which each leaf is that of `prefix_tree` above it.

    Examples:
      >>> jax.tree.broadcast([1, 2], [(0, 0), {"a": 0}])
      [(1, 1), {'a': 2}]
    """
    values, prefix = flatten(prefix_tree, is_leaf)
    pairs = zip(values, _flatten_up_to(prefix, full_tree), strict=True)
    return prefix.unflatten(map(lambda _, x=x: x, subtree, is_leaf=is_leaf) for x, subtree in pairs)


def reduce(
    function: Callable[[Any, Any], Any],
    tree: Any,
    initializer: Any = _NO_INITIALIZER,
    is_leaf: IsLeaf = None,
) -> Any:
    """Combines the leaves of a pytree from left to right, as `functools.reduce` does.

    Args:
      function: takes the result so far and the next leaf, and returns the new result.
      tree: a pytree.
      initializer: the value to start from. By default, the first leaf.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      The result after the last leaf.

    Examples:
      >>> jax.tree.reduce(lambda total, x: total + x**2, {"a": 1, "b": [2, 3]}, 0)
      14
    """
    if initializer is _NO_INITIALIZER:
        return functools.reduce(function, leaves(tree, is_leaf))
    return functools.reduce(function, leaves(tree, is_leaf), initializer)


def reduce_associative(
    operation: Callable[[Any, Any], Any],
    tree: Any,
    *,
    identity: Any = _NO_INITIALIZER,
    is_leaf: IsLeaf = None,
) -> Any:
    """Combines the leaves in pairs, at logarithmic depth. Without leaves it gives `identity`."""

    def combine(items: list[Any]) -> Any:
        half = len(items) // 2
        return operation(combine(items[:half]), combine(items[half:])) if half else items[0]

    if items := leaves(tree, is_leaf):
        return combine(items)
    if identity is _NO_INITIALIZER:
        raise TypeError("tree.reduce_associative needs an identity for a tree without leaves.")
    return identity


def all(tree: Any, *, is_leaf: IsLeaf = None) -> bool:
    """Tells whether every leaf of a pytree is true.

    Args:
      tree: a pytree whose leaves have truth values, such as booleans or scalar arrays.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.

    Returns:
      A Python bool, so under `jit` the leaves cannot be traced.

    Examples:
      >>> gradients = {"w": jnp.array([1.0, jnp.nan]), "b": jnp.zeros(2)}
      >>> jax.tree.all(jax.tree.map(lambda g: jnp.isfinite(g).all(), gradients))
      False
    """
    return builtins.all(leaves(tree, is_leaf))


def transpose(
    outer_treedef: PyTreeDef,
    inner_treedef: PyTreeDef | None,
    pytree_to_transpose: Any = _NO_INITIALIZER,
    *,
    pytree: Any = _NO_INITIALIZER,
) -> Any:
    """Turns an outer tree of inner trees into an inner tree of outer trees.

    Args:
      outer_treedef: the structure of the outer tree.
      inner_treedef: the structure of each inner tree. With None, that of the first is taken.
      pytree_to_transpose: the tree of trees.
      pytree: another name for `pytree_to_transpose`.

    Returns:
      A pytree with the inner structure on the outside.

    Examples:
      >>> steps = [{"loss": 9, "time": 1}, {"loss": 4, "time": 2}]
      >>> jax.tree.transpose(jax.tree.structure([0, 0]), None, steps)
      {'loss': [9, 4], 'time': [1, 2]}
    """
    if (pytree is _NO_INITIALIZER) == (pytree_to_transpose is _NO_INITIALIZER):
        raise TypeError("tree.transpose takes exactly one tree to transpose.")
    pytree = pytree_to_transpose if pytree is _NO_INITIALIZER else pytree
    items, given = flatten(pytree)
    inner = inner_treedef
    if inner is None:
        inner = structure(next(iter(_flatten_up_to(outer_treedef, pytree)), None))
    count = inner.num_leaves
    if len(items) != outer_treedef.num_leaves * count:
        raise TypeError(f"tree.transpose: expected {outer_treedef.compose(inner)}, got {given}.")
    return inner.unflatten(outer_treedef.unflatten(items[i::count]) for i in range(count))


def flatten_with_path(
    tree: Any, is_leaf: IsLeaf = None, is_leaf_takes_path: bool = False
) -> tuple[list[tuple[KeyPath[Any], Any]], PyTreeDef]:
    """Takes a pytree apart like `flatten`, and gives the path to each leaf too.

    Args:
      tree: a pytree.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.
      is_leaf_takes_path: whether `is_leaf` is called with the path first, as `is_leaf(path, node)`.

    Returns:
      `(pairs, treedef)`, with a pair `(path, leaf)` for each leaf. A path is a tuple of keys, from
      the root down.

    Examples:
      >>> jax.tree.flatten_with_path({"a": [7]})
      ([((DictKey(key='a'), SequenceKey(idx=0)), 7)], PyTreeDef({'a': [*]}))
    """
    test = is_leaf if is_leaf is None or is_leaf_takes_path else lambda _, node: is_leaf(node)
    return native.flatten_with_path(tree, test, position_key, dict_key, child_keys)


def leaves_with_path(
    tree: Any, is_leaf: IsLeaf = None, is_leaf_takes_path: bool = False
) -> list[tuple[KeyPath[Any], Any]]:
    """Lists the leaves of a pytree, each with the path that leads to it.

    Args:
      tree: a pytree.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.
      is_leaf_takes_path: whether `is_leaf` is called with the path first, as `is_leaf(path, node)`.

    Returns:
      A list of pairs `(path, leaf)`. A path is a tuple of keys, from the root down.

    Examples:
      >>> for path, leaf in jax.tree.leaves_with_path({"layers": [jnp.ones((2, 3)), jnp.ones(3)]}):
      ...     print(jax.tree_util.keystr(path), leaf.shape)
      ['layers'][0] (2, 3)
      ['layers'][1] (3,)
    """
    return flatten_with_path(tree, is_leaf, is_leaf_takes_path)[0]


def map_with_path(
    f: Callable[..., Any],
    tree: Any,
    *rest: Any,
    is_leaf: IsLeaf = None,
    is_leaf_takes_path: bool = False,
) -> Any:
    """Applies a function to each leaf of a pytree, and tells it where the leaf is.

    Args:
      f: a function of the path, the leaf, and what each of `rest` holds in that place. A path is a
        tuple of keys, which `jax.tree_util.keystr` turns into text.
      tree: a pytree.
      *rest: more pytrees with the structure of `tree`.
      is_leaf: a function that is asked about each node, and returns True to treat it as a leaf.
      is_leaf_takes_path: whether `is_leaf` is called with the path first, as `is_leaf(path, node)`.

    Returns:
      A pytree with the results of `f` as its leaves.

    Examples:
      >>> zero_biases = lambda path, x: 0 if path[-1].key == "bias" else x
      >>> jax.tree.map_with_path(zero_biases, {"layer": {"bias": 1, "weight": 2}})
      {'layer': {'bias': 0, 'weight': 2}}
    """
    pairs, treedef = flatten_with_path(tree, is_leaf, is_leaf_takes_path)
    others = [_flatten_up_to(treedef, other) for other in rest]
    return treedef.unflatten([f(*pair, *more) for pair, *more in zip(pairs, *others, strict=True)])


def flatten_one_level(tree: Any) -> tuple[Iterable[Any], Any]:
    """The children of a node, and its static data. That of a dict is its keys."""
    if not native.is_node(tree):
        raise ValueError(f"Only a pytree node has children, got a leaf of type {type(tree)}.")
    if registration := native.pytree_registry.get(type(tree)):
        return registration.flatten(tree)
    if type(tree) is dict:
        keys = tuple(sorted(tree))
        return tuple(tree[key] for key in keys), keys
    if hasattr(tree, "_fields"):
        return list(tree), type(tree)
    return () if tree is None else tree, None


def flatten_one_level_with_keys(tree: Any) -> tuple[Iterable[tuple[Any, Any]], Any]:
    """Like `flatten_one_level`, with each child as a pair (key, child)."""
    children, data = flatten_one_level(tree)
    pairs = list(zip(child_keys(tree), children, strict=True))
    return tuple(pairs) if type(tree) is dict else pairs, data


def all_leaves(iterable: Iterable[Any], is_leaf: IsLeaf = None) -> bool:
    """Whether each item is a leaf."""
    return builtins.all((is_leaf and is_leaf(x)) or not native.is_node(x) for x in iterable)


def static(**kwargs: Any) -> Any:
    """A `dataclasses.field` that `register_dataclass` takes for static data, not for a child."""
    kwargs["metadata"] = {"static": True, **(kwargs.get("metadata") or {})}
    return dataclasses.field(**kwargs)


def keystr(keys: KeyPath[Any], *, simple: bool = False, separator: str = "") -> str:
    """Writes the path to a leaf as text.

    Args:
      keys: a path, as `jax.tree.leaves_with_path` gives it.
      simple: whether to leave out the brackets, quotes and dots.
      separator: the text to put between keys.

    Returns:
      A string, such as `['layers'][0].weight`.

    Examples:
      >>> [(path, _)] = jax.tree.leaves_with_path({"layers": [5]})
      >>> jax.tree_util.keystr(path), jax.tree_util.keystr(path, simple=True, separator="/")
      ("['layers'][0]", 'layers/0')
    """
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


def key_paths(treedef: PyTreeDef) -> list[KeyPath[Any]]:
    """The path of each leaf."""
    paths: list[KeyPath[Any]] = []
    pending: list[tuple[KeyPath[Any], PyTreeDef]] = [((), treedef)]
    while pending:
        path, part = pending.pop()
        if part.node_data() is None:
            paths.append(path)
        else:
            inner = [(*path, key) for key in _keys_of_children(part)]
            pending += reversed(list(zip(inner, part.children(), strict=True)))
    return paths


def _keys_of_children(treedef: PyTreeDef) -> list[Any]:
    (node_type, data), count = treedef.node_data(), len(treedef.children())
    if node_type is dict:
        return list(builtins.map(dict_key, data))
    if node_type in (tuple, list):
        return list(builtins.map(position_key, range(count)))
    # Only an instance knows its keys, and a class may refuse to be made of anything but arrays.
    with contextlib.suppress(Exception):
        if len(keys := child_keys(placeholder(treedef))) == count:
            return keys
    return list(builtins.map(FlattenedIndexKey, range(count)))


def leaf_paths(treedef: PyTreeDef) -> list[str]:
    """The path of each leaf as text, for messages."""
    return [keystr(path) for path in key_paths(treedef)]


def placeholder(treedef: PyTreeDef) -> Any:
    """A tree of the given structure, whose leaves mean nothing. A user's class may refuse that."""
    return treedef.unflatten([object()] * treedef.num_leaves)


def broadcast_prefix(prefix: Any, treedef: PyTreeDef, by_position: bool = False) -> list[Any]:
    """For each leaf of `treedef`, the leaf of `prefix` above it. None is a leaf there.

    With `by_position`, a node may stand for one of another type with as many children, but two
    dicts must still have the same keys.
    """
    values, prefix_treedef = flatten(prefix, lambda node: node is None)
    result: list[Any] = []
    remaining, pending = iter(values), [(prefix_treedef, treedef)]
    while pending:
        given, wanted = pending.pop()
        if (node := given.node_data()) is None:
            result += [next(remaining)] * wanted.num_leaves
            continue
        other, ours, theirs = wanted.node_data(), given.children(), wanted.children()
        if other is None or len(ours) != len(theirs) or not _same_node(node, other, by_position):
            raise ValueError(f"{prefix!r} is no prefix of {treedef}: it has {given} for {wanted}.")
        pending += zip(reversed(ours), reversed(theirs), strict=True)
    return result


def _same_node(first: tuple[type, Any], second: tuple[type, Any], by_position: bool) -> bool:
    if not by_position:
        return first == second
    are_dicts = {first[0], second[0]} <= {dict, collections.OrderedDict}
    return not are_dicts or list(first[1]) == list(second[1])


def _flatten_up_to(treedef: PyTreeDef, tree: Any) -> list[Any]:
    """`treedef.flatten_up_to(tree)`, with an error that says where the two part ways."""
    try:
        return treedef.flatten_up_to(tree)
    except ValueError as error:
        if path := next(differences(treedef, tree), [()])[0]:
            error.args = (f"{error}\n  They differ at the key path {keystr(path)}.",)
        raise


def differences(
    treedef: PyTreeDef, tree: Any, path: KeyPath[Any] = ()
) -> Iterator[tuple[KeyPath[Any], PyTreeDef, Any]]:
    """Each place where `treedef` is no prefix of `tree`, with what the two have there."""
    if treedef.node_data() is None:
        return
    is_child = iter([False])
    children, top = flatten(tree, lambda _: next(is_child, True))
    if top.node_data() != treedef.node_data() or len(children) != len(treedef.children()):
        yield path, treedef, tree
        return
    for key, expected, child in zip(child_keys(tree), treedef.children(), children, strict=True):
        yield from differences(expected, child, (*path, key))


def _bare(key: Any) -> str:
    match key:
        case SequenceKey(value) | DictKey(value) | GetAttrKey(value) | FlattenedIndexKey(value):
            return str(value)
    return str(key)
