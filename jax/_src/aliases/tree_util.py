"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import node_types as _registry, prefix_errors
from jax.tree_util import *
