"""The types of pytree nodes, as the mapping that JAX keeps of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from _javelin import native

from jax._src.pytrees import tree


class _NodeRules(NamedTuple):
    to_iter: Callable[[Any], tuple[Iterable[Any], Any]]
    from_iter: Callable[[Any, Iterable[Any]], Any]


_BUILDERS: dict[type, Callable[[Any, Iterable[Any]], Any]] = {
    tuple: lambda _, children: tuple(children),
    list: lambda _, children: list(children),
    dict: lambda keys, children: dict(zip(keys, children, strict=True)),
    type(None): lambda *_: None,
}


class _NodeTypes(Mapping[type, _NodeRules]):
    def __getitem__(self, node_type: type) -> _NodeRules:
        build = _BUILDERS.get(node_type) or native.pytree_registry[node_type].unflatten
        return _NodeRules(tree.flatten_one_level, build)

    def __contains__(self, node_type: Any) -> bool:
        return node_type in _BUILDERS or node_type in native.pytree_registry

    def __iter__(self) -> Iterator[type]:
        return itertools.chain(_BUILDERS, native.pytree_registry)

    def __len__(self) -> int:
        return len(_BUILDERS) + len(native.pytree_registry)


node_types = _NodeTypes()
"""How to take each type of pytree node apart and rebuild it, also one registered later."""
