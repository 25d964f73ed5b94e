"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.private_names import Out
from jax._src.debugging.checkify import Error, JaxException, checkify, user_checks
