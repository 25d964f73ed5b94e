"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.aliases.jaxlib import _jax, xla_client
