"""The rarely used methods of `PyTreeDef`, and JAX's registry object, which some of them take."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from _javelin import native
from _javelin.native import PyTreeDef

from jax._src.base import protobuf
from jax._src.base.extension import extends
from jax._src.pytrees import tree, tree_nodes


class _Kind(enum.IntEnum):
    """As in pytree.h."""

    LEAF, NONE, TUPLE, LIST, DICT, NAMED_TUPLE, CUSTOM = range(7)


class _Node(NamedTuple):
    kind: int
    arity: int
    type: Any = None
    data: Any = None


_BUILT_IN = {type(None): _Kind.NONE, tuple: _Kind.TUPLE, list: _Kind.LIST, dict: _Kind.DICT}

# The numbers in JAX's PyTreeDefProto, so that either can read what the other wrote.
_WIRE_KINDS: dict[int, int] = {
    _Kind.LEAF: 1,
    _Kind.LIST: 2,
    _Kind.NONE: 3,
    _Kind.TUPLE: 4,
    _Kind.DICT: 5,
}


def _nodes(treedef: PyTreeDef) -> list[_Node]:
    """Children come before their parent."""
    state: Any = treedef.__reduce__()[1]
    return [_Node(*item) for item in state[0]]


def without_classes(treedef: PyTreeDef) -> PyTreeDef:
    """The structure with a tuple in place of each node that is not built in."""
    state: Any = treedef.__reduce__()[1]
    if all(node[0] <= _Kind.DICT for node in state[0]):
        return treedef
    return native.unpickle_treedef(
        [node if node[0] <= _Kind.DICT else _Node(_Kind.TUPLE, node[1]) for node in state[0]]
    )


@extends(PyTreeDef)
class _Methods:
    def walk(
        self: Any,
        f_node: Callable[[tuple[Any, ...], Any], Any],
        f_leaf: Callable[[Any], Any] | None,
        leaves: Iterable[Any],
        /,
    ) -> Any:
        """Folds from the leaves up, with `f_leaf(leaf)` and `f_node(children, node's data)`."""
        items = list(leaves)
        if len(items) != self.num_leaves:
            raise ValueError(f"{self} has {self.num_leaves} leaves, got {len(items)}.")
        remaining, stack = iter(items), []
        for kind, arity, node_type, data in _nodes(self):
            if kind == _Kind.LEAF:
                stack.append(f_leaf(next(remaining)) if f_leaf else next(remaining))
                continue
            if kind in (_Kind.NAMED_TUPLE, _Kind.DICT):
                data = list(data) if kind == _Kind.DICT else node_type
            start = len(stack) - arity
            stack[start:] = [f_node(tuple(stack[start:]), data)]
        return stack[0]

    def from_iterable_tree(self: Any, xs: Any, /) -> Any:
        """A tree of this structure, from one that has any iterable in the place of each node."""
        leaves, pending = [], [xs]
        for node in reversed(_nodes(self)):
            if node.kind == _Kind.LEAF:
                leaves.append(pending.pop())
                continue
            children = list(pending.pop())
            if len(children) != node.arity:
                raise ValueError(
                    f"Arity mismatch: a node of {self} has {node.arity} children, got {children}."
                )
            pending += children
        return self.unflatten(reversed(leaves))

    @staticmethod
    def from_node_data_and_children(
        registry: Any, node_data: tuple[type, Any] | None, children: Iterable[PyTreeDef]
    ) -> PyTreeDef:
        """The inverse of `node_data` and `children`."""
        if node_data is None:
            return tree.structure(0)
        (node_type, data), children = node_data, list(children)
        if not tree_nodes.is_tree_node(node_type):
            raise ValueError(f"{node_type} is not a type of pytree node.")
        other = _Kind.CUSTOM if node_type in native.pytree_registry else _Kind.NAMED_TUPLE
        kind = _BUILT_IN.get(node_type, other)
        root = _Node(kind, len(children), node_type, tuple(data) if node_type is dict else data)
        return native.unpickle_treedef([*(node for x in children for node in _nodes(x)), root])

    def serialize_using_proto(self: Any) -> bytes:
        """The structure as bytes. It may hold None, tuples, lists and dicts with string keys."""
        names: dict[str, int] = {}
        parts = []
        for kind, arity, node_type, keys in _nodes(self):
            if kind not in _WIRE_KINDS:
                raise ValueError(
                    f"User-defined nodes such as {node_type} need pickle to be stored."
                )
            node = protobuf.field(1, arity) * bool(arity) + protobuf.field(2, _WIRE_KINDS[kind])
            if keys:
                if not all(isinstance(key, str) for key in keys):
                    raise ValueError(f"Only string keys can be stored without pickle, got {keys}.")
                numbers = [names.setdefault(key, len(names)) for key in keys]
                node += protobuf.field(
                    3, protobuf.field(1, b"".join(map(protobuf.varint, numbers)))
                )
            parts.append(protobuf.field(1, node))
        return b"".join(parts + [protobuf.field(2, name.encode()) for name in names])

    @staticmethod
    def deserialize_using_proto(registry: Any, data: bytes) -> PyTreeDef:
        """The inverse of `serialize_using_proto`."""
        kinds = {number: kind for kind, number in _WIRE_KINDS.items()}
        nodes: list[Any] = []
        try:
            message = protobuf.parse(data)
            for node in map(protobuf.parse, message[1]):
                packed = b"".join(protobuf.parse(b"".join(node[3]))[1])
                keys = tuple(message[2][i].decode() for i in protobuf.unpack(packed))
                nodes.append(_Node(kinds[node[2][-1]], [0, *node[1]][-1], None, keys))
            return native.unpickle_treedef(nodes)
        except (LookupError, TypeError, AttributeError, ValueError, RuntimeError):
            raise ValueError("The serialized PyTreeDef is corrupt.") from None


class PyTreeRegistry:
    """The functions on pytrees, as the methods that JAX's registry has. There is only this one."""

    flatten = staticmethod(tree.flatten)
    is_node = staticmethod(tree_nodes.is_tree_node)
    register_node = staticmethod(tree_nodes.register_pytree_node)
    register_dataclass_node = staticmethod(tree_nodes.register_dataclass)

    def flatten_with_path(self, pytree: Any, leaf_predicate: Any = None) -> Any:
        """The predicate takes the path and the node."""
        return tree.flatten_with_path(pytree, leaf_predicate, is_leaf_takes_path=True)

    def flatten_one_level(self, pytree: Any) -> Any:
        """Gives None for a leaf."""
        return tree.flatten_one_level(pytree) if native.is_node(pytree) else None

    def flatten_one_level_with_keys(self, pytree: Any) -> Any:
        """Gives None for a leaf."""
        return tree.flatten_one_level_with_keys(pytree) if native.is_node(pytree) else None


default_registry = PyTreeRegistry()
