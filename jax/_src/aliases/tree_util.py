"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.node_registry import node_types as _registry
from jax._src.compat.private_names import prefix_errors
from jax.tree_util import *
