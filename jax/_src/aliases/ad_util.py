"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.compat.differentiation import Zero  # noqa: F401
from jax._src.ops.barriers import stop_gradient_p  # noqa: F401
