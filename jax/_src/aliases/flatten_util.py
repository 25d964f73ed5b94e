"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.api.raveling import ravel_pytree
