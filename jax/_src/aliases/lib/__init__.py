"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.aliases.jaxlib import _jax, xla_client
from jax._src.aliases.jaxlib.version import extension_version as jaxlib_extension_version
