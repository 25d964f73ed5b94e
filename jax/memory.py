"""The memories that `jax.device_put` can move an array to, on the devices that it has."""

from jax._src.base.source import publish as _publish
from jax._src.types.memory import Space

_publish(globals())
