"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import apply_primitive
