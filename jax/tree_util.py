"""Registering pytree nodes, and the functions of `jax.tree` under their longer names."""

from jax._src.base.source import publish as _publish
from jax._src.pytrees.tree import (
    KeyEntry,
    KeyPath,
    PyTreeDef,
    all as tree_all,
    all_leaves,
    broadcast as tree_broadcast,
    flatten as tree_flatten,
    flatten_one_level,
    flatten_one_level_with_keys,
    flatten_with_path as tree_flatten_with_path,
    keystr,
    leaves as tree_leaves,
    leaves_with_path as tree_leaves_with_path,
    map as tree_map,
    map_with_path as tree_map_with_path,
    reduce as tree_reduce,
    reduce_associative as tree_reduce_associative,
    structure as tree_structure,
    transpose as tree_transpose,
    treedef_children,
    treedef_is_leaf,
    treedef_tuple,
    unflatten as tree_unflatten,
)
from jax._src.pytrees.tree_nodes import (
    DictKey,
    FlattenedIndexKey,
    GetAttrKey,
    Partial,
    SequenceKey,
    is_tree_node,
    register_dataclass,
    register_pytree_node,
    register_pytree_node_class,
    register_pytree_with_keys,
    register_pytree_with_keys_class,
    register_static,
)
from jax._src.pytrees.tree_structure import default_registry

_publish(globals())
