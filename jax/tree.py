"""Functions on pytrees: nested containers of arrays."""

from jax._src.base.source import publish as _publish
from jax._src.pytrees.tree import (
    all,
    broadcast,
    flatten,
    flatten_with_path,
    leaves,
    leaves_with_path,
    map,
    map_with_path,
    reduce,
    reduce_associative,
    static,
    structure,
    transpose,
    unflatten,
)

_publish(globals())
