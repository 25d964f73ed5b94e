"""Odd names that libraries take from JAX, and that Javelin does not need itself."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jax._src.pytrees import tree
from jax._src.pytrees.tree_nodes import is_tree_node

Out = TypeVar("Out")


class _NodeTypes:
    def __contains__(self, node_type: Any) -> bool:
        return is_tree_node(node_type)


node_types = _NodeTypes()
"""The types of pytree nodes, also those that are registered later."""


def prefix_errors(
    prefix_tree: Any, full_tree: Any, is_leaf: Any = None
) -> list[Callable[[str], ValueError]]:
    """For each place where the first is no prefix of the second, a function from the first's name
    to an error.
    """

    def error(path: Any, expected: Any, found: Any, name: str) -> ValueError:
        return ValueError(
            f"pytree structure error: at {name}{tree.keystr(path)} the prefix has "
            f"{expected}, but the full pytree has {tree.structure(found)}."
        )

    places = tree.differences(tree.structure(prefix_tree, is_leaf), full_tree)
    return [functools.partial(error, *place) for place in places]


def supports_inf(dtype: Any) -> bool:
    """Whether a dtype can hold infinity."""
    with np.errstate(invalid="ignore"):
        return bool(np.isinf(np.array(np.inf).astype(dtype)))


class _IFRTPrograms:
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Javelin has no IFRT, and so no ifrt_programs.{name}.")


ifrt_programs = _IFRTPrograms()
