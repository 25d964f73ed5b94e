"""The structure of a pytree as plain data. Users register their own nodes, by name."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from jax._src.linalg.decompositions import EighResult, EigResult, QRResult, SVDResult
from jax._src.linalg.determinants import SlogdetResult
from jax._src.pytrees import tree
from jax._src.pytrees.tree import PyTreeDef

T = TypeVar("T")


class _Registration(NamedTuple):
    nodetype: type
    name: str
    serialize: Callable[[Any], bytes]
    deserialize: Callable[[bytes], Any]
    from_children: Callable[[Any, Sequence[Any]], Any] | None


_BY_TYPE: dict[type, _Registration] = {}
_BY_NAME: dict[str, _Registration] = {}
_BUILT_IN: dict[str, type] = {
    "none": type(None),
    "tuple": tuple,
    "list": list,
    "dict": dict,
    "ordered_dict": collections.OrderedDict,
}
_KINDS = {nodetype: kind for kind, nodetype in _BUILT_IN.items()}


def register_pytree_node_serialization(
    nodetype: type[T],
    *,
    serialized_name: str,
    serialize_auxdata: Callable[[Any], bytes],
    deserialize_auxdata: Callable[[bytes], Any],
    from_children: Callable[[Any, Sequence[Any]], Any] | None = None,
) -> type[T]:
    """Lets a type of pytree node be among the arguments and results of a serialized function.

    Both the process that writes and the one that reads must call this. It returns `nodetype`.

    Args:
      nodetype: a class that is registered as a pytree node.
      serialized_name: what the file calls the type.
      serialize_auxdata: turns what a node has besides its children into bytes.
      deserialize_auxdata: the inverse.
      from_children: makes a node from that and its children, if not as the pytree registry does.
    """
    for old in (_BY_TYPE.get(nodetype), _BY_NAME.get(serialized_name)):
        if old is not None and (old.nodetype, old.name) != (nodetype, serialized_name):
            raise ValueError(
                f"Duplicate serialization registration: {old.nodetype} already has the name "
                f"{old.name!r}, so {nodetype} cannot have the name {serialized_name!r}."
            )
    _BY_TYPE[nodetype] = _BY_NAME[serialized_name] = _Registration(
        nodetype, serialized_name, serialize_auxdata, deserialize_auxdata, from_children
    )
    return nodetype


def register_namedtuple_serialization(nodetype: type[T], *, serialized_name: str) -> type[T]:
    """Like `register_pytree_node_serialization`, for a named tuple."""
    if not (isinstance(nodetype, type) and hasattr(nodetype, "_fields")):
        raise ValueError(
            f"{nodetype} is no named tuple. Use `register_pytree_node_serialization` for it."
        )
    return register_pytree_node_serialization(
        nodetype,
        serialized_name=serialized_name,
        serialize_auxdata=lambda _: b"",
        deserialize_auxdata=lambda _: None,
        from_children=lambda _, children: nodetype(*children),
    )


for _result in (EighResult, EigResult, QRResult, SlogdetResult, SVDResult):
    register_namedtuple_serialization(_result, serialized_name=f"jax.{_result.__name__}")


def write_structure(structure: PyTreeDef) -> Any:
    if (node := structure.node_data()) is None:
        return "leaf"
    nodetype, data = node
    stored: dict[str, Any] = {"children": list(map(write_structure, structure.children()))}
    if nodetype in _BY_TYPE:
        registration = _BY_TYPE[nodetype]
        content = bytes(registration.serialize(data)).hex()
        return {"node": "custom", "name": registration.name, "data": content} | stored
    if nodetype not in _KINDS:
        raise ValueError(
            f"Cannot serialize a pytree with the unregistered type {nodetype}. Use "
            "`export.register_pytree_node_serialization` or `register_namedtuple_serialization`."
        )
    if issubclass(nodetype, dict):
        if not all(type(key) in (str, int, bool) for key in data):
            raise TypeError(f"Only string and integer keys can be serialized, got {list(data)}.")
        stored["keys"] = list(data)
    return {"node": _KINDS[nodetype]} | stored


def read_structure(stored: Any) -> PyTreeDef:
    if stored == "leaf":
        return tree.structure(0)
    children = list(map(read_structure, stored["children"]))
    if stored["node"] != "custom":
        nodetype, data = _BUILT_IN[stored["node"]], None
        if issubclass(nodetype, dict):
            data = tuple(dict(zip(stored["keys"], children, strict=True)))
    elif (registration := _BY_NAME.get(stored["name"])) is None:
        raise ValueError(
            f"It has a pytree node of the unregistered type {stored['name']!r}. Register a type "
            "under that name first, as the process that wrote it did."
        )
    else:
        nodetype = registration.nodetype
        data = registration.deserialize(bytes.fromhex(stored["data"]))
        if registration.from_children is not None:
            node = registration.from_children(data, list(map(tree.placeholder, children)))
            return tree.structure(node)
    return PyTreeDef.from_node_data_and_children(None, (nodetype, data), children)
