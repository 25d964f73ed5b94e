"""The platforms that run programs."""

from jax._src.base.source import publish as _publish
from jax._src.compat.runtime import backends, get_default_device
from jax._src.devices.backends import get_backend
from jax._src.devices.plugins import register_plugin

_publish(globals())
