"""The mesh of the innermost `with mesh:` block."""

from jax._src.compat.runtime import thread_resources
