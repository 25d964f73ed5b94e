"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.devices.backends import _backends, get_backend  # noqa: F401
from jax._src.devices.plugins import register_plugin  # noqa: F401
