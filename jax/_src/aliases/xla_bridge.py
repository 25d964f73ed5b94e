"""A private path of JAX that libraries import. It only re-exports."""

from jax import (
    default_backend,
    device_count,
    devices,
    local_device_count,
    local_devices,
    process_count,
    process_index,
)
from jax._src.compat.runtime import backends
from jax._src.devices.backends import _backends, get_backend
from jax._src.devices.plugins import register_plugin
