"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import Out  # noqa: F401
from jax._src.debugging.checkify import Error, JaxException, checkify, user_checks  # noqa: F401
