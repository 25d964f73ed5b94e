"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import node_types as _registry, prefix_errors  # noqa: F401
from jax._src.pytrees.tree import flatten_one_level  # noqa: F401
